"""Resampling in a graph, with the filter and the output length of soxr, which resamples NumPy arrays.

The output is computed in blocks, each the product of a window of the input and one matrix. If the blocks can't
start at whole input samples, the matrix is a polynomial in their fractional position (a Farrow structure).
"""

import math

import numpy as np
import soxr

from earmark.core.tracing import namespace as xp
from earmark.core.tracing.array import TracedArray
from earmark.core.tracing.control_flow import map_range
from earmark.core.tracing.primitives import gather_frames, pad_axis, pad_to_length
from earmark.core.tracing.windows import take_windows

_KERNEL_RADIUS = 110  # In periods of the lower rate. Beyond it, soxr's impulse response is below -130 dB.
_MIN_BLOCK_LENGTH = 32
_MAX_BLOCK_LENGTH = 320
_POLYNOMIAL_TERM_COUNT = 9  # The error is then below that of float32.
_MIN_CORRECTION = 1e-5
_MAX_CORRECTED_INPUT_COUNT = 512  # Bounds the measurement for extreme ratios.
_BATCH_SAMPLE_COUNT = 2**18  # Bounds the memory of the windows.


def trace_resampling(samples: TracedArray, source_rate_hz: int, target_rate_hz: int) -> TracedArray:
    """Return `samples` (n_samples,) at `target_rate_hz`. Both rates must exceed 110 Hz."""
    block_length = math.lcm(source_rate_hz, target_rate_hz) // source_rate_hz
    term_count = 1
    if block_length > _MAX_BLOCK_LENGTH:
        block_length = 1
        term_count = _POLYNOMIAL_TERM_COUNT
    block_length *= math.ceil(_MIN_BLOCK_LENGTH / block_length)
    margin = math.ceil(_KERNEL_RADIUS * source_rate_hz / min(source_rate_hz, target_rate_hz))
    matrix = _build_block_matrix(source_rate_hz, target_rate_hz, block_length, margin, term_count)
    blocks_per_batch = max(1, _BATCH_SAMPLE_COUNT // len(matrix))
    output_count = (samples.shape[0] * (2 * target_rate_hz) + source_rate_hz) // (2 * source_rate_hz)
    last_block = output_count // block_length

    def resample_batch(batch_index: TracedArray) -> TracedArray:
        first_block = batch_index * blocks_per_batch
        stop_block = xp.minimum(first_block + blocks_per_batch, last_block + 1)
        if term_count == 1:  # Evenly spaced windows are gathered several times faster.
            hop_length = block_length * source_rate_hz // target_rate_hz
            padded = pad_axis(samples, margin, len(matrix) + hop_length)
            span = padded[first_block * hop_length : (stop_block - 1) * hop_length + len(matrix)]
            return (gather_frames(span, len(matrix), hop_length) @ matrix).reshape(-1)
        numerators = xp.arange(first_block, stop_block) * (block_length * source_rate_hz)
        terms = take_windows(samples, numerators // target_rate_hz - margin, len(matrix)) @ matrix
        fractions = numerators % target_rate_hz / target_rate_hz
        powers = (fractions[:, None, None] - 0.5) ** np.arange(term_count)
        return (powers @ terms.reshape(-1, term_count, block_length)).reshape(-1)

    resampled = xp.concat(map_range(resample_batch, last_block // blocks_per_batch + 1))
    correction = _measure_start_correction(source_rate_hz, target_rate_hz, margin)
    if correction.size:
        input_count, corrected_count = correction.shape
        head = pad_to_length(resampled[:corrected_count], corrected_count)
        head += pad_to_length(samples[:input_count], input_count) @ correction
        resampled = xp.concat([head, resampled[corrected_count:]])
    return resampled[:output_count]


def _measure_start_correction(source_rate_hz: int, target_rate_hz: int, margin: int) -> np.ndarray:
    """Return the weights (n_inputs, n_outputs) by which soxr's first samples differ from a time-invariant filter's.

    Each of soxr's stages discards its output before time 0, which the next stage would have read.
    """
    output_count = margin * target_rate_hz // source_rate_hz
    input_count = min(margin, _MAX_CORRECTED_INPUT_COUNT)
    impulses = np.eye(2 * margin, input_count, dtype=np.float32)  # One channel for each.
    responses = soxr.resample(impulses, source_rate_hz, target_rate_hz)[:output_count].T
    matrix = _build_block_matrix(source_rate_hz, target_rate_hz, output_count, margin, term_count=1)
    correction = responses - matrix[margin : margin + input_count]
    rows, columns = np.nonzero(abs(correction) > _MIN_CORRECTION)
    return correction[: rows.max(initial=-1) + 1, : columns.max(initial=-1) + 1]


def _build_block_matrix(
    source_rate_hz: int, target_rate_hz: int, block_length: int, margin: int, term_count: int
) -> np.ndarray:
    """Return the weights (window length, term_count * block_length) of a window that starts `margin` samples early.

    Term `k` is multiplied by `(fraction - 0.5) ** k`, where `fraction` is the block's offset in input samples.
    """
    step = source_rate_hz / target_rate_hz
    window_length = 2 * margin + math.ceil(block_length * step) + 1
    frequencies = np.fft.rfftfreq(window_length)
    response = _measure_frequency_response(source_rate_hz, target_rate_hz, frequencies * source_rate_hz)
    fractions = (1 - np.cos(np.linspace(0, np.pi, term_count))) / 2  # Chebyshev nodes; a single one is 0.
    delays = margin + fractions[:, None] + step * np.arange(block_length)
    kernels = np.fft.irfft(response * np.exp(-2j * np.pi * frequencies * delays[..., None]), window_length)
    vandermonde = np.vander(fractions - 0.5, increasing=True)
    coefficients = np.linalg.solve(vandermonde, kernels.reshape(term_count, -1))
    return coefficients.reshape(-1, window_length).T.astype(np.float32)


def _measure_frequency_response(
    source_rate_hz: int, target_rate_hz: int, frequencies_hz: np.ndarray
) -> np.ndarray:
    """Return the gain of soxr's zero-phase filter at each of `frequencies_hz`."""
    impulse = np.zeros(2 * source_rate_hz)
    impulse[source_rate_hz] = source_rate_hz / target_rate_hz
    lower_rate_hz = min(source_rate_hz, target_rate_hz)
    radius = _KERNEL_RADIUS * target_rate_hz // lower_rate_hz
    lags = np.arange(-radius, radius + 1)
    kernel = soxr.resample(impulse, source_rate_hz, target_rate_hz)[target_rate_hz + lags]
    is_passed = frequencies_hz < lower_rate_hz / 2
    gains = np.zeros(len(frequencies_hz))
    gains[is_passed] = np.cos(2 * np.pi / target_rate_hz * frequencies_hz[is_passed, None] * lags) @ kernel
    return gains
