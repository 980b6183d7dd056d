"""Selection between NumPy and tracing. This module imports no ONNX library."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import numpy as np

lazy from earmark.core.tracing import namespace

type Array = Any  # A NumPy array or scalar, or a `TracedArray`.
type Integer = Any  # An `int`, or a rank-0 integer `Array`.


class Traced:
    """The base of values that are known only when the graph runs."""


def is_traced(*values: Any) -> bool:
    """Return whether any of `values` is traced."""
    for value in values:  # noqa: SIM110 - A generator would double the overhead of every `get_namespace`.
        if isinstance(value, Traced):
            return True
    return False


def get_namespace(*values: Any) -> Any:
    """Return the array API namespace for `values`: NumPy, unless one of them is traced."""
    return namespace if is_traced(*values) else np


class Primitive[**Parameters, Result]:
    """A function with a NumPy implementation, and another that applies if any argument is traced."""

    def __init__(self, numpy_function: Callable[Parameters, Result]) -> None:
        self._numpy_function = numpy_function
        update_wrapper(self, numpy_function)

    def register_traced(self, traced_function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        """Set the implementation for traced arguments, and return it."""
        self._traced_function = traced_function
        return traced_function

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        function = self._traced_function if is_traced(*args, *kwargs.values()) else self._numpy_function
        return function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._numpy_function.__qualname__  # Pickles by reference, as a function does.


def primitive[**Parameters, Result](
    numpy_function: Callable[Parameters, Result],
) -> Primitive[Parameters, Result]:
    """Decorate the NumPy implementation of an operation that the array API standard lacks or does slowly."""
    return Primitive(numpy_function)
