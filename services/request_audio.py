"""Prediction and scanning of an audio file that is held in memory, within a limit on its duration."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.detection.event_stream import scan_blocks
from earmark.core.errors import DecodeError
from earmark.core.inference.model import Answer, AnyModel, Model
from earmark.services.prediction import classify_batch, decode_nonsilent_audio
from earmark.services.scanning import ScanResult

# Audio of up to this multiple of the typical duration, or of one second, is taken for a single sound.
_CLIP_DURATION_FACTOR = 2
_WARM_UP_RATE_HZ = 16_000


class DurationLimitError(DecodeError):
    """A file whose decoded audio is longer than the caller allows."""


@dataclass(frozen=True, kw_only=True)
class AudioAnalysis:
    """What a model finds in audio of unknown length: a prediction for all of it, its events, or both."""

    prediction: Answer | None
    scan: ScanResult | None


def measure_duration(data: bytes, max_duration_s: float) -> float:
    """Return the decoded duration in seconds, or raise `DurationLimitError` as soon as it exceeds the limit.

    A header can understate the duration, and decoding costs far less than a model does.
    """
    duration_s = 0.0
    for block in stream_audio(data):
        duration_s += block.duration_s
        if duration_s > max_duration_s:
            raise DurationLimitError(f"it is longer than the limit of {max_duration_s:,g} seconds")
    return duration_s


def predict_batch(
    model: AnyModel, files: Sequence[bytes], max_duration_s: float
) -> list[Answer | DecodeError]:
    """Return what `classify_files` yields, with a `DurationLimitError` for each file that is too long."""
    errors_by_index = {}
    for index, data in enumerate(files):
        try:
            measure_duration(data, max_duration_s)
        except DecodeError as error:
            errors_by_index[index] = error
    results = iter(
        classify_batch(model, [data for index, data in enumerate(files) if index not in errors_by_index])
    )
    return [errors_by_index.get(index) or next(results) for index in range(len(files))]


def scan_audio(model: AnyModel, data: bytes, max_duration_s: float) -> ScanResult:
    """Return what `scan_files` does for one file, with an empty path, or raise `DecodeError`."""
    return _scan_measured_audio(model, data, measure_duration(data, max_duration_s))


def _scan_measured_audio(model: AnyModel, data: bytes, duration_s: float) -> ScanResult:
    report = DecodeReport()
    events = scan_blocks(model, stream_audio(data, report=report))
    return ScanResult(Path(), duration_s, tuple(events), notes=tuple(report.format_notes()))


def analyze_audio(model: AnyModel, data: bytes, max_duration_s: float) -> AudioAnalysis:
    """Classify audio that is about as long as a training clip, and scan longer audio. A detector always scans."""
    duration_s = measure_duration(data, max_duration_s)
    prediction = None
    if isinstance(model, Model) and duration_s <= _CLIP_DURATION_FACTOR * max(model.typical_duration_s, 1):
        (prediction,) = model.classify_waveforms([decode_nonsilent_audio(data)])
    needs_scan = prediction is None or model.detector is not None
    scan = _scan_measured_audio(model, data, duration_s) if needs_scan else None
    return AudioAnalysis(prediction=prediction, scan=scan)


def warm_up_prediction(model: AnyModel) -> None:
    """Load the modules and the weights that a request needs, by classifying noise."""
    samples = np.random.default_rng(0).normal(0, 0.1, _WARM_UP_RATE_HZ).astype(np.float32)
    classify_batch(model, [encode_wav(Waveform(samples, _WARM_UP_RATE_HZ))])
