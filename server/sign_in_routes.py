"""Signing in with the password or a link, and signing out."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from earmark.data.permissions import Role, get_current_user
from earmark.server.authentication import Authenticator
from earmark.server.contribution_routes import (
    CONTRIBUTION_PATH,
    delete_contributor_cookies,
    list_contributor_cookies,
)
from earmark.server.cookies import (
    MAX_COOKIE_AGE_S,
    get_session_cookie_name,
    get_session_token,
    set_private_cookie,
)
from earmark.server.password_sign_in import create_delay_response
from earmark.server.request_limits import RateLimiter, get_client_address
from earmark.server.static_pages import create_page_response
from earmark.services.inviting import JOIN_PATH_PREFIX

_MAX_JOINS_PER_MINUTE = 120  # A class can share one address.
_DEAD_LINK_MESSAGE = "This link has expired or was revoked, or part of it is missing. Ask for a new one."


def create_sign_in_response(
    connection: HTTPConnection, status_code: int, *, message: str = "", next_path: str = "/"
) -> Response:
    """Return the sign-in page, which leads to `next_path`."""
    can_withdraw = bool(list_contributor_cookies(connection))
    return create_page_response(
        "sign_in",
        status_code,
        message=message,
        next_path=next_path,
        has_invitations=True,
        can_withdraw=can_withdraw,
    )


class _SignInHandlers:
    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        self._join_limiter = RateLimiter(_MAX_JOINS_PER_MINUTE)

    async def handle_sign_in(self, request: Request) -> Response:
        return await self._authenticator.password_sign_in.handle_form(request, create_sign_in_response)

    async def handle_link(self, request: Request) -> Response:
        """Exchange the link for a cookie, and redirect, so that the token leaves the address bar."""
        link_token = request.path_params["token"]
        user = await run_in_threadpool(self._authenticator.find_link_user, link_token)
        if user is None:
            return create_sign_in_response(request, 401, message=_DEAD_LINK_MESSAGE)
        is_contributor = user.role == Role.CONTRIBUTOR
        response = RedirectResponse(
            CONTRIBUTION_PATH if is_contributor else "/", 303, {"Cache-Control": "no-store"}
        )
        if user == get_current_user():
            return response
        address = get_client_address(request)
        if delay_s := self._join_limiter.get_delay_s(address):
            return create_delay_response(request, create_sign_in_response, delay_s)
        self._join_limiter.record_event(address)
        if session_token := await run_in_threadpool(self._authenticator.start_link_session, link_token):
            set_private_cookie(
                request, response, get_session_cookie_name(request), session_token, MAX_COOKIE_AGE_S
            )
        return response

    async def handle_sign_out(self, request: Request) -> Response:
        if request.method != "POST":  # Another site can cause a GET.
            return create_page_response("notice", title="Sign out?", can_sign_out=True)
        await run_in_threadpool(self._authenticator.end_session, get_session_token(request))
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(get_session_cookie_name(request), httponly=True)
        delete_contributor_cookies(request, response)
        return response


def create_sign_in_routes(authenticator: Authenticator) -> list[Route]:
    """Return the routes that start and end sessions."""
    handlers = _SignInHandlers(authenticator)
    return [
        Route("/sign-in", handlers.handle_sign_in, methods=["GET", "POST"]),
        Route("/sign-out", handlers.handle_sign_out, methods=["GET", "POST"]),
        Route(JOIN_PATH_PREFIX + "{token:path}", handlers.handle_link),
    ]
