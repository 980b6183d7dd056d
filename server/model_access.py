"""Access control of the model server: the app's source checks, and its password as a session or a header."""

import base64
from functools import partial

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from earmark.server.cookies import get_session_cookie_name, get_session_token
from earmark.server.password_sign_in import PasswordSignIn, format_delay_message
from earmark.server.request_source import describe_forbidden_source
from earmark.server.static_pages import create_page_response

_PUBLIC_PATH_PREFIXES = ("/assets/", "/sign-in", "/sign-out")


def create_error_response(status_code: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """Return the JSON object `{"error": message}`."""
    return JSONResponse({"error": message}, status_code, headers)


def _render_sign_in(_connection: HTTPConnection, status_code: int, **values: str) -> Response:
    return create_page_response("sign_in", status_code, **values)


def _read_header_password(connection: HTTPConnection) -> bytes | None:
    """Return the password of a Bearer or Basic `Authorization` header, or None if there is no such header."""
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    match scheme.lower():
        case "bearer":
            return credentials.encode("latin-1")  # Starlette decoded the bytes as Latin-1.
        case "basic":
            try:
                return base64.b64decode(credentials).partition(b":")[2]
            except ValueError:
                return b""
    return None


class ModelAccessMiddleware:
    """ASGI middleware that admits a request. `sign_in` is None if the server has no password."""

    def __init__(self, app: ASGIApp, sign_in: PasswordSignIn | None) -> None:
        self.app = app
        self._sign_in = sign_in

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._check_request(HTTPConnection(scope))
        await (refusal or self.app)(scope, receive, send)

    def _check_request(self, connection: HTTPConnection) -> Response | None:
        if reason := describe_forbidden_source(connection, is_local=self._sign_in is None):
            return create_error_response(403, reason)
        path = connection.scope["path"]
        if (
            self._sign_in is None
            or path.startswith(_PUBLIC_PATH_PREFIXES)
            or self._sign_in.has_session(get_session_token(connection))
        ):
            return None
        password = _read_header_password(connection)
        if password is None:
            if path == "/":
                return _render_sign_in(connection, 401, next_path="/")
            message = "This server needs its password. Send the header `Authorization: Bearer PASSWORD`."
        elif delay_s := self._sign_in.get_delay_s(connection):
            return create_error_response(429, format_delay_message(delay_s), {"Retry-After": str(delay_s)})
        elif self._sign_in.verify_password(connection, password):
            return None
        else:
            message = "That is not the password."
        return create_error_response(401, message, {"WWW-Authenticate": "Bearer"})


def create_session_routes(sign_in: PasswordSignIn) -> list[Route]:
    """Return the routes that start and end a browser's session."""

    async def handle_sign_out(request: Request) -> Response:
        sign_in.end_session(get_session_token(request))
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(get_session_cookie_name(request), httponly=True)
        return response

    handle_sign_in = partial(sign_in.handle_form, render_page=_render_sign_in)
    return [
        Route("/sign-in", handle_sign_in, methods=["GET", "POST"]),
        Route("/sign-out", handle_sign_out, methods=["POST"]),
    ]
