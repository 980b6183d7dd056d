"""Access control for every request: pages, WebSockets, audio, uploads and downloads."""

from urllib.parse import quote

from anyio import CapacityLimiter, to_thread
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.core.errors import EarmarkError
from earmark.data.permissions import Action, PermissionDeniedError, User, act_as, require_permission
from earmark.server.authentication import ANONYMOUS, Authenticator
from earmark.server.contribution_routes import CONTRIBUTION_PATH
from earmark.server.cookies import get_session_token
from earmark.server.request_source import describe_forbidden_source
from earmark.server.route_rules import RouteRules
from earmark.server.sign_in_routes import create_sign_in_response
from earmark.server.static_pages import create_page_response
from earmark.server.user_header import USER_HEADER, serialize_user

_MAX_LOOKUP_THREADS = 8
_CLOSE_MESSAGE = frozendict(type="websocket.close", code=WS_1008_POLICY_VIOLATION)


class AccessMiddleware:
    """ASGI middleware that finds a request's user, and serves it as that user if `rules` allow.

    Args:
        is_local: The server has no password, so it serves only browsers on this machine.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator, rules: RouteRules, is_local: bool) -> None:
        self.app = app
        self._authenticator = authenticator
        self._rules = rules
        self._is_local = is_local
        self._lookup_limiter = CapacityLimiter(
            _MAX_LOOKUP_THREADS
        )  # Slow routes can exhaust the default one.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        if reason := describe_forbidden_source(connection, is_local=self._is_local):
            await _send_refusal(PlainTextResponse(reason, 403), scope, receive, send)
            return
        try:
            user = await self._find_user(connection)
        except EarmarkError:  # Its text can name paths, and the client is not authenticated.
            await _send_refusal(
                PlainTextResponse("The corpus is busy. Try again.", 503), scope, receive, send
            )
            return
        with act_as(user):
            if response := self._check_permission(connection, user):
                await _send_refusal(response, scope, receive, send)
                return
            headers = [header for header in scope["headers"] if header[0].lower() != USER_HEADER]
            scope = {**scope, "headers": [*headers, (USER_HEADER, serialize_user(user))]}
            if scope["type"] == "websocket":
                await self.app(scope, self._guard_messages(connection, user, receive, send), send)
            else:
                await self.app(scope, receive, _add_referrer_policy(send))

    async def _find_user(self, connection: HTTPConnection) -> User:
        token = get_session_token(connection)
        if not token:
            return self._authenticator.find_user(token)
        return await to_thread.run_sync(self._authenticator.find_user, token, limiter=self._lookup_limiter)

    def _guard_messages(
        self, connection: HTTPConnection, user: User, receive: Receive, send: Send
    ) -> Receive:
        """Return a `receive` that closes the WebSocket, instead of delivering a message, once the session has ended."""

        async def receive_if_signed_in() -> Message:
            message = await receive()
            if message["type"] != "websocket.receive" or await self._find_user(connection) == user:
                return message
            await send(dict(_CLOSE_MESSAGE))
            return {**_CLOSE_MESSAGE, "type": "websocket.disconnect"}

        return receive_if_signed_in

    def _check_permission(self, connection: HTTPConnection, user: User) -> Response | None:
        path = connection.scope["path"]
        action = self._rules.get_required_action(path)
        if action is None:
            return None
        is_navigation = "text/html" in connection.headers.get("accept", "")
        if user == ANONYMOUS:
            if "/_stcore/" in path:
                return PlainTextResponse("Reload the page to sign in again.", 401)
            query = connection.scope["query_string"].decode("latin-1")
            return create_sign_in_response(connection, 401, next_path=quote(path) + (query and f"?{query}"))
        try:
            require_permission(action)
        except PermissionDeniedError as error:
            if not is_navigation:
                return PlainTextResponse(str(error), 403)
            if path == "/" and user.can_perform(Action.CONTRIBUTE):
                return RedirectResponse(CONTRIBUTION_PATH, 303)
            return create_page_response(
                "notice",
                403,
                title="Not available to you",
                text=error,
                has_start_link=True,
                can_sign_out=True,
            )
        return None


async def _send_refusal(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send(dict(_CLOSE_MESSAGE))
    else:
        await response(scope, receive, send)


def _add_referrer_policy(send: Send) -> Send:
    async def send_with_policy(message: Message) -> None:
        if message["type"] == "http.response.start":
            # With "no-referrer", browsers would send "Origin: null" with this site's own forms.
            MutableHeaders(scope=message)["Referrer-Policy"] = "same-origin"
        await send(message)

    return send_with_policy
