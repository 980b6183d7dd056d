"""Event detection in a microphone stream, with the same pipeline that scans files."""

import contextlib
import queue
import threading
from collections.abc import Iterator

import numpy as np

from earmark.core.annotation import Event, is_background_label
from earmark.core.audio.waveform import Waveform
from earmark.core.detection.event_stream import finalize_events, iterate_stream_updates, warm_up_model
from earmark.core.detection.protocols import ScanModel
from earmark.core.errors import EarmarkError

_MIN_BLOCK_S = 0.04
_MAX_RETAINED_EVENT_COUNT = 1000


class LiveListener:
    """Detects events in a stream of samples, in a worker thread.

    Attributes:
        events: The most recent events, oldest first, without background labels.
        error: The message of the error that ended the worker, or "".
        thread: The worker, which ends after `close` once it has processed the queued samples.
    """

    def __init__(self, model: ScanModel, rate_hz: int) -> None:
        self.model = model
        self.rate_hz = rate_hz
        self.events: list[Event] = []
        self.error = ""
        self._frame_queue: queue.Queue[np.ndarray] = queue.Queue()
        self.thread = threading.Thread(target=self._run_worker, daemon=True)
        self.thread.start()

    def write(self, samples: np.ndarray) -> None:
        """Queue mono float32 `samples` without blocking. They are discarded after `close` or an error."""
        with contextlib.suppress(queue.ShutDown):
            self._frame_queue.put(samples)

    def close(self) -> None:
        """End the stream, without waiting for the worker."""
        self._frame_queue.shutdown()

    def _run_worker(self) -> None:
        try:
            self._detect_events()
        except EarmarkError as error:
            self.error = str(error)
        finally:
            # Without a consumer, the queue would grow indefinitely.
            self._frame_queue.shutdown(immediate=True)

    def _detect_events(self) -> None:
        model = self.model
        warm_up_model(model, self.rate_hz)
        for update in iterate_stream_updates(model, self._iterate_blocks(), is_live=True):
            if events := [event for event in update.events if not is_background_label(event.label)]:
                self.events = finalize_events(model, self.events[-_MAX_RETAINED_EVENT_COUNT:] + events)

    def _iterate_blocks(self) -> Iterator[Waveform]:
        """Yield all queued frames as one block, so that the backlog of a slow prediction clears in one step."""
        frames: list[np.ndarray] = []
        while True:
            try:
                frames.append(self._frame_queue.get())
            except queue.ShutDown:
                break
            if self._frame_queue.empty() and sum(map(len, frames)) >= _MIN_BLOCK_S * self.rate_hz:
                yield Waveform(np.concatenate(frames), self.rate_hz)
                frames = []
        if frames:
            yield Waveform(np.concatenate(frames), self.rate_hz)
