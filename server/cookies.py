"""Cookies that only the server can read, and the one that holds a session."""

from starlette.requests import HTTPConnection
from starlette.responses import Response

MAX_COOKIE_AGE_S = 400 * 24 * 3600  # The maximum that browsers accept.


def set_private_cookie(
    connection: HTTPConnection, response: Response, name: str, value: str, max_age_s: int | None
) -> None:
    """Set a cookie that scripts can't read, nor other sites send. Without `max_age_s`, it ends with the browser."""
    is_https = connection.url.scheme == "https"
    response.set_cookie(name, value, max_age_s, httponly=True, samesite="lax", secure=is_https)


def get_session_cookie_name(connection: HTTPConnection) -> str:
    """Return a name that includes the port, since browsers send a host's cookies to all of its ports."""
    port = connection.headers.get("host", "").rpartition(":")[2]
    return f"earmark_session_{port}" if port.isascii() and port.isdigit() else "earmark_session"


def get_session_token(connection: HTTPConnection) -> str:
    """Return the session token of a request, or "" if it has none."""
    return connection.cookies.get(get_session_cookie_name(connection), "")
