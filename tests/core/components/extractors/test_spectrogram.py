"""The axes and the contrast of spectrogram images."""

import numpy as np
import pytest

from earmark.core.components.extractors.spectrogram import SpectrogramExtractor
from earmark.core.components.registry import deserialize_component

RATE_HZ = 8000
PAPER_SETTINGS = {"frequency_scale": "linear", "shorten_pauses": False, "auto_contrast": False}


def make_sine(frequency_hz, duration_s=0.5):
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    return np.sin(2 * np.pi * frequency_hz * times_s).astype(np.float32)


# 1,060 Hz is 26% of 4,000 Hz, and 49% of the mel range from 40 to 3,800 Hz.
@pytest.mark.parametrize(("frequency_scale", "expected_row"), [("linear", 23), ("mel", 16)])
def test_extract_puts_tone_in_row_of_its_frequency(frequency_scale, expected_row):
    image = SpectrogramExtractor(frequency_scale=frequency_scale).extract(make_sine(1060), RATE_HZ)

    assert image.mean(axis=1).argmax() == expected_row


@pytest.mark.parametrize(("shorten_pauses", "expected_count"), [(False, 16), (True, 31)])
def test_extract_shortens_pause(shorten_pauses, expected_count):
    samples = np.concatenate([make_sine(1060), np.zeros(RATE_HZ, np.float32), make_sine(1060)])
    extractor = SpectrogramExtractor(**PAPER_SETTINGS | {"shorten_pauses": shorten_pauses})

    tone_levels = extractor.extract(samples, RATE_HZ)[23]

    assert np.sum(tone_levels > 0.5 * tone_levels.max()) == pytest.approx(expected_count, abs=1)


def test_extract_raises_contrast_of_noise():
    samples = np.random.default_rng(0).normal(size=RATE_HZ).astype(np.float32)

    assert SpectrogramExtractor().extract(samples, RATE_HZ).std() == pytest.approx(0.18, abs=0.02)


@pytest.mark.parametrize("rate_hz", [1000, 8000, 384_000])
@pytest.mark.parametrize("size", [32, 256])
@pytest.mark.parametrize("amplitude", [0, 1])
def test_extract_stays_in_unit_range(rate_hz, size, amplitude):
    samples = amplitude * np.random.default_rng(0).normal(size=rate_hz // 10).astype(np.float32)

    image = SpectrogramExtractor(size=size).extract(samples, rate_hz)

    np.testing.assert_array_equal(np.clip(np.nan_to_num(image, nan=-1), 0, 1), image)


def test_released_settings_select_image_of_paper():
    stored = {
        "name": "spectrogram",
        "version": 1,
        "settings": {"size": 64, "top_hz": 10_000, "pre_emphasis": 0.97},
    }

    assert deserialize_component("extractor", stored) == SpectrogramExtractor(size=64, **PAPER_SETTINGS)
