"""Responses with views of a recording's audio, selected by the extension of the URL."""

from collections.abc import Callable, Mapping

from starlette.responses import JSONResponse, Response

from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.audio.playback import select_playback_speed
from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.display_spectrogram import Resolution
from earmark.data.cache.audio_access import AudioFile
from earmark.data.corpus import CorpusStore
from earmark.reporting.figures.spectrogram_image import encode_interval_png
from earmark.services.excerpts import load_envelope, load_playback, load_tile, measure_noise_profile

type _Query = Mapping[str, str]

_BINARY_TYPE = "application/octet-stream"


def _parse_interval(query: _Query) -> tuple[float, float]:
    return max(float(query["start"]), 0), float(query["end"])


def _parse_band(audio: AudioFile, query: _Query) -> tuple[float, float]:
    return float(query.get("low") or 0), float(query.get("high") or audio.rate_hz / 2)


def _parse_resolution(query: _Query) -> Resolution:
    return Resolution(int(query["window"]), int(query["bins"]))


def _load_playback(audio: AudioFile, query: _Query) -> Waveform:
    band = _parse_band(audio, query) if query.get("low") or query.get("high") else None
    speed_text = query.get("speed", "1")
    speed = select_playback_speed(audio.rate_hz) if speed_text == "auto" else float(speed_text)
    return load_playback(audio, _parse_interval(query), band, speed)


def _create_wav_response(_corpus: CorpusStore, audio: AudioFile, query: _Query) -> Response:
    return Response(encode_playback_wav(_load_playback(audio, query)), media_type="audio/wav")


def _create_samples_response(_corpus: CorpusStore, audio: AudioFile, query: _Query) -> Response:
    return Response(_load_playback(audio, query).samples.astype("<f4").tobytes(), media_type=_BINARY_TYPE)


def _create_png_response(corpus: CorpusStore, audio: AudioFile, query: _Query) -> Response:
    size_px = (int(query.get("width", 240)), int(query.get("height", 120)))
    content = encode_interval_png(corpus, audio, _parse_interval(query), _parse_band(audio, query), size_px)
    return Response(content, media_type="image/png")


def _create_tile_response(corpus: CorpusStore, audio: AudioFile, query: _Query) -> Response:
    levels = load_tile(corpus, audio, _parse_resolution(query), int(query["zoom"]), int(query["index"]))
    return Response(levels.astype("<i2").tobytes(), media_type=_BINARY_TYPE)


def _create_envelope_response(corpus: CorpusStore, audio: AudioFile, query: _Query) -> Response:
    envelope = load_envelope(corpus, audio, int(query["zoom"]), int(query["index"]))
    return Response(envelope.astype("<f4").tobytes(), media_type=_BINARY_TYPE)


def _create_profile_response(_corpus: CorpusStore, audio: AudioFile, query: _Query) -> Response:
    profile = measure_noise_profile(audio, _parse_resolution(query))
    return JSONResponse({"floorDb": profile.floor_db.round(1).tolist(), "rangeDb": profile.range_db})


VIEW_BY_EXTENSION: Mapping[str, Callable[[CorpusStore, AudioFile, _Query], Response]] = frozendict(
    wav=_create_wav_response,
    samples=_create_samples_response,
    png=_create_png_response,
    tile=_create_tile_response,
    envelope=_create_envelope_response,
    profile=_create_profile_response,
)
