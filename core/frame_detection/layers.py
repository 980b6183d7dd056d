"""Network layers as matrix products on one sequence, each with its gradient. Time is the first axis."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark.core.tracing.dispatch import Array, get_namespace, primitive
from earmark.core.tracing.primitives import pad_axis


def extract_patches(inputs: Array, kernel: tuple[int, int], stride: tuple[int, int]) -> Array:
    """Return centred patches of (n_frames, n_bands, n_channels), with one flattened patch on the last axis."""
    for axis in (0, 1):
        if width := (kernel[axis] - stride[axis]) // 2:
            inputs = pad_axis(inputs, width, width, axis=axis)
    return _gather_patches(inputs, kernel, stride)


@primitive
def _gather_patches(inputs: Array, kernel: tuple[int, int], stride: tuple[int, int]) -> Array:
    channel_count = inputs.shape[2]
    windows = sliding_window_view(inputs.reshape(len(inputs), -1), (kernel[0], kernel[1] * channel_count))
    patches = np.ascontiguousarray(windows[:: stride[0], :: stride[1] * channel_count])
    return patches.reshape(*patches.shape[:2], -1)


@_gather_patches.register_traced
def _trace_patches(inputs: Array, kernel: tuple[int, int], stride: tuple[int, int]) -> Array:
    frame_count, band_count, channel_count = inputs.shape
    band_starts = np.arange(0, band_count - kernel[1] + 1, stride[1])
    rows = inputs[:, band_starts[:, None] + np.arange(kernel[1])]
    rows = rows.reshape(-1, len(band_starts), kernel[1] * channel_count)
    start_count = frame_count - kernel[0] + 1
    taps = [rows[offset : offset + start_count : stride[0]] for offset in range(kernel[0])]
    return get_namespace(inputs).concat(taps, axis=2)


def fold_band_patches(gradient: np.ndarray) -> np.ndarray:
    """Return the input gradient of `extract_patches` with a kernel of (1, 4) and a stride of (1, 2)."""
    frame_count, patch_count, _ = gradient.shape
    taps = gradient.reshape(frame_count, patch_count, 4, -1)
    folded = taps[:, :, 1:3].copy()
    folded[:, :-1, 1] += taps[:, 1:, 0]
    folded[:, 1:, 0] += taps[:, :-1, 3]
    return folded.reshape(frame_count, 2 * patch_count, -1)


def convolve_time(inputs: Array, weight: np.ndarray, dilation: int = 1) -> Array:
    """Return the zero-padded convolution of (n_frames, ..., n_inputs) with (1 or 3, n_inputs, n_outputs)."""
    inner_shape = inputs.shape[1:-1]
    rows = inputs.reshape(-1, inputs.shape[-1])
    outputs = rows @ weight[len(weight) // 2]
    if len(weight) == 3:
        shift = dilation * math.prod(inner_shape)
        outputs = _add_inner_rows(outputs, rows[:-shift] @ weight[0], shift, 0)
        outputs = _add_inner_rows(outputs, rows[shift:] @ weight[2], 0, shift)
    return outputs.reshape(-1, *inner_shape, weight.shape[2])


@primitive
def _add_inner_rows(total: Array, rows: Array, leading_count: int, trailing_count: int) -> Array:
    """Return `total` with `rows` added to all but its leading and trailing rows. NumPy adds in place."""
    total[leading_count : len(total) - trailing_count] += rows
    return total


@_add_inner_rows.register_traced
def _trace_addition(total: Array, rows: Array, leading_count: int, trailing_count: int) -> Array:
    return total + pad_axis(rows, leading_count, trailing_count)


def compute_input_gradient(gradient: np.ndarray, weight: np.ndarray, dilation: int = 1) -> np.ndarray:
    """Return the gradient with respect to the inputs of `convolve_time`."""
    return convolve_time(gradient, weight[::-1].transpose(0, 2, 1), dilation)


def accumulate_weight_gradient(
    total: np.ndarray, inputs: np.ndarray, gradient: np.ndarray, dilation: int = 1
) -> None:
    """Add the gradient with respect to the weight of `convolve_time` to `total`."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    gradient = gradient.reshape(len(rows), -1)
    total[len(total) // 2] += rows.T @ gradient
    if len(total) == 3:
        shift = dilation * len(rows) // len(inputs)
        total[0] += rows[:-shift].T @ gradient[shift:]
        total[2] += rows[shift:].T @ gradient[:-shift]
