"""Masking changes one region of the spectrogram, and nothing else."""

import numpy as np
import pytest

from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.masking import Region, RegionMasker

RATE_HZ = 8000
TIMES_S = np.arange(RATE_HZ) / RATE_HZ


def measure_amplitude(samples, frequency_hz):
    return 2 * abs(np.mean(samples * np.exp(2j * np.pi * frequency_hz * TIMES_S[: len(samples)])))


@pytest.fixture
def masker():
    samples = 0.3 * np.sin(2 * np.pi * 500 * TIMES_S) + 0.3 * np.sin(2 * np.pi * 2000 * TIMES_S)
    samples += np.random.default_rng(0).normal(0, 0.003, RATE_HZ)
    return RegionMasker(Waveform(samples.astype(np.float32), RATE_HZ))


def test_mask_region_removes_only_its_band(masker):
    samples = masker.mask_region(Region(0.25, 0.75, 1500, 2500)).samples[2400:5600]

    assert measure_amplitude(samples, 2000) < 0.003
    assert measure_amplitude(samples, 500) == pytest.approx(0.3, rel=0.01)


def test_mask_region_keeps_other_times(masker):
    samples = masker.mask_region(Region(0.25, 0.75, 0, 4000)).samples

    np.testing.assert_array_equal(samples[:2000], masker.waveform.samples[:2000])
    np.testing.assert_array_equal(samples[6000:], masker.waveform.samples[6000:])


def test_isolate_region_reconstructs_whole_waveform(masker):
    samples = masker.isolate_region(Region(0, 1, 0, 4000)).samples

    np.testing.assert_allclose(samples, masker.waveform.samples, atol=1e-3)
