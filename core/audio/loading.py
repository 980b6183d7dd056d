"""Conversion of a path, bytes or an array, as the API accepts them, to a waveform."""

from pathlib import Path

import numpy as np

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.stream_input import resolve_audio_file, validate_rate_argument, validate_sample_array
from earmark.core.audio.waveform import (
    Waveform,
    convert_pcm_to_float,
    convert_to_mono,
)
from earmark.core.errors import EarmarkError


def load_waveform(source: str | Path | bytes | np.ndarray, rate_hz: float | None) -> Waveform:
    """Return `source` as a mono waveform.

    Args:
        source: The path or the contents of an audio file, or samples of shape (n_samples,),
            (n_channels, n_samples) or (n_samples, n_channels).
        rate_hz: The sample rate of an array. It is ignored for a file.
    """
    if isinstance(source, np.ndarray):
        return _convert_array(source, rate_hz)
    with resolve_audio_file(source) as file:
        return decode_audio(file)


def _convert_array(samples: np.ndarray, rate_hz: float | None) -> Waveform:
    rate_hz = validate_rate_argument(rate_hz)
    validate_sample_array(samples)
    if not samples.size:
        raise EarmarkError(f"The samples must be a non-empty array; got shape={samples.shape}.")
    channels = np.atleast_2d(convert_pcm_to_float(samples))
    if channels.shape[0] > channels.shape[1]:
        channels = channels.T
    return Waveform(convert_to_mono(channels).copy(), rate_hz)
