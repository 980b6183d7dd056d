"""Segmentation of a stream."""

import numpy as np
import pytest
from helpers.signals import split_blocks
from helpers.takes import make_filled_recording

from earmark.core.audio.waveform import Waveform
from earmark.core.detection.stream_segmenter import iterate_segments
from earmark.core.dsp.segmentation import segment_recording


def list_segments(blocks, typical_duration_s, min_peak=0.0):
    return [*segments for segments in iterate_segments(blocks, typical_duration_s, min_peak)]


def test_iterate_segments_times_do_not_drift():
    rate_hz = 22_050  # A hop of 10 ms is not an integer number of samples at this rate.
    one_minute = np.random.default_rng(0).normal(0, 0.001, 60 * rate_hz).astype(np.float32)
    one_minute[30 * rate_hz : 30 * rate_hz + 5000] += 0.3 * np.sin(np.arange(5000))

    segments = list_segments([Waveform(one_minute, rate_hz)] * 30, typical_duration_s=0.4)

    np.testing.assert_allclose([segment.start for segment in segments], 30 + 60 * np.arange(30), atol=0.03)


@pytest.mark.parametrize(
    ("typical_duration_s", "min_peak", "expected_count"), [(3, 0.1, 4), (3, 0.9, 0), (0.4, 0.1, 0)]
)
def test_iterate_segments_emits_loud_background_for_long_sounds(typical_duration_s, min_peak, expected_count):
    noise = Waveform(np.random.default_rng(0).normal(0, 0.1, 12 * 8000).astype(np.float32), 8000)

    assert len(list_segments(split_blocks(noise, 4000), typical_duration_s, min_peak)) == expected_count


@pytest.mark.parametrize("filler", ["hum", "breath"])
def test_iterate_segments_agrees_with_segment_recording(filler):
    recording, _ = make_filled_recording(filler)
    expected = [(interval.start, interval.end) for interval in segment_recording([recording])]

    segments = [*step for step in iterate_segments([recording], 0.4)]

    np.testing.assert_allclose([(segment.start, segment.end) for segment in segments], expected, atol=0.3)
