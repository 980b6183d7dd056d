"""An ndonnx array that behaves like a NumPy one, so that the same code runs on both.

It differs from `ndonnx.Array` in accepting NumPy operands and partial indices, in having traced lengths in its
`shape`, and in using float32 for every floating dtype, since small runtimes lack float64 kernels.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import ndonnx
import numpy as np
import spox.opset.ai.onnx.v21 as opset
from spox import Var
from spox._internal_op import unsafe_reshape

from earmark.core.tracing.dispatch import Integer, Traced
lazy from earmark.core.tracing import indexing, namespace

_MAX_CACHED_CONSTANT_SIZE = 8


def _define_method(function_name: str, *, is_reflected: bool = False) -> Callable[..., TracedArray]:
    """Return a method that calls a function of the namespace."""

    def call_function(self: TracedArray, *args: Any, **kwargs: Any) -> TracedArray:
        operands = (*args, self) if is_reflected else (self, *args)
        return getattr(namespace, function_name)(*operands, **kwargs)

    return call_function


def _define_operator(function_name: str) -> tuple[Callable[..., TracedArray], Callable[..., TracedArray]]:
    return _define_method(function_name), _define_method(function_name, is_reflected=True)


class TracedArray(Traced):
    """An immutable tensor of a graph under construction. `x += y` rebinds `x`, and alters no other array."""

    __array_ufunc__ = None  # Makes NumPy's operators defer to the reflected ones below.

    def __init__(self, variable: Var) -> None:
        self.variable = variable

    @property
    def dtype(self) -> np.dtype:
        """The NumPy dtype."""
        return self.variable.unwrap_tensor().dtype

    @cached_property
    def static_shape(self) -> tuple[int | None, ...]:
        """The length of each axis, or None where it depends on the graph's input."""
        return ndonnx.asarray(self.variable).shape

    @cached_property
    def shape(self) -> tuple[Integer, ...]:
        """The length of each axis: an `int`, or a traced int64 scalar where it depends on the graph's input."""
        return tuple(
            call_operator("gather", call_operator("shape", self), axis) if length is None else length
            for axis, length in enumerate(self.static_shape)
        )

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.static_shape)

    @property
    def T(self) -> TracedArray:
        """The array with its axes reversed."""
        return call_operator("transpose", self, perm=range(self.ndim)[::-1])

    mT = property(_define_method("matrix_transpose"))

    def with_static_shape(self, shape: Sequence[Integer | None]) -> TracedArray:
        """Return the array with each `int` of `shape` declared as a length that shape inference missed."""
        lengths = tuple(int(length) if isinstance(length, int | np.integer) else None for length in shape)
        inferred_lengths = self.variable.unwrap_tensor().shape
        if inferred_lengths is not None:
            lengths = tuple(
                inferred if isinstance(inferred, int) else declared
                for inferred, declared in zip(inferred_lengths, lengths, strict=True)
            )
        return self if lengths == inferred_lengths else TracedArray(unsafe_reshape(self.variable, lengths))

    def with_dynamic_first_axis(self) -> TracedArray:
        """Return the array without a static length for axis 0, if it has that axis."""
        return (
            TracedArray(unsafe_reshape(self.variable, (None, *self.static_shape[1:]))) if self.ndim else self
        )

    def reshape(self, *shape: Any) -> TracedArray:
        """Return the array with a new shape, given as one tuple or as separate lengths."""
        return namespace.reshape(self, shape[0] if isinstance(shape[0], tuple | list) else shape)

    def __getitem__(self, key: Any) -> TracedArray:
        return indexing.index_array(self, key)

    def __len__(self) -> int:
        if self.static_shape[0] is None:
            raise TypeError("Axis 0 of this traced array has a dynamic length. Use `shape[0]`, not `len`.")
        return self.static_shape[0]

    def __iter__(self) -> Iterator[TracedArray]:
        return (self[index] for index in range(len(self)))

    def _reject_conversion(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self!r} has no value while tracing. Use `get_namespace` or `control_flow`.")

    __array__ = __bool__ = __float__ = __index__ = __int__ = _reject_conversion

    def __repr__(self) -> str:
        return f"TracedArray({self.dtype}, {self.static_shape})"

    __add__, __radd__ = _define_operator("add")
    __sub__, __rsub__ = _define_operator("subtract")
    __mul__, __rmul__ = _define_operator("multiply")
    __truediv__, __rtruediv__ = _define_operator("divide")
    __floordiv__, __rfloordiv__ = _define_operator("floor_divide")
    __mod__, __rmod__ = _define_operator("remainder")
    __pow__, __rpow__ = _define_operator("pow")
    __matmul__, __rmatmul__ = _define_operator("matmul")
    __and__, __rand__ = _define_operator("bitwise_and")
    __or__, __ror__ = _define_operator("bitwise_or")
    __lt__, __gt__ = _define_operator("less")
    __le__, __ge__ = _define_operator("less_equal")
    __eq__ = _define_method("equal")  # type: ignore[assignment]
    __ne__ = _define_method("not_equal")  # type: ignore[assignment]
    __abs__ = _define_method("abs")
    __neg__ = _define_method("negative")
    __invert__ = _define_method("bitwise_invert")
    # NumPy's methods have less overhead than its functions, which matters for short clips.
    all = _define_method("all")
    any = _define_method("any")
    argmax = _define_method("argmax")
    argmin = _define_method("argmin")
    astype = _define_method("astype")
    max = _define_method("max")
    mean = _define_method("mean")
    min = _define_method("min")
    std = _define_method("std")
    sum = _define_method("sum")
    swapaxes = _define_method("swapaxes")
    take = _define_method("take")


def narrow_dtype(dtype: Any) -> np.dtype:
    """Return the dtype that represents `dtype` in a graph."""
    return np.dtype(np.float32 if np.dtype(dtype).kind == "f" else dtype)


def convert_to_traced(value: Any, dtype: Any = None) -> TracedArray:
    """Return a constant or a traced `value` as a traced array, of `dtype` if that is given."""
    if not isinstance(value, TracedArray):
        constant = np.asarray(value, dtype)
        constant = constant.astype(narrow_dtype(constant.dtype), copy=False)
        if constant.size <= _MAX_CACHED_CONSTANT_SIZE:
            return _create_small_constant(constant.tobytes(), constant.dtype, constant.shape)
        return TracedArray(opset.const(constant))
    if dtype is None or narrow_dtype(dtype) == value.dtype:
        return value
    return call_operator("cast", value, to=narrow_dtype(dtype))


@lru_cache(maxsize=1024)
def _create_small_constant(data: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> TracedArray:
    """Return a constant from its bytes. Axes, bounds and scalars recur, and would take a third of a trace's time."""
    return TracedArray(opset.const(np.frombuffer(data, dtype).reshape(shape)))


def promote_operands(*operands: Any) -> list[TracedArray]:
    """Return `operands` as traced arrays of their common dtype, by NumPy's rules."""
    dtype = np.result_type(*(getattr(operand, "dtype", operand) for operand in operands))
    return [convert_to_traced(operand, dtype) for operand in operands]


def pack_integers(values: Sequence[Integer]) -> TracedArray:
    """Return constant and traced integers as one int64 array (len(values),)."""
    if not any(isinstance(value, TracedArray) for value in values):
        return convert_to_traced(values, np.int64)
    parts = [
        convert_to_traced(value, np.int64)[None] if isinstance(value, TracedArray) else pack_integers([value])
        for value in values
    ]
    return parts[0] if len(parts) == 1 else call_operator("concat", parts, axis=0)


def call_operator(name: str, *inputs: Any, **attributes: Any) -> Any:
    """Apply the ONNX operator that spox calls `name`, and return a traced array, or a tuple of them.

    Args:
        inputs: Traced arrays, constants, None for an omitted input, or a list of traced arrays for a variadic one.
    """
    outputs = getattr(opset, name)(*map(_convert_to_variable, inputs), **attributes)
    return TracedArray(outputs) if isinstance(outputs, Var) else tuple(map(TracedArray, outputs))


def _convert_to_variable(value: Any) -> Var | list[Var] | None:
    if value is None:
        return None
    if isinstance(value, list) and value and isinstance(value[0], TracedArray):
        return [item.variable for item in value]
    return convert_to_traced(value).variable
