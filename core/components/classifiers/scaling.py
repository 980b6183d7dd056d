"""Feature scaling, fitted on training rows only. Its state has the stored keys "centre" and "spread"."""

from collections.abc import Sequence
from itertools import batched
from typing import Annotated, Literal

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.parameters import Param
from earmark.core.components.training_data import CHUNK_CLIP_COUNT, TrainingSet

Scaling = Annotated[
    Literal["standard", "range", "none"],
    Param(
        advanced=True,
        help="standard: each feature gets mean 0 and deviation 1. "
        "range: one minimum and maximum bring all features to 0–1, as in Seemann's thesis.",
    ),
]
_SCALING_CHUNK_CLIP_COUNT = CHUNK_CLIP_COUNT // 8


def fit_scaling(kind: str, training_set: TrainingSet) -> FittedState:
    """Return the state for `apply_scaling`. Its arrays are (n_features,) if `kind` is "standard", else (1,)."""
    if kind == "none":
        return {"centre": np.zeros(1, np.float32), "spread": np.ones(1, np.float32)}
    if kind == "range":
        return _fit_range_scaling(training_set.features)
    return _fit_standard_scaling(training_set.features)


def create_standard_scaling(means: np.ndarray, deviations: np.ndarray) -> FittedState:
    """Return the "standard" scaling of features with these `means` and standard `deviations`, (n_features,)."""
    # The floor keeps a feature that is nearly constant in training from dominating when it varies later.
    spreads = deviations + 0.02 * np.median(deviations) + 1e-6
    return {"centre": means.astype(np.float32), "spread": spreads.astype(np.float32)}


def apply_scaling(state: FittedState, rows: np.ndarray) -> np.ndarray:
    """Return a scaled copy of `rows` (..., n_features)."""
    scaled_rows = rows - state["centre"]
    scaled_rows /= state["spread"]
    return scaled_rows


def _fit_range_scaling(features: Sequence[np.ndarray]) -> FittedState:
    chunks = (
        np.concatenate(chunk, axis=None)
        for chunk in batched(features, _SCALING_CHUNK_CLIP_COUNT, strict=False)
    )
    extremes = np.array([(values.min(), values.max()) for values in chunks])
    minimum = extremes.min()
    maximum = extremes.max()
    return {
        "centre": np.array([minimum], np.float32),
        "spread": np.array([maximum - minimum or 1], np.float32),
    }


def _fit_standard_scaling(features: Sequence[np.ndarray]) -> FittedState:
    feature_count = features[0].shape[-1]
    # Sums are relative to the first row, which avoids cancellation in single precision.
    origin = features[0].reshape(-1, feature_count)[0].astype(np.float32)
    sums = np.zeros(feature_count)
    squared_sums = np.zeros(feature_count)
    row_count = 0
    for chunk in batched(features, _SCALING_CHUNK_CLIP_COUNT, strict=False):
        rows = np.concatenate([clip_rows.reshape(-1, feature_count) for clip_rows in chunk], dtype=np.float32)
        rows -= origin
        sums += rows.sum(axis=0)
        squared_sums += np.einsum("ij,ij->j", rows, rows)
        row_count += len(rows)
    means = sums / row_count
    deviations = np.sqrt(np.maximum(squared_sums / row_count - means**2, 0))
    return create_standard_scaling(origin + means, deviations)
