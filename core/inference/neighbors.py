"""Search for the clips whose features are most similar to those of a sound."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.dsp.spectrum import build_pooling_matrix

_SEGMENT_COUNT = 4
# A larger index keeps a random subset of the features.
_MAX_VALUE_COUNT = 16_000_000
_MIN_COLUMN_COUNT = 256


def _summarize_features(rows: np.ndarray) -> np.ndarray:
    """Reduce one clip's features (n_rows, ...) to a vector whose size is independent of the duration."""
    means = rows.mean(axis=0, dtype=np.float32)
    if means.ndim == 1:
        return means
    segment_means = build_pooling_matrix(len(means), _SEGMENT_COUNT) @ means
    return np.r_[segment_means.ravel(), means.std(axis=0)]


@dataclass(frozen=True, kw_only=True)
class NeighborIndex:
    """Standardized features of a set of clips.

    Attributes:
        columns: (n_columns,), the features that are kept.
        means: (n_columns,), as is `scales`.
        unit_vectors: (n_clips, n_columns).
    """

    columns: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    unit_vectors: np.ndarray

    def compute_similarities(self, features: np.ndarray) -> np.ndarray:
        """Return the cosine similarity, (n_clips,), of each clip to one sound's `features` (n_rows, ...)."""
        vector = (_summarize_features(features)[self.columns] - self.means) / self.scales
        return self.unit_vectors @ (vector / (np.linalg.norm(vector) + 1e-9))


def build_neighbor_index(feature_batches: Iterable[Sequence[np.ndarray]], clip_count: int) -> NeighborIndex:
    """Index `clip_count` clips, holding only one of `feature_batches` in memory at a time."""
    columns = np.zeros(0, int)
    blocks: list[np.ndarray] = []
    for features in feature_batches:
        block = np.stack(list(map(_summarize_features, features)))
        if not blocks:
            column_count = max(_MIN_COLUMN_COUNT, _MAX_VALUE_COUNT // clip_count)
            columns = np.sort(np.random.default_rng(0).permutation(block.shape[1])[:column_count])
        blocks.append(block[:, columns])
    vectors = np.concatenate(blocks)
    means = vectors.mean(axis=0)
    deviations = vectors.std(axis=0)
    # The floor keeps a nearly constant feature from dominating.
    scales = deviations + 0.05 * np.median(deviations) + 1e-9
    vectors -= means
    vectors /= scales
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return NeighborIndex(columns=columns, means=means, scales=scales, unit_vectors=vectors)
