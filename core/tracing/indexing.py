"""NumPy's indexing for traced arrays. Unlike ndonnx's, it keeps the static lengths of the other axes."""

from typing import Any

import numpy as np

from earmark.core.tracing.array import TracedArray, call_operator, convert_to_traced, pack_integers

_MAX_INDEX = np.iinfo(np.int64).max


def index_array(array: TracedArray, key: Any) -> TracedArray:
    """Return `array[key]`, for slices, integers, None, an ellipsis, and one integer array or rank-1 mask."""
    items = _expand_ellipsis(key if isinstance(key, tuple) else (key,), array.ndim)
    axis_items = [item for item in items if item is not None]
    indices = {
        axis: convert_to_traced(item) for axis, item in enumerate(axis_items) if not isinstance(item, slice)
    }
    array_count = sum(index.ndim > 0 for index in indices.values())
    # NumPy broadcasts several arrays, and moves the axis of an array that a slice separates from an integer.
    if array_count > 1 or (array_count and max(indices) - min(indices) >= len(indices)):
        raise IndexError(f"A traced array can't be indexed by {key!r}. Index one axis at a time.")
    array = _slice_axes(
        array, {axis: item for axis, item in enumerate(axis_items) if isinstance(item, slice)}
    )
    for axis, index in reversed(indices.items()):
        array = _gather_axis(array, index, axis)
    new_axes = []
    output_axis = 0
    remaining_indices = iter(indices.values())
    for item in items:
        if item is None:
            new_axes.append(output_axis)
        output_axis += 1 if item is None or isinstance(item, slice) else next(remaining_indices).ndim
    return call_operator("unsqueeze", array, new_axes) if new_axes else array


def _expand_ellipsis(items: tuple[Any, ...], axis_count: int) -> tuple[Any, ...]:
    missing_count = axis_count - sum(item is not None and item is not ... for item in items)
    if missing_count < 0:
        raise IndexError(f"The index {items!r} has too many items for {axis_count} axes.")
    position = next((index for index, item in enumerate(items) if item is ...), len(items))
    return (*items[:position], *[slice(None)] * missing_count, *items[position + 1 :])


def _slice_axes(array: TracedArray, slices: dict[int, slice]) -> TracedArray:
    shape = list(array.static_shape)
    bounds = {}
    for axis, item in slices.items():
        fields = (item.start, item.stop, item.step)
        if all(field is None for field in fields):
            continue
        step = 1 if item.step is None else item.step
        is_reversed = not isinstance(step, TracedArray) and step < 0  # A traced step must be positive.
        default_start, default_stop = (-1, -_MAX_INDEX) if is_reversed else (0, _MAX_INDEX)
        start = default_start if item.start is None else item.start
        stop = default_stop if item.stop is None else item.stop
        bounds[axis] = (start, stop, step)
        length = shape[axis]
        is_static = length is not None and not any(isinstance(field, TracedArray) for field in fields)
        shape[axis] = len(range(length or 0)[item]) if is_static else None
    if not bounds:
        return array
    starts, stops, steps = map(pack_integers, zip(*bounds.values(), strict=True))
    return call_operator("slice", array, starts, stops, list(bounds), steps).with_static_shape(shape)


def _gather_axis(array: TracedArray, index: TracedArray, axis: int) -> TracedArray:
    if index.dtype == bool:
        if index.ndim != 1:
            raise IndexError(f"A mask for a traced array must have one axis; got {index.ndim}.")
        index = call_operator("non_zero", index)[0]
    return call_operator("gather", array, convert_to_traced(index, np.int64), axis=axis)
