"""A WebSocket for live audio, for browsers that WebRTC can't connect."""

import secrets
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np
from starlette.routing import WebSocketRoute
from starlette.status import WS_1003_UNSUPPORTED_DATA, WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket

_MIN_RATE_HZ = 8000
_MAX_RATE_HZ = 192_000
_MAX_MESSAGE_BYTES = 1 << 20
_FULL_SCALE = 32768


class SampleSink(Protocol):
    """Receives one stream at a time. Its methods must not block."""

    def write_samples(self, samples: np.ndarray, rate_hz: int) -> None:
        """Receive mono float32 samples of shape (n_samples,)."""

    def close_stream(self) -> None:
        """Handle the end of the stream."""


_sinks_by_token: WeakValueDictionary[str, SampleSink] = WeakValueDictionary()


def register_sink(sink: SampleSink) -> str:
    """Return the path of a WebSocket that feeds `sink` for as long as it exists."""
    token = secrets.token_hex(16)
    _sinks_by_token[token] = sink
    return f"/listen/{token}"


async def _receive_samples(websocket: WebSocket) -> None:
    """Each message holds mono, 16-bit, little-endian samples."""
    sink = _sinks_by_token.get(websocket.path_params["token"])
    rate_hz = websocket.path_params["rate_hz"]
    if sink is None or not _MIN_RATE_HZ <= rate_hz <= _MAX_RATE_HZ:
        await websocket.close(WS_1008_POLICY_VIOLATION)
        return
    await websocket.accept()
    try:
        while (message := await websocket.receive())["type"] == "websocket.receive":
            pcm = message.get("bytes")
            if not pcm or len(pcm) % 2 or len(pcm) > _MAX_MESSAGE_BYTES:
                await websocket.close(WS_1003_UNSUPPORTED_DATA)
                return
            sink.write_samples(np.frombuffer(pcm, "<i2").astype(np.float32) / _FULL_SCALE, rate_hz)
    finally:
        sink.close_stream()


def create_listening_route() -> WebSocketRoute:
    """Return the route for the paths of `register_sink`, to which a client appends `/<sample rate in Hz>`."""
    return WebSocketRoute("/listen/{token}/{rate_hz:int}", _receive_samples)
