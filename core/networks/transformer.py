"""The operations of a transformer encoder, on the concatenated rows of several clips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.tracing.dispatch import Array, get_namespace, primitive
from earmark.core.tracing.primitives import pad_axis

HEAD_WIDTH = 64
# Sums of exp(60) don't overflow, and exp(-60) is not a denormal number, which would be slow.
_MAX_EXPONENT = 60


class Linear(NamedTuple):
    """An affine map, with `matrix` (n_inputs, n_outputs) and `bias` (n_outputs,)."""

    matrix: Array
    bias: Array

    def __call__(self, rows: Array) -> Array:
        outputs = rows @ self.matrix
        outputs += self.bias
        return outputs


class SharedContext(NamedTuple):
    """Keys and values (n_heads, n_rows, HEAD_WIDTH) that every clip attends to, `repeat_count` times each."""

    keys: np.ndarray
    values: np.ndarray
    repeat_count: int


def split_heads(projections: Array) -> Array:
    """Return the queries, keys and values (3, n_heads, n_rows, HEAD_WIDTH) of (n_rows, 3 × width)."""
    head_count = projections.shape[1] // (3 * HEAD_WIDTH)
    return get_namespace(projections).permute_dims(
        projections.reshape(-1, 3, head_count, HEAD_WIDTH), (1, 2, 0, 3)
    )


def compute_attention(
    projections: Array, clip_slices: Sequence[slice], context: SharedContext | None
) -> Array:
    """Return the multi-head self-attention within each clip, (n_rows, width).

    Args:
        projections: The scaled queries, the keys and the values, (n_rows, 3 × width).
        clip_slices: The rows of each clip, in order.
    """
    xp = get_namespace(projections)
    queries, all_keys, all_values = split_heads(projections)
    counts = xp.ones((projections.shape[0], 1), np.float32)
    if context:
        context_values = context.values * context.repeat_count
        counts = xp.concat([np.full((context.keys.shape[1], 1), context.repeat_count, np.float32), counts])
    sums = []
    totals = []
    for rows in clip_slices:
        keys = all_keys[:, rows]
        values = all_values[:, rows]
        if context:
            keys = xp.concat([context.keys, keys], axis=1)
            values = xp.concat([context_values, values], axis=1)
        weights = _exponentiate_scores(queries[:, rows] @ keys.mT)
        sums.append(weights @ values)
        totals.append(weights @ counts[: keys.shape[1]])
    outputs = xp.concat(sums, axis=1)
    outputs /= xp.concat(totals, axis=1)
    return outputs.swapaxes(0, 1).reshape(-1, projections.shape[1] // 3)


@primitive
def _exponentiate_scores(scores: Array) -> Array:
    """Return the exponentials of `scores`, up to a factor for each row. NumPy overwrites `scores`."""
    # The maximum of each short row is slower than the exponential, and is seldom needed.
    if scores.max() > _MAX_EXPONENT or scores.min() < -_MAX_EXPONENT:
        scores -= scores.max(axis=-1, keepdims=True)
        np.maximum(scores, -_MAX_EXPONENT, out=scores)
    return np.exp(scores, out=scores)


@_exponentiate_scores.register_traced
def _trace_exponentials(scores: Array) -> Array:
    return get_namespace(scores).call_operator("softmax", scores, axis=-1)


@primitive
def apply_gelu(values: Array) -> Array:
    """Return the tanh approximation of GELU, which is within 0.0005. NumPy overwrites `values`."""
    # (1 + tanh(y)) / 2 equals 1 / (1 + exp(-2y)), and exp is faster. Its overflow gives the right limit, 0.
    divisors = np.square(values)
    divisors *= -2 * 0.0356774081
    divisors -= 2 * 0.7978845608
    divisors *= values
    with np.errstate(over="ignore"):
        np.exp(divisors, out=divisors)
    divisors += 1
    values /= divisors
    return values


@apply_gelu.register_traced
def _trace_gelu(values: Array) -> Array:
    return (
        get_namespace(values)
        .call_operator("gelu", values, approximate="tanh")
        .with_static_shape(values.static_shape)
    )


def standardize_rows(rows: Array) -> Array:
    """Return `rows` with zero mean and unit variance: a layer norm without its gain and offset."""
    xp = get_namespace(rows)
    width = rows.shape[1]
    centered = rows - rows @ np.full((width, 1), 1 / width, np.float32)
    centered *= 1 / xp.sqrt(xp.vecdot(centered, centered) / width + 1e-5)[:, None]
    return centered


def stack_adjacent_rows(rows: Array, stride: int) -> Array:
    """Concatenate each row with its two neighbors, so that a convolution of width 3 is one matrix product."""
    padded = pad_axis(rows, 1, 1)
    return get_namespace(rows).concat([padded[:-2:stride], padded[1:-1:stride], padded[2::stride]], axis=1)
