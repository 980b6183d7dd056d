"""The fixed-window STFT and DWT of Seemann's extractors, with his full scale of ±128."""

from functools import cache

import numpy as np
lazy import pywt

from earmark.core.dsp.spectrum import compute_fft_power, get_window, split_frames
from earmark.core.tracing.dispatch import Array, get_namespace, primitive
from earmark.core.tracing.primitives import pad_axis, pad_to_length
from earmark.core.tracing.windows import gather_windows

WORD_SAMPLES = 8192
_FULL_SCALE = 128


def compute_frame_powers(samples: Array, frame_count: int, frame_length: int, window_name: str) -> Array:
    """Return (|FFT| / `frame_length`)² of two or more evenly spaced frames, (frame_count, frame_length // 2)."""
    samples = _pad_to_words(samples)
    last_start = samples.shape[0] - frame_length
    gap_count = frame_count - 1
    starts = (np.arange(frame_count) * last_start + gap_count // 2) // gap_count  # Rounds to the nearest.
    frames = gather_windows(samples, starts, frame_length)
    frames *= _scale_window(window_name, frame_length)
    return compute_fft_power(frames)[:, : frame_length // 2]


def compute_detail_bands(samples: Array, wavelet: str, level_count: int) -> list[Array]:
    """Return the periodized detail coefficients of `level_count` levels, finest first."""
    approximation = _FULL_SCALE * _pad_to_words(samples)
    details = []
    for _ in range(level_count):
        approximation, detail = _compute_dwt_level(approximation, wavelet)
        details.append(detail)
    return details


def compute_block_powers(coefficients: Array, block_count: int) -> Array:
    """Return log10(1 + Σc²) for each of `block_count` equal blocks of `coefficients`."""
    xp = get_namespace(coefficients)
    blocks = coefficients.reshape(block_count, -1)
    return xp.log10(1 + xp.vecdot(blocks, blocks))


def _pad_to_words(samples: Array) -> Array:
    """Pad to a multiple of `WORD_SAMPLES`, so that every band divides evenly under any preprocessor."""
    word_count = (samples.shape[0] + WORD_SAMPLES - 1) // WORD_SAMPLES
    return pad_to_length(samples, word_count * WORD_SAMPLES)


@cache
def _scale_window(window_name: str, frame_length: int) -> np.ndarray:
    return get_window(window_name, frame_length) * (_FULL_SCALE / frame_length)


@cache
def _load_wavelet(name: str) -> pywt.Wavelet:
    return pywt.Wavelet(name)


@primitive
def _compute_dwt_level(samples: Array, wavelet: str) -> tuple[Array, Array]:
    """Return the periodized approximation and detail coefficients, each half as long as `samples`."""
    approximation, detail = pywt.dwt(samples, _load_wavelet(wavelet), mode="periodization")
    return approximation, detail


@_compute_dwt_level.register_traced
def _trace_dwt_level(samples: Array, wavelet: str) -> tuple[Array, Array]:
    # Frames and a matrix product are the strided convolution, and faster than Conv in the reference evaluator.
    filters = np.array(_load_wavelet(wavelet).filter_bank[:2], np.float32)[:, ::-1].T
    margin = len(filters) // 2 - 1
    coefficients = split_frames(pad_axis(samples, margin, margin, mode="wrap"), len(filters), 2) @ filters
    return coefficients[:, 0], coefficients[:, 1]
