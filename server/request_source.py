"""Checks of a request's address, Host and Origin."""

from urllib.parse import SplitResult, urlsplit

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from earmark.server.addresses import is_loopback_host, is_remote_address
from earmark.server.request_limits import get_client_address

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


def describe_forbidden_source(connection: HTTPConnection, *, is_local: bool) -> str:
    """Return why a request from this source is refused, or "" if it is not.

    Args:
        is_local: The server has no password, so it serves only clients on this machine.
    """
    host = _parse_url("//" + connection.headers.get("host", ""))
    if _is_cross_site(connection.headers, host):
        return "Requests from other sites are refused."
    if not is_local:
        return ""
    is_proxied = any(name in connection.headers for name in _PROXY_HEADERS)
    # The host name is checked against DNS rebinding.
    if (
        is_proxied
        or is_remote_address(get_client_address(connection))
        or not is_loopback_host(host.hostname or "")
    ):
        return "Open Earmark at localhost. Serving others needs --host or EARMARK_PASSWORD."
    return ""


def _parse_url(url: str) -> SplitResult:
    """Return an empty result if `url` is malformed."""
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


def _is_cross_site(headers: Headers, host: SplitResult) -> bool:
    """Return whether another site made the request through the user's browser, other than by a link."""
    is_from_other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_from_other_site and headers.get("sec-fetch-dest") != "document":
        return True
    return "origin" in headers and _parse_url(headers["origin"]).netloc.lower() != host.netloc.lower()
