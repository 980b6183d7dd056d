"""Framing. The spectral formulas are tested in the `_formulas` modules."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from earmark.core.dsp.spectrum import split_frames


@pytest.mark.parametrize(("frame_length", "hop_length"), [(1, 1), (8, 3), (8, 8), (5, 9), (50, 7)])
@pytest.mark.parametrize("step", [1, 2, -1])
def test_split_frames_equals_sliding_window_view(frame_length, hop_length, step):
    samples = np.arange(100, dtype=np.float32)[::step]

    frames = split_frames(samples, frame_length, hop_length)

    np.testing.assert_array_equal(frames, sliding_window_view(samples, frame_length)[::hop_length])


def test_split_frames_pads_short_signal():
    assert split_frames(np.ones(2), frame_length=4, hop_length=1).tolist() == [[1, 1, 0, 0]]
