"""Arithmetic in float64, which a graph otherwise avoids."""

import numpy as np
import spox.opset.ai.onnx.v21 as opset

from earmark.core.tracing.array import TracedArray, call_operator


def trace_float64_operator(name: str, *operands: TracedArray | float) -> TracedArray:
    """Apply "add", "sub", "mul" or "div" in float64. Cast the result first, since small runtimes have little else."""
    inputs = [
        call_operator("cast", operand, to=np.float64)
        if isinstance(operand, TracedArray)
        else TracedArray(opset.const(operand, np.float64))
        for operand in operands
    ]
    return call_operator(name, *inputs)
