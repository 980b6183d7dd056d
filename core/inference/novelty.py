"""Detection of out-of-distribution clips, which belong to none of the labels.

Probabilities sum to 1 for any input, so other measures apply: the lead of the highest logit, and distances of
the features from the predicted class. An unknown sound that resembles a known one is moderately poor by all of
them, so the main limit is on their weighted sum. Looser limits on single measures catch extreme values.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import batched
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.training_data import (
    CHUNK_CLIP_COUNT,
    BlockLocation,
    iterate_variant_means,
    select_block,
)
from earmark.core.tracing.dispatch import get_namespace

# These define what a stored model computes, so they can't change.
_MAX_SECTION_COUNT = 8
_MAX_SECTION_SIZE = 128
_LEGACY_MAX_STANDARDIZED_OFFSET = 2.0
_MAX_EUCLIDEAN_OFFSET = 3.0


class Distances(NamedTuple):
    """Distances (n_clips,) of standardized features from a class mean.

    Whitening discounts a shift that many correlated features share, such as that of a steady vowel from every
    word. The Euclidean distance does not. The discriminant distance counts only the axes along which the classes
    differ in each section, so it is large for a sound whose parts resemble different classes.
    """

    mahalanobis: np.ndarray
    euclidean: np.ndarray
    discriminant: np.ndarray


def compute_familiar_mask(
    state: FittedState, features: Sequence[np.ndarray], logits: np.ndarray
) -> np.ndarray:
    """Return which clips, (n_clips,), are in distribution, given their `logits` (n_clips, n_labels)."""
    distances = compute_distances(state, sample_sections(state, features), logits.argmax(axis=1))
    return apply_limits(state, distances, logits)


def apply_limits(state: FittedState, distances: Distances, logits: np.ndarray) -> np.ndarray:
    """Return which clips, (n_clips,), satisfy every limit in `state`."""
    is_familiar = (distances.mahalanobis <= state["farthest"]) & (logits.max(axis=1) >= state["weakest"])
    if "min_familiarity" not in state:  # A model of version 0.1 has only those two limits.
        return is_familiar
    familiarities = compute_familiarities(state, compute_leads(logits), distances)
    is_familiar &= familiarities >= state["min_familiarity"]
    return is_familiar & (distances.euclidean <= state["max_euclidean"])


def compute_leads(logits: np.ndarray) -> np.ndarray:
    """Return how far each clip's highest logit lies above the midpoint of the runner-up and the mean."""
    sorted_logits = get_namespace(logits).sort(logits, axis=1)
    return sorted_logits[:, -1] - (sorted_logits[:, -2] + logits.mean(axis=1)) / 2


def compute_familiarities(state: FittedState, leads: np.ndarray, distances: Distances) -> np.ndarray:
    """Return the `leads` (n_clips,) minus the weighted logarithms of the `distances`."""
    xp = get_namespace(leads)
    familiarities = leads - state["distance_weight"] * xp.log1p(distances.mahalanobis)
    return familiarities - state.get("discriminant_weight", 0) * xp.log1p(distances.discriminant)


@cache
def _select_section_columns(feature_count: int) -> np.ndarray:
    """Return column indices (n_sections, section_size), sampled from consecutive sections of a vector.

    One covariance per section is far cheaper to fit and to store than that of the whole vector.
    """
    section_count = min(_MAX_SECTION_COUNT, math.ceil(feature_count / _MAX_SECTION_SIZE))
    section_size = min(_MAX_SECTION_SIZE, feature_count // section_count)
    rng = np.random.RandomState(0)  # NumPy freezes this generator's stream.
    sections = np.array_split(np.arange(feature_count), section_count)
    return np.stack([rng.permutation(columns)[:section_size] for columns in sections])


def _summarize_frames(rows: np.ndarray) -> np.ndarray:
    """Reduce the sequences or images of one clip to one row of means and standard deviations."""
    frames = rows.reshape(-1, rows.shape[-1]).astype(np.float32, copy=False)
    # A product, because NumPy reduces a narrow array slowly on axis 0.
    weights = np.full(len(frames), 1 / len(frames), np.float32)
    means = weights @ frames
    return np.concatenate([means, np.sqrt(weights @ np.square(frames - means))])[None]


def sample_sections(state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
    """Return (n_sections, n_clips, section_size), averaged over variants, for features of any kind."""
    if "block" in state:
        features = select_block(features, BlockLocation(*state["block"].tolist()))
    vectors = features if features[0].ndim == 2 else [_summarize_frames(rows) for rows in features]
    columns = _select_section_columns(vectors[0].shape[1])
    chunks = (
        [rows.take(columns.ravel(), axis=1) for rows in chunk]
        for chunk in batched(vectors, CHUNK_CLIP_COUNT, strict=False)
    )
    means = get_namespace(vectors[0]).concat([*iterate_variant_means(chunk) for chunk in chunks])
    return means.reshape(len(vectors), *columns.shape).swapaxes(0, 1)


def compute_distances(state: FittedState, sections: np.ndarray, classes: np.ndarray) -> Distances:
    """Return the distances of each clip from its entry in `classes`."""
    xp = get_namespace(sections)
    offsets = (sections - xp.take(state["means"], classes, axis=1)) / state["spread"]
    # Clipping keeps a few extreme features from dominating a distance.
    offsets = xp.clip(offsets, -_MAX_EUCLIDEAN_OFFSET, _MAX_EUCLIDEAN_OFFSET)
    max_offset = state.get("max_offset", _LEGACY_MAX_STANDARDIZED_OFFSET)
    mahalanobis = _compute_norms(xp.clip(offsets, -max_offset, max_offset) @ state["whitening"])
    return Distances(
        mahalanobis=mahalanobis,
        euclidean=_compute_norms(offsets),
        discriminant=(
            _compute_norms(offsets @ state["discriminants"])
            if "discriminants" in state
            else xp.zeros_like(mahalanobis)
        ),
    )


def _compute_norms(sections: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm (n_clips,) of each clip in `sections` (n_sections, n_clips, section_size)."""
    xp = get_namespace(sections)
    return xp.sqrt(xp.vecdot(sections, sections).sum(axis=0))
