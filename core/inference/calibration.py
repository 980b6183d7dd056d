"""Calibration of classifier scores by an inverse temperature and an offset for each class."""

import numpy as np

from earmark.core.arrays import FittedState, compute_balanced_weights
from earmark.core.tracing.primitives import compute_softmax

_MAX_NEWTON_ITERATIONS = 50
_STEP_TOLERANCE = 1e-3
_MIN_STEP = 1e-6
_MIN_SCALE = 1e-3  # Preserves the classifier's ranking of classes when its held-out scores are uninformative.


def fit_calibration(scores: np.ndarray, targets: np.ndarray, class_counts: np.ndarray) -> FittedState:
    """Fit offsets that compensate for class imbalance, and then an inverse temperature.

    Args:
        scores: (n_clips, n_labels), for held-out clips. Without any, the calibration is the identity.
        targets: (n_clips,), the class index of each held-out clip.
        class_counts: (n_labels,), the number of training clips of each class.
    """
    if len(targets) == 0:
        return {"sharpness": np.array(1.0), "offsets": np.zeros(len(class_counts))}
    centered_scores = scores.astype(float) - scores.mean(axis=1, keepdims=True)
    score_deviation = float(np.median(centered_scores.std(axis=1))) or 1.0
    log_imbalances = np.log(class_counts.max() / np.maximum(class_counts, 1))
    terms = np.stack([centered_scores / score_deviation, np.broadcast_to(log_imbalances, scores.shape)])
    score_scale, offset_scale = _fit_term_coefficients(
        terms, targets, compute_balanced_weights(targets), l2_penalties=np.array([1e-3, 1.0])
    )
    offset_scale = max(offset_scale, 0) if score_scale > 0 else 0
    score_scale = max(score_scale, _MIN_SCALE)
    logits = score_scale * terms[0] + offset_scale * terms[1]
    (inverse_temperature,) = _fit_term_coefficients(
        logits[None], targets, np.ones(len(targets)), l2_penalties=np.array([1e-6])
    )
    inverse_temperature = max(inverse_temperature, _MIN_SCALE)
    return {
        "sharpness": np.array(inverse_temperature * score_scale / score_deviation),
        "offsets": inverse_temperature * offset_scale * log_imbalances,
    }


def compute_calibrated_logits(state: FittedState, scores: np.ndarray) -> np.ndarray:
    """Convert `scores` (n_clips, n_labels) to logits whose softmax is calibrated."""
    return scores.astype(float) * state["sharpness"] + state["offsets"]


def _fit_term_coefficients(
    terms: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray, l2_penalties: np.ndarray
) -> np.ndarray:
    """Return the coefficients (n_terms,) of the sum of `terms` (n_terms, n_clips, n_labels) with least log loss.

    Uses Newton's method with step halving, which spares the default method the import of `scipy.optimize`.
    """
    term_count, clip_count, class_count = terms.shape
    # Label smoothing (Platt 1999) keeps the coefficients finite when all held-out predictions are correct.
    label_smoothing = 1 / (clip_count + 2)
    smoothed_targets = np.eye(class_count)[targets] * (1 - label_smoothing) + label_smoothing / class_count

    def compute_loss(coefficients: np.ndarray) -> float:
        logits = np.tensordot(coefficients, terms, 1)
        logits -= logits.max(axis=-1, keepdims=True)
        log_probabilities = logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
        log_loss = -sample_weights @ (smoothed_targets * log_probabilities).sum(axis=1)
        return float(log_loss + l2_penalties @ coefficients**2 / 2)

    coefficients = np.zeros(term_count)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        probabilities = compute_softmax(np.tensordot(coefficients, terms, 1))
        centered_terms = terms - (terms * probabilities).sum(axis=2, keepdims=True)
        gradient = (terms * (probabilities - smoothed_targets)).sum(axis=2) @ sample_weights
        gradient += l2_penalties * coefficients
        weighted_terms = centered_terms * probabilities * sample_weights[:, None]
        hessian = np.tensordot(weighted_terms, centered_terms, ((1, 2), (1, 2))) + np.diag(l2_penalties)
        step = np.linalg.solve(hessian, gradient)
        current_loss = compute_loss(coefficients)
        while compute_loss(coefficients - step) > current_loss and np.abs(step).max() > _MIN_STEP:
            step /= 2
        coefficients -= step
        if np.abs(step).max() < _STEP_TOLERANCE:
            break
    return coefficients
