"""The ONNX implementations of `control_flow.py`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import spox.opset.ai.onnx.v21 as opset
from spox import Var

from earmark.core.tracing.array import TracedArray, convert_to_traced
from earmark.core.tracing.dispatch import Array, Traced


@dataclass(frozen=True, eq=False)
class TracedSequence(Traced):
    """A traced number, at least 1, of float32 arrays. They are computed when `xp.concat` or `xp.stack` joins them."""

    count: TracedArray
    compute_item: Callable[[TracedArray], Array]

    def concatenate(self, axis: int, *, new_axis: bool) -> TracedArray:
        """Return the items joined along `axis`, from a loop that computes one at a time."""
        shape: list[int | None] = []

        def append_item(index: Var, condition: Var, items: Var) -> list[Var]:
            item = convert_to_traced(self.compute_item(TracedArray(index).reshape(())))
            if item.dtype != np.float32:
                raise TypeError(f"The items of a traced sequence must be float32; got {item.dtype}.")
            shape[:] = item.static_shape
            return [condition, opset.sequence_insert(items, item.variable)]

        (items,) = opset.loop(
            convert_to_traced(self.count, np.int64).variable,
            opset.const([True]),
            [opset.sequence_empty(dtype=np.float32)],
            body=append_item,
        )
        axis %= len(shape) + new_axis
        shape[axis : axis + (not new_axis)] = [None]
        joined = opset.concat_from_sequence(items, axis=axis, new_axis=int(new_axis))
        return TracedArray(joined).with_static_shape(shape)


def trace_while_loop(
    should_continue: Callable[..., Array],
    update_state: Callable[..., Sequence[Array]],
    state: Sequence[Array],
) -> tuple[TracedArray, ...]:
    """Return the final state of a loop. See `control_flow.iterate_while`."""
    initial_state = [convert_to_traced(value) for value in state]

    def run_iteration(index: Var, condition: Var, *variables: Var) -> list[Var]:
        updated_state = [
            convert_to_traced(value, initial.dtype)
            for value, initial in zip(update_state(*map(TracedArray, variables)), initial_state, strict=True)
        ]
        return [should_continue(*updated_state)[None].variable, *(value.variable for value in updated_state)]

    # An array of the state may grow, so the loop's arguments must not have the initial lengths.
    variables = opset.loop(
        None,
        convert_to_traced(should_continue(*initial_state))[None].variable,
        [value.with_dynamic_first_axis().variable for value in initial_state],
        body=run_iteration,
    )
    return tuple(
        TracedArray(variable).with_static_shape(initial.with_dynamic_first_axis().static_shape)
        for variable, initial in zip(variables, initial_state, strict=True)
    )


def trace_branch(
    condition: TracedArray, compute_if_true: Callable[[], Array], compute_if_false: Callable[[], Array]
) -> Array:
    """Return the result of one of two functions. See `control_flow.select_branch`."""
    results = (compute_if_true(), compute_if_false())
    is_tuple = isinstance(results[0], tuple)
    true_values, false_values = (
        [convert_to_traced(value) for value in (result if is_tuple else (result,))] for result in results
    )
    variables = opset.if_(
        condition.variable,
        then_branch=lambda: [value.variable for value in true_values],
        else_branch=lambda: [value.variable for value in false_values],
    )
    outputs = tuple(
        TracedArray(variable).with_static_shape([None] * value.ndim)
        for variable, value in zip(variables, true_values, strict=True)
    )
    return outputs if is_tuple else outputs[0]
