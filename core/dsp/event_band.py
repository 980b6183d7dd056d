"""The frequency band of an event whose detector gives only its times."""

import math

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.spectrum import get_window, split_frames

_MIN_FRAME_LENGTH = 64
_MAX_FRAME_LENGTH = 1024
_MAX_FRAME_COUNT = 48  # For the event, and for its context. The cost is thus independent of the duration.
_MIN_CONTEXT_FRAME_COUNT = 8
# A low quantile ignores neighboring events. The power of noise in a bin is exponentially distributed.
_NOISE_QUANTILE = 0.25
_NOISE_QUANTILE_TO_MEAN = -1 / math.log1p(-_NOISE_QUANTILE)
_MIN_POWER_RATIO = 3  # Allows for the error of the noise estimate.
_MIN_STANDARD_DEVIATIONS = 8
_SMOOTHING_KERNEL = np.full(7, 1 / 7)
_MIN_PEAK_RATIO = 0.1
_EDGE_QUANTILES = (0.02, 0.98)


def _compute_power(frames: np.ndarray) -> np.ndarray:
    """Return the power spectra (n_frames, n_bins) of at most `_MAX_FRAME_COUNT` evenly spaced frames."""
    selected_frames = frames[:: max(1, math.ceil(len(frames) / _MAX_FRAME_COUNT))]
    centered_frames = selected_frames - selected_frames.mean(axis=1, keepdims=True)
    power: np.ndarray = np.abs(np.fft.rfft(centered_frames * get_window("hann", frames.shape[1]))) ** 2
    return power


def _remove_weak_peaks(power: np.ndarray) -> np.ndarray:
    """Return `power` (n_bins,) without the runs of non-zero bins that are far weaker than the strongest run."""
    run_indices = np.cumsum(power == 0)
    run_sums = np.bincount(run_indices, power)
    return np.where(run_sums[run_indices] >= _MIN_PEAK_RATIO * run_sums.max(), power, 0)


def estimate_event_band(waveform: Waveform, start_s: float, end_s: float) -> tuple[float, float] | None:
    """Return the edges in hertz of the band in which an event stands out from the background.

    Args:
        waveform: The event with some of the audio around it, from which the background is estimated.
        start_s: The start of the event within `waveform`, as `end_s` is its end.

    Returns:
        None if no frequency stands out from the background.
    """
    start_index = round(start_s * waveform.rate_hz)
    stop_index = round(end_s * waveform.rate_hz)
    frame_length = 1 << max(1, (stop_index - start_index) // 8).bit_length()
    frame_length = min(max(frame_length, _MIN_FRAME_LENGTH), _MAX_FRAME_LENGTH)
    # With this margin, the window weights the ends of the event as it does its middle.
    start_index = max(0, start_index - frame_length // 2)
    stop_index += frame_length
    samples = waveform.samples
    event_power = _compute_power(
        split_frames(samples[start_index:stop_index], frame_length, frame_length // 2)
    )
    mean_power = event_power.mean(axis=0)
    context = np.concatenate([samples[:start_index], samples[stop_index:]])
    context_power = _compute_power(split_frames(context, frame_length, frame_length // 2))
    if len(context_power) >= _MIN_CONTEXT_FRAME_COUNT:
        quantile = np.sort(context_power, axis=0)[int(_NOISE_QUANTILE * len(context_power))]
        # A bin whose noise is underestimated by chance would widen the band. A hum keeps its own level.
        noise_power = _NOISE_QUANTILE_TO_MEAN * np.maximum(
            quantile, np.convolve(quantile, _SMOOTHING_KERNEL, "same")
        )
    else:
        noise_power = np.median(mean_power)
    min_ratio = _MIN_POWER_RATIO + _MIN_STANDARD_DEVIATIONS / math.sqrt(len(event_power))
    excess_power = _remove_weak_peaks(np.maximum(mean_power - min_ratio * noise_power, 0))
    # By power, the loudest part of a sweep would outweigh the rest of it.
    cumulative_sums = np.cumsum(np.sqrt(excess_power))
    if not cumulative_sums[-1] > 0:
        return None
    low_bin, high_bin = np.searchsorted(cumulative_sums / cumulative_sums[-1], _EDGE_QUANTILES).tolist()
    bin_width_hz = waveform.rate_hz / frame_length
    low_hz = max(0.0, (low_bin - 0.5) * bin_width_hz)
    high_hz = min(waveform.rate_hz / 2, (high_bin + 0.5) * bin_width_hz)
    return round(low_hz, 1), round(high_hz, 1)
