"""Loops and branches that depend on the data: Python's for NumPy values, and ONNX's for traced ones."""

from collections.abc import Callable, Sequence
from typing import Any

from earmark.core.tracing.dispatch import Array, Integer, is_traced
lazy from earmark.core.tracing import loops

type ArraySequence = (
    Any  # A list of arrays, or a `TracedSequence`, which only `xp.concat` and `xp.stack` read.
)


def map_range(function: Callable[[Integer], Array], count: Integer) -> ArraySequence:
    """Return `function(index)` for each index below `count`. A traced `count` must be at least 1."""
    if is_traced(count):
        return loops.TracedSequence(count, function)
    return [function(index) for index in range(count)]


def map_items(function: Callable[[Array], Array], items: ArraySequence) -> ArraySequence:
    """Return `function(item)` for each of `items`."""
    if is_traced(items):
        return loops.TracedSequence(items.count, lambda index: function(items.compute_item(index)))
    return [function(item) for item in items]


def iterate_while(
    should_continue: Callable[..., Array],
    update_state: Callable[..., Sequence[Array]],
    state: Sequence[Array],
) -> tuple[Array, ...]:
    """Replace `state` by `update_state(*state)` while `should_continue(*state)`, and return the final state.

    The loop is traced if a value of the initial `state` is. Each value keeps its dtype and its shape, except for
    the length of axis 0.
    """
    if is_traced(*state):
        return loops.trace_while_loop(should_continue, update_state, state)
    while should_continue(*state):
        state = update_state(*state)
    return tuple(state)


def select_branch(
    condition: Array, compute_if_true: Callable[[], Array], compute_if_false: Callable[[], Array]
) -> Array:
    """Return the result of one of two functions, which give arrays, or tuples of them, of equal dtypes and ranks.

    Unlike `xp.where`, this does not evaluate the other function, which may be invalid or slow.
    """
    if is_traced(condition):
        return loops.trace_branch(condition, compute_if_true, compute_if_false)
    return compute_if_true() if condition else compute_if_false()
