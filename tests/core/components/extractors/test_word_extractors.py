"""The extractors of Seemann's thesis, against the thesis's formulas."""

import numpy as np
import pytest
import scipy.signal
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.components.extractors.centroid import CentroidExtractor
from earmark.core.components.extractors.dwt import DwtExtractor
from earmark.core.components.extractors.dwt_b import DwtBExtractor
from earmark.core.components.extractors.stft import StftExtractor
from earmark.core.components.registry import get_component_class

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 8192).astype(np.float32)


def test_stft_matches_octave_band_sums():
    magnitudes = np.abs(np.fft.fft(128 * SAMPLES[768:1280] * scipy.signal.get_window("hann", 512))) / 512
    upper_sums = [(magnitudes[start : 2 * start] ** 2).sum() for start in (16, 32, 64, 128)]
    expected = np.log10(1 + np.array([magnitudes[:16].sum(), *upper_sums]))

    features = StftExtractor().extract(SAMPLES, 8000).reshape(31, 5)

    np.testing.assert_allclose(features[3], expected, rtol=1e-4)


def test_centroid_of_tone_equals_its_frequency():
    samples = np.sin(2 * np.pi * 1000 * np.arange(8192) / 8000).astype(np.float32)

    np.testing.assert_allclose(CentroidExtractor().extract(samples, 8000), 1000, atol=1)


def test_dwt_matches_block_power_of_four_tap_filter():
    taps = np.array([1 - 3**0.5, -(3 - 3**0.5), 3 + 3**0.5, -(1 + 3**0.5)]) / (4 * 2**0.5)
    details = sum(tap * np.roll(128 * SAMPLES, 1 - shift) for shift, tap in enumerate(taps))[::2]
    expected = np.log10(1 + (details[64:128] ** 2).sum())

    assert DwtExtractor().extract(SAMPLES, 8000)[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "division_counts"),
    [
        ("centroid", [16, 31, 62]),
        ("stft", [15, 35, 70, 155]),
        ("dwt", [15, 30, 60, 120]),
        ("dwt-b", [16, 32, 64, 128]),
    ],
)
def test_feature_count_equals_divisions(name, division_counts):
    extractors = [get_component_class("extractor", name)(divisions=count) for count in division_counts]

    assert [len(extractor.extract(SAMPLES, 8000)) for extractor in extractors] == division_counts


@pytest.mark.parametrize(
    "extractor",
    [
        StftExtractor(divisions=15, window="gaussian"),
        StftExtractor(divisions=70),
        CentroidExtractor(divisions=62, window="blackman"),
        DwtExtractor(divisions=15, wavelet="haar"),
        DwtBExtractor(wavelet="coif2"),
    ],
    ids=lambda extractor: "-".join(map(str, [extractor.name, *extractor.get_values().values()])),
)
def test_extract_traces_for_any_length(extractor):
    signals = [SAMPLES, SAMPLES[:800], np.resize(SAMPLES, 20_000), np.zeros(8192, np.float32)]

    assert_trace_matches(lambda samples: extractor.extract(samples, 8000), signals, ["node"], rtol=1e-3)
