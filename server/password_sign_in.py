"""The server's password: its sessions, its sign-in form, and the limit on failed attempts."""

import hmac
import re
import secrets
from collections.abc import Callable
from urllib.parse import parse_qs

from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response

from earmark.server.cookies import get_session_cookie_name, set_private_cookie
from earmark.server.request_limits import RateLimiter, get_client_address, read_limited_body

MAX_ATTEMPTS_PER_MINUTE = 10
_MAX_FORM_BYTES = 4096
# A browser reads "//host" and "/\host" as another site, and ignores tabs and line breaks.
_LOCAL_PATH_PATTERN = re.compile(r"/(?![/\\])[!-~]{0,2000}")

# Called as `(request, status_code, message=..., next_path=...)`; returns the sign-in page.
type SignInRenderer = Callable[..., Response]


def format_delay_message(delay_s: int) -> str:
    """Return the text for a client that must wait `delay_s` before another attempt."""
    return f"Too many tries from this device. Wait {delay_s} s."


def create_delay_response(
    request: Request, render_page: SignInRenderer, delay_s: int, next_path: str = "/"
) -> Response:
    """Return the sign-in page with status 429."""
    response = render_page(request, 429, message=format_delay_message(delay_s), next_path=next_path)
    response.headers["Retry-After"] = str(delay_s)
    return response


class PasswordSignIn:
    """Checks one password. Its sessions are in memory, so that a restart with a new password ends them."""

    def __init__(self, password: str) -> None:
        self._password = password.encode(errors="replace")
        self._session_tokens: set[str] = set()
        self._failure_limiter = RateLimiter(MAX_ATTEMPTS_PER_MINUTE)

    def has_session(self, session_token: str) -> bool:
        """Return whether `session_token` was issued for the password, and has not been ended."""
        return session_token in self._session_tokens

    def end_session(self, session_token: str) -> None:
        """Make `session_token` invalid, if it is valid."""
        self._session_tokens.discard(session_token)

    def get_delay_s(self, connection: HTTPConnection) -> int:
        """Return the seconds until the client may call `verify_password` again, or 0."""
        return self._failure_limiter.get_delay_s(get_client_address(connection))

    def verify_password(self, connection: HTTPConnection, password: bytes) -> bool:
        """Return whether the UTF-8 `password` is correct. A failure counts towards the client's limit."""
        is_correct = hmac.compare_digest(password, self._password)
        if not is_correct:
            self._failure_limiter.record_event(get_client_address(connection))
        return is_correct

    async def handle_form(self, request: Request, render_page: SignInRenderer) -> Response:
        """Show the form or, if it was posted with the password, start a session and redirect."""
        if not self._password:
            return RedirectResponse("/", 303)
        if request.method != "POST":
            return render_page(request, 200, message="", next_path="/")
        body = await read_limited_body(request, _MAX_FORM_BYTES)
        if body is None:
            return render_page(request, 413, message="That is too long.", next_path="/")
        fields = {name: values[0] for name, values in parse_qs(body.decode(errors="replace")).items()}
        next_path = fields["next"] if _LOCAL_PATH_PATTERN.fullmatch(fields.get("next", "")) else "/"
        if delay_s := self.get_delay_s(request):
            return create_delay_response(request, render_page, delay_s, next_path)
        if not self.verify_password(request, fields.get("password", "").encode()):
            return render_page(request, 401, message="That is not the password.", next_path=next_path)
        session_token = secrets.token_urlsafe(24)
        self._session_tokens.add(session_token)
        response = RedirectResponse(next_path, 303)
        set_private_cookie(request, response, get_session_cookie_name(request), session_token, None)
        return response
