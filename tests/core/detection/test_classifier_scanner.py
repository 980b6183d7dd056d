"""Merging of consecutive events."""

from types import SimpleNamespace

import numpy as np
import pytest

from earmark.core.annotation import Event
from earmark.core.detection.classifier_scanner import EventMerger, merge_events

SHORT_SOUND_MODEL = SimpleNamespace(typical_duration_s=0.4)
LONG_SOUND_MODEL = SimpleNamespace(typical_duration_s=3)


def make_event(start_s, end_s, label="dog", confidence=0.9, accepted=True):
    return Event(
        start=start_s, end=end_s, label=label, confidence=confidence, accepted=accepted, familiar=True
    )


def test_merge_events_joins_adjacent_windows_with_highest_confidence():
    events = [make_event(0, 1, confidence=0.7), make_event(1, 2, confidence=0.95), make_event(2, 3)]

    assert merge_events(SHORT_SOUND_MODEL, events) == [make_event(0, 3, confidence=0.95)]


@pytest.mark.parametrize(("model", "expected_count"), [(SHORT_SOUND_MODEL, 2), (LONG_SOUND_MODEL, 1)])
def test_merge_events_bridges_pause_only_for_long_sounds(model, expected_count):
    assert len(merge_events(model, [make_event(0, 1), make_event(1.5, 2)])) == expected_count


def test_merge_events_bridges_rejected_window():
    events = [make_event(0, 1), make_event(1, 2, accepted=False), make_event(2, 3)]

    assert merge_events(LONG_SOUND_MODEL, events) == [make_event(0, 3)]


@pytest.mark.parametrize("second_event", [make_event(1, 2, label="cat"), make_event(1, 2, accepted=False)])
def test_merge_events_separates_different_predictions(second_event):
    events = [make_event(0, 1), second_event]

    assert merge_events(LONG_SOUND_MODEL, events) == events


def test_event_merger_releases_event_before_long_rejected_continuation():
    events = [make_event(0, 3), *(make_event(start, start + 3, accepted=False) for start in (3, 6, 9))]

    assert EventMerger(3).push_events(events, next_start_s=12) == events[:1]


@pytest.mark.parametrize("model", [SHORT_SOUND_MODEL, LONG_SOUND_MODEL])
def test_event_merger_gives_same_events_incrementally(model):
    rng = np.random.default_rng(0)
    edges_s = np.cumsum(np.c_[rng.choice([0, 0, 0.5, 2], 300), rng.choice([1, 3], 300)]).reshape(-1, 2)
    events = [
        make_event(*edges, rng.choice(["dog", "dog", "cat"]), rng.random(), rng.random() < 0.6)
        for edges in edges_s
    ]
    merger = EventMerger(model.typical_duration_s)

    merged_events = [*merger.push_events([event], next_start_s=event.end) for event in events]

    assert merged_events + merger.push_events([]) == merge_events(model, events)
