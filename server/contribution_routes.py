"""The contribution page and its endpoints. A cookie identifies a contributor, so a class can share one link."""

import json
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from anyio import CapacityLimiter, to_thread
from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from earmark.core.annotation import is_background_label
from earmark.core.errors import EarmarkError
from earmark.data.contributors import Contributor, create_contributor, load_roster
from earmark.data.corpus import CorpusStore
from earmark.data.importing.uploads import StorageError
from earmark.data.invitations import MAX_NAME_LENGTH, hash_token
from earmark.data.permissions import OWNER, Action, act_as, is_permitted
from earmark.data.recording_plan import MAX_CONSENT_LENGTH, RecordingPlan
from earmark.server.config import ServerConfig
from earmark.server.cookies import MAX_COOKIE_AGE_S, set_private_cookie
from earmark.server.corpora import get_shared_corpus, list_corpora
from earmark.server.request_limits import RateLimiter, get_client_address, read_limited_body
from earmark.server.static_pages import create_page_response
from earmark.services.contributing import (
    MAX_DURATION_S,
    MAX_UPLOAD_BYTES,
    MIN_DURATION_S,
    store_recording,
    withdraw_contributor,
)

CONTRIBUTION_PATH = "/contribute"
MAX_UPLOADS_PER_MINUTE = 60
_MAX_CONSENTS_PER_MINUTE = 120  # A class can share one address.
_MAX_CONSENT_BYTES = 12 * MAX_CONSENT_LENGTH + 1000  # JSON escapes a character in up to 12 bytes.
_MAX_THREADS = 64
_COOKIE_PREFIX = "earmark_contributor_"

type _Handler = Callable[[CorpusStore, Request], Awaitable[Response]]


def list_contributor_cookies(connection: HTTPConnection) -> list[str]:
    """Return the names of the request's contributor cookies, one for each corpus."""
    return [name for name in connection.cookies if name.startswith(_COOKIE_PREFIX) and name.isidentifier()]


def delete_contributor_cookies(connection: HTTPConnection, response: Response) -> None:
    """Make the browser forget who has contributed from it."""
    for name in filter(str.isascii, list_contributor_cookies(connection)):
        response.delete_cookie(name, httponly=True)


def _get_cookie_name(corpus: CorpusStore) -> str:
    return _COOKIE_PREFIX + corpus.directory_hash


def _get_token(corpus: CorpusStore, request: Request) -> str:
    return request.cookies.get(_get_cookie_name(corpus), "")


def _format_key(corpus: CorpusStore, token: str) -> str:
    """Return a public ID of a contributor, with which the page marks the recordings that it has yet to send."""
    return hash_token(f"{corpus.directory_hash} {token}")[:16]


def _serialize_contributor(contributor: Contributor) -> dict[str, Any]:
    return {
        "name": contributor.group,
        "consent": contributor.consent,
        "clips": [
            {"id": item.upload_id, "label": item.prompt_label}
            for item in contributor.contributions
            if not item.is_deleted
        ],
    }


def _create_state_response(
    corpus: CorpusStore, token: str, plan: RecordingPlan, contributor: Contributor | None
) -> Response:
    prompts = [
        {**prompt._asdict(), "isBackground": is_background_label(prompt.label)} for prompt in plan.prompts
    ]
    state = {
        "consent": plan.consent,
        "prompts": prompts,
        "takeCount": plan.take_count,
        "limits": {
            "minDurationS": MIN_DURATION_S,
            "maxDurationS": MAX_DURATION_S,
            "maxBytes": MAX_UPLOAD_BYTES,
        },
        "contributor": contributor
        and {"key": _format_key(corpus, token), **_serialize_contributor(contributor)},
    }
    return JSONResponse(state)


def _load_state_response(corpus: CorpusStore, token: str) -> Response:
    roster = load_roster(corpus)
    return _create_state_response(corpus, token, roster.plan, roster.find_contributor(token))


def _load_clip_response(corpus: CorpusStore, token: str, upload_id: str) -> Response:
    contributor = load_roster(corpus).find_contributor(token)
    for item in contributor.contributions if contributor else ():
        if item.upload_id == upload_id and (clip := corpus.get_clips_by_id().get(item.clip_id or 0)):
            return FileResponse(corpus.audio_directory / clip.recording_sha256, media_type="audio/wav")
    return _create_error_response("There is no such recording of yours.", 404)


def _create_error_response(message: str, status_code: int) -> Response:
    return JSONResponse({"error": message}, status_code)


def _check_rate(limiter: RateLimiter, key: str) -> Response | None:
    """Count one request, or return the response that refuses it."""
    if delay_s := limiter.get_delay_s(key):
        return JSONResponse(
            {"error": f"Too many requests. Wait {delay_s} s."}, 429, {"Retry-After": str(delay_s)}
        )
    limiter.record_event(key)
    return None


class _ContributionHandlers:
    def __init__(self, config: ServerConfig, on_withdrawal: Callable[[CorpusStore], None]) -> None:
        self._config = config
        self._on_withdrawal = on_withdrawal
        self._consent_limiter = RateLimiter(_MAX_CONSENTS_PER_MINUTE)
        self._upload_limiter = RateLimiter(MAX_UPLOADS_PER_MINUTE)
        # A class that waits for a commit would exhaust the threads of the other routes.
        self._run_in_thread = partial(to_thread.run_sync, limiter=CapacityLimiter(_MAX_THREADS))

    async def dispatch_request(self, handler: _Handler, request: Request) -> Response:
        directories = list_corpora(self._config)  # For an invited user, only their corpus.
        directory = directories.get(request.query_params.get("corpus", ""), next(iter(directories.values())))
        try:
            response = await handler(get_shared_corpus(directory), request)
        except StorageError:
            logging.getLogger(__name__).exception("An upload could not be stored")
            response = _create_error_response("The server could not store the recording.", 503)
        except EarmarkError as error:
            response = _create_error_response(str(error).replace(str(directory), "The corpus"), 400)
        response.headers["Cache-Control"] = "no-store"
        return response

    async def serve_page(self, _corpus: CorpusStore, _request: Request) -> Response:
        is_preview = is_permitted(Action.MANAGE)
        return create_page_response("contribute", max_name_length=MAX_NAME_LENGTH, is_preview=is_preview)

    async def serve_state(self, corpus: CorpusStore, request: Request) -> Response:
        return await self._run_in_thread(_load_state_response, corpus, _get_token(corpus, request))

    async def serve_clip(self, corpus: CorpusStore, request: Request) -> Response:
        upload_id = request.path_params["upload_id"]
        return await self._run_in_thread(_load_clip_response, corpus, _get_token(corpus, request), upload_id)

    async def handle_consent(self, corpus: CorpusStore, request: Request) -> Response:
        if refusal := _check_rate(self._consent_limiter, get_client_address(request)):
            return refusal
        try:
            fields = json.loads(await read_limited_body(request, _MAX_CONSENT_BYTES) or "")
        except ValueError, RecursionError:
            fields = None
        match fields:
            case {"name": str(name), "consent": str(consent)}:
                token = await self._run_in_thread(create_contributor, corpus, name, consent)
            case _:
                raise EarmarkError("The body must be a JSON object with the strings name and consent.")
        response = await self._run_in_thread(_load_state_response, corpus, token)
        set_private_cookie(request, response, _get_cookie_name(corpus), token, MAX_COOKIE_AGE_S)
        return response

    async def handle_upload(self, corpus: CorpusStore, request: Request) -> Response:
        token = _get_token(corpus, request)
        query = request.query_params
        key = _format_key(corpus, token)
        # Another tab may have replaced the cookie since the recording was made.
        if not token or query.get("contributor") != key:
            return _create_error_response("Someone else is now recording in this browser.", 409)
        if refusal := _check_rate(self._upload_limiter, key):
            return refusal
        pcm = await read_limited_body(request, MAX_UPLOAD_BYTES)
        if pcm is None:
            return _create_error_response(f"A recording can have up to {MAX_UPLOAD_BYTES:,} bytes.", 413)
        rate_text = query.get("rate", "")
        if not (rate_text.isdecimal() and len(rate_text) < 10):
            raise EarmarkError(f"rate must be a whole number of Hz; got {rate_text[:20]!r}.")
        store = partial(
            store_recording,
            upload_id=request.path_params["upload_id"],
            prompt_label=query.get("prompt", ""),
            pcm=pcm,
            rate_hz=int(rate_text),
        )
        return _create_state_response(corpus, token, *await self._run_in_thread(store, corpus, token))

    async def handle_handover(self, corpus: CorpusStore, _request: Request) -> Response:
        response = await self._run_in_thread(_load_state_response, corpus, "")
        response.delete_cookie(_get_cookie_name(corpus), httponly=True)
        return response

    def _withdraw(self, corpus: CorpusStore, request: Request) -> list[CorpusStore]:
        """Erase this browser's contributor, and return the corpora that held one.

        Without a session, the request's corpus is unknown, so that is every corpus for which it has a cookie.
        """
        corpora = [corpus]
        if not is_permitted(Action.CONTRIBUTE):
            with act_as(OWNER):
                corpora = list(map(get_shared_corpus, list_corpora(self._config).values()))
        erased_corpora = []
        for candidate in corpora:
            token = _get_token(candidate, request)
            if token and load_roster(candidate).find_contributor(token):
                if withdraw_contributor(candidate, token).erased_clips:
                    self._on_withdrawal(candidate)
                erased_corpora.append(candidate)
        return erased_corpora

    async def handle_withdrawal(self, corpus: CorpusStore, request: Request) -> Response:
        if self._config.is_read_only:
            text = "This server is read-only. Ask its owner to erase your recordings."
            return create_page_response("notice", 403, title="Nothing was erased", text=text)
        erased_corpora = await self._run_in_thread(self._withdraw, corpus, request)
        if not erased_corpora:
            text = "No recordings belong to this browser. They may have been erased already."
            return create_page_response("notice", 403, title="Nothing to erase", text=text)
        text = "Your name and your recordings have been erased. You can close this page."
        response = create_page_response("notice", title="You have withdrawn", text=text)
        for erased_corpus in erased_corpora:
            response.delete_cookie(_get_cookie_name(erased_corpus), httponly=True)
        return response


def create_contribution_routes(
    config: ServerConfig, on_withdrawal: Callable[[CorpusStore], None]
) -> list[Route]:
    """Return the routes under `CONTRIBUTION_PATH`. `on_withdrawal` must release what memory holds of a corpus."""
    handlers = _ContributionHandlers(config, on_withdrawal)
    endpoints: list[tuple[str, str, _Handler]] = [
        ("GET", "", handlers.serve_page),
        ("GET", "/state", handlers.serve_state),
        ("POST", "/consent", handlers.handle_consent),
        ("PUT", "/clips/{upload_id}", handlers.handle_upload),
        ("GET", "/clips/{upload_id}", handlers.serve_clip),
        ("POST", "/handover", handlers.handle_handover),
        ("POST", "/withdraw", handlers.handle_withdrawal),
    ]
    return [
        Route(CONTRIBUTION_PATH + path, partial(handlers.dispatch_request, handler), methods=[method])
        for method, path, handler in endpoints
    ]
