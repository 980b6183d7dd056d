"""Matching of predicted events to reference annotations, and the resulting error rates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.annotation import Annotation, Event, is_background_label
from earmark.core.frame_detection.events import find_reference_indices


def match_events(detections: Sequence[Event], references: Sequence[Annotation]) -> list[bool]:
    """Return whether each detection matches a reference of its label, one-to-one, at IoU >= 0.3."""
    return [index >= 0 for index in find_reference_indices(references, detections).tolist()]


@dataclass(frozen=True, kw_only=True)
class DetectionErrorCurve:
    """Detection errors as a function of the confidence threshold. All arrays are (n_thresholds,)."""

    thresholds: np.ndarray
    miss_rates: np.ndarray
    misses_per_hour: np.ndarray
    false_alarms_per_hour: np.ndarray


def compute_detection_error_curve(
    recordings: Sequence[tuple[Sequence[Event], Sequence[Annotation], float]], labels: Sequence[str]
) -> DetectionErrorCurve:
    """Return the misses and false alarms at thresholds from 0 to 1, in steps of 0.01.

    Args:
        recordings: For each recording, its predicted events, its references and its duration in seconds.
        labels: The labels of the model. References with another or a background label are ignored.
    """
    confidences: list[float] = []
    is_hit: list[bool] = []
    reference_count = 0
    for events, annotations, _ in recordings:
        detections = [event for event in events if event.familiar and not is_background_label(event.label)]
        references = [
            Annotation(start_s, end_s, label)
            for start_s, end_s, label in annotations
            if label in labels and not is_background_label(label)
        ]
        confidences += [event.confidence for event in detections]
        is_hit += match_events(detections, references)
        reference_count += len(references)
    duration_h = sum(duration_s for _, _, duration_s in recordings) / 3600
    thresholds = np.linspace(0, 1, 101)
    is_accepted = np.array(confidences) >= thresholds[:, None]
    hit_counts = (is_accepted & np.array(is_hit, bool)).sum(axis=1)
    return DetectionErrorCurve(
        thresholds=thresholds,
        miss_rates=1 - hit_counts / max(reference_count, 1),
        misses_per_hour=(reference_count - hit_counts) / duration_h,
        false_alarms_per_hour=(is_accepted.sum(axis=1) - hit_counts) / duration_h,
    )
