"""The limits on connections and uploads, with an application that only reads the body."""

import asyncio
import json
import socket

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Route

from earmark.server.http_server import _LimitedProtocol
from earmark.server.request_bodies import BodyLimitMiddleware, read_upload

REQUEST_HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 1000\r\n\r\n"


async def echo_body(request):
    return Response((await read_upload(request, 1000)).data)


def exchange_messages(*messages):
    """Send each message on a new connection, and return all that the server writes on each before it closes."""

    async def run_clients():
        app = Starlette(
            routes=[Route("/", echo_body, methods=["POST"])], middleware=[Middleware(BodyLimitMiddleware)]
        )
        server = uvicorn.Server(uvicorn.Config(app, http=_LimitedProtocol, lifespan="off", log_config=None))
        listener = socket.create_server(("127.0.0.1", 0))
        task = asyncio.create_task(server.serve([listener]))
        responses = []
        for message in messages:
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(message)
            responses.append(await reader.read())
            writer.close()
        server.should_exit = True
        await task
        return responses

    return asyncio.run(asyncio.wait_for(run_clients(), 60))


@pytest.mark.parametrize("message", [b"", REQUEST_HEAD[:30]])
def test_connection_with_incomplete_headers_is_closed(monkeypatch, message):
    monkeypatch.setattr("earmark.server.http_server.CLIENT_TIMEOUT_S", 0.2)

    assert exchange_messages(message) == [b""]


def test_stalled_upload_times_out(monkeypatch):
    monkeypatch.setattr("earmark.server.request_bodies.CLIENT_TIMEOUT_S", 0.05)

    (response,) = exchange_messages(REQUEST_HEAD + bytes(10))

    assert response.startswith(b"HTTP/1.1 408")


def test_uploads_beyond_memory_limit_are_refused_and_released(monkeypatch):
    monkeypatch.setattr("earmark.server.request_bodies.MAX_BUFFERED_BYTES", 150)
    small_request = REQUEST_HEAD.replace(b"1000", b"100") + bytes(100)

    responses = exchange_messages(REQUEST_HEAD + bytes(1000), small_request, small_request)

    assert [response.split()[1] for response in responses] == [b"503", b"200", b"200"]


def test_connection_beyond_limit_is_refused(monkeypatch):
    monkeypatch.setattr("earmark.server.http_server.MAX_CONNECTION_COUNT", 0)

    (response,) = exchange_messages(b"")

    assert response.startswith(b"HTTP/1.1 503")
    assert "limit of 0 connections" in json.loads(response.partition(b"\r\n\r\n")[2])["error"]
