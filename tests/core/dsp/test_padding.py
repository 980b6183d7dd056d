"""Detection of digital silence at the ends of a clip."""

import numpy as np
import pytest
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.dsp.padding import find_unpadded_interval


@pytest.mark.parametrize("dc_offset", [0, 0.05])
def test_find_unpadded_interval_excludes_constant_ends(dc_offset):
    noise = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    samples = np.pad(noise, (3000, 5000)) + np.float32(dc_offset)

    assert find_unpadded_interval(samples, 16_000) == slice(3000, 19_000)


@pytest.mark.parametrize("value", [0, 0.5])
def test_find_unpadded_interval_selects_constant_signal_entirely(value):
    assert find_unpadded_interval(np.full(100, value, np.float32), 8000) == slice(0, 100)


def test_find_unpadded_interval_keeps_weak_onset():
    noise = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    noise[:300] *= 0.03

    assert find_unpadded_interval(noise, 8000) == slice(0, 8000)


def test_find_unpadded_interval_traces():
    noise = np.random.default_rng(0).normal(0, 0.1, 3000)
    signals = [
        noise,
        np.pad(noise, (300, 1500)),
        np.pad(noise, (1500, 40)) + 0.05,
        np.r_[1e-6 * noise[:100], 0.05 * noise[:200], noise, 1e-6 * noise[:2000]],  # A codec's echo.
        np.r_[np.full(100, 0.5), 0.1],
        np.r_[np.full(100, 0.5), np.full(100, -0.5)],
        np.r_[0, 0, 0, 1, 0, 0],
        np.full(50, 0.5),
        np.zeros(50),
        np.ones(1),
    ]

    assert_trace_matches(
        lambda samples: samples[find_unpadded_interval(samples, 8000)],
        [signal.astype(np.float32) for signal in signals],
    )
