"""Classification of spectrogram images by transfer learning from VGG16, after Wang and Xu."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.epochs import CurveOutputs, iterate_epochs
from earmark.core.components.classifiers.softmax import SoftmaxClassifier
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.errors import EarmarkError
from earmark.core.networks.torch_support import describe_missing_torch
from earmark.core.networks.weights import Download, fetch_weights
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
lazy from earmark.core.networks.vgg import (
    build_trainable_network,
    compute_frozen_outputs,
    export_state,
    iterate_training_epochs,
    load_frozen_blocks,
    load_state,
    run_network,
    seed_torch,
)
lazy from earmark.core.networks.vgg_embedding import VggEmbedder, load_embedder


def _average_by_clip(values: np.ndarray, features: Sequence[np.ndarray]) -> np.ndarray:
    """Reduce `values` (n_images, n_columns) to the mean over each clip's images, (n_clips, n_columns)."""
    image_counts = np.array([len(images) for images in features])
    sums = np.add.reduceat(values, np.cumsum(image_counts) - image_counts, dtype=np.float32)
    return sums / image_counts[:, None]


@register
@dataclass(frozen=True, kw_only=True)
class Vgg16Classifier(Classifier):
    """An image network that has learnt on photographs, with a new head for spectrograms.

    The ridge head reads the pooled activations of one frozen layer. The dense head is the paper's: two hidden
    layers after all five blocks, trained by Adam together with the last `tuned_blocks` blocks.
    """

    name: ClassVar[str] = "vgg16"
    input_kind = "image"
    head: Annotated[
        Literal["auto", "dense"],
        Param(
            advanced=True,
            legacy="dense",
            help="dense is the paper's two hidden layers, which need a size of 64 or more. auto uses them if "
            "tuned_blocks is above 0, and ridge regression otherwise.",
        ),
    ] = "auto"
    layer: Annotated[
        int,
        Param(
            min=1,
            max=13,
            legacy=5,
            sweep=(4, 5, 7, 10),
            help="The convolution layer that the ridge head reads.",
        ),
    ] = 5
    penalty: Annotated[
        float,
        Param(
            min=1e-6,
            max=1000,
            advanced=True,
            legacy=0.1,
            sweep=(0.01, 0.03, 0.1, 0.3),
            help="How strongly the ridge head prefers small weights.",
        ),
    ] = 0.1
    epochs: Annotated[
        int,
        Param(
            min=1, max=1000, advanced=True, sweep=(3, 8, 20), help="Passes of the dense head over the images."
        ),
    ] = 10
    tuned_blocks: Annotated[
        int,
        Param(
            min=0,
            max=5,
            advanced=True,
            help="Convolution blocks to tune, from the last. The paper tunes all 5.",
        ),
    ] = 0
    fc6: Annotated[
        int, Param(min=8, max=4096, advanced=True, help="Units of the dense head; the paper has 4,096.")
    ] = 512
    fc7: Annotated[
        int, Param(min=8, max=4096, advanced=True, help="Units of the dense head; the paper has 1,024.")
    ] = 256
    rate: Annotated[
        float, Param(min=1e-6, max=0.1, advanced=True, help="Adam's step size for the dense head.")
    ] = 3e-4

    @property
    def has_dense_head(self) -> bool:
        """Whether the head is the paper's dense network, and not ridge regression."""
        return self.head == "dense" or self.tuned_blocks > 0

    @property
    @override
    def is_slow(self) -> bool:
        return self.has_dense_head

    @override
    def describe_missing_dependency(self) -> str:
        return describe_missing_torch()

    @override
    def get_download(self) -> Download:
        return Download("timm/vgg16.tv_in1k", 553, self.weights_directory)

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        if self.has_dense_head:
            return self._fit_dense_head(training_set, context)
        state = self._create_ridge_head().fit(self._embed_training_set(training_set, context), context)
        return state | {"frozen": self._load_embedder().weights_hash}

    @override
    def fit_with_held_out(
        self, training_set: TrainingSet, fold_ids: np.ndarray, context: FitContext
    ) -> tuple[FittedState, np.ndarray] | None:
        if self.has_dense_head:
            return None
        embedded_set = self._embed_training_set(training_set, context)
        result = self._create_ridge_head().fit_with_held_out(embedded_set, fold_ids, context)
        if result is None:
            return None
        state, scores = result
        return state | {"frozen": self._load_embedder().weights_hash}, scores

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        return self.score_clips(state, list(rows[:, None]))

    @override
    def score_clips(self, state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
        if self.has_dense_head:
            return _average_by_clip(self._score_dense_head(state, np.concatenate(features)), features)
        self._validate_weights(state, self._load_embedder().weights_hash)
        return self._create_ridge_head().score_clips(state, self._embed_clips(features))

    def _validate_weights(self, state: FittedState, weights_hash: np.ndarray) -> None:
        if not np.array_equal(weights_hash, state["frozen"]):
            weights_path = fetch_weights(self.get_download())
            raise EarmarkError(f"{weights_path} holds other weights than this model was trained with.")

    def _create_ridge_head(self) -> SoftmaxClassifier:
        return SoftmaxClassifier(solver="ridge", scaling="standard", penalty=self.penalty)

    def _load_embedder(self) -> VggEmbedder:
        return load_embedder(fetch_weights(self.get_download()), self.layer)

    def _embed_clips(
        self, features: Sequence[np.ndarray], callback: ProgressCallback = NULL_CALLBACK
    ) -> list[np.ndarray]:
        """Return one vector, (1, n_features), for the images of each clip."""
        vectors = self._load_embedder().embed_images(np.concatenate(features), callback)
        # The square root shortens the long upper tail of ReLU activations.
        return list(np.sqrt(_average_by_clip(vectors, features), dtype=np.float32)[:, None])

    def _embed_training_set(self, training_set: TrainingSet, context: FitContext) -> TrainingSet:
        return replace(training_set, features=self._embed_clips(training_set.features, context.callback))

    def _fit_dense_head(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        weights_path = fetch_weights(self.get_download())
        frozen_blocks, frozen_hash = load_frozen_blocks(weights_path, self.tuned_blocks)
        images, targets, row_weights = training_set.stack_rows()
        training_inputs = compute_frozen_outputs(frozen_blocks, images)
        curve_inputs = [(training_set, training_inputs)]
        if context.validation and context.records_curve:
            validation_images = np.concatenate(context.validation.features)
            curve_inputs.append(
                (context.validation, compute_frozen_outputs(frozen_blocks, validation_images))
            )
        seed_torch(context.seed)
        network = build_trainable_network(
            weights_path, self.tuned_blocks, images.shape[1], (self.fc6, self.fc7), training_set.class_count
        )

        def compute_outputs() -> CurveOutputs:
            outputs = []
            for subset, inputs in curve_inputs:
                scores = _average_by_clip(run_network(network, inputs).numpy(), subset.features)
                outputs.append((self.compute_outputs(scores), subset.targets))
            return outputs

        trainer = iterate_training_epochs(
            network, training_inputs, targets, row_weights, self.rate, context.seed
        )
        completed_count = 0
        for epoch in iterate_epochs(context, self.epochs, compute_outputs, point_count=self.epochs):
            next(trainer)
            completed_count = epoch
        return export_state(network) | {
            "frozen": frozen_hash,
            "epochs": np.array(completed_count),
            "n_labels": np.array(training_set.class_count),
        }

    def _score_dense_head(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        weights_path = fetch_weights(self.get_download())
        frozen_blocks, frozen_hash = load_frozen_blocks(weights_path, self.tuned_blocks)
        self._validate_weights(state, frozen_hash)
        network = build_trainable_network(
            weights_path, self.tuned_blocks, rows.shape[1], (self.fc6, self.fc7), int(state["n_labels"])
        )
        return run_network(load_state(network, state), compute_frozen_outputs(frozen_blocks, rows)).numpy()
