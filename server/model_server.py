"""The ASGI application of `earmark serve`: one model, its page and its endpoints, without a corpus."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from earmark.core.errors import DecodeError, EarmarkError
from earmark.core.inference.model import AnyModel, list_known_labels
from earmark.reporting.model_page import build_analysis_view, list_score_sections
from earmark.reporting.records import build_prediction_record
from earmark.server.model_access import ModelAccessMiddleware, create_error_response, create_session_routes
from earmark.server.password_sign_in import PasswordSignIn
from earmark.server.request_bodies import BYTES_PER_MB, BodyLimitMiddleware, Upload, read_upload
from earmark.server.static_pages import create_asset_route, create_page_response
from earmark.services.prediction_queue import PredictionQueue
from earmark.services.request_audio import (
    DurationLimitError,
    analyze_audio,
    scan_audio,
    warm_up_prediction,
)
from earmark.services.scan_export import build_detection_records
from earmark.services.worker_pool import PoolUnavailableError, WorkerError, WorkerPool

_MAX_WORKER_COUNT = 4  # Of each pool. One event loop can't keep more of them busy with short clips.
_DEFAULT_FILE_NAME = "audio"
_RESULT_HEADERS = frozendict({"Cache-Control": "no-store"})
_ROUTES_TEXT = "POST an audio file to /predict or /scan, or open / in a browser."


@dataclass(frozen=True, kw_only=True)
class RequestLimits:
    """The limits of one kind of request.

    Attributes:
        max_duration_s: Of the decoded audio.
        max_request_count: The number of received requests that may be running or waiting.
        timeout_s: The longest that a worker may take.
    """

    max_bytes: int
    max_duration_s: float
    max_request_count: int
    timeout_s: float


PREDICTION_LIMITS = RequestLimits(
    max_bytes=50 * BYTES_PER_MB, max_duration_s=120, max_request_count=128, timeout_s=120
)
SCAN_LIMITS = RequestLimits(
    max_bytes=200 * BYTES_PER_MB, max_duration_s=3600, max_request_count=32, timeout_s=1800
)


async def _handle_error(_request: Request, error: Exception) -> Response:
    match error:
        case HTTPException(status_code=404 | 405):
            return create_error_response(
                error.status_code, f"{error.detail}. {_ROUTES_TEXT}", dict(error.headers or {})
            )
        case HTTPException():
            return create_error_response(error.status_code, error.detail, dict(error.headers or {}))
        case DurationLimitError():
            return create_error_response(413, str(error))
        case DecodeError():
            return create_error_response(422, str(error))
        case PoolUnavailableError():
            return create_error_response(503, str(error), {"Retry-After": "1"})
        case WorkerError() | EarmarkError():
            return create_error_response(500, str(error))
    return create_error_response(500, "The server failed. Its terminal has the details.")


def _get_file_name(request: Request, upload: Upload) -> str:
    return request.query_params.get("name") or upload.name or _DEFAULT_FILE_NAME


def _create_result_response(value: Any) -> Response:
    return JSONResponse(value, headers=_RESULT_HEADERS)


class ModelServer:
    """Answers requests in two pools of processes, so that scans never delay predictions.

    Attributes:
        app: The ASGI application.

    Args:
        title: What the page calls the model.
        password: If it is empty, only this machine is served.
    """

    def __init__(self, model: AnyModel, *, title: str, password: str) -> None:
        self._model = model
        self._title = title
        self._has_password = bool(password)
        self._worker_count = min(os.process_cpu_count() or 1, _MAX_WORKER_COUNT)
        self._prediction_pool = self._create_pool(PREDICTION_LIMITS, is_background=False)
        self._prediction_queue = PredictionQueue(self._prediction_pool, PREDICTION_LIMITS.max_duration_s)
        self._scan_pool = self._create_pool(SCAN_LIMITS, is_background=True)
        sign_in = PasswordSignIn(password)
        handled_types = (HTTPException, EarmarkError, WorkerError, Exception)
        self.app = Starlette(
            routes=[
                Route("/predict", self._handle_prediction, methods=["POST"]),
                Route("/scan", self._handle_scan, methods=["POST"]),
                Route("/analyze", self._handle_analysis, methods=["POST"]),
                Route("/", self._handle_page),
                create_asset_route(),
                *create_session_routes(sign_in),
            ],
            middleware=[
                Middleware(BodyLimitMiddleware),
                Middleware(ModelAccessMiddleware, sign_in if password else None),
            ],
            exception_handlers=dict.fromkeys(handled_types, _handle_error),
        )

    def _create_pool(self, limits: RequestLimits, *, is_background: bool) -> WorkerPool:
        return WorkerPool(
            self._model,
            # With one core, a second worker still lets a short sound overtake a long one.
            worker_count=max(2, self._worker_count),
            max_task_count=limits.max_request_count,
            timeout_s=limits.timeout_s,
            is_background=is_background,
        )

    async def start_workers(self) -> None:
        """Start a prediction worker for each core. Raise `EarmarkError` if the model can't run."""
        try:
            await asyncio.gather(
                *(self._prediction_pool.run_task(warm_up_prediction) for _ in range(self._worker_count))
            )
        except WorkerError as error:
            raise EarmarkError(str(error)) from None

    def stop_workers(self) -> None:
        """Kill all workers. Current and later requests get status 503."""
        self._prediction_pool.close()
        self._scan_pool.close()

    async def _handle_page(self, _request: Request) -> Response:
        return create_page_response(
            "try_model",
            title=self._title,
            labels=list_known_labels(self._model),
            sections=list_score_sections(self._model),
            max_bytes=SCAN_LIMITS.max_bytes,
            max_mb=SCAN_LIMITS.max_bytes // BYTES_PER_MB,
            max_minutes=round(SCAN_LIMITS.max_duration_s / 60),
            can_sign_out=self._has_password,
        )

    async def _handle_prediction(self, request: Request) -> Response:
        self._prediction_queue.require_capacity()
        upload = await read_upload(request, PREDICTION_LIMITS.max_bytes)
        try:
            prediction = await self._prediction_queue.predict_audio(upload.data)
        except DurationLimitError as error:
            raise HTTPException(413, f"{error} POST a long recording to /scan.") from None
        record = build_prediction_record(
            _get_file_name(request, upload), prediction, includes_probabilities=True
        )
        return _create_result_response([record])

    async def _handle_scan(self, request: Request) -> Response:
        upload, scan = await self._run_scan_task(request, scan_audio)
        file_field = {"file": _get_file_name(request, upload)}
        return _create_result_response([record | file_field for record in build_detection_records([scan])])

    async def _handle_analysis(self, request: Request) -> Response:
        _, analysis = await self._run_scan_task(request, analyze_audio)
        return _create_result_response(build_analysis_view(self._model, analysis))

    async def _run_scan_task[Result](
        self, request: Request, function: Callable[[AnyModel, bytes, float], Result]
    ) -> tuple[Upload, Result]:
        """Apply `function` to the request's file in the scan pool, unless the client disconnects first."""
        self._scan_pool.require_capacity()
        upload = await read_upload(request, SCAN_LIMITS.max_bytes)
        task = asyncio.create_task(
            self._scan_pool.run_task(function, upload.data, SCAN_LIMITS.max_duration_s)
        )
        disconnection = asyncio.ensure_future(request.receive())  # No other message follows a body.
        try:
            await asyncio.wait([task, disconnection], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise HTTPException(400, "The client disconnected.")
            return upload, task.result()
        finally:
            task.cancel()
            disconnection.cancel()
