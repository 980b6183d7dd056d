"""Live detection that reports an event before the audio that could still change it has arrived."""

import math
from typing import override

import numpy as np

from earmark.core.annotation import Event
from earmark.core.frame_detection.model import DetectorModel
from earmark.core.frame_detection.streaming import LIVE_STEP_FRAMES, Scanner, count_history_frames

# Each preview runs the network on its whole context, so shorter intervals cost more.
PREVIEW_INTERVAL_S = 0.1
FINAL_STEP_FRAMES = 4 * LIVE_STEP_FRAMES  # Final frames are not urgent.
MAX_PENDING_S = 0.5  # For this long after a weak candidate's end, no preview is skipped.
MIN_DUPLICATE_OVERLAP = 0.5  # As a fraction of the shorter event.


class LowDelayScanner(Scanner):
    """A live scanner that also decodes provisional frames, at positions that don't depend on the blocks.

    An accepted event of such a preview is reported at once. Its later versions, the final one included, are then
    dropped. An event that no preview has accepted in time is reported when one does, or when it is final.

    Args:
        max_delay_s: The target for the time from the end of an event to its report.
    """

    def __init__(
        self,
        model: DetectorModel,
        rate_hz: int,
        *,
        max_delay_s: float,
        resume_sample: int = 0,
        include_rejected: bool = False,
    ) -> None:
        super().__init__(
            model,
            rate_hz,
            resume_sample=resume_sample,
            step_frames=FINAL_STEP_FRAMES,
            include_rejected=include_rejected,
        )
        settings = model.decoder_settings
        self._interval_samples = max(1, round(PREVIEW_INTERVAL_S * rate_hz))
        self._next_preview_sample = resume_sample + self._interval_samples
        self._history_s = count_history_frames(settings) * settings.hop_s
        # An event must be followed by this much audio, which includes the gap that its label would bridge.
        hold_times_s = np.maximum(
            max_delay_s - PREVIEW_INTERVAL_S, (settings.lookahead_frames + 0.5) * settings.hop_s
        )
        self._hold_s_by_label = dict(zip(settings.labels, hold_times_s.tolist(), strict=True))
        self._reported_events: list[Event] = []

    @override
    def push_samples(self, samples: np.ndarray) -> list[Event]:
        events = []
        while len(samples) >= (missing_count := self._next_preview_sample - self._stream.end_sample):
            events += self.push_backlog(samples[:missing_count])
            events += self._run_preview()
            samples = samples[missing_count:]
        return events + self.push_backlog(samples)

    @override
    def push_backlog(self, samples: np.ndarray) -> list[Event]:
        events = self._drop_duplicates(super().push_backlog(samples))
        # After a backlog, the next `push_samples` starts with a preview.
        self._next_preview_sample = max(self._next_preview_sample, self._stream.end_sample)
        return events

    @override
    def finish_stream(self) -> list[Event]:
        return self._drop_duplicates(super().finish_stream())

    def _run_preview(self) -> list[Event]:
        """Schedule the next preview, and return the accepted events that have ended but are not final or reported."""
        time_s = self._stream.end_sample / self._rate_hz
        self._next_preview_sample += self._interval_samples
        if self._decoder.is_replaying:
            return []
        candidates = self._decoder.preview_events(self._stream.preview_frames())
        events = self._drop_duplicates(
            [
                event
                for event in self._select_events(candidates)
                if event.accepted and event.end + self._hold_s_by_label[event.label] <= time_s
            ]
        )
        min_end_s = self.resume_sample / self._rate_hz - self._history_s
        self._reported_events = [event for event in self._reported_events if event.end > min_end_s] + events
        recent_candidates = [
            event
            for event in candidates
            if event.confidence >= self._threshold / 2 and time_s - event.end < MAX_PENDING_S
        ]
        self._schedule_preview(time_s, self._drop_duplicates(recent_candidates))
        return events

    def _schedule_preview(self, time_s: float, pending_events: list[Event]) -> None:
        """Set the time of the next preview, given the unreported candidates in progress or just ended."""
        # Without any, nothing can be due after one interval.
        wait_s = PREVIEW_INTERVAL_S if pending_events else 2 * PREVIEW_INTERVAL_S
        # In a rapid sequence, a preview at each event's own time would cost too much.
        if all(time_s - event.end > MAX_PENDING_S for event in self._reported_events[-1:]):
            due_times_s = [event.end + self._hold_s_by_label[event.label] for event in pending_events]
            wait_s = min([wait_s, *(due_s - time_s for due_s in due_times_s if due_s > time_s)])
        self._next_preview_sample = self._stream.end_sample + math.floor(wait_s * self._rate_hz) + 1

    def _drop_duplicates(self, events: list[Event]) -> list[Event]:
        return [
            event
            for event in events
            if not any(_is_duplicate(event, reported) for reported in reversed(self._reported_events))
        ]


def _is_duplicate(first: Event, second: Event) -> bool:
    if first.label != second.label:
        return False
    overlap_s = min(first.end, second.end) - max(first.start, second.start)
    return overlap_s >= MIN_DUPLICATE_OVERLAP * min(first.end - first.start, second.end - second.start)
