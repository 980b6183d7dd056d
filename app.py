"""The ASGI application: the pages, the media routes and the middleware."""

from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from earmark.core.errors import EarmarkError
from earmark.data.permissions import register_user_resolver
from earmark.pages.erasure import clear_derived_data
from earmark.pages.identity import find_session_user
from earmark.pages.navigation import ACTION_BY_PAGE_PATH, render_app
from earmark.server.audio_routes import create_audio_routes
from earmark.server.authentication import Authenticator
from earmark.server.browser_identity import BrowserCookieMiddleware
from earmark.server.config import ServerConfig
from earmark.server.contribution_routes import create_contribution_routes
from earmark.server.download_route import create_download_route
from earmark.server.listening_route import create_listening_route
from earmark.server.middleware import AccessMiddleware
from earmark.server.route_rules import RouteRules
from earmark.server.sign_in_routes import create_sign_in_routes
from earmark.server.static_pages import create_asset_route

register_user_resolver(find_session_user)


def create_app(config: ServerConfig) -> st.App:
    """Return the application for `config`. Start it with its `run` method."""
    return st.App(**_build_app_arguments(config))


def _build_app_arguments(config: ServerConfig) -> dict[str, Any]:
    # Streamlit looks for `.streamlit/config.toml` beside the file that defines the entry point.
    def run_script() -> None:
        if find_session_user() is None:  # The session would otherwise act as the owner.
            raise EarmarkError(
                "server.trustedUserHeaders must have its value from Earmark's .streamlit/config.toml."
            )
        render_app(config)

    authenticator = Authenticator(config)
    rules = RouteRules(ACTION_BY_PAGE_PATH)
    return {
        "script_path": run_script,
        "routes": [
            *create_sign_in_routes(authenticator),
            *create_contribution_routes(config, clear_derived_data),
            *create_audio_routes(config),
            create_download_route(config),
            create_listening_route(),
            create_asset_route(),
        ],
        "middleware": [
            Middleware(AccessMiddleware, authenticator, rules, is_local=not config.password),
            Middleware(BrowserCookieMiddleware),
        ],
    }


# `streamlit run app.py` searches the source for an assignment of `st.App(...)`, so this can't call `create_app`.
app = st.App(**_build_app_arguments(ServerConfig.from_environment()))
