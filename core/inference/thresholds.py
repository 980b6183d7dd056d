"""Selection of confidence thresholds for a target error rate, and the acceptance rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from earmark.core.defaults import DEFAULT_TARGET_ERROR
from earmark.core.errors import EarmarkError
from earmark.core.tracing.dispatch import get_namespace

CONFIDENCE_LEVEL = 0.8  # One-sided confidence that the true error rate is within the target.
REJECT_ALL_THRESHOLD = 1.001
_MIN_TARGET_ERROR = 1e-9


def compute_acceptance_mask(
    probabilities: np.ndarray, familiar: np.ndarray, threshold: float | Sequence[float]
) -> np.ndarray:
    """Return which predictions are accepted: those that are familiar and reach their threshold.

    Args:
        probabilities: (n_clips, n_labels).
        familiar: (n_clips,), false where the prediction is rejected at any confidence.
        threshold: The minimum confidence, either for all labels or for each predicted label.
    """
    class_thresholds = get_namespace(probabilities).asarray(
        np.broadcast_to(threshold, probabilities.shape[1])
    )
    return familiar & (probabilities.max(axis=1) >= class_thresholds[probabilities.argmax(axis=1)])


@dataclass(frozen=True)
class Thresholds:
    """The minimum confidences at which a model accepts its predictions.

    Attributes:
        target_error: Maximum error rate among accepted predictions, in (0, 1).
        per_label: Whether each predicted label has a separate threshold.
        by_label: The threshold for each predicted label; all are equal unless `per_label`.
        note: The reason, if the held-out clips do not support `target_error`.
    """

    target_error: float
    per_label: bool
    by_label: tuple[float, ...]
    note: str = ""

    @property
    def overall(self) -> float | None:
        """The threshold that all labels share, or None if `per_label`."""
        return None if self.per_label else self.by_label[0]

    @property
    def slider_start(self) -> float:
        """One confidence in [0, 1] that represents all labels."""
        return min(1.0, float(np.mean(self.by_label)))

    @staticmethod
    def reject_all(class_count: int) -> Thresholds:
        """Return the thresholds of a model for which none have been selected yet."""
        return Thresholds(DEFAULT_TARGET_ERROR, False, (REJECT_ALL_THRESHOLD,) * class_count)

    def compute_acceptance_mask(self, probabilities: np.ndarray, familiar: np.ndarray) -> np.ndarray:
        """Return which predictions these thresholds accept. See the function `compute_acceptance_mask`."""
        return compute_acceptance_mask(probabilities, familiar, self.by_label)

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object that a model file stores."""
        return {
            "target_error": self.target_error,
            "per_label": self.per_label,
            "by_label": list(self.by_label),
            "note": self.note,
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Thresholds:
        """Return the thresholds that `to_json` stored."""
        return Thresholds(
            target_error=stored["target_error"],
            per_label=stored["per_label"],
            by_label=tuple(stored["by_label"]),
            note=stored.get("note", ""),
        )


class ErrorCurve(NamedTuple):
    """For each distinct confidence, in descending order, the predictions at or above it."""

    thresholds: np.ndarray
    accepted_counts: np.ndarray
    error_counts: np.ndarray


def format_target_error(target_error: float) -> str:
    """Return `target_error` as a phrase, such as "at most 1 mistake in 20"."""
    return f"at most 1 mistake in {round(1 / target_error, 1):,g}"


def validate_target_error(target_error: float) -> None:
    """Raise `EarmarkError` unless `target_error` is in (0, 1)."""
    if not _MIN_TARGET_ERROR <= target_error < 1:
        raise EarmarkError(
            f"The target error must be a fraction between 0 and 1; got {target_error}. "
            "0.05 means at most 1 in 20."
        )


def compute_min_sample_count(target_error: float) -> int:
    """Return the number of error-free predictions required to bound the error rate by `target_error`."""
    return math.ceil(math.log(1 - CONFIDENCE_LEVEL) / math.log1p(-target_error))


def compute_error_curve(confidences: np.ndarray, is_correct: np.ndarray) -> ErrorCurve:
    """Return the accepted and error counts at each threshold. Both arguments have shape (n_clips,)."""
    order = np.argsort(-confidences, kind="stable")
    last_indices = np.flatnonzero(np.diff(confidences[order], append=-1))
    return ErrorCurve(
        thresholds=confidences[order][last_indices],
        accepted_counts=last_indices + 1,
        error_counts=np.cumsum(~is_correct[order])[last_indices],
    )


def compute_binomial_p_values(is_error: np.ndarray, error_rate: float) -> np.ndarray:
    """Return, for each prefix of `is_error` (n_clips,), the probability of at most its error count at `error_rate`.

    Each clip changes the binomial distribution function by one term, so this takes linear time without SciPy,
    which is slow to import.
    """
    previous_counts = np.arange(len(is_error))
    error_counts = np.cumsum(is_error)
    correct_counts = previous_counts - error_counts  # -1 while every clip is an error, whose term is 0.
    log_factorials = np.r_[0, np.cumsum(np.log(previous_counts + 1))]
    log_terms = (
        log_factorials[previous_counts] - log_factorials[error_counts] - log_factorials[correct_counts]
    )
    log_terms += error_counts * math.log(error_rate) + correct_counts * math.log1p(-error_rate)
    return 1 + np.cumsum(np.exp(log_terms) * (correct_counts >= 0) * (is_error - error_rate))


def select_thresholds(
    probabilities: np.ndarray,
    targets: np.ndarray,
    familiar: np.ndarray,
    target_error: float,
    per_label: bool = False,
) -> Thresholds:
    """Return the lowest thresholds that keep the error rate within `target_error`.

    Args:
        probabilities: (n_clips, n_labels), for validation clips or inner folds.
        targets: (n_clips,), the index of each true label.
        familiar: (n_clips,), false where the prediction is rejected at any confidence.
        target_error: Maximum error rate among accepted predictions, in (0, 1).
        per_label: Whether each predicted label has a separate threshold.
    """
    validate_target_error(target_error)
    class_count = probabilities.shape[1]
    predicted = probabilities.argmax(axis=1)
    confidences = probabilities.max(axis=1)
    is_correct = predicted == targets
    masks = [familiar & (predicted == target) for target in range(class_count)] if per_label else [familiar]
    thresholds = []
    unsupported_counts = []
    for mask in masks:
        threshold, is_supported = _find_lowest_threshold(confidences[mask], is_correct[mask], target_error)
        thresholds.append(threshold)
        if not is_supported:
            unsupported_counts.append(int(mask.sum()))
    return Thresholds(
        target_error=target_error,
        per_label=per_label,
        by_label=tuple(thresholds if per_label else thresholds * class_count),
        note=_format_unsupported_note(unsupported_counts, target_error, per_label),
    )


def _is_sample_sufficient(prediction_count: int, target_error: float) -> bool:
    """Return whether missing the target is evidence about the model, and not about the sample size."""
    return prediction_count >= 2 * compute_min_sample_count(target_error)


def _find_lowest_threshold(
    confidences: np.ndarray, is_correct: np.ndarray, target_error: float
) -> tuple[float, bool]:
    """Return the lowest threshold that meets `target_error`, and whether it does at `CONFIDENCE_LEVEL`."""
    thresholds, accepted_counts, error_counts = compute_error_curve(confidences, is_correct)
    is_error = ~is_correct[np.argsort(-confidences, kind="stable")]
    p_values = compute_binomial_p_values(is_error, target_error)[accepted_counts - 1]
    if not error_counts.any():
        # Without errors, the lowest confidence is no boundary: a calibrated 1 - target_error also suffices.
        thresholds = np.r_[thresholds[:-1], np.minimum(thresholds[-1:], 1 - target_error)]
    supported_indices = np.flatnonzero(p_values <= 1 - CONFIDENCE_LEVEL)
    if supported_indices.size:
        return float(thresholds[supported_indices[-1]]), True
    if _is_sample_sufficient(len(confidences), target_error):
        return REJECT_ALL_THRESHOLD, False
    # Without a bound, both the observed error rate and the one that the confidences imply must be low.
    implied_errors = 1 - np.cumsum(thresholds * np.diff(accepted_counts, prepend=0)) / accepted_counts
    is_plausible = (error_counts / accepted_counts <= target_error) & (implied_errors <= 2 * target_error)
    if is_plausible.any():
        return float(thresholds[is_plausible][-1]), False
    if error_counts.any():
        return REJECT_ALL_THRESHOLD, False
    return 1 - target_error, False


def _format_unsupported_note(prediction_counts: list[int], target_error: float, per_label: bool) -> str:
    """Return the note for thresholds that miss the target, given the prediction count behind each."""
    small_counts = [count for count in prediction_counts if not _is_sample_sufficient(count, target_error)]
    target_text = format_target_error(target_error)
    sentences = []
    if small_counts:
        required_count = compute_min_sample_count(target_error)
        scope = f" for {len(small_counts)} of the labels" if per_label else ""
        subject = "training clips of each" if per_label else "training clips"
        sentences.append(
            f"Too few clips to promise {target_text}{scope}: that takes at least {required_count} "
            f"{subject} answered without a mistake, or about {2 * required_count} with one, and "
            f"{min(small_counts)} could be checked. The threshold is a best effort."
        )
    if rejected_count := len(prediction_counts) - len(small_counts):
        scope = f" for {rejected_count} of the labels" if per_label else ""
        subject = "none of those" if per_label else "none"
        sentences.append(
            f"Even this model's surest answers can't promise {target_text}{scope}, so it accepts "
            f"{subject}. Try a better method, more clips, or a looser target."
        )
    return " ".join(sentences)
