"""Browser identity: a random cookie that persists across reloads and server restarts."""

import hashlib
import re
import secrets
from collections.abc import Mapping

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.server.cookies import MAX_COOKIE_AGE_S, set_private_cookie

COOKIE_NAME = "earmark_browser"


def _get_token(cookies: Mapping[str, str]) -> str | None:
    token = cookies.get(COOKIE_NAME, "")
    return token if re.fullmatch("[0-9a-f]{64}", token) else None


def compute_browser_id(cookies: Mapping[str, str]) -> str | None:
    """Return the ID of the browser that sent `cookies`, or None if they hold no valid token.

    The ID is a hash of the token, so a file that stores it does not reveal the cookie.
    """
    token = _get_token(cookies)
    return hashlib.sha256(token.encode()).hexdigest()[:32] if token else None


class BrowserCookieMiddleware:
    """ASGI middleware that sets the cookie, or extends its lifetime, on every page load."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Subresources load in parallel, and would each be issued a different token.
        if scope["type"] != "http" or "text/html" not in HTTPConnection(scope).headers.get("accept", ""):
            await self.app(scope, receive, send)
            return
        cookie_response = Response()
        token = _get_token(HTTPConnection(scope).cookies) or secrets.token_hex(32)
        set_private_cookie(HTTPConnection(scope), cookie_response, COOKIE_NAME, token, MAX_COOKIE_AGE_S)

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", cookie_response.headers["set-cookie"])
            await send(message)

        await self.app(scope, receive, send_with_cookie)
