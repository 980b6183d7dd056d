"""Set operations on time intervals."""

from collections.abc import Iterable

type Interval = tuple[float, float]  # Start and end, in seconds.


def merge_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the union of `intervals`, sorted and disjoint."""
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def subtract_intervals(intervals: Iterable[Interval], removed: Iterable[Interval]) -> list[Interval]:
    """Return the times that lie in `intervals` and not in `removed`, as sorted, disjoint intervals."""
    pending = merge_intervals(removed)[::-1]
    remainder = []
    for start, end in merge_intervals(intervals):
        position = start
        while pending and pending[-1][0] < end:
            removed_start, removed_end = pending[-1]
            if removed_start > position:
                remainder.append((position, removed_start))
            position = max(position, removed_end)
            if removed_end > end:  # It may also overlap the next interval.
                break
            pending.pop()
        if position < end:
            remainder.append((position, end))
    return remainder
