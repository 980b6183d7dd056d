"""Endpoints for audio and spectrograms, which browser components fetch without a rerun."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.clip import DECODER_VERSION, Decoding
from earmark.core.errors import EarmarkError
from earmark.data.cache.audio_access import open_audio
from earmark.data.corpus import CorpusStore
from earmark.data.pending_recordings import find_owned_recording
from earmark.data.recording_list import find_recording
from earmark.data.scanned_audio import find_scanned_audio
from earmark.reporting.figures.audio import encode_spectrogram_png
from earmark.server.browser_identity import compute_browser_id
from earmark.server.config import ServerConfig
from earmark.server.corpora import find_corpus
from earmark.server.recording_views import VIEW_BY_EXTENSION

MAX_PLAYBACK_S = 120  # Of a clip.

type _Handler = Callable[[CorpusStore, Request], Response | None]


class _AudioSource(NamedTuple):
    path: Path
    decoder_version: int = DECODER_VERSION


def format_clip_url_prefix(corpus_name: str) -> str:
    """Return the URL under which each clip is served as `<id>.wav` and `<id>.png`."""
    return f"/sound/{quote(corpus_name, safe='')}/clip"


def format_recording_url_prefix(corpus_name: str) -> str:
    """Return the URL under which each recording is served as `<sha256>.<extension>`; see `recording_views`."""
    return f"/sound/{quote(corpus_name, safe='')}/recording"


def format_recording_url(corpus_name: str, recording_id: str) -> str:
    """Return the URL of a pending recording, to which an extension of `recording_views` can be appended."""
    return f"/sound/{quote(corpus_name, safe='')}/take/{recording_id}"


def create_audio_routes(config: ServerConfig) -> list[Route]:
    """Return the routes for clips, stored recordings and pending recordings."""
    handlers: dict[str, _Handler] = {
        "clip/{clip_id:int}.{extension}": _serve_clip,
        "recording/{key}.{extension}": partial(_serve_stored_recording, config),
        "take/{key}.{extension}": partial(_serve_pending_recording, config),
    }
    return [
        Route(f"/sound/{{corpus}}/{path}", partial(_handle_request, config, handler))
        for path, handler in handlers.items()
    ]


def _serve_clip(corpus: CorpusStore, request: Request) -> Response | None:
    clip = corpus.get_clips_by_id().get(request.path_params["clip_id"])
    if clip is None:
        return None
    waveform = corpus.load_waveform(clip, MAX_PLAYBACK_S)
    if request.path_params["extension"] == "png":
        return Response(encode_spectrogram_png(waveform), media_type="image/png")
    return Response(encode_playback_wav(waveform), media_type="audio/wav")


def _serve_view(corpus: CorpusStore, request: Request, source: _AudioSource) -> Response:
    create_response = VIEW_BY_EXTENSION[request.path_params["extension"]]
    channel_text = request.query_params.get("channel")
    decoding = Decoding(source.decoder_version, int(channel_text) if channel_text else None)
    return create_response(corpus, open_audio(corpus, source.path, decoding), request.query_params)


def _serve_stored_recording(config: ServerConfig, corpus: CorpusStore, request: Request) -> Response | None:
    """Return None on a read-only server, whose visitors may hear the clips but not the audio between them."""
    if config.is_read_only:
        return None
    recording = find_recording(corpus, request.path_params["key"])
    if recording is None:
        path = find_scanned_audio(corpus, request.path_params["key"])
        return _serve_view(corpus, request, _AudioSource(path)) if path else None
    return _serve_view(
        corpus, request, _AudioSource(corpus.audio_directory / recording.sha256, recording.decoder_version)
    )


def _serve_pending_recording(config: ServerConfig, corpus: CorpusStore, request: Request) -> Response | None:
    """Return None for another browser's recording, as for one that does not exist."""
    browser_id = compute_browser_id(request.cookies)
    if browser_id is None or config.is_read_only:
        return None
    recording = find_owned_recording(corpus, browser_id, request.path_params["key"])
    return _serve_view(corpus, request, _AudioSource(recording.path)) if recording else None


def _handle_request(config: ServerConfig, handler: _Handler, request: Request) -> Response:
    with suppress(KeyError, ValueError, OverflowError, OSError, EarmarkError):
        corpus = find_corpus(config, request.path_params["corpus"])
        if response := corpus and handler(corpus, request):
            response.headers["Cache-Control"] = "no-store"
            return response
    return PlainTextResponse("There is no such sound.", 404)
