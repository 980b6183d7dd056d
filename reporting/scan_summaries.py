"""Plain-language summaries of scans, event scores and operating points."""

from collections.abc import Sequence
from typing import Any

from earmark.core.annotation import is_background_label
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.detection_result import EventScores, compute_event_scores
from earmark.core.inference.detector import TrainedDetector
from earmark.core.inference.model import AnyModel
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.services.scanning import ScanResult

# The upper bound always exceeds a rate that was just met. It is within this factor from about 10 false alarms on.
_MAX_VERIFIED_RATE_RATIO = 2
_OPTIMISTIC_SPLIT_MESSAGES = frozendict(
    segment=(
        "There were too few recordings or groups to hold whole ones out, so this was measured on other parts of "
        "those that the detector learnt from. Expect worse on new ones."
    ),
    none="There was too little audio to hold any out, so this was measured on the training audio. Expect worse.",
)


def format_duration(duration_s: float) -> str:
    """Return a duration in seconds, minutes or hours."""
    if duration_s < 120:
        return f"{duration_s:.0f} seconds"
    return f"{duration_s / 60:.0f} minutes" if duration_s < 7200 else f"{duration_s / 3600:,.1f} hours"


def format_event_scores(scores: EventScores) -> str:
    """Return the defined scores with their intervals, as a clause."""
    rates = {"event F1": scores.event_f1, "precision": scores.precision, "recall": scores.recall}
    clauses = [f"{name} {rate}" for name, rate in rates.items() if scores.reference_count and rate.value >= 0]
    if scores.false_alarms_per_hour.value >= 0:  # False for NaN, as above.
        clauses.append(f"{scores.false_alarms_per_hour} false alarms per hour")
    return ", ".join(clauses)


def format_test_scores(run: DetectorRun, threshold: float) -> str:
    """Return the event scores of `run` at `threshold`, on test audio that took no part in choosing it."""
    source = "simulated test scenes" if run.test.is_simulated else "test recordings"
    scores_text = format_event_scores(run.test.compute_scores(threshold))
    return f"On {format_duration(run.test.duration_s)} of {source}: {scores_text}."


def format_scan_summary(model: AnyModel, scans: Sequence[ScanResult]) -> str:
    """Return what a classifier rejected, or that a detector found nothing; otherwise ""."""
    detection_count = sum(len(scan.detections) for scan in scans)
    if model.detector is not None:
        if detection_count:
            return ""
        return f"No event reached the detector's threshold of {model.detector.threshold:.3g}."
    events = [*scan.events for scan in scans]
    rejected_count = sum(not event.accepted for event in events)
    unfamiliar_count = sum(not event.familiar for event in events)
    background_count = sum(event.accepted and is_background_label(event.label) for event in events)
    text = (
        f"This model is a classifier, with no detector. It cut the audio at its pauses into "
        f"{format_count(len(events), 'sound')}, reported {detection_count:,} and rejected {rejected_count:,}"
    )
    if rejected_count:
        uncertain_count = rejected_count - unfamiliar_count
        text += f" ({unfamiliar_count:,} unlike its training clips, {uncertain_count:,} not sure enough)"
    if background_count:
        text += f"; it took {background_count:,} for background"
    return f"{text}. It misses sounds that overlap, follow each other closely, or lie in noise."


def build_operating_point_record(detector: TrainedDetector) -> dict[str, Any]:
    """Return the threshold of `detector`, and its scores on held-out training audio."""
    held_out = detector.state.held_out
    scores = compute_event_scores(held_out, detector.threshold)
    return {
        **scores.to_json(),
        "recall_interval": [scores.recall.low, scores.recall.high],
        "threshold": detector.threshold,
        "simulated": held_out.is_simulated,
        "seconds": float(held_out.durations_s.sum()),
    }


def diagnose_operating_point(
    detector: TrainedDetector, false_alarms_per_hour: float | None = None
) -> list[Diagnostic]:
    """Return what to expect at the threshold of `detector`, followed by every qualification of that.

    Args:
        false_alarms_per_hour: The rate for which the threshold was selected, if it was.
    """
    held_out = detector.state.held_out
    scores = compute_event_scores(held_out, detector.threshold)
    duration_text = format_duration(float(held_out.durations_s.sum()))
    message = (
        f"Threshold {detector.threshold:.3f}. On {duration_text} of held-out training audio: "
        f"{format_event_scores(scores)}. Brackets hold 95% intervals, for audio like that."
    )
    diagnostics = [Diagnostic("operating_point", Severity.INFO, message)]
    upper_rate = scores.false_alarms_per_hour.high
    if false_alarms_per_hour is not None and upper_rate > _MAX_VERIFIED_RATE_RATIO * false_alarms_per_hour:
        message = (
            f"That much audio can't verify {false_alarms_per_hour:g} false alarms per hour: the true rate may be "
            f"as high as {upper_rate:,.1f}. Measure it with `earmark evaluate`, on long recordings without events."
        )
        diagnostics.append(Diagnostic("unverified_false_alarm_rate", Severity.WARNING, message))
    if not scores.match_count:
        message = "At this threshold the detector found none of the held-out events."
        diagnostics.append(Diagnostic("no_recall", Severity.WARNING, message))
    if held_out.is_simulated:
        message = (
            "That audio includes simulated scenes, mixed from isolated clips. Real recordings hold other sounds, "
            "and can give far more false alarms."
        )
        diagnostics.append(Diagnostic("simulated_operating_point", Severity.WARNING, message))
    if held_out.split in _OPTIMISTIC_SPLIT_MESSAGES:
        message = _OPTIMISTIC_SPLIT_MESSAGES[held_out.split]
        diagnostics.append(Diagnostic("dependent_held_out_audio", Severity.WARNING, message))
    return diagnostics
