"""Scored candidate events of a set of recordings, and the metrics at any threshold."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import gammaincinv, stdtrit

from earmark.core.annotation import Annotation, Event, is_background_label
from earmark.core.evaluation.confidence_intervals import (
    UNDEFINED_ESTIMATE,
    Estimate,
    divide_or_nan,
    estimate_from_jackknife,
)
from earmark.core.frame_detection.events import find_reference_indices
from earmark.core.frame_detection.operating_points import (
    HeldOutScores,
    OperatingCurve,
    compute_operating_curve,
    score_candidates,
)
from earmark.core.intervals import merge_intervals


@dataclass(frozen=True, kw_only=True)
class ScoredRecording:
    """The references and candidates in the completely annotated part of a recording or a simulated scene.

    Attributes:
        sha256: The hash of the stored recording; None for a scene or for audio outside the corpus.
        cluster_id: Equal for dependent recordings. Confidence intervals treat clusters as independent.
        duration_s: The total length of the completely annotated intervals.
        candidates: Events of any confidence; their `accepted` flag is not used.
    """

    name: str
    sha256: str | None
    cluster_id: int
    duration_s: float
    references: tuple[Annotation, ...]
    candidates: tuple[Event, ...]


def score_recording(
    *,
    name: str,
    cluster_id: int,
    references: Sequence[Annotation],
    candidates: Sequence[Event],
    annotated_intervals: Sequence[tuple[float, float]],
    sha256: str | None = None,
) -> ScoredRecording:
    """Return the events whose midpoint is in `annotated_intervals` (seconds), without background labels.

    A candidate that matches a reference is included or excluded together with it.
    """
    references = [reference for reference in references if not is_background_label(reference.label)]
    candidates = [event for event in candidates if not is_background_label(event.label)]
    intervals = merge_intervals(annotated_intervals)
    edges_s = np.ravel(intervals)

    def is_inside(event: Annotation | Event) -> bool:
        return bool(edges_s.searchsorted((event.start + event.end) / 2, "right") % 2)

    matches = find_reference_indices(references, candidates).tolist()
    return ScoredRecording(
        name=name,
        sha256=sha256,
        cluster_id=cluster_id,
        duration_s=sum(end_s - start_s for start_s, end_s in intervals),
        references=tuple(filter(is_inside, references)),
        candidates=tuple(
            event
            for event, match in zip(candidates, matches, strict=True)
            if is_inside(references[match] if match >= 0 else event)
        ),
    )


class HourlyRate(NamedTuple):
    """Events per hour, with the bounds of a 95% confidence interval. All are NaN without any audio."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "–" if math.isnan(self.value) else f"{self.value:,.1f} ({self.low:,.1f}–{self.high:,.1f})"


def estimate_hourly_rate(counts: np.ndarray, durations_s: np.ndarray) -> HourlyRate:
    """Return a quasi-Poisson interval, widened by the variance between clusters. Both arrays are (n_clusters,)."""
    count = float(counts.sum())
    duration_h = float(durations_s.sum()) / 3600
    if duration_h <= 0:
        return HourlyRate(math.nan, math.nan, math.nan)
    dispersion = 1.0
    if count and len(counts) > 1:
        replicates = divide_or_nan(count - counts, 1 - durations_s / durations_s.sum())
        t_ratio = stdtrit(len(counts) - 1, 0.975) / stdtrit(max(count, len(counts)), 0.975)
        variance = (len(counts) - 1) * np.nanvar(replicates) * t_ratio**2
        # At worst, all events have one cause.
        dispersion = float(np.clip(variance / count, 1, count))
    effective_count = count / dispersion
    low = gammaincinv(effective_count, 0.025) if count else 0.0
    high = gammaincinv(effective_count + 1, 0.975)
    return HourlyRate(
        count / duration_h, float(low * dispersion / duration_h), float(high * dispersion / duration_h)
    )


def _estimate_ratio(numerators: np.ndarray, denominators: np.ndarray) -> Estimate:
    """Return the ratio of the sums of two (n_clusters,) arrays of counts."""
    total = float(denominators.sum())
    if not total:
        return UNDEFINED_ESTIMATE
    replicates = divide_or_nan(numerators.sum() - numerators, total - denominators)
    return estimate_from_jackknife(float(numerators.sum()) / total, replicates[denominators > 0], total)


def _convert_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


@dataclass(frozen=True, kw_only=True)
class EventScores:
    """Micro-averaged scores of one label or of all. F1 and recall are undefined without references."""

    event_f1: Estimate
    precision: Estimate
    recall: Estimate
    false_alarms_per_hour: HourlyRate
    reference_count: int
    detection_count: int
    match_count: int

    def to_json(self) -> dict[str, Any]:
        """Return the printed form. Undefined values are None."""
        rate = self.false_alarms_per_hour
        return {
            "event_f1": _convert_nan(self.event_f1.value),
            "interval": [self.event_f1.low, self.event_f1.high],
            "precision": _convert_nan(self.precision.value),
            "recall": _convert_nan(self.recall.value),
            "false_alarms_per_hour": _convert_nan(rate.value),
            "false_alarms_per_hour_interval": [_convert_nan(rate.low), _convert_nan(rate.high)],
            "n_events": self.reference_count,
            "n_detections": self.detection_count,
            "n_matches": self.match_count,
        }


def compute_event_scores(
    scores: HeldOutScores, threshold: float, label_index: int | None = None
) -> EventScores:
    """Return the scores of the candidates with confidence >= `threshold`, for one label or for all."""
    is_detection = scores.confidences >= threshold
    reference_counts = scores.reference_counts.sum(axis=1)
    if label_index is not None:
        is_detection &= scores.label_indices == label_index
        reference_counts = scores.reference_counts[:, label_index]
    cluster_count = len(scores.durations_s)
    detection_counts = np.bincount(scores.cluster_indices[is_detection], minlength=cluster_count)
    match_counts = np.bincount(
        scores.cluster_indices[is_detection & scores.is_match], minlength=cluster_count
    )
    f1 = _estimate_ratio(match_counts, (reference_counts + detection_counts) / 2)
    return EventScores(
        event_f1=f1 if reference_counts.any() else UNDEFINED_ESTIMATE,
        precision=_estimate_ratio(match_counts, detection_counts),
        recall=_estimate_ratio(match_counts, reference_counts),
        false_alarms_per_hour=estimate_hourly_rate(detection_counts - match_counts, scores.durations_s),
        reference_count=int(reference_counts.sum()),
        detection_count=int(detection_counts.sum()),
        match_count=int(match_counts.sum()),
    )


class EventPair(NamedTuple):
    """An entry of a confusion matrix cell. A miss has no `detection`, and a false alarm has no `reference`."""

    recording_index: int
    reference: Annotation | None
    detection: Event | None


# Keyed by (true label, detected label). None is the "false alarm" row or the "missed" column.
type EventConfusion = dict[tuple[str | None, str | None], list[EventPair]]


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectionResult:
    """A detector's output on test audio. A detection is correct at IoU >= 0.3 with a reference of its label.

    Attributes:
        threshold: The model's operating point, which is the default of every method.
        is_simulated: Whether the audio is scenes that were mixed from isolated clips.
    """

    recordings: tuple[ScoredRecording, ...]
    threshold: float
    is_simulated: bool = False

    @cached_property
    def labels(self) -> list[str]:
        """The sorted labels of all references and candidates."""
        labels = {reference.label for recording in self.recordings for reference in recording.references}
        return sorted(
            labels | {event.label for recording in self.recordings for event in recording.candidates}
        )

    @property
    def duration_s(self) -> float:
        """The total scored duration."""
        return sum(recording.duration_s for recording in self.recordings)

    @property
    def cluster_count(self) -> int:
        """The number of independent units behind the confidence intervals."""
        return len({recording.cluster_id for recording in self.recordings})

    @cached_property
    def _scores(self) -> HeldOutScores:
        candidates = [recording.candidates for recording in self.recordings]
        confidences, is_match = score_candidates([r.references for r in self.recordings], candidates)
        cluster_ids = np.array([recording.cluster_id for recording in self.recordings], int)
        cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
        index_by_label = {label: index for index, label in enumerate(self.labels)}
        reference_counts = np.zeros((self.cluster_count, len(self.labels)), int)
        for cluster_index, recording in zip(cluster_indices, self.recordings, strict=True):
            for reference in recording.references:
                reference_counts[cluster_index, index_by_label[reference.label]] += 1
        return HeldOutScores(
            confidences=confidences,
            is_match=is_match,
            label_indices=np.array([index_by_label[e.label] for events in candidates for e in events], int),
            cluster_indices=np.repeat(cluster_indices, [len(events) for events in candidates]),
            reference_counts=reference_counts,
            durations_s=np.bincount(cluster_indices, [recording.duration_s for recording in self.recordings]),
            split="cluster",
            is_simulated=self.is_simulated,
        )

    def _resolve_threshold(self, threshold: float | None) -> float:
        return self.threshold if threshold is None else threshold

    def compute_scores(self, threshold: float | None = None) -> EventScores:
        """Return the scores over all labels."""
        return compute_event_scores(self._scores, self._resolve_threshold(threshold))

    def compute_label_scores(self, threshold: float | None = None) -> dict[str, EventScores]:
        """Return the scores of each label that has a reference or a detection."""
        scores_by_label = {
            label: compute_event_scores(self._scores, self._resolve_threshold(threshold), index)
            for index, label in enumerate(self.labels)
        }
        return {
            label: scores
            for label, scores in scores_by_label.items()
            if scores.reference_count or scores.detection_count
        }

    def compute_curve(self) -> OperatingCurve:
        """Return precision, recall, F1 and false alarms per hour at every distinct confidence."""
        return compute_operating_curve(self._scores)

    def compute_confusion(self, threshold: float | None = None) -> EventConfusion:
        """Return the events of each non-empty cell. An off-diagonal pair counts as a miss and a false alarm."""
        cells = defaultdict(list)
        min_confidence = self._resolve_threshold(threshold)
        for index, recording in enumerate(self.recordings):
            detections = [event for event in recording.candidates if event.confidence >= min_confidence]
            for reference, detection in _pair_events(recording.references, detections):
                key = (reference.label if reference else None, detection.label if detection else None)
                cells[key].append(EventPair(index, reference, detection))
        return dict(cells)

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        """Return the `detection` object that the commands print."""
        label_scores = self.compute_label_scores(threshold)
        return {
            **self.compute_scores(threshold).to_json(),
            "threshold": self._resolve_threshold(threshold),
            "simulated": self.is_simulated,
            "n_recordings": len(self.recordings),
            "seconds": self.duration_s,
            "per_label": [{"label": label, **scores.to_json()} for label, scores in label_scores.items()],
        }


def _pair_events(
    references: Sequence[Annotation], detections: Sequence[Event]
) -> list[tuple[Annotation | None, Event | None]]:
    """Pair events of equal labels, then the remaining ones regardless of label, then each leftover with None."""
    pairs: list[tuple[Annotation | None, Event | None]] = []
    for ignores_labels in (False, True):
        matches = find_reference_indices(
            [reference._replace(label="") for reference in references] if ignores_labels else references,
            [replace(event, label="") for event in detections] if ignores_labels else detections,
        ).tolist()
        pairs += [(references[match], detections[index]) for index, match in enumerate(matches) if match >= 0]
        matched_indices = set(matches)
        references = [reference for index, reference in enumerate(references) if index not in matched_indices]
        detections = [event for event, match in zip(detections, matches, strict=True) if match < 0]
    return [
        *pairs,
        *((reference, None) for reference in references),
        *((None, event) for event in detections),
    ]
