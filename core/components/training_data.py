"""The inputs of one fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, batched, pairwise
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import FittedState, compute_balanced_weights
from earmark.core.components.extractors.base import FeatureBlock
from earmark.core.progress import NULL_CALLBACK, CancelOnlyCallback, ProgressCallback
from earmark.core.tracing.dispatch import get_namespace

CHUNK_CLIP_COUNT = 512  # Clips converted to float32 at a time, which bounds the memory.
_SYNTHETIC_CLUSTER_ID = -1


class TrainingRows(NamedTuple):
    """One row for each variant of each clip. The `weights` balance the classes, and their mean is 1."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """The features of labeled clips. The variants of a clip stay together, so no subset can separate them.

    Attributes:
        features: For each clip, (n_rows, ...).
        targets: (n_clips,), the class index of each clip.
        cluster_ids: (n_clips,), equal for clips that depend on each other.
        class_count: The number of classes, including any without clips.
        blocks: The division of each feature vector, if it joins several kinds of features.
    """

    features: list[np.ndarray]
    targets: np.ndarray
    cluster_ids: np.ndarray
    class_count: int
    blocks: tuple[FeatureBlock, ...] = ()

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def sample_weights(self) -> np.ndarray:
        """The weight of each clip, such that all classes weigh the same. The mean is 1."""
        return compute_balanced_weights(self.targets)

    @cached_property
    def row_counts(self) -> np.ndarray:
        """The number of feature rows of each clip."""
        return np.array([len(rows) for rows in self.features])

    def select_clips(self, indices: np.ndarray) -> TrainingSet:
        """Return the subset at `indices`."""
        return replace(
            self,
            features=[self.features[index] for index in indices],
            targets=self.targets[indices],
            cluster_ids=self.cluster_ids[indices],
        )

    def with_synthetic_clips(self, features: Sequence[np.ndarray], targets: np.ndarray) -> TrainingSet:
        """Return a copy with synthetic clips appended. They belong to no cluster of real clips."""
        return replace(
            self,
            features=[*self.features, *features],
            targets=np.r_[self.targets, targets],
            cluster_ids=np.r_[self.cluster_ids, np.full(len(targets), _SYNTHETIC_CLUSTER_ID)],
        )

    def stack_rows(self) -> TrainingRows:
        """Return the rows of all clips as one float32 array, with the target and the weight of each."""
        row_weights = np.repeat(self.sample_weights / self.row_counts, self.row_counts)
        return TrainingRows(
            rows=np.concatenate(self.features, dtype=np.float32),
            targets=np.repeat(self.targets, self.row_counts),
            weights=row_weights / row_weights.mean(),
        )


class BlockLocation(NamedTuple):
    """The columns from `start` to `stop` of a joined vector, which hold `variant_count` equal parts."""

    start: int
    stop: int
    variant_count: int


def locate_blocks(blocks: Sequence[FeatureBlock]) -> list[BlockLocation]:
    """Return the location of each of the consecutive `blocks`."""
    offsets = accumulate((block.variant_count * block.width for block in blocks), initial=0)
    return [
        BlockLocation(start, stop, block.variant_count)
        for (start, stop), block in zip(pairwise(offsets), blocks, strict=True)
    ]


def select_block(features: Sequence[np.ndarray], location: BlockLocation) -> list[np.ndarray]:
    """Return a view (n_variants, width) of one block of each clip's joined vector."""
    return [rows[0, location.start : location.stop].reshape(location.variant_count, -1) for rows in features]


def iterate_variant_means(features: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the mean of each clip's variants, in chunks of at most (CHUNK_CLIP_COUNT, n_features)."""
    for chunk in batched(features, CHUNK_CLIP_COUNT, strict=False):
        yield get_namespace(chunk[0]).stack(chunk, dtype=np.float32).mean(axis=1)


def compute_variant_means(features: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean of each clip's variants, (n_clips, n_features)."""
    return np.concatenate(list(iterate_variant_means(features)))


@dataclass(frozen=True)
class FitContext:
    """The inputs of a fit other than its training set.

    Attributes:
        seed: Seeds every random draw of the fit.
        callback: Receives progress and the learning curve, and can cancel or stop the fit.
        validation: Clips that are scored for the learning curve, and never fitted.
        resume_state: The state of an earlier fit, from which a resumable classifier continues.
    """

    seed: int = 0
    callback: ProgressCallback = NULL_CALLBACK
    validation: TrainingSet | None = None
    resume_state: FittedState | None = None

    @property
    def records_curve(self) -> bool:
        """Whether `callback` uses the learning curve, which costs a scoring pass for each point."""
        return not isinstance(self.callback, CancelOnlyCallback)

    def for_inner_fold(self) -> FitContext:
        """Return the context of a nested fit, which starts afresh and reports nothing."""
        return replace(self, callback=CancelOnlyCallback(self.callback), validation=None, resume_state=None)
