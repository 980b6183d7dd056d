"""Sources of live 16-bit mono PCM: a pipe, and the default microphone."""

import contextlib
import math
import os
import queue
import threading
import time
from collections.abc import Generator, Iterator
from typing import override

lazy import miniaudio

from earmark.core.errors import EarmarkError

_SAMPLE_BYTES = 2
_MAX_BLOCK_BYTES = 1 << 18
_READ_BYTES = 1 << 16
_PIPE_QUEUE_LENGTH = 128
_MIN_AHEAD_SPEED = 25  # Seconds of audio for each second of waiting.
_MAX_LEAD_S = 2.0
_PERIOD_MS = 20
_MICROPHONE_QUEUE_LENGTH = 60_000 // _PERIOD_MS
_MICROPHONE_TIMEOUT_S = 10.0
_MAX_START_WAIT_S = 3.0
_LAG_WINDOW_S = 1.0
_MIN_REPORTED_LOSS_S = 0.1
_STDERR_DESCRIPTOR = 2


class AudioInput:
    """A bounded queue of PCM at `rate_hz`, which another thread fills.

    Attributes:
        has_ended: Whether all audio has been read.
        is_ahead: Whether the audio arrives much faster than real time, as from a file or after a stall.
        error: Why the input ended, unless it ended normally.
    """

    def __init__(self, rate_hz: int, queue_length: int) -> None:
        self.rate_hz = rate_hz
        self.has_ended = False
        self.is_ahead = True
        self._lead_s = _MAX_LEAD_S
        self.error: EarmarkError | None = None
        self._queue: queue.Queue[bytes] = queue.Queue(queue_length)

    def read_bytes(self, timeout_s: float) -> bytes:
        """Return the queued audio, up to about `_MAX_BLOCK_BYTES`; none if nothing arrives within `timeout_s`."""
        data = bytearray()
        has_to_wait = self._queue.empty()
        start_time = time.monotonic()
        try:
            data += self._queue.get(timeout=timeout_s)
            while len(data) < _MAX_BLOCK_BYTES and not self._queue.empty():
                data += self._queue.get()
        except queue.Empty:
            pass
        except queue.ShutDown:
            self.has_ended = True
        wait_s = time.monotonic() - start_time if has_to_wait else 0.0
        self._update_lead(len(data) / _SAMPLE_BYTES / self.rate_hz - _MIN_AHEAD_SPEED * wait_s)
        return bytes(data)

    def _update_lead(self, change_s: float) -> None:
        """`is_ahead` changes only at the limits of the lead, so one large block or short wait has no effect."""
        self._lead_s = min(max(self._lead_s + change_s, 0.0), _MAX_LEAD_S)
        if self._lead_s in (0.0, _MAX_LEAD_S):
            self.is_ahead = self._lead_s > 0

    def close(self) -> None:
        """Accept no more audio. What is queued can still be read."""
        self._queue.shutdown()

    def pop_lost_duration(self) -> float:
        """Return the seconds of audio that were lost since the last call."""
        return 0.0


class PipeInput(AudioInput):
    """Reads a file descriptor. A full queue blocks the writer, so nothing is lost."""

    def __init__(self, descriptor: int, rate_hz: int) -> None:
        super().__init__(rate_hz, _PIPE_QUEUE_LENGTH)
        # A thread, since Windows can't wait for a pipe with a timeout.
        threading.Thread(target=self._copy_to_queue, args=(descriptor,), daemon=True).start()

    def _copy_to_queue(self, descriptor: int) -> None:
        try:
            while data := os.read(descriptor, _READ_BYTES):
                self._queue.put(data)
        except OSError as error:
            self.error = EarmarkError(f"Standard input can't be read: {error.strerror}.")
        except queue.ShutDown:
            pass
        self.close()


class LossMeter:
    """Measures lost audio as a lasting rise in the lag of the received audio behind the clock.

    Each window counts its least lag, so audio that only arrives late is no loss. Neither is clock drift.

    Attributes:
        lost_s: The total loss in seconds.
    """

    def __init__(self) -> None:
        self.lost_s = 0.0
        self._received_s = 0.0
        self._window_end_s: float | None = None
        self._min_lag_s = math.inf
        self._previous_lag_s = math.inf

    def add_block(self, duration_s: float, time_s: float) -> None:
        """Record that `duration_s` of audio arrived at the monotonic time `time_s`."""
        self._received_s += duration_s
        self._min_lag_s = min(self._min_lag_s, time_s - self._received_s)
        if self._window_end_s is None:
            self._window_end_s = time_s + _LAG_WINDOW_S
        elif time_s >= self._window_end_s:
            if (rise_s := self._min_lag_s - self._previous_lag_s) > _MIN_REPORTED_LOSS_S:
                self.lost_s += rise_s
            self._previous_lag_s = self._min_lag_s
            self._min_lag_s = math.inf
            self._window_end_s = None


class MicrophoneInput(AudioInput):
    """Records from the default input device, until `close`. A full queue drops the new audio."""

    def __init__(self, rate_hz: int) -> None:
        super().__init__(rate_hz, _MICROPHONE_QUEUE_LENGTH)
        self._loss_meter = LossMeter()
        self._reported_loss_s = 0.0
        self._idle_s = 0.0
        self._has_started = threading.Event()
        receiver = self._receive_blocks()
        next(receiver)
        try:
            with _discard_native_stderr():
                self._device = miniaudio.CaptureDevice(
                    nchannels=1,
                    sample_rate=rate_hz,
                    buffersize_msec=_PERIOD_MS,
                    callback_periods=25,  # What the system buffers while another thread holds the GIL.
                    # The null backend would deliver silence on a computer without audio.
                    backends=_list_backends(),
                    app_name="Earmark",
                )
                self._device.start(receiver)
        except miniaudio.MiniaudioError:
            raise EarmarkError(
                "No microphone could be opened. Connect one and allow access to it, or pipe 16-bit mono PCM to "
                "--stdin --rate HZ."
            ) from None
        # A sleeping device takes seconds to start, and the caller then announces that it is listening.
        self._has_started.wait(_MAX_START_WAIT_S)

    def _receive_blocks(self) -> Generator[None, bytes]:
        while True:
            data = bytes((yield))
            self._has_started.set()
            with contextlib.suppress(queue.Full, queue.ShutDown):
                self._queue.put_nowait(data)
                self._loss_meter.add_block(len(data) / _SAMPLE_BYTES / self.rate_hz, time.monotonic())

    @override
    def read_bytes(self, timeout_s: float) -> bytes:
        data = super().read_bytes(timeout_s)
        self._idle_s = 0.0 if data else self._idle_s + timeout_s
        if self._idle_s > _MICROPHONE_TIMEOUT_S:
            self.error = EarmarkError(
                f"The microphone delivered no audio for {_MICROPHONE_TIMEOUT_S:.0f} s. Check its connection."
            )
            self.has_ended = True
        return data

    @override
    def close(self) -> None:
        super().close()
        self._device.close()

    @override
    def pop_lost_duration(self) -> float:
        lost_s = self._loss_meter.lost_s - self._reported_loss_s
        self._reported_loss_s += lost_s
        return lost_s if lost_s > _MIN_REPORTED_LOSS_S else 0.0


def _list_backends() -> list[miniaudio.Backend]:
    """Return this platform's backends, in the library's order of preference."""
    backends = miniaudio.get_enabled_backends() - {miniaudio.Backend.NULL, miniaudio.Backend.CUSTOM}
    return sorted(backends, key=lambda backend: backend.value)


@contextlib.contextmanager
def _discard_native_stderr() -> Iterator[None]:
    """ALSA prints many lines for each device that it fails to open."""
    saved_descriptor = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "wb") as null_file:  # noqa: PTH123
            os.dup2(null_file.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        os.dup2(saved_descriptor, _STDERR_DESCRIPTOR)
        os.close(saved_descriptor)
