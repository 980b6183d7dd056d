"""Detections are matched one-to-one with the references."""

from earmark.core.annotation import Event
from earmark.core.evaluation.event_metrics import compute_detection_error_curve, match_events

EVENTS = [
    Event(start=start_s, end=start_s + 1, label=label, confidence=confidence, accepted=True, familiar=True)
    for start_s, label, confidence in [(0, "a", 0.6), (0.5, "a", 0.9), (5, "b", 0.8)]
]
REFERENCES = [(0.2, 1.2, "a"), (5, 6, "a"), (9, 10, "unknown")]


def test_match_events_assigns_reference_to_most_confident_detection():
    assert match_events(EVENTS, REFERENCES) == [False, True, False]


def test_match_events_matches_nothing_without_references():
    assert match_events(EVENTS, []) == [False, False, False]


def test_detection_error_curve_counts_errors_per_hour():
    curve = compute_detection_error_curve([(EVENTS, REFERENCES, 1800)], ["a", "b"])

    assert curve.false_alarms_per_hour[[0, 70, 85]].tolist() == [4, 2, 0]
    assert curve.misses_per_hour[[0, 95]].tolist() == [2, 4]
