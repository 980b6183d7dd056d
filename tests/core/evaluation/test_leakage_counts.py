"""Counts of what the sides of a split share."""

import numpy as np
import pytest
from helpers.factories import make_clip

from earmark.core.evaluation.leakage import count_overlaps
from earmark.core.evaluation.splitting import Fold


@pytest.mark.parametrize(("test_start_s", "expected_count"), [(0.5, 1), (1.0, 0)])
def test_count_overlaps_counts_overlapping_windows_as_shared_sound(test_start_s, expected_count):
    clips = [make_clip(1, "a", recording="take"), make_clip(2, "a", recording="take", start=test_start_s)]
    fold = Fold(train=np.array([0]), validation=np.array([], int), test=np.array([1]))

    assert count_overlaps(clips, [fold]) == {"group": 0, "recording": 1, "copy": expected_count}
