"""Request bodies of the model server: limits on their speed and memory, and the file in a form."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NamedTuple

from starlette.datastructures import Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.server.request_limits import read_limited_body

BYTES_PER_MB = 1_000_000
CLIENT_TIMEOUT_S = 10
MIN_UPLOAD_BYTES_PER_S = 10_000
MAX_BUFFERED_BYTES = 1000 * BYTES_PER_MB
_FORM_CHUNK_BYTES = 1 << 18
_USAGE_TEXT = "Send one audio file as the body, as `curl --data-binary @sound.wav` does."


class Upload(NamedTuple):
    """The contents of a file, and the name that a form gave it, if any."""

    data: bytes
    name: str | None


class _BodyChannel:
    """The `receive` and `send` of one request.

    Attributes:
        byte_count: The size of the body so far.
    """

    def __init__(self, middleware: BodyLimitMiddleware, scope: Scope, receive: Receive, send: Send) -> None:
        self.byte_count = 0
        self._middleware = middleware
        self._receive = receive
        self._send = send
        self._start_time = asyncio.get_running_loop().time()
        headers = Headers(scope=scope)
        self._has_more_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"

    async def _receive_chunk(self) -> Message:
        message = await self._receive()
        self._has_more_body = message.get("more_body", False)
        return message

    async def receive(self) -> Message:
        if not self._has_more_body:
            return await self._receive()
        rate_deadline = self._start_time + self.byte_count / MIN_UPLOAD_BYTES_PER_S
        deadline = CLIENT_TIMEOUT_S + min(rate_deadline, asyncio.get_running_loop().time())
        try:
            async with asyncio.timeout_at(deadline):
                message = await self._receive_chunk()
        except TimeoutError:
            self._has_more_body = False
            detail = (
                f"The upload must average {MIN_UPLOAD_BYTES_PER_S:,} bytes a second, and never pause for "
                f"{CLIENT_TIMEOUT_S} s; got {self.byte_count:,} bytes."
            )
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        chunk_size = len(message.get("body", b""))
        self.byte_count += chunk_size
        self._middleware.buffered_byte_count += chunk_size
        if self._middleware.buffered_byte_count > MAX_BUFFERED_BYTES:
            detail = f"The server holds its limit of {MAX_BUFFERED_BYTES // BYTES_PER_MB:,} MB of uploads. Try again."
            raise HTTPException(503, detail, {"Retry-After": "1"})
        return message

    async def send(self, message: Message) -> None:
        if message["type"] != "http.response.body" or message.get("more_body") or not self._has_more_body:
            await self._send(message)
            return
        # Closing a socket with unread data resets it, and the client would never see this refusal.
        await self._send({**message, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(CLIENT_TIMEOUT_S):
                while self._has_more_body:
                    await self._receive_chunk()
        await self._send({"type": "http.response.body"})


class BodyLimitMiddleware:
    """ASGI middleware that refuses slow uploads, and those beyond `MAX_BUFFERED_BYTES` over all requests."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.buffered_byte_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        channel = _BodyChannel(self, scope, receive, send)
        try:
            await self.app(scope, channel.receive, channel.send)
        finally:
            self.buffered_byte_count -= channel.byte_count


class _MemoryFormParser(MultiPartParser):
    spool_max_size = 0  # Never moves a file to disk.


async def _iterate_chunks(body: bytes) -> AsyncGenerator[bytes]:
    for offset in range(0, len(body), _FORM_CHUNK_BYTES):
        yield body[offset : offset + _FORM_CHUNK_BYTES]
        await asyncio.sleep(0)  # Parsing a large form must not delay other requests.


async def _extract_form_file(headers: Headers, body: bytes) -> Upload:
    try:
        form = await _MemoryFormParser(headers, _iterate_chunks(body), max_files=1).parse()
    except MultiPartException as error:
        raise HTTPException(400, f"The form can't be read. {error.message} {_USAGE_TEXT}") from None
    for _, value in form.multi_items():
        if isinstance(value, UploadFile):
            with value.file as file:
                return Upload(file.read(), value.filename)
    raise HTTPException(400, f"The form holds no file. {_USAGE_TEXT}")


async def read_upload(request: Request, max_bytes: int) -> Upload:
    """Return the file that is the body, or the one in a multipart form. Raise `HTTPException` without one."""
    is_too_large = int(request.headers.get("content-length", 0)) > max_bytes
    body = None if is_too_large else await read_limited_body(request, max_bytes)
    if body is None:
        raise HTTPException(413, f"The file is larger than the limit of {max_bytes / BYTES_PER_MB:g} MB.")
    if not body:
        raise HTTPException(400, f"The body is empty. {_USAGE_TEXT}")
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await _extract_form_file(request.headers, body)
    return Upload(body, None)
