"""Uvicorn for the model server, with the limits on connections that it lacks."""

import asyncio
import json
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import override

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from earmark.core.errors import EarmarkError
from earmark.server.model_server import ModelServer
from earmark.server.request_bodies import CLIENT_TIMEOUT_S

MAX_CONNECTION_COUNT = 500
_SHUTDOWN_TIMEOUT_S = 0.5


def _build_refusal() -> bytes:
    body = json.dumps(
        {"error": f"The server is at its limit of {MAX_CONNECTION_COUNT} connections. Try again."}
    )
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nRetry-After: 1\r\nConnection: close"
    return f"HTTP/1.1 503 Service Unavailable\r\n{headers}\r\n\r\n{body}".encode()


class _LimitedProtocol(H11Protocol):
    """Closes a connection whose client takes over `CLIENT_TIMEOUT_S` to send headers or to read a response."""

    _client_timer: asyncio.TimerHandle | None = None

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Nagle's algorithm would hold each body for 40 ms. asyncio disables it only on sockets that it opened.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._restart_timer()
        if len(self.connections) > MAX_CONNECTION_COUNT:
            transport.write(_build_refusal())
            transport.close()

    @override
    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        if self._client_timer:
            self._client_timer.cancel()
        super().connection_lost(exc)

    @override
    def shutdown(self) -> None:
        self.loop.call_later(_SHUTDOWN_TIMEOUT_S, self.transport.abort)
        super().shutdown()

    def _restart_timer(self) -> None:
        if self._client_timer:
            self._client_timer.cancel()
        self._client_timer = self.loop.call_later(CLIENT_TIMEOUT_S, self._handle_timeout)

    def _handle_timeout(self) -> None:
        # During a request, `BodyLimitMiddleware` and the worker pools have their own timeouts.
        if self.cycle and not self.cycle.response_complete and not self.flow.write_paused:
            self._restart_timer()
        else:
            self.transport.abort()


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, model_server: ModelServer, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._model_server = model_server
        self._on_ready = on_ready

    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._model_server.start_workers()
        await super().startup(sockets)
        self._on_ready()

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._model_server.stop_workers()  # Uvicorn would otherwise wait for every scan.
        await super().shutdown(sockets)


def run_http_server(
    model_server: ModelServer,
    listener: socket.socket,
    *,
    certificate_path: Path | None,
    key_path: Path | None,
    on_ready: Callable[[], None],
) -> None:
    """Serve on `listener` until an interrupt or a termination signal, with HTTPS if there is a certificate."""
    config = uvicorn.Config(
        model_server.app,
        http=_LimitedProtocol,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_keep_alive=CLIENT_TIMEOUT_S,
        ssl_certfile=certificate_path,
        ssl_keyfile=key_path,
    )
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes bytes of malformed forms.
    try:
        config.load()
    except OSError as error:
        raise EarmarkError(
            f"--cert and --key must be a PEM certificate and its private key; got {certificate_path} and "
            f"{key_path} ({error.strerror})."
        ) from None
    try:
        with suppress(KeyboardInterrupt):
            _Server(config, model_server, on_ready).run([listener])
    finally:
        model_server.stop_workers()
