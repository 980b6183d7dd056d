"""The power spectrum as two matrix products, which runtimes compute several times faster than the DFT operator."""

import math

import numpy as np

from earmark.core.tracing import namespace as xp
from earmark.core.tracing.array import TracedArray
from earmark.core.tracing.primitives import pad_axis


def trace_fft_power(frames: TracedArray, fft_length: int) -> TracedArray:
    """Return the squared magnitudes (..., fft_length // 2 + 1) of the DFT of `frames` (..., frame_length).

    This is one Cooley-Tukey step. Each frame is a matrix of `row_count` rows, whose columns are transformed first.
    Bin `k1 + row_count * k2` is then a weighted sum of row `k1`, with the twiddle factors in the weights.
    """
    *batch_shape, frame_length = frames.shape
    column_count = max(size for size in range(1, math.isqrt(fft_length) + 1) if fft_length % size == 0)
    row_count = fft_length // column_count
    bin_count = fft_length // 2 + 1
    bins_per_row = -(-bin_count // row_count)
    filled_row_count = -(-frame_length // column_count)  # The other rows hold only zero padding.
    rows = np.arange(row_count)

    # Axes: k1, real or imaginary output, input row.
    column_weights = _trace_cosines(rows[:, None, None], rows[:filled_row_count], row_count, np.c_[[0, 1]])
    # Axes: k1, real or imaginary output, k2, real or imaginary input, input column.
    bins = rows[:, None] + row_count * np.arange(bins_per_row)
    quarter_turns = np.array([[0, -1], [1, 0]])[:, None, :, None]
    row_weights = _trace_cosines(
        bins[:, None, :, None, None], np.arange(column_count), fft_length, quarter_turns
    )

    # With frames on the last axis, both products are large ones.
    signals = frames.reshape(-1, frame_length).T
    if missing_count := filled_row_count * column_count - frame_length:
        signals = pad_axis(signals, 0, missing_count)
    columns = column_weights.reshape(2 * row_count, -1) @ signals.reshape(filled_row_count, -1)
    parts = row_weights.reshape(row_count, 2 * bins_per_row, -1) @ columns.reshape(
        row_count, 2 * column_count, -1
    )
    squares = xp.square(parts)
    power = squares[:, :bins_per_row] + squares[:, bins_per_row:]
    power = power.swapaxes(0, 1).reshape(bins_per_row * row_count, -1)[:bin_count].T
    return power.reshape(*batch_shape, bin_count)


def _trace_cosines(
    frequencies: np.ndarray, times: np.ndarray, period: int, quarter_turns: np.ndarray
) -> TracedArray:
    """Return cos(2π · frequencies · times / period + π/2 · quarter_turns), with broadcasting.

    The runtime computes this table when it loads the graph, which keeps it out of the file.
    """
    steps = xp.asarray(frequencies) * times % period
    return xp.cos(steps * (2 * math.pi / period) + math.pi / 2 * quarter_turns)
