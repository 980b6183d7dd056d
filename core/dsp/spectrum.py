"""Framing, windows, power spectra, and the DCT and pooling matrices."""

import math
from functools import cache, lru_cache
from itertools import count

import numpy as np

from earmark.core.tracing.dispatch import Array, Integer, get_namespace, is_traced, primitive
from earmark.core.tracing.primitives import gather_frames, pad_to_length
lazy from earmark.core.tracing.fourier import trace_fft_power

POWER_FLOOR = 1e-12
_DB_PER_LOG_UNIT = 10 / math.log(10)  # NumPy's `log` is vectorized on more processors than its `log10`.


def convert_power_to_db(power: Array) -> Array:
    """Convert `power` to decibels. `POWER_FLOOR` is added first, so zero gives -120 dB."""
    return _DB_PER_LOG_UNIT * get_namespace(power).log(power + POWER_FLOOR)


@primitive
def split_frames(samples: Array, frame_length: int, hop_length: int) -> Array:
    """Return a view (n_frames, frame_length) of `samples`, without a partial last frame.

    A signal shorter than `frame_length` is zero-padded to one frame. The strides are explicit because the
    overhead of `sliding_window_view` is half the time of a short clip's spectrogram.
    """
    samples = np.ascontiguousarray(pad_to_length(samples, frame_length))
    frame_count = 1 + (len(samples) - frame_length) // hop_length
    strides = (hop_length * samples.itemsize, samples.itemsize)
    return np.ndarray((frame_count, frame_length), samples.dtype, samples, 0, strides)


split_frames.register_traced(gather_frames)


@cache
def find_fast_fft_length(min_length: int) -> int:
    """Return the smallest length of at least `min_length` that has no prime factor above 5."""
    return next(length for length in count(min_length) if pow(2 * 3 * 5, length.bit_length(), length) == 0)


@primitive
def compute_fft_power(frames: Array, fft_length: int | None = None) -> Array:
    """Return the squared FFT magnitudes (..., fft_length // 2 + 1) of `frames` (..., frame_length).

    The frames are zero-padded to `fft_length`, which is at least `frame_length`, and by default equal to it.
    """
    # NumPy computes in single precision only if it normalizes, and SciPy's FFT is slow to import.
    power = np.abs(np.fft.rfft(frames, fft_length, norm="ortho"))
    np.square(power, out=power)
    power *= fft_length or frames.shape[-1]
    return power


@compute_fft_power.register_traced
def _trace_fft_power(frames: Array, fft_length: int | None = None) -> Array:
    return trace_fft_power(frames, fft_length or frames.shape[-1])


@cache
def get_window(name: str, length: int) -> np.ndarray:
    """Return the periodic window "hann", "hamming", "blackman" or "gaussian" as float32, (length,).

    This replaces `scipy.signal.get_window`, because importing `scipy.signal` takes longer than training on a
    small corpus.
    """
    phase = 2 * np.pi * np.arange(length) / length
    windows = {
        "hann": 0.5 - 0.5 * np.cos(phase),
        "hamming": 0.54 - 0.46 * np.cos(phase),
        "blackman": 0.42 - 0.5 * np.cos(phase) + 0.08 * np.cos(2 * phase),
        "gaussian": np.exp(-0.5 * ((np.arange(length) - length / 2) / (length / 6)) ** 2),
    }
    return windows[name].astype(np.float32)


def compute_power_spectrogram(
    samples: Array, frame_length: int, hop_length: int, *, window_name: str = "hann"
) -> Array:
    """Return the squared FFT magnitudes of windowed frames, (n_frames, frame_length // 2 + 1)."""
    frames = split_frames(samples, frame_length, hop_length)
    return compute_fft_power(frames * get_window(window_name, frame_length))


def compute_welch_density(samples: np.ndarray, rate_hz: int, frame_length: int) -> np.ndarray:
    """Return the one-sided power per Hz, (frame_length // 2 + 1,), for an even `frame_length`.

    The frames have Hann windows and overlap by half. This replaces `scipy.signal.welch`, which is slow to import.
    """
    mean_power = compute_power_spectrogram(samples, frame_length, frame_length // 2).mean(axis=0)
    window_energy = np.sum(get_window("hann", frame_length) ** 2)
    density = mean_power / (rate_hz * window_energy)
    density[1:-1] *= 2
    return density


@cache
def build_dct_basis(length: int, order_count: int) -> np.ndarray:
    """Return the first rows of the orthonormal DCT-II matrix, (order_count, length)."""
    orders = np.arange(min(order_count, length))[:, None]
    cosines = np.cos(np.pi * orders * (np.arange(length) + 0.5) / length)
    return (cosines * np.sqrt(np.where(orders, 2, 1) / length)).astype(np.float32)


def _compute_pooling_matrix(length: Integer, cell_count: int) -> Array:
    xp = get_namespace(length)
    positions = (xp.arange(length) + 0.5) / length * cell_count - 0.5
    distances = abs(positions - np.arange(cell_count)[:, None])
    weights = xp.maximum(1 - distances / xp.maximum(1, cell_count / length), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_get_pooling_matrix = lru_cache(maxsize=1024)(_compute_pooling_matrix)


def build_pooling_matrix(length: Integer, cell_count: int) -> Array:
    """Return overlapping triangular averaging weights, (cell_count, length). Each row sums to 1."""
    if is_traced(length):
        return _compute_pooling_matrix(length, cell_count)
    return _get_pooling_matrix(length, cell_count)
