"""Downmixing and level measurements."""

import numpy as np
import pytest

from earmark.core.audio.waveform import convert_to_mono, count_clipped_samples, measure_peak, remove_offset

SINE = np.sin(np.arange(800, dtype=np.float32))


@pytest.mark.parametrize("second_channel_gain", [0.5, -0.5])
def test_convert_to_mono_averages_channels_in_phase(second_channel_gain):
    mono = convert_to_mono(np.stack([SINE, second_channel_gain * SINE]))

    np.testing.assert_allclose(mono, 0.75 * SINE, atol=1e-6)


@pytest.mark.parametrize(
    ("samples", "expected_count"),
    [([], 0), ([1, 0, 1], 0), ([0, 1, 1, 1, 0], 2), ([-1, -1], 1), ([0.9, 0.9], 0)],
)
def test_count_clipped_samples_counts_only_runs(samples, expected_count):
    assert count_clipped_samples(np.array(samples, np.float32)) == expected_count


@pytest.mark.parametrize(("samples", "expected"), [([], []), ([1, 2, 3], [-1, 0, 1])])
def test_remove_offset_subtracts_mean(samples, expected):
    assert remove_offset(np.array(samples, np.float32)).tolist() == expected


@pytest.mark.parametrize(("samples", "expected_peak"), [([0.25, -0.5], 0.5), ([0, 0], 0.01)])
def test_measure_peak_is_at_least_min_peak(samples, expected_peak):
    assert measure_peak(np.array(samples), min_peak=0.01) == expected_peak
