"""Frame features: mel band power above a running noise floor, computed at the audio's own sample rate.

Frames and bands are defined in seconds and hertz, so nothing is resampled, and a frame depends only on its
absolute position in the stream.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from earmark.core.dsp.spectrum import compute_fft_power, find_fast_fft_length
from earmark.core.frame_detection.positions import divide_and_ceil, multiply_and_truncate
from earmark.core.tracing.control_flow import map_range
from earmark.core.tracing.dispatch import Array, Integer, get_namespace
from earmark.core.tracing.primitives import pad_axis
from earmark.core.tracing.windows import take_windows

BAND_COUNT = 48
WINDOW_HOPS = 2.5
MEL_BREAK_HZ = 700.0
MIN_POWER = 1e-13  # Power per hertz, about 10 dB above 16-bit quantization noise at 16 kHz.
FLOOR_GROUP_FRAMES = 16
FLOOR_PAST_GROUPS = 28
FLOOR_FUTURE_GROUPS = 4
FLOOR_PERCENTILE = 20
FFT_BATCH_SAMPLES = 2**17


@dataclass(frozen=True, kw_only=True)
class FrameSettings:
    """The time and frequency grid. Frame `i` is centred on `(i + 0.5) * hop_s`."""

    hop_s: float
    low_hz: float
    high_hz: float

    def count_frames(self, sample_count: Integer, rate_hz: int) -> Integer:
        """Return the number of frames that cover `sample_count` samples."""
        return divide_and_ceil(sample_count, self.hop_s * rate_hz)

    def get_window_length(self, rate_hz: int) -> int:
        """Return the length of the analysis window in samples."""
        return max(2, round(WINDOW_HOPS * self.hop_s * rate_hz))

    def get_window_start(self, frame_index: Array, rate_hz: int) -> Array:
        """Return the first sample of the window of each `frame_index` ≥ 0. It is negative for frame 0."""
        center = multiply_and_truncate(2 * frame_index + 1, self.hop_s * rate_hz / 2)
        return center - self.get_window_length(rate_hz) // 2


def compute_band_edges(settings: FrameSettings) -> np.ndarray:
    """Return `BAND_COUNT + 2` mel-spaced frequencies in hertz; all but the outer two are band centres."""
    edges = np.geomspace(settings.low_hz + MEL_BREAK_HZ, settings.high_hz + MEL_BREAK_HZ, BAND_COUNT + 2)
    return edges - MEL_BREAK_HZ


@lru_cache(maxsize=8)
def build_filterbank(settings: FrameSettings, rate_hz: int) -> tuple[np.ndarray, int, np.ndarray]:
    """Return the window, the FFT size and the (n_bins, BAND_COUNT) matrix from squared magnitude to power per hertz.

    Bins above the highest band are omitted. Bands above the Nyquist frequency have zero weight.
    """
    window = np.hanning(settings.get_window_length(rate_hz) + 2)[1:-1]
    fft_size = find_fast_fft_length(len(window))
    bin_hz = rate_hz / fft_size
    edges = compute_band_edges(settings)
    half_widths = np.maximum((edges[2:] - edges[:-2]) / 2, bin_hz)
    frequencies = np.arange(0, settings.high_hz + 2 * bin_hz, bin_hz)
    weights = np.maximum(0, 1 - np.abs(frequencies[:, None] - edges[1:-1]) / half_widths)
    weights /= weights.sum(axis=0) * np.square(window).sum() * rate_hz / 2
    return window.astype(np.float32), fft_size, weights[: fft_size // 2 + 1].astype(np.float32)


def compute_band_power(
    samples: Array,
    rate_hz: int,
    settings: FrameSettings,
    frames: range | slice | None = None,
    first_sample: int = 0,
) -> Array:
    """Return power per hertz, (n_frames, BAND_COUNT). Samples that are not given or not finite count as zeros.

    Args:
        frames: Absolute frame indices; by default, those that cover `samples`. A graph requires at least one.
        first_sample: The absolute index of `samples[0]`.
    """
    xp = get_namespace(samples)
    samples = xp.asarray(samples, np.float32)
    start = 0 if frames is None else frames.start
    stop = settings.count_frames(samples.shape[0], rate_hz) if frames is None else frames.stop
    window, fft_size, weights = build_filterbank(settings, rate_hz)
    batch_size = max(1, FFT_BATCH_SAMPLES // fft_size)

    def compute_batch(index: Integer) -> Array:
        batch_start = start + index * batch_size
        indices = xp.arange(batch_start, xp.minimum(batch_start + batch_size, stop))
        starts = settings.get_window_start(indices, rate_hz) - first_sample
        windows = take_windows(samples, starts, len(window))
        windows *= window
        return compute_fft_power(windows, fft_size)[:, : len(weights)] @ weights

    batches = map_range(compute_batch, (stop - start + batch_size - 1) // batch_size)
    return xp.concat(batches) if batches else np.zeros((0, BAND_COUNT), np.float32)


def estimate_noise_floor(power: Array, groups: Array | None = None) -> Array:
    """Return each band's noise floor for each group of FLOOR_GROUP_FRAMES frames, as (n_groups, BAND_COUNT).

    The floor is a low percentile of the geometric mean power of the neighbouring groups.

    Args:
        groups: The indices of the groups to return; by default, all.
    """
    xp = get_namespace(power)
    frame_count = power.shape[0]
    levels = pad_axis(xp.log(power + MIN_POWER), 0, -frame_count % FLOOR_GROUP_FRAMES)
    sums = levels.reshape(-1, FLOOR_GROUP_FRAMES, BAND_COUNT).sum(axis=1)
    group_count = sums.shape[0]
    all_groups = xp.arange(group_count)
    groups = all_groups if groups is None else groups
    group_sizes = xp.minimum(frame_count - FLOOR_GROUP_FRAMES * all_groups, FLOOR_GROUP_FRAMES)
    means = sums / group_sizes[:, None].astype(np.float32)

    offsets = np.arange(-FLOOR_PAST_GROUPS, FLOOR_FUTURE_GROUPS + 1)
    neighbors = groups[:, None] + offsets
    is_inside = (neighbors >= 0) & (neighbors < group_count)
    # A neighbour outside the recording is an extra row, which sorts last.
    means = xp.concat([means, np.full((1, BAND_COUNT), np.inf, np.float32)])
    ordered = xp.sort(means[xp.where(is_inside, neighbors, group_count)], axis=1)
    ranks = is_inside.sum(axis=1) * FLOOR_PERCENTILE // 100
    return xp.exp(ordered.reshape(-1, BAND_COUNT)[xp.arange(groups.shape[0]) * len(offsets) + ranks])


def compute_mean_level(power: Array) -> Array:
    """Return a generalized mean over the last axis, which neither rumble nor empty bands dominate."""
    xp = get_namespace(power)
    return xp.square(xp.square(xp.sqrt(xp.sqrt(power)).mean(axis=-1)))


def compute_features(power: Array, floor: Array) -> Array:
    """Return gain-invariant network inputs, with shape (n_frames, n_bands, 2).

    Channel 0 is the level above the band's own floor, which removes stationary noise. Channel 1 is the level
    above the mean floor of all bands, which keeps the spectral shape and sounds that outlast the floor's window.

    Args:
        power, floor: Power per hertz, with shape (n_frames, n_bands).
    """
    xp = get_namespace(power)
    floor = floor + MIN_POWER
    mean_floor = compute_mean_level(floor)[:, None]
    # The relative minimum keeps bands that are empty, as above a codec's cutoff, from amplifying leakage.
    ratio = power / (floor + 1e-4 * mean_floor)
    # A saturating curve gives faint sounds a contrast similar to that of loud ones.
    band_contrast = (0.8 - 1 / xp.sqrt(xp.sqrt(ratio + 1))) * 8
    overall_contrast = xp.log(power / mean_floor + 0.05) * 0.25
    return xp.stack([band_contrast, overall_contrast], axis=-1, dtype=np.float32)
