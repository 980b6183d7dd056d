"""Set operations on intervals."""

import numpy as np
import pytest

from earmark.core.intervals import merge_intervals, subtract_intervals


def draw_intervals(rng):
    return [(start, start + int(rng.integers(1, 12))) for start in rng.integers(0, 50, 6).tolist()]


def list_points(intervals):
    return [*range(start, end) for start, end in intervals]


def test_merge_intervals_joins_adjacent_intervals():
    assert merge_intervals([(4, 5), (0, 1), (1, 2), (0.5, 0.7)]) == [(0, 2), (4, 5)]


@pytest.mark.parametrize("seed", range(20))
def test_subtract_intervals_equals_set_difference(seed):
    rng = np.random.default_rng(seed)
    intervals = draw_intervals(rng)
    removed = draw_intervals(rng)

    expected = sorted(set(list_points(intervals)) - set(list_points(removed)))

    assert list_points(subtract_intervals(intervals, removed)) == expected
