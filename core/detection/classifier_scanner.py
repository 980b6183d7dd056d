"""Events from a classifier: one for each segment of a stream, with the windows of a long sound merged."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from earmark.core.annotation import Event
from earmark.core.clip import LONG_SOUND_MIN_S
from earmark.core.detection.protocols import ClipClassifier
from earmark.core.detection.segment_settings import MAX_WINDOW_S
from earmark.core.detection.stream_segmenter import Segment, StreamSegmenter

_LONG_SOUND_MAX_GAP_S = 1.0
_SHORT_SOUND_MAX_GAP_S = 0.01
_MAX_BRIDGED_WINDOWS = 2.5
_TIME_DECIMALS = 3
_CONFIDENCE_DECIMALS = 4  # Hides the rounding error that depends on the size of a batch.


def classify_segments(model: ClipClassifier, segments: Sequence[Segment]) -> list[Event]:
    """Return one event for each segment, with its times rounded to milliseconds."""
    predictions = model.classify_waveforms([segment.waveform for segment in segments])
    return [
        Event(
            start=round(segment.start, _TIME_DECIMALS),
            end=round(segment.end, _TIME_DECIMALS),
            label=prediction.label,
            confidence=round(prediction.confidence, _CONFIDENCE_DECIMALS),
            accepted=prediction.accepted,
            familiar=prediction.familiar,
        )
        for segment, prediction in zip(segments, predictions, strict=True)
    ]


class EventMerger:
    """Merges the adjacent windows of one sound in chronological events. A repeated word stays two events.

    Args:
        typical_duration_s: The typical duration of a training clip.
    """

    def __init__(self, typical_duration_s: float) -> None:
        has_long_sounds = typical_duration_s > LONG_SOUND_MIN_S
        self._max_gap_s = _LONG_SOUND_MAX_GAP_S if has_long_sounds else _SHORT_SOUND_MAX_GAP_S
        self._max_bridge_s = _MAX_BRIDGED_WINDOWS * min(max(typical_duration_s, 1.0), MAX_WINDOW_S)
        self._events: list[Event] = []

    def push_events(self, events: Iterable[Event], next_start_s: float = np.inf) -> list[Event]:
        """Append `events`, and return the merged events that no event from `next_start_s` on can extend."""
        for event in events:
            self._append_event(event)
        final_count = len(self._events)
        if self._events and round(next_start_s, _TIME_DECIMALS) - self._events[-1].end < self._max_gap_s:
            final_count -= 2 if self._ends_with_bridge() else 1
        final_events = self._events[:final_count]
        del self._events[:final_count]
        return final_events

    def _is_continuation(self, earlier: Event, later: Event) -> bool:
        return earlier.label == later.label and later.start - earlier.end < self._max_gap_s

    def _ends_with_bridge(self) -> bool:
        """Return whether the last event is a short rejected continuation, which doesn't divide an accepted sound."""
        if len(self._events) < 2:
            return False
        earlier, last = self._events[-2:]
        is_short = last.end - last.start <= self._max_bridge_s
        return earlier.accepted and not last.accepted and is_short and self._is_continuation(earlier, last)

    def _append_event(self, event: Event) -> None:
        if not self._events or not self._is_continuation(self._events[-1], event):
            self._events.append(event)
            return
        if event.accepted and self._ends_with_bridge():
            self._events.pop()
        previous = self._events[-1]
        if previous.accepted == event.accepted:
            confidence = max(previous.confidence, event.confidence)
            self._events[-1] = replace(previous, end=event.end, confidence=confidence)
        else:
            self._events.append(event)


def merge_events(model: ClipClassifier, events: Iterable[Event]) -> list[Event]:
    """Return all chronological `events` of one recording, merged by `EventMerger`."""
    return EventMerger(model.typical_duration_s).push_events(events)


class ClassifierScanner:
    """Finds a classifier's events in one mono stream, including the rejected and background ones."""

    def __init__(self, model: ClipClassifier, rate_hz: int) -> None:
        self._model = model
        self._segmenter = StreamSegmenter(rate_hz, model.typical_duration_s, model.min_peak)
        self._merger = EventMerger(model.typical_duration_s)

    def push_samples(self, samples: np.ndarray) -> list[Event]:
        """Consume float32 `samples`, and return the events that became final."""
        events = classify_segments(self._model, self._segmenter.push_samples(samples))
        return self._merger.push_events(events, self._segmenter.cursor_s)

    push_backlog = push_samples  # Its events are never provisional.

    def finish_stream(self) -> list[Event]:
        """End the stream, and return the remaining events."""
        return self._merger.push_events(classify_segments(self._model, self._segmenter.finish_stream()))
