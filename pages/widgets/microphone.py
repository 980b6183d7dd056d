"""Microphone input through WebRTC. Its fallbacks are a WebSocket, and the browser's simple recorder."""

import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

import av
import numpy as np
import streamlit as st
lazy from aioice.ice import get_host_addresses
lazy from streamlit_webrtc import WebRtcMode, create_audio_sink_track, webrtc_streamer

from earmark.core.audio.frames import convert_frame_to_array
from earmark.core.audio.waveform import CLIPPING_LEVEL, convert_to_mono, measure_peak
from earmark.core.dsp.spectrum import convert_power_to_db
from earmark.pages.session import get_config, get_session, get_widget_key, get_widget_value
from earmark.pages.widgets.browser_components import load_browser_component
from earmark.server.listening_route import register_sink
from earmark.services.recording import describe_level_problem

_CONNECTION_TIMEOUT_S = 8
_MAX_GAP_S = 10  # A larger step of the timestamps is a restart of their clock.
_METER_RANGE_DB = 60
_METER_DECAY_PER_FRAME = 0.9
_LEVEL_WARNING_DELAY_S = 2
_CLIPPING_WARNING_DURATION_S = 3
# The browser's audio processing attenuates steady sounds, which would alter the training data.
_AUDIO_CONSTRAINTS = frozendict(echoCancellation=False, noiseSuppression=False, autoGainControl=False)


class SampleConsumer(Protocol):
    """Receives the audio of one stream."""

    def write(self, samples: np.ndarray) -> None:
        """Receive mono samples of shape (n_samples,), without blocking."""

    def close(self) -> None:
        """Handle the end of the stream."""


class Microphone:
    """The state of a WebRTC audio stream. Frames arrive on WebRTC's thread, which must never wait for a page.

    Attributes:
        create_consumer: Called with the sample rate in Hz when a stream's first frame arrives.
        consumer: The consumer of the current or latest stream.
        cannot_connect: Whether WebRTC is unavailable, so that pages must use the fallback.
        request_time: `time.monotonic()` when the user pressed Start, or None if no stream is requested.
        has_pending_start: Whether WebRTC failed after Start, so that the WebSocket need not wait for a click.
    """

    def __init__(self, *, cannot_connect: bool) -> None:
        self.create_consumer: Callable[[int], SampleConsumer] | None = None
        self.consumer: Any = None
        self.is_open = False
        self.cannot_connect = cannot_connect
        self.request_time: float | None = None
        self.has_pending_start = False
        self.socket_path = register_sink(self)
        self._level = 0.0
        self._peak = 0.0
        self._duration_s = 0.0
        self._last_clipping_time = 0.0
        self._next_time_s: float | None = None
        self._lock = threading.Lock()

    def _prepend_lost_samples(self, samples: np.ndarray, frame: av.AudioFrame) -> np.ndarray:
        """Return the `samples` of `frame`, after silence for any packets that the network lost before it."""
        time_s = frame.time if frame.pts is not None and frame.time_base else None
        gap_s = 0.0 if time_s is None or self._next_time_s is None else time_s - self._next_time_s
        self._next_time_s = None if time_s is None else time_s + len(samples) / frame.sample_rate
        return np.pad(samples, (round(gap_s * frame.sample_rate), 0)) if 0 < gap_s <= _MAX_GAP_S else samples

    def on_frame(self, frame: av.AudioFrame) -> None:
        """Pass a WebRTC `frame` to `write_samples`."""
        if not self.is_open:
            self._next_time_s = None
        samples = convert_to_mono(convert_frame_to_array(frame))
        self.write_samples(self._prepend_lost_samples(samples, frame), frame.sample_rate)

    def write_samples(self, samples: np.ndarray, rate_hz: int) -> None:
        """Pass mono `samples` to the consumer, and update the level meter."""
        with self._lock:
            if not self.is_open and self.create_consumer:
                self.consumer = self.create_consumer(rate_hz)
                self._peak = 0.0
                self._duration_s = 0.0
                self.is_open = True
            self.consumer.write(samples)
        frame_peak = measure_peak(samples)
        self._level = max(frame_peak, _METER_DECAY_PER_FRAME * self._level)
        self._peak = max(frame_peak, self._peak)
        self._duration_s += len(samples) / rate_hz
        if frame_peak >= CLIPPING_LEVEL:
            self._last_clipping_time = time.monotonic()

    def close_stream(self) -> None:
        """Close the consumer of the current stream, if there is one."""
        with self._lock:
            if self.is_open:
                self.consumer.close()
            self.is_open = False
            self.request_time = None

    def render_level_meter(self) -> None:
        """Render the current level, with a warning if the input is too quiet or clips."""
        level_db = convert_power_to_db(np.array(self._level**2))
        st.progress(float(np.clip(1 + level_db / _METER_RANGE_DB, 0, 1)), f"Level, {self._duration_s:.0f} s")
        peak = self._peak if self._duration_s > _LEVEL_WARNING_DELAY_S else 1
        is_clipping = time.monotonic() - self._last_clipping_time < _CLIPPING_WARNING_DURATION_S
        if warning := describe_level_problem(peak, is_clipping):
            st.warning(warning)


def get_microphone(name: str) -> Microphone:
    """Return this session's microphone `name`, creating it on first use."""
    microphones: dict[str, Microphone] = get_session().microphones
    if name not in microphones:
        # WebRTC needs a network interface other than loopback, even within one machine.
        host_addresses = get_host_addresses(use_ipv4=True, use_ipv6=True)
        microphones[name] = Microphone(cannot_connect=not host_addresses)
    return microphones[name]


def render_microphone_stream(
    name: str,
    create_consumer: Callable[[int], SampleConsumer],
    start_button_text: str,
    render_status: Callable[[Microphone], None],
) -> None:
    """Render the start and stop buttons of the microphone `name`.

    Args:
        create_consumer: Called on WebRTC's thread with the sample rate in Hz.
        render_status: Called five times a second while audio arrives.
    """
    microphone = get_microphone(name)
    microphone.create_consumer = create_consumer
    if microphone.cannot_connect:
        _render_socket_stream(microphone, f"{name} socket", start_button_text, render_status)
        return
    context = webrtc_streamer(
        key=name,
        mode=WebRtcMode.SENDONLY,
        sink_audio_track=create_audio_sink_track(
            microphone.on_frame, key=name, on_ended=microphone.close_stream
        ),
        rtc_configuration={"iceServers": list(get_config().ice_servers)},
        media_stream_constraints={"video": False, "audio": dict(_AUDIO_CONSTRAINTS)},
        translations={"start": start_button_text, "stop": "Stop", "select_device": "Choose microphone"},
        media_toggle_controls=False,
    )
    if context.state.playing or context.state.signalling or microphone.is_open:
        microphone.request_time = microphone.request_time or time.monotonic()
        _poll_stream(microphone, render_status)
    else:
        microphone.request_time = None


def _render_socket_stream(
    microphone: Microphone, key: str, start_button_text: str, render_status: Callable[[Microphone], None]
) -> None:
    data = {
        "path": microphone.socket_path,
        "startText": start_button_text,
        "startsAtOnce": microphone.has_pending_start,
    }
    microphone.has_pending_start = False
    load_browser_component("socket_microphone")(key=key, data=data, on_streaming_change=lambda: None)
    is_streaming = (get_widget_value(key) or {}).get("streaming")
    microphone.request_time = time.monotonic() if is_streaming else None
    if is_streaming or microphone.is_open:
        _poll_socket_stream(microphone, render_status)


@st.fragment(run_every=0.2)
def _poll_socket_stream(microphone: Microphone, render_status: Callable[[Microphone], None]) -> None:
    if microphone.is_open:
        render_status(microphone)
    elif microphone.request_time is None:
        st.rerun()


@st.fragment(run_every=0.2)
def _poll_stream(microphone: Microphone, render_status: Callable[[Microphone], None]) -> None:
    if microphone.is_open:
        render_status(microphone)
        return
    st.caption("Connecting…")
    request_time = microphone.request_time
    if request_time and time.monotonic() - request_time > _CONNECTION_TIMEOUT_S:
        microphone.cannot_connect = True
        microphone.has_pending_start = True
        microphone.request_time = None
    if microphone.request_time is None:
        st.rerun()


def render_simple_recorder(
    title: str, name: str, on_change: Callable[[], None] | None = None
) -> bytes | None:
    """Render the browser's built-in recorder, and return its recording as a WAV file, if it has one."""
    # The default `sample_rate` of 16,000 Hz causes aliasing.
    recording = st.audio_input(title, sample_rate=44_100, key=get_widget_key(name), on_change=on_change)
    return recording.getvalue() if recording else None
