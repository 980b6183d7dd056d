"""Detection of events in live audio, until the input ends or the caller stops it."""

import time
from typing import Protocol

from earmark.core.annotation import Event
from earmark.core.audio.pcm_stream import PcmDecoder
from earmark.core.audio.sample_history import SampleHistory
from earmark.core.detection.event_stream import LIVE_MAX_DELAY_S, EventStream, warm_up_model
from earmark.core.inference.model import AnyModel
from earmark.core.parallel import limit_blas_threads
from earmark.services.audio_inputs import AudioInput
from earmark.services.event_saving import EventSaver

_READ_TIMEOUT_S = 0.1
_STOP_DELAY_S = 0.1  # Audio that was written before a stop may not be queued yet.
_HISTORY_S = 300
_MAX_HISTORY_SAMPLES = 1 << 24


class ListeningCallback(Protocol):
    """Receives the results of `listen_to_input`, and stops it."""

    def on_start(self) -> None:
        """Report that the model is ready."""

    def on_event(self, event: Event) -> None:
        """Report a detection."""

    def on_warning(self, message: str) -> None:
        """Report a problem that does not end the session."""

    def is_stopped(self) -> bool:
        """Return whether to finish with the audio that has arrived."""


def listen_to_input(
    model: AnyModel,
    audio_input: AudioInput,
    callback: ListeningCallback,
    *,
    saver: EventSaver | None = None,
    is_exact: bool = False,
) -> None:
    """Report each detection in `audio_input` as it ends, including the one in progress when the input ends.

    Args:
        is_exact: A detector gives the events of a scan even in real time, but seconds after they end.
    """
    rate_hz = audio_input.rate_hz
    decoder = PcmDecoder(rate_hz)
    stream = EventStream(model, rate_hz, max_delay_s=None if is_exact else LIVE_MAX_DELAY_S)
    history = SampleHistory(min(_HISTORY_S * rate_hz, _MAX_HISTORY_SAMPLES))

    def report_events(events: list[Event]) -> None:
        for event in events:
            callback.on_event(event)
        if saver is None:
            return
        for event in events:
            saver.save_event(event, history)
            if (missing_s := history.start_sample / rate_hz - event.start) > 0:
                callback.on_warning(
                    f"The event at {event.start:.1f} s is saved without its first {missing_s:.0f} s."
                )

    warm_up_model(model, rate_hz)
    callback.on_start()
    is_closed = False
    with limit_blas_threads():  # Further threads would spin between the small products of a stream.
        while not audio_input.has_ended:
            if not is_closed and callback.is_stopped():
                time.sleep(_STOP_DELAY_S)
                audio_input.close()
                is_closed = True
            samples = decoder.decode_bytes(audio_input.read_bytes(_READ_TIMEOUT_S))
            if lost_s := audio_input.pop_lost_duration():
                callback.on_warning(
                    f"{lost_s:.1f} s of audio were dropped, and later times do not count them."
                )
            if saver:
                history.append_samples(samples)
            report_events(stream.feed(samples, is_backlog=audio_input.is_ahead))
        report_events(stream.finish())
    if audio_input.error:
        raise audio_input.error
