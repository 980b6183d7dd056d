"""Augmentation with spectrogram images from one GAN per class, after Wang and Xu."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.augmenters.base import Augmenter
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.dsp.images import find_nearest_images
from earmark.core.networks.torch_support import describe_missing_torch
lazy from earmark.core.networks.dcgan import GAN_BATCH_SIZE, Dcgan

GALLERY_IMAGE_COUNT = 6
_CANDIDATES_PER_IMAGE = 3  # Images generated for each one requested, since `min_ssim` rejects some.
_PAPER_MIN_SSIM = 0.85
_AUTO_STEP_COUNT = 50  # For each label.
_SSIM_BATCH_SIZE = 256
_THUMBNAIL_SIZE = 128


def _create_thumbnails(images: np.ndarray) -> np.ndarray:
    """Convert `images` in [0, 1] to uint8, subsampled to at most `_THUMBNAIL_SIZE` pixels a side."""
    stride = max(1, images.shape[-1] // _THUMBNAIL_SIZE)
    return np.round(255 * images[..., ::stride, ::stride]).astype(np.uint8)


@register
@dataclass(frozen=True, kw_only=True)
class GanAugmenter(Augmenter):
    """Trains a GAN on each label's images, and adds what it draws if that is similar enough to a real one."""

    name: ClassVar[str] = "gan"
    input_kind = "image"
    is_slow = True
    factor: Annotated[
        int, Param(min=0, max=30, sweep=(0, 1, 3, 10, 30), help="Add up to this many times the real images.")
    ] = 1
    min_ssim: Annotated[
        float,
        Param(
            min=-1,
            max=1,
            sweep=(0.5, 0.7, 0.85, 0.9),
            help="How like a real image a drawn one must be. This rewards copies. A negative value means the "
            "paper's 0.85, or less for a label whose real images are less like each other.",
        ),
    ] = -1.0
    ssim_window: Annotated[
        Literal["global", "local"],
        Param(
            advanced=True,
            legacy="local",
            help="global compares whole images, as the paper's formula does. local averages windows of 7×7 "
            "pixels, which only a near copy passes.",
        ),
    ] = "global"
    gan_epochs: Annotated[
        int, Param(min=1, max=10_000, advanced=True, help="Passes over each label's images.")
    ] = 600
    most_steps: Annotated[
        int,
        Param(
            min=-1,
            max=10**7,
            advanced=True,
            help="Caps the steps of all labels' GANs together. 0, as in the paper, is no cap. "
            f"-1 allows {_AUTO_STEP_COUNT} for each label.",
        ),
    ] = -1
    width: Annotated[
        int, Param(min=2, max=64, advanced=True, help="Channels next to the image; the paper has 64.")
    ] = 16
    gan_rate: Annotated[
        float,
        Param(
            min=1e-6,
            max=0.01,
            advanced=True,
            help="Adam's step size. The paper's 0.0002 needs its many more steps.",
        ),
    ] = 0.002

    @override
    def describe_missing_dependency(self) -> str:
        return describe_missing_torch()

    @override
    def summarize_artifacts(self, artifacts: FittedState) -> dict[str, float]:
        if "kept" not in artifacts:
            return {}
        return {"generated_kept": int(artifacts["kept"][:, 0].sum())}

    @override
    def augment(self, training_set: TrainingSet, context: FitContext) -> tuple[TrainingSet, FittedState]:
        if not self.factor:
            return training_set, {}
        images, targets, _ = training_set.stack_rows()
        synthetic_features: list[np.ndarray] = []
        synthetic_targets: list[int] = []
        class_artifacts = []
        for target in range(training_set.class_count):
            real_images = images[targets == target]
            network, snapshots = self._train_network(real_images, target, training_set.class_count, context)
            accepted_images, artifacts = self._generate_images(network, real_images)
            artifacts["stages"] = _create_thumbnails(np.stack([snapshot[0] for snapshot in snapshots]))
            artifacts["stage_ssim"] = np.array(
                [self._match_images(snapshot, real_images)[1].mean() for snapshot in snapshots]
            )
            synthetic_features.extend(image[None] for image in accepted_images)
            synthetic_targets.extend(target for _ in accepted_images)
            class_artifacts.append(artifacts)
        augmented_set = training_set.with_synthetic_clips(
            synthetic_features, np.array(synthetic_targets, int)
        )
        stacked_artifacts = {
            name: np.stack([artifacts[name] for artifacts in class_artifacts]) for name in class_artifacts[0]
        }
        return augmented_set, stacked_artifacts

    def resolve_min_ssim(self, real_images: np.ndarray) -> float:
        """Return the SSIM threshold of the label with these `real_images`, (n_images, height, width).

        The automatic threshold is at most the median SSIM of a real image with its nearest other one. A higher
        threshold would reject most new real images too, and accept mainly copies.
        """
        if self.min_ssim >= 0:
            return self.min_ssim
        if len(real_images) < 2:
            return _PAPER_MIN_SSIM
        _, similarities = self._match_images(real_images, real_images, excludes_self=True)
        return min(_PAPER_MIN_SSIM, float(np.median(similarities)))

    def _match_images(
        self, queries: np.ndarray, real_images: np.ndarray, *, excludes_self: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of the nearest real image to each query, and their SSIM."""
        batches = np.array_split(np.arange(len(queries)), math.ceil(len(queries) / _SSIM_BATCH_SIZE))
        matches = [
            find_nearest_images(
                queries[batch_indices],
                real_images,
                is_global=self.ssim_window == "global",
                excluded_indices=batch_indices if excludes_self else None,
            )
            for batch_indices in batches
        ]
        indices, similarities = zip(*matches, strict=True)
        return np.concatenate(indices), np.concatenate(similarities)

    def _train_network(
        self, real_images: np.ndarray, target: int, class_count: int, context: FitContext
    ) -> tuple[Dcgan, list[np.ndarray]]:
        """Return the GAN of the class `target`, and `GALLERY_IMAGE_COUNT` batches generated during training."""
        network = Dcgan(real_images.shape[1], self.width, 1000 * context.seed + target)
        step_count = self.gan_epochs * math.ceil(len(real_images) / GAN_BATCH_SIZE)
        if self.most_steps < 0:
            step_count = min(step_count, _AUTO_STEP_COUNT)
        elif self.most_steps:
            step_count = min(step_count, self.most_steps // class_count)
        step_count = max(GALLERY_IMAGE_COUNT, step_count)
        # Quadratic spacing, since the images change fastest at the start.
        snapshot_steps = [
            index**2 * step_count // (GALLERY_IMAGE_COUNT - 1) ** 2 for index in range(GALLERY_IMAGE_COUNT)
        ]
        snapshots: list[np.ndarray] = []
        training_steps = network.iterate_training_steps(real_images, self.gan_rate)
        for step in range(step_count + 1):
            context.callback.report_progress(
                "Learning to draw spectrograms", target + step / step_count, class_count
            )
            snapshots.extend(
                network.generate_images(GAN_BATCH_SIZE) for _ in range(snapshot_steps.count(step))
            )
            if step < step_count:
                next(training_steps)
        return network, snapshots

    def _generate_images(self, network: Dcgan, real_images: np.ndarray) -> tuple[np.ndarray, FittedState]:
        """Return the generated images that reach `min_ssim`, most similar first, and gallery artifacts."""
        requested_count = self.factor * len(real_images)
        candidates = network.generate_images(
            max(GALLERY_IMAGE_COUNT, _CANDIDATES_PER_IMAGE * requested_count)
        )
        nearest_indices, similarities = self._match_images(candidates, real_images)
        order = np.argsort(-similarities)
        min_ssim = self.resolve_min_ssim(real_images)
        accepted_indices = order[similarities[order] >= min_ssim][:requested_count]
        # The gallery samples the accepted images evenly or, without any, has the best rejected ones.
        if len(accepted_indices):
            ranks = np.linspace(0, len(accepted_indices) - 1, GALLERY_IMAGE_COUNT).astype(int)
            gallery_indices = accepted_indices[ranks]
        else:
            gallery_indices = order[:GALLERY_IMAGE_COUNT]
        artifacts = {
            "generated": _create_thumbnails(candidates[gallery_indices]),
            "nearest": _create_thumbnails(real_images[nearest_indices[gallery_indices]]),
            "ssim": similarities[gallery_indices],
            "kept": np.array([len(accepted_indices), len(candidates)]),
        }
        return candidates[accepted_indices], artifacts
