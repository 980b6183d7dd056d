"""Confidence thresholds chosen from scored candidate events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from earmark.core.annotation import Annotation, Event
from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.events import find_reference_indices

F1_THRESHOLD_GRID = np.linspace(0.02, 0.98, 97)
F1_SMOOTHING_WIDTH = 0.05
PRIOR_THRESHOLD = 0.5
PRIOR_WEIGHT = 30.0  # In events; multiplies the squared distance from PRIOR_THRESHOLD.

type Split = Literal["cluster", "segment", "none"]


@dataclass(frozen=True, kw_only=True, eq=False)
class HeldOutScores:
    """Candidate events on held-out audio. The first four arrays have one element for each candidate.

    Attributes:
        is_match: Whether the candidate matches a reference event. The count is exact at every threshold.
        reference_counts: Number of reference events, with shape (n_clusters, n_labels).
        durations_s: Scored duration of each cluster. A simulated scene counts as a cluster.
        split: "cluster" if whole clusters were held out; "segment" if there were too few, so that parts of one
            cluster lie on both sides; "none" if the scores are on training audio. The last two are optimistic.
        is_simulated: Whether any of the audio is a mixed scene.
    """

    confidences: np.ndarray
    is_match: np.ndarray
    label_indices: np.ndarray
    cluster_indices: np.ndarray
    reference_counts: np.ndarray
    durations_s: np.ndarray
    split: Split
    is_simulated: bool


class OperatingCurve(NamedTuple):
    """Scores of the events with confidence >= each threshold, in order of decreasing threshold."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    false_alarms_per_hour: np.ndarray


def score_candidates(
    references: Sequence[Sequence[Annotation]], candidates: Sequence[Sequence[Event]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the confidence of every candidate of several recordings, and whether it matches a reference event."""
    matches = [find_reference_indices(*pair) >= 0 for pair in zip(references, candidates, strict=True)]
    confidences = np.array([event.confidence for events in candidates for event in events], float)
    return confidences, np.concatenate([np.zeros(0, bool), *matches])


def _count_detections(
    confidences: np.ndarray, is_match: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of detections and of matches at each threshold."""
    detection_counts = len(confidences) - np.searchsorted(np.sort(confidences), thresholds)
    match_counts = is_match.sum() - np.searchsorted(np.sort(confidences[is_match]), thresholds)
    return detection_counts, match_counts


def compute_operating_curve(scores: HeldOutScores) -> OperatingCurve:
    """Return the scores at every distinct confidence."""
    thresholds = np.unique(scores.confidences)[::-1]
    detection_counts, match_counts = _count_detections(scores.confidences, scores.is_match, thresholds)
    reference_count = int(scores.reference_counts.sum())
    return OperatingCurve(
        thresholds=thresholds,
        precision=match_counts / detection_counts,
        recall=match_counts / max(1, reference_count),
        f1=2 * match_counts / (detection_counts + reference_count),
        false_alarms_per_hour=(detection_counts - match_counts) * 3600 / scores.durations_s.sum(),
    )


def choose_f1_threshold(
    confidences: np.ndarray, is_match: np.ndarray, reference_count: int, distinct_event_count: float = np.inf
) -> tuple[float, float]:
    """Return the threshold with the best F1, and that F1.

    F1 is averaged over nearby thresholds, so that the choice falls in the middle of a plateau.

    Args:
        distinct_event_count: The number of different sounds among the references, which simulated scenes repeat.
            The best threshold for a few sounds is mostly noise, so it is shrunk toward PRIOR_THRESHOLD.
    """
    if not is_match.any():
        return 0.5, 0.0
    detection_counts, match_counts = _count_detections(confidences, is_match, F1_THRESHOLD_GRID)
    kernel = np.exp(-0.5 * np.square((F1_THRESHOLD_GRID[:, None] - F1_THRESHOLD_GRID) / F1_SMOOTHING_WIDTH))
    f1 = kernel @ (2 * match_counts / (detection_counts + reference_count)) / kernel.sum(axis=1)
    objective = f1 - PRIOR_WEIGHT / max(1, distinct_event_count) * np.square(
        F1_THRESHOLD_GRID - PRIOR_THRESHOLD
    )
    plateau = np.flatnonzero(objective >= objective.max() - 0.002)
    index = plateau[len(plateau) // 2]
    return round(float(F1_THRESHOLD_GRID[index]), 2), float(f1[index])


def choose_false_alarm_threshold(scores: HeldOutScores, false_alarms_per_hour: float) -> float:
    """Return the lowest threshold whose held-out false alarm rate is at most `false_alarms_per_hour`.

    A rate below one in the held-out duration cannot be verified: the result then only excludes every held-out
    false alarm.
    """
    if not 0 <= false_alarms_per_hour < np.inf:
        raise EarmarkError(f"false_alarms_per_hour must be finite and >= 0; got {false_alarms_per_hour}.")
    allowed_count = int(false_alarms_per_hour * scores.durations_s.sum() / 3600)
    false_alarms = np.sort(scores.confidences[~scores.is_match])[::-1]
    if allowed_count >= len(false_alarms):
        return float(scores.confidences.min(initial=0.5))
    return float(np.nextafter(false_alarms[allowed_count], 1))


def choose_recall_threshold(scores: HeldOutScores, recall: float) -> float:
    """Return the highest threshold whose held-out recall is at least `recall`."""
    curve = compute_operating_curve(scores)
    max_recall = curve.recall.max(initial=0)
    if not 0 < recall <= max_recall:
        raise EarmarkError(
            f"recall must be in (0, {max_recall:.3f}], the highest held-out recall; got {recall}."
        )
    return float(curve.thresholds[np.argmax(curve.recall >= recall)])
