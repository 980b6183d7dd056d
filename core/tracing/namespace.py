"""The array API namespace of traced arrays.

It is ndonnx's, with NumPy constants accepted as operands. The functions that are defined here replace those for
which ndonnx adds branches for empty arrays and NaN, computes in float64, or needs a static shape.
"""

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any

import ndonnx
import numpy as np

from earmark.core.tracing.array import (
    TracedArray,
    call_operator,
    convert_to_traced,
    narrow_dtype,
    pack_integers,
    promote_operands,
)
from earmark.core.tracing.dispatch import Array, Integer
from earmark.core.tracing.loops import TracedSequence

type _Axes = int | tuple[int, ...] | None

_NUMPY_ATTRIBUTES = frozenset(
    {"bool", "float16", "float32", "float64", "inf", "int32", "int64", "pi", "uint8"}
)
_PROMOTING_FUNCTIONS = frozenset(
    {"add", "maximum", "minimum", "multiply", "pow", "remainder", "subtract"}
    | {"bitwise_and", "bitwise_or", "equal", "greater", "greater_equal", "less", "less_equal", "not_equal"}
)


def __getattr__(name: str) -> Any:
    if name in _NUMPY_ATTRIBUTES:
        return getattr(np, name)
    return _adapt_function(getattr(ndonnx, name), promotes_operands=name in _PROMOTING_FUNCTIONS)


def _adapt_function(function: Callable[..., Any], *, promotes_operands: bool = False) -> Callable[..., Any]:
    """Return an ndonnx `function` for traced arrays. NumPy's `out` is ignored, so callers use the result."""

    def convert_argument(value: Any) -> Any:
        is_array = isinstance(value, TracedArray | np.ndarray)
        return ndonnx.asarray(convert_to_traced(value).variable) if is_array else value

    def convert_result(result: ndonnx.Array) -> TracedArray:
        return TracedArray(result.unwrap_spox())

    def call_function(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if kwargs.get("dtype") is not None:
            kwargs["dtype"] = ndonnx.from_numpy_dtype(narrow_dtype(kwargs["dtype"]))
        operands = promote_operands(*args) if promotes_operands else args
        keywords = {name: convert_argument(value) for name, value in kwargs.items()}
        result = function(*map(convert_argument, operands), **keywords)
        return (
            convert_result(result) if isinstance(result, ndonnx.Array) else tuple(map(convert_result, result))
        )

    return call_function


def _define_reduction(operator_name: str) -> Callable[..., TracedArray]:
    def reduce_axes(
        x: Array, axis: _Axes = None, *, dtype: Any = None, keepdims: bool = False
    ) -> TracedArray:
        x = convert_to_traced(x, dtype)
        if operator_name == "reduce_mean":
            x = convert_to_traced(x, np.float32)
        elif x.dtype.itemsize == 1:
            x = convert_to_traced(x, np.int64)
        axes = None if axis is None else np.atleast_1d(axis) % x.ndim
        return call_operator(operator_name, x, axes, keepdims=int(keepdims))

    return reduce_axes


max = _define_reduction("reduce_max")
mean = _define_reduction("reduce_mean")
min = _define_reduction("reduce_min")
sum = _define_reduction("reduce_sum")


def count_nonzero(x: Array, axis: _Axes = None, *, keepdims: bool = False) -> TracedArray:
    return sum(astype(x, bool), axis, keepdims=keepdims)


def any(x: Array, axis: _Axes = None, *, keepdims: bool = False) -> TracedArray:
    return sum(astype(x, bool), axis, dtype=np.float32, keepdims=keepdims) > 0


def all(x: Array, axis: _Axes = None, *, keepdims: bool = False) -> TracedArray:
    return ~any(~astype(x, bool), axis, keepdims=keepdims)


def var(x: Array, axis: _Axes = None, *, keepdims: bool = False) -> TracedArray:
    return mean(square(x - mean(x, axis, keepdims=True)), axis, keepdims=keepdims)


def std(x: Array, axis: _Axes = None, *, keepdims: bool = False) -> TracedArray:
    return call_operator("sqrt", var(x, axis, keepdims=keepdims))


def argmax(x: Array, axis: int | None = None, *, keepdims: bool = False) -> TracedArray:
    return _adapt_function(ndonnx.argmax)(_convert_to_numeric(x), axis=axis, keepdims=keepdims)


def argmin(x: Array, axis: int | None = None, *, keepdims: bool = False) -> TracedArray:
    return _adapt_function(ndonnx.argmin)(_convert_to_numeric(x), axis=axis, keepdims=keepdims)


def _convert_to_numeric(x: Array) -> Array:
    return astype(x, np.int32) if x.dtype == bool else x


def vecdot(x1: Array, x2: Array, *, axis: int = -1) -> TracedArray:
    return sum(x1 * x2, axis)


def asarray(value: Any, dtype: Any = None) -> TracedArray:
    return convert_to_traced(value, dtype)


def astype(x: Array, dtype: Any, *, copy: bool = True) -> TracedArray:
    if np.dtype(dtype) == np.float16:  # Rounds as NumPy does, and then continues in float32.
        x = call_operator("cast", x, to=np.float16)
    return convert_to_traced(x, dtype)


def divide(x1: Array, x2: Array, *, out: Any = None) -> TracedArray:
    return call_operator("div", asarray(x1, np.float32), asarray(x2, np.float32))


def floor_divide(x1: Array, x2: Array) -> TracedArray:
    x1, x2 = promote_operands(x1, x2)
    if x1.dtype.kind == "f":
        return call_operator("floor", x1 / x2)
    return call_operator("div", x1 - x1 % x2, x2)  # ONNX's integer division truncates towards zero.


def square(x: Array, *, out: Any = None) -> TracedArray:
    return call_operator("mul", x, x)


def matmul(x1: Array, x2: Array, *, out: Any = None) -> TracedArray:
    return call_operator("matmul", *promote_operands(x1, x2))


def where(condition: Array, x1: Array, x2: Array) -> TracedArray:
    return _adapt_function(ndonnx.where)(asarray(condition), *promote_operands(x1, x2))


def clip(x: Array, min: Array = None, max: Array = None, *, out: Any = None) -> TracedArray:
    for bound, function in ((min, ndonnx.maximum), (max, ndonnx.minimum)):
        if bound is not None:
            x = _adapt_function(function, promotes_operands=True)(x, bound)
    return x


def arange(start: Integer, stop: Integer = None, step: Integer = 1, *, dtype: Any = None) -> TracedArray:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    return asarray(call_operator("range", *promote_operands(*bounds)), dtype)


def broadcast_to(x: Array, shape: Integer | Sequence[Integer]) -> TracedArray:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    return call_operator("expand", x, pack_integers(lengths)).with_static_shape(lengths)


def full(shape: Integer | Sequence[Integer], fill_value: Array, dtype: Any = None) -> TracedArray:
    return broadcast_to(asarray(fill_value, dtype), shape)


def zeros(shape: Integer | Sequence[Integer], dtype: Any = np.float32) -> TracedArray:
    return full(shape, 0, dtype)


def ones(shape: Integer | Sequence[Integer], dtype: Any = np.float32) -> TracedArray:
    return full(shape, 1, dtype)


def reshape(x: Array, shape: Integer | Sequence[Integer]) -> TracedArray:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    static_lengths = [None if isinstance(length, TracedArray) or length < 0 else length for length in lengths]
    # ONNX forbids -1 together with `allowzero`, without which 0 means the length of the input's axis.
    has_wildcard = builtins.any(not isinstance(length, TracedArray) and length < 0 for length in lengths)
    reshaped = call_operator("reshape", x, pack_integers(lengths), allowzero=int(not has_wildcard))
    return reshaped.with_static_shape(static_lengths)


def permute_dims(x: Array, axes: Sequence[int]) -> TracedArray:
    return call_operator("transpose", x, perm=[axis % x.ndim for axis in axes])


def swapaxes(x: Array, axis1: int, axis2: int) -> TracedArray:
    axes = list(range(x.ndim))
    axes[axis1] = axis2
    axes[axis2] = axis1
    return permute_dims(x, axes)


def take(x: Array, indices: Array, axis: int = 0) -> TracedArray:
    return call_operator("gather", x, asarray(indices, np.int64), axis=axis)


def take_along_axis(x: Array, indices: Array, axis: int = -1) -> TracedArray:
    """As the standard's, except that the other axes of `indices` must have the lengths of those of `x`."""
    return call_operator("gather_elements", x, asarray(indices, np.int64), axis=axis % x.ndim)


def sort(x: Array, axis: int = -1) -> TracedArray:
    values, _ = call_operator("top_k", x, pack_integers([x.shape[axis]]), axis=axis, largest=0)
    return values.with_static_shape(x.static_shape)


def concat(arrays: Sequence[Array] | TracedSequence, axis: int = 0, *, dtype: Any = None) -> TracedArray:
    if isinstance(arrays, TracedSequence):
        return arrays.concatenate(axis, new_axis=False)
    operands = promote_operands(*arrays)
    return asarray(operands[0] if len(operands) == 1 else call_operator("concat", operands, axis=axis), dtype)


def stack(arrays: Sequence[Array] | TracedSequence, axis: int = 0, *, dtype: Any = None) -> TracedArray:
    if isinstance(arrays, TracedSequence):
        return arrays.concatenate(axis, new_axis=True)
    return concat([call_operator("unsqueeze", array, [axis]) for array in arrays], axis, dtype=dtype)


def log1p(x: Array) -> TracedArray:
    """Accurate to 1e-7 in absolute terms. ndonnx's divides 0 by 0, for which the reference evaluator warns."""
    return call_operator("log", x + 1)


def log10(x: Array, *, out: Any = None) -> TracedArray:
    return call_operator("log", x) * (1 / math.log(10))
