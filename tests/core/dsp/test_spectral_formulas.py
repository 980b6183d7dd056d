"""Windows, spectra, filterbanks and wavelets against SciPy and closed forms."""

import numpy as np
import pytest
import scipy.signal

from earmark.core.dsp.cepstrum import compute_deltas
from earmark.core.dsp.filterbanks import build_hfcc_filterbank, compute_erb_hz
from earmark.core.dsp.spectrum import compute_welch_density, get_window
from earmark.core.dsp.word_transforms import compute_detail_bands

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 8192).astype(np.float32)


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman"])
def test_window_matches_scipy(name):
    np.testing.assert_allclose(get_window(name, 64), scipy.signal.get_window(name, 64), atol=1e-6)


def test_welch_density_matches_scipy():
    _, expected = scipy.signal.welch(SAMPLES, 8000, nperseg=512, detrend=False)

    np.testing.assert_allclose(compute_welch_density(SAMPLES, 8000, 512), expected, rtol=1e-3)


def test_deltas_match_least_squares_slope():
    frames = np.random.default_rng(0).normal(size=(20, 3))
    expected = scipy.signal.savgol_filter(frames, 5, 1, deriv=1, axis=0, mode="nearest")

    np.testing.assert_allclose(compute_deltas(frames, 0, 19), expected, atol=1e-9)


def test_erb_matches_published_value():
    assert compute_erb_hz(np.array(1000.0)) == pytest.approx(128.14)


def test_hfcc_filter_area_equals_scaled_erb():
    filterbank = build_hfcc_filterbank(16_000, 16_000, 30, 2.0)
    centers_hz = filterbank.argmax(axis=0)  # The bins are 1 Hz apart.

    np.testing.assert_allclose(filterbank.sum(axis=0)[1:-2], 2 * compute_erb_hz(centers_hz)[1:-2], rtol=0.01)


def test_detail_band_matches_four_tap_daubechies_filter():
    taps = np.array([1 - 3**0.5, -(3 - 3**0.5), 3 + 3**0.5, -(1 + 3**0.5)]) / (4 * 2**0.5)
    expected = sum(tap * np.roll(128 * SAMPLES, 1 - shift) for shift, tap in enumerate(taps))[::2]

    np.testing.assert_allclose(compute_detail_bands(SAMPLES, "db2", 13)[0], expected, atol=1e-3)


def test_detail_bands_preserve_energy():
    energy = sum(band @ band for band in compute_detail_bands(SAMPLES, "db2", 13))

    assert energy == pytest.approx(8192 * np.var(128 * SAMPLES), rel=1e-4)
