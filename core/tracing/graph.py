"""Tracing of a function into an ONNX model."""

from collections.abc import Callable, Mapping

import numpy as np
import onnx
import spox

from earmark.core.tracing.array import TracedArray, convert_to_traced
from earmark.core.tracing.dispatch import Array
from earmark.core.tracing.simplification import simplify_graph

type Shape = tuple[int | str, ...]  # A string names a dynamic length.

SAMPLES_INPUT: Mapping[str, Shape] = frozendict(samples=("n_samples",))
_IR_VERSION = 10  # The lowest that supports opset 21, so that older runtimes load the model.


def trace_function(
    function: Callable[..., Array | Mapping[str, Array]], input_shapes: Mapping[str, Shape] = SAMPLES_INPUT
) -> onnx.ModelProto:
    """Return the model that computes `function`.

    Args:
        function: Takes one float32 array for each input. Returns arrays by name, or one that is named "output".
        input_shapes: The shape of each input, by name.
    """
    inputs = {name: spox.argument(spox.Tensor(np.float32, shape)) for name, shape in input_shapes.items()}
    result = function(*map(TracedArray, inputs.values()))
    arrays = result if isinstance(result, Mapping) else {"output": result}
    model = spox.build(inputs, {name: convert_to_traced(array).variable for name, array in arrays.items()})
    simplify_graph(model.graph)
    model.ir_version = _IR_VERSION
    return model
