"""Windows of a signal at irregular positions, for NumPy and traced arrays."""

import numpy as np

from earmark.core.tracing.dispatch import Array, get_namespace, primitive
from earmark.core.tracing.primitives import pad_axis


def take_windows(samples: Array, starts: Array, length: int) -> Array:
    """Return the windows (n_windows, length) of `samples` that begin at `starts`, which is sorted and not empty.

    Samples that are outside the array or not finite count as zeros. Only the span of the windows is copied.
    """
    xp = get_namespace(samples, starts)
    first = starts[0]
    stop = starts[-1] + length
    span = samples[xp.maximum(first, 0) : xp.maximum(stop, 0)]
    leading_count = xp.minimum(xp.maximum(-first, 0), stop - first)
    span = pad_axis(span, leading_count, stop - first - leading_count - span.shape[0])
    return gather_windows(xp.where(abs(span) < np.inf, span, 0), starts - first, length)


@primitive
def gather_windows(samples: Array, starts: Array, length: int) -> Array:
    """Return a copy (n_windows, length) of the windows at `starts`, which must all lie inside `samples`."""
    samples = np.ascontiguousarray(samples)
    shape = (len(samples) - length + 1, length)
    return np.ndarray(shape, samples.dtype, samples, 0, 2 * samples.strides)[starts]


@gather_windows.register_traced
def _trace_windows(samples: Array, starts: Array, length: int) -> Array:
    xp = get_namespace(samples)
    return samples[xp.asarray(starts)[:, None] + xp.arange(length)].with_static_shape((None, length))
