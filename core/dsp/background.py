"""The background power of each band, for a whole recording and for a stream."""

from typing import NamedTuple

import numpy as np
lazy from scipy.ndimage import uniform_filter1d

BACKGROUND_CONTEXT_S = 30.0  # The length of the window in which the background is estimated.
BACKGROUND_HOP_S = 5
_DYNAMIC_RANGE_DB = 55  # The background estimate is at most this far below the loudest band nearby...
_RECORDING_DYNAMIC_RANGE_DB = 68  # ...and this far below the loudest of the whole recording.
_SMOOTHING_FRAMES = 15
_FRAME_STRIDE = 3
_EPSILON = 1e-20


class NoiseEstimate(NamedTuple):
    """The statistics of a window that determine its background.

    Attributes:
        quiet_powers: The power of each band in the quietest frames, (n_bands,).
        peak_power: The highest smoothed power of any band.
    """

    quiet_powers: np.ndarray
    peak_power: float

    def compute_background(self) -> np.ndarray:
        """Return the background power of each band, (n_bands,), which is positive."""
        return self.quiet_powers + (self.peak_power * 10 ** (-_DYNAMIC_RANGE_DB / 10) + _EPSILON)

    def with_peak(self, band_powers: np.ndarray) -> NoiseEstimate:
        """Return a copy whose `peak_power` also covers the later `band_powers`, (n_frames, n_bands)."""
        if band_powers.max() <= self.peak_power:
            return self
        return self._replace(peak_power=max(self.peak_power, float(_smooth_powers(band_powers).max())))


def estimate_noise(band_powers: np.ndarray) -> NoiseEstimate:
    """Return one estimate for all of `band_powers`, (n_frames, n_bands)."""
    return _estimate_smoothed_noise(_smooth_powers(band_powers))


def estimate_background(band_powers: np.ndarray, hop_s: float) -> np.ndarray:
    """Return each band's power in the quietest frames before and after each frame, (n_frames, n_bands)."""
    frame_count = len(band_powers)
    smoothed_powers = _smooth_powers(band_powers)
    step = round(BACKGROUND_HOP_S / hop_s)
    radius = round(BACKGROUND_CONTEXT_S / 2 / hop_s)
    center_frames = np.arange(0, frame_count + step, step)
    estimates = []
    for center_frame in center_frames:
        start = max(0, min(center_frame - radius, frame_count - 2 * radius))
        stop = max(center_frame + radius, 2 * radius)
        estimates.append(_estimate_smoothed_noise(smoothed_powers[start:stop]).compute_background())
    frame_indices = np.arange(frame_count)
    columns = [np.interp(frame_indices, center_frames, band) for band in np.array(estimates).T]
    # In a long, quiet pause, this keeps quantization noise from counting as activity.
    return np.column_stack(columns) + smoothed_powers.max() * 10 ** (-_RECORDING_DYNAMIC_RANGE_DB / 10)


def _smooth_powers(band_powers: np.ndarray) -> np.ndarray:
    # The filter's running sum can round to below zero in digital silence.
    return np.maximum(uniform_filter1d(band_powers, _SMOOTHING_FRAMES, axis=0), 0)


def _estimate_smoothed_noise(smoothed_powers: np.ndarray) -> NoiseEstimate:
    """Average the quietest 15% of `smoothed_powers`, (n_frames, n_bands)."""
    powers = smoothed_powers[::_FRAME_STRIDE]
    log_levels = np.log(powers + _EPSILON).mean(axis=1)
    # The zeros that a microphone delivers briefly at its start are not background noise.
    has_signal = log_levels > -40
    if has_signal.mean() > 0.85:
        powers = powers[has_signal]
        log_levels = log_levels[has_signal]
    rank = int(0.15 * (len(log_levels) - 1))
    quiet_powers = powers[log_levels <= np.partition(log_levels, rank)[rank]]
    return NoiseEstimate(1.1 * quiet_powers.mean(axis=0), float(powers.max()))
