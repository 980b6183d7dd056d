"""Fitting of the class distributions and the limits that `novelty.py` applies."""

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.cholesky import compute_whitening
from earmark.core.components.training_data import TrainingSet, locate_blocks
from earmark.core.discriminants import (
    MAX_DISCRIMINANT_COUNT,
    ClassMoments,
    compute_discriminants,
    iterate_fold_moments,
)
from earmark.core.inference.novelty import (
    Distances,
    apply_limits,
    compute_distances,
    compute_familiarities,
    compute_leads,
    sample_sections,
)

# The limit on familiarity rejects this fraction of the held-out clips...
_FAMILIARITY_REJECTION_RATE = 0.09
# ...plus up to this, since the discriminants of an inner fold suit new clips less than the final ones do...
_DISCRIMINANT_REJECTION_RATE = 0.02
# ...but is at most this fraction of the way to their median from that of a tie with the runner-up class.
_MAX_FAMILIARITY_FRACTION = 0.6
# Few clips understate how later recordings vary, so that fraction is halved at this number of held-out clips.
_HALF_FRACTION_CLIP_COUNT = 40
_DISTANCE_DEVIATION_RATIO = 0.7  # The deviation of each distance term in familiarity, over that of the lead.
_MIN_LOG_DISTANCE_DEVIATION = 0.03
# The logit limit rejects this fraction of the held-out clips...
_LOGIT_REJECTION_RATE = 0.01
# ...but is at most this fraction of the way from the mean logit to the median highest logit.
_MAX_LOGIT_MARGIN_FRACTION = 0.55
# Each distance limit is this margin times the distance that this fraction of the held-out clips exceeds...
_DISTANCE_MARGIN = 1.15
_DISTANCE_REJECTION_RATE = 0.05
# ...but is at least this fraction of the median distance to the second most probable class.
_MIN_RUNNER_UP_DISTANCE_FRACTION = 0.8

_ROUNDING_TOLERANCE = 1e-3  # Keeps a clip that lies exactly at a limit familiar.
_COVARIANCE_SHRINKAGE = 0.1
_HALF_VARIANCE_RATIO = 1.0
_MAX_STANDARDIZED_OFFSET = 1.0


def fit_novelty(
    training_set: TrainingSet,
    fold_ids: np.ndarray,
    validation_set: TrainingSet | None,
    logits: np.ndarray,
    block_weights: np.ndarray | None = None,
) -> tuple[FittedState, np.ndarray]:
    """Return a state whose limits most held-out clips satisfy, and which of those clips do.

    Args:
        fold_ids: (n_clips,), the inner fold of each training clip, or -1 if it is never held out.
        logits: (n_held_out, n_labels), for `validation_set` or, without one, for the clips in folds ≥ 0.
        block_weights: The classifier's weight for each of `training_set.blocks`. Distances are measured in the
            block with the largest.
    """
    state: FittedState = {}
    if block_weights is not None:
        state["block"] = np.array(locate_blocks(training_set.blocks)[block_weights.argmax()])
    sections = sample_sections(state, training_set.features)
    center = sections.mean(axis=1, keepdims=True, dtype=float).astype(np.float32)
    if validation_set or not len(logits):
        fold_ids = np.full(len(training_set), -1)
    top_classes = np.argsort(-logits, axis=1)[:, :2].T  # The predicted classes, then the runners-up.
    top_distances = np.zeros((2, len(Distances._fields), len(logits)))
    for is_held_out, moments in iterate_fold_moments(
        sections - center, training_set.targets, training_set.class_count, fold_ids
    ):
        state |= _fit_distribution(moments, center)  # The last moments are those of all clips.
        if is_held_out.any():
            fold_sections = sections[:, is_held_out]
            is_in_fold = is_held_out[fold_ids >= 0]
            top_distances[..., is_in_fold] = [
                compute_distances(state, fold_sections, classes[is_in_fold]) for classes in top_classes
            ]
    if not len(logits):
        return state | {"farthest": np.array(np.inf), "weakest": np.array(-np.inf)}, np.zeros(0, bool)
    if validation_set:
        validation_sections = sample_sections(state, validation_set.features)
        top_distances[:] = [compute_distances(state, validation_sections, classes) for classes in top_classes]
    distances, runner_up = (Distances(*values) for values in top_distances)
    state["farthest"] = _select_max_distance(distances.mahalanobis, runner_up.mahalanobis)
    state["max_euclidean"] = _select_max_distance(distances.euclidean, runner_up.euclidean)
    state["weakest"] = np.array(_select_min_logit(logits) - _ROUNDING_TOLERANCE)
    state |= _fit_familiarity_limit(logits, distances, runner_up, state["discriminants"].shape[2])
    return state, apply_limits(state, distances, logits)


def _fit_familiarity_limit(
    logits: np.ndarray, distances: Distances, runner_up: Distances, discriminant_count: int
) -> FittedState:
    """Return the weights of the log distances against the lead, and the limit on the familiarity."""
    leads = compute_leads(logits)
    # The single discriminant of two classes adds only noise to the lead.
    discriminant_fraction = (discriminant_count - 1) / (MAX_DISCRIMINANT_COUNT - 1)
    state = {
        "distance_weight": np.array(_compute_distance_weight(leads, distances.mahalanobis)),
        "discriminant_weight": np.array(
            discriminant_fraction * _compute_distance_weight(leads, distances.discriminant)
        ),
    }
    familiarities = compute_familiarities(state, leads, distances)
    rejection_rate = _FAMILIARITY_REJECTION_RATE + discriminant_fraction * _DISCRIMINANT_REJECTION_RATE
    quantile = np.quantile(familiarities, rejection_rate, method="lower")
    tie = np.median(compute_familiarities(state, np.zeros_like(leads), runner_up))
    max_fraction = _MAX_FAMILIARITY_FRACTION * len(leads) / (len(leads) + _HALF_FRACTION_CLIP_COUNT)
    upper_bound = tie + max_fraction * (np.median(familiarities) - tie)
    return state | {"min_familiarity": np.array(min(quantile, upper_bound) - _ROUNDING_TOLERANCE)}


def _compute_distance_weight(leads: np.ndarray, distances: np.ndarray) -> float:
    log_distance_deviation = max(np.log1p(distances).std(), _MIN_LOG_DISTANCE_DEVIATION)
    return float(_DISTANCE_DEVIATION_RATIO * leads.std() / log_distance_deviation)


def _select_max_distance(distances: np.ndarray, runner_up_distances: np.ndarray) -> np.ndarray:
    quantile = np.quantile(distances, 1 - _DISTANCE_REJECTION_RATE, method="higher")
    lower_bound = _MIN_RUNNER_UP_DISTANCE_FRACTION * np.median(runner_up_distances)
    return np.array(max(_DISTANCE_MARGIN * quantile, lower_bound) + _ROUNDING_TOLERANCE)


def _select_min_logit(logits: np.ndarray) -> float:
    max_logits = logits.max(axis=1)
    mean_logit = logits.mean()
    quantile = np.quantile(max_logits, _LOGIT_REJECTION_RATE, method="lower")
    upper_bound = mean_logit + _MAX_LOGIT_MARGIN_FRACTION * (np.median(max_logits) - mean_logit)
    return float(min(quantile, upper_bound))


def _fit_distribution(moments: ClassMoments, center: np.ndarray) -> FittedState:
    """Return each section's class means, scales, within-class whitening and discriminants.

    Args:
        moments: Those of the sections minus `center` (n_sections, 1, section_size).
    """
    covariances = moments.compute_within_covariances()
    between_variances = np.square(moments.compute_centered_means(moments.counts)).sum(axis=1, keepdims=True)
    spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2)[:, None] + between_variances)
    spreads += 0.05 * spreads.mean(axis=2, keepdims=True) + 1e-9
    covariances /= spreads * spreads.mT
    covariances += _COVARIANCE_SHRINKAGE * np.eye(covariances.shape[2], dtype=np.float32)
    whitening = compute_whitening(covariances)
    centered_means = moments.compute_centered_means(moments.counts > 0) / spreads
    return {
        "means": moments.compute_means() + center,
        "spread": spreads,
        "whitening": whitening,
        "discriminants": compute_discriminants(whitening, centered_means, _HALF_VARIANCE_RATIO),
        "max_offset": np.array([_MAX_STANDARDIZED_OFFSET], np.float32),
    }
