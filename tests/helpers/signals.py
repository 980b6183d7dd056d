"""Signals with a known spectrum, padding or block structure."""

import numpy as np
import scipy.signal

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform


def quantize_samples(samples, rate_hz):
    """Return `samples` as a waveform with 16-bit resolution."""
    return decode_audio(encode_wav(Waveform(samples.astype(np.float32), rate_hz)))


def make_colored_noise(rate_hz=44_100):
    """Return 0.5 s of noise whose spectrum declines gradually up to the Nyquist frequency."""
    rng = np.random.default_rng(0)
    white_noise = rng.normal(0, 0.03, round(0.5 * rate_hz))
    return quantize_samples(scipy.signal.lfilter([1], [1, -rng.uniform(0.3, 0.9)], white_noise), rate_hz)


def limit_bandwidth(waveform, intermediate_rate_hz):
    """Resample `waveform` to `intermediate_rate_hz` and back."""
    resampled = waveform.with_rate(intermediate_rate_hz).with_rate(waveform.rate_hz)
    return quantize_samples(resampled.samples, waveform.rate_hz)


def pad_waveform(waveform, leading_count, trailing_count):
    """Return `waveform` with zeros at both ends."""
    return Waveform(np.pad(waveform.samples, (leading_count, trailing_count)), waveform.rate_hz)


def split_blocks(waveform, block_length):
    """Return `waveform` as consecutive blocks of `block_length` samples."""
    starts = range(0, len(waveform.samples), block_length)
    return [Waveform(waveform.samples[start : start + block_length], waveform.rate_hz) for start in starts]
