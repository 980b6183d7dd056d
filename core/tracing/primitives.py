"""General operations that the array API standard lacks, for NumPy and traced arrays."""

from typing import Literal

import numpy as np

from earmark.core.tracing.dispatch import Array, Integer, get_namespace, is_traced, primitive

type PaddingMode = Literal["constant", "edge", "reflect", "wrap"]


@primitive
def pad_axis(
    array: Array, before: Integer, after: Integer, *, axis: int = 0, mode: PaddingMode = "constant"
) -> Array:
    """Return `array` with `before` ≥ 0 and `after` ≥ 0 entries added on `axis`. The constant is 0.

    In a graph, "reflect" requires both counts to be less than the length of the axis.
    """
    axis %= array.ndim
    if mode != "constant":
        widths = [(before, after) if index == axis else (0, 0) for index in range(array.ndim)]
        return np.pad(array, widths, mode)
    length = array.shape[axis]
    shape = (*array.shape[:axis], before + length + after, *array.shape[axis + 1 :])
    padded = np.zeros(shape, array.dtype)  # `np.pad` is ten times slower for a short clip.
    padded[(slice(None),) * axis + (slice(before, before + length),)] = array
    return padded


@pad_axis.register_traced
def _trace_padding(
    array: Array, before: Integer, after: Integer, *, axis: int = 0, mode: PaddingMode = "constant"
) -> Array:
    xp = get_namespace(array, before, after)
    array = xp.asarray(array)
    axis %= array.ndim
    shape = list(array.static_shape)
    is_static = shape[axis] is not None and get_namespace(before, after) is np
    shape[axis] = before + shape[axis] + after if is_static else None
    widths = [0] * (2 * array.ndim)
    widths[axis :: array.ndim] = before, after
    return xp.call_operator("pad", array, xp.pack_integers(widths), mode=mode).with_static_shape(shape)


@primitive
def pad_to_length(array: Array, min_length: Integer) -> Array:
    """Return `array`, with zeros appended on axis 0 if it is shorter than `min_length`."""
    return array if len(array) >= min_length else pad_axis(array, 0, min_length - len(array))


@pad_to_length.register_traced
def _trace_padding_to_length(array: Array, min_length: Integer) -> Array:
    missing_count = min_length - array.shape[0]
    return pad_axis(array, 0, get_namespace(missing_count).maximum(missing_count, 0))


def gather_frames(samples: Array, frame_length: int, hop_length: int) -> Array:
    """Return a copy (n_frames, frame_length) of the complete frames of `samples`, or one zero-padded frame."""
    # A frame is a run of blocks of one hop. Gathering single samples would need an int64 index for each.
    xp = get_namespace(samples)
    blocks_per_frame = -(-frame_length // hop_length)
    frame_count = 1 + xp.maximum(samples.shape[0] - frame_length, 0) // hop_length
    sample_count = (frame_count + (blocks_per_frame - 1)) * hop_length
    blocks = pad_to_length(samples, sample_count)[:sample_count].reshape(-1, hop_length)
    block_indices = xp.arange(frame_count)[:, None] + np.arange(blocks_per_frame)
    frames = blocks[block_indices].reshape(-1, blocks_per_frame * hop_length)
    return frames[:, :frame_length] if frame_length % hop_length else frames


def compute_softmax(logits: Array, axis: int = -1) -> Array:
    """Return the softmax of `logits` along `axis`."""
    exponentials = get_namespace(logits).exp(logits - logits.max(axis=axis, keepdims=True))
    return exponentials / exponentials.sum(axis=axis, keepdims=True)


def compute_maximum(first: Array, second: Array) -> Array:
    """Return the larger of two scalars. Unlike a NumPy scalar, a Python one never widens an array's dtype."""
    return (
        get_namespace(first, second).maximum(first, second)
        if is_traced(first, second)
        else max(first, second)
    )


def compute_minimum(first: Array, second: Array) -> Array:
    """Return the smaller of two scalars. See `compute_maximum`."""
    return (
        get_namespace(first, second).minimum(first, second)
        if is_traced(first, second)
        else min(first, second)
    )


def convert_to_scalar(value: Array) -> Array:
    """Return a NumPy scalar as a Python one, and a traced one unchanged."""
    return value if is_traced(value) else value.item()
