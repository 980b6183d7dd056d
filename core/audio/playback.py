"""Audio for listening: limited to a band, and played at another speed."""

import numpy as np
import scipy
import soxr

from earmark.core.audio.waveform import Waveform

PLAYBACK_RATE_HZ = 48_000
_MAX_AUDIBLE_RATE_HZ = 96_000
_MIN_AUDIBLE_RATE_HZ = 2000
_EDGE_WIDTH_FRACTION = 0.05


def select_playback_speed(rate_hz: int) -> float:
    """Return 1, or a speed that makes audio with the ultrasonic or infrasonic `rate_hz` audible."""
    if rate_hz > _MAX_AUDIBLE_RATE_HZ:
        return 0.1
    if rate_hz < _MIN_AUDIBLE_RATE_HZ:
        return 10 if 10 * rate_hz >= _MIN_AUDIBLE_RATE_HZ else 100
    return 1


def filter_band(waveform: Waveform, low_hz: float, high_hz: float) -> Waveform:
    """Return the part of `waveform` from `low_hz` to `high_hz`, without a delay. The edges lie outside the band."""
    length = scipy.fft.next_fast_len(len(waveform.samples), real=True)
    frequencies_hz = np.fft.rfftfreq(length, 1 / waveform.rate_hz).astype(np.float32)
    distances_hz = np.maximum(low_hz - frequencies_hz, frequencies_hz - high_hz)
    edge_positions = np.clip(distances_hz / (_EDGE_WIDTH_FRACTION * (high_hz - low_hz)), 0, 1)
    spectrum = scipy.fft.rfft(waveform.samples, length) * (0.5 + 0.5 * np.cos(np.pi * edge_positions))
    return Waveform(scipy.fft.irfft(spectrum, length)[: len(waveform.samples)], waveform.rate_hz)


def change_speed(waveform: Waveform, speed: float) -> Waveform:
    """Return `waveform` at `PLAYBACK_RATE_HZ`, with every frequency multiplied by `speed`."""
    samples = soxr.resample(waveform.samples, waveform.rate_hz * speed, PLAYBACK_RATE_HZ)
    return Waveform(samples, PLAYBACK_RATE_HZ)
