"""Conversion between frame and sample indices, in float64 even in a graph.

The hop is a fractional number of samples, so the last bit of a product can decide between two indices.
"""

import numpy as np

from earmark.core.tracing.dispatch import Array, Integer, primitive
lazy from earmark.core.tracing.float64 import trace_float64_operator


@primitive
def multiply_and_truncate(integers: Array, factor: float) -> Array:
    """Return the integer part of `integers * factor`, as int64."""
    return np.multiply(integers, factor).astype(np.int64)


@multiply_and_truncate.register_traced
def _trace_multiplication(integers: Array, factor: float) -> Array:
    return trace_float64_operator("mul", integers, factor).astype(np.int64)


@primitive
def divide_and_ceil(integer: Integer, divisor: float) -> Integer:
    """Return the ceiling of `integer / divisor`, for `integer` ≥ 0."""
    return int(np.ceil(integer / divisor))


@divide_and_ceil.register_traced
def _trace_division(integer: Integer, divisor: float) -> Integer:
    quotient = trace_float64_operator("div", integer, divisor)
    integer_part = quotient.astype(np.int64)
    fraction = trace_float64_operator("sub", quotient, integer_part)
    return integer_part + (fraction.astype(np.float32) > 0).astype(np.int64)
