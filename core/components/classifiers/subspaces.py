"""Quadratic scores: the distance from each class, discounted along the directions in which that class varies.

Linear scores assume that all classes vary alike. A covariance for each class can't be estimated from the whole
vector, so the vector is first reduced to the discriminants of its sections. There each class gets a covariance
of low rank, plus the identity (probabilistic principal component analysis).
"""

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.cholesky import compute_whitening
from earmark.core.discriminants import ClassMoments, compute_discriminants, iterate_fold_moments
from earmark.core.tracing.dispatch import Array, get_namespace

_SECTION_SIZE = 64
_SHRINKAGE = 0.2
_SHRINKAGE_CLIP_COUNT = 20  # With fewer clips than this, the shrinkage exceeds a feature's variance.
_HALF_VARIANCE_RATIO = 0.3
_MAX_RANK = 12
_ISOTROPIC_VARIANCE = 0.6


def compute_subspace_scores(state: FittedState, scaled_rows: Array) -> Array:
    """Return the terms (n_rows, n_labels) that add to the linear scores of `scaled_rows` (n_rows, n_features)."""
    points = _project_sections(state, _split_sections(scaled_rows, *state["discriminants"].shape[:2]))
    return _score_points(state, points)


def fit_subspaces(
    scaled_rows: np.ndarray, targets: np.ndarray, class_count: int, fold_ids: np.ndarray, weight: float
) -> tuple[FittedState, np.ndarray]:
    """Return the state for `compute_subspace_scores`, and the out-of-fold scores (n_clips, n_labels).

    Args:
        scaled_rows: (n_rows, n_clips, n_features), the mean of each clip's variants and then any contrasts.
        fold_ids: (n_clips,). Clips in fold -1 are never held out, and their scores are 0.
        weight: The factor of the log squared distance, for many clips of each class.
    """
    row_count, clip_count, feature_count = scaled_rows.shape
    section_count = max(1, round(feature_count / _SECTION_SIZE))
    sections = _split_sections(
        scaled_rows.reshape(-1, feature_count), section_count, feature_count // section_count
    )
    row_targets = np.pad(targets, (0, (row_count - 1) * clip_count), constant_values=-1)
    scores = np.zeros((clip_count, class_count), np.float32)
    for row_mask, moments in iterate_fold_moments(
        sections, row_targets, class_count, np.tile(fold_ids, row_count)
    ):
        is_held_out = row_mask[:clip_count]
        state = _fit_projection(moments, weight)
        class_indices = [np.flatnonzero((targets == target) & ~is_held_out) for target in range(class_count)]
        points = _project_sections(state, sections[:, :clip_count])
        state["class_bases"] = _fit_class_bases(points, class_indices, state["class_centers"])
        scores[is_held_out] = _score_points(state, points[is_held_out])
    return state, scores


def _split_sections(rows: Array, section_count: int, section_size: int) -> Array:
    """Return (section_count, n_rows, section_size), without the columns that are left over."""
    return rows[:, : section_count * section_size].reshape(-1, section_count, section_size).swapaxes(0, 1)


def _project_sections(state: FittedState, sections: Array) -> Array:
    """Return the discriminants of all sections side by side, (n_rows, n_dimensions)."""
    section_count, _, discriminant_count = state["discriminants"].shape
    return (sections @ state["discriminants"]).swapaxes(0, 1).reshape(-1, section_count * discriminant_count)


def _score_points(state: FittedState, points: Array) -> Array:
    """Return the weighted, centered negative logarithms of the squared distances, (n_rows, n_labels)."""
    xp = get_namespace(points)
    centers = state["class_centers"]
    bases = state["class_bases"]
    class_count, rank, dimension_count = bases.shape
    # Expanding the squares avoids an array of (n_rows, n_labels, n_dimensions).
    squared_distances = xp.square(points).sum(axis=1, keepdims=True) - 2 * (points @ centers.T)
    squared_distances += np.square(centers).sum(axis=1)
    coordinates = (points @ bases.reshape(-1, dimension_count).T).reshape(-1, class_count, rank)
    coordinates -= np.matvec(bases, centers)
    squared_distances -= xp.square(coordinates).sum(axis=2)
    log_distances = xp.log1p(xp.maximum(squared_distances, 0))
    return (log_distances.mean(axis=1, keepdims=True) - log_distances) * state["distance_weights"]


def _fit_projection(moments: ClassMoments, weight: float) -> FittedState:
    """Return the discriminants, the class centers (n_labels, n_dimensions), and the weight of each class."""
    covariances = moments.compute_within_covariances()
    clip_count = float(moments.counts.sum())
    shrinkage = _SHRINKAGE + _SHRINKAGE_CLIP_COUNT / clip_count
    whitening = compute_whitening(covariances + shrinkage * np.eye(covariances.shape[-1], dtype=np.float32))
    has_clips = moments.counts > 0
    centered_means = moments.compute_centered_means(has_clips)
    state = {"discriminants": compute_discriminants(whitening, centered_means, _HALF_VARIANCE_RATIO)}
    # The first clip of a class says nothing about its variation.
    residual_fraction = 1 - has_clips.sum() / clip_count
    return state | {
        "class_centers": _project_sections(state, moments.compute_means()),
        "distance_weights": (weight * residual_fraction * has_clips).astype(np.float32),
    }


def _fit_class_bases(points: np.ndarray, class_indices: list[np.ndarray], centers: np.ndarray) -> np.ndarray:
    """Return bases `b` (n_labels, rank, n_dimensions), such that a class has the precision `identity - b.T @ b`."""
    rank = min(_MAX_RANK, max(map(len, class_indices)))
    factors = np.zeros((len(centers), rank, centers.shape[1]), np.float32)
    for factor, indices, center in zip(factors, class_indices, centers, strict=True):
        residuals = points[indices] - center
        if len(residuals) > rank:
            # One power iteration from evenly spaced clips approximates the principal components.
            loadings = residuals @ residuals[np.linspace(0, len(residuals) - 1, rank).astype(int)].T
            residuals = np.linalg.qr(residuals @ (residuals.T @ loadings))[0].T @ residuals
        factor[: len(residuals)] = residuals / (_ISOTROPIC_VARIANCE * max(len(indices), 1)) ** 0.5
    # The Woodbury identity inverts `identity + factor.T @ factor`.
    grams = np.matmul(factors, factors.mT, dtype=float) + np.eye(rank)
    return (compute_whitening(grams).mT @ factors).astype(np.float32)
