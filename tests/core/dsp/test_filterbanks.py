"""Mel band powers against a direct computation, and their graph against NumPy."""

import numpy as np
import pytest
import scipy.fft
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.dsp.filterbanks import build_mel_filterbank, compute_mel_band_powers
from earmark.core.dsp.foreground import compute_foreground_power

NOISE = np.random.default_rng(0).normal(size=60_000).astype(np.float32)


@pytest.mark.parametrize(("rate_hz", "band_count"), [(1000, 128), (8000, 32), (22_050, 49), (44_100, 60)])
def test_mel_band_powers_match_direct_computation(rate_hz, band_count):
    clips = [NOISE[:1], NOISE[:3000], NOISE, NOISE[-700:]]
    frame_length = scipy.fft.next_fast_len(round(0.032 * rate_hz), real=True)
    filterbank, _ = build_mel_filterbank(rate_hz, frame_length, band_count)
    expected = []
    for samples in clips:
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, frame_length // 2), frame_length)
        frames = frames[:: round(0.016 * rate_hz)] * np.hanning(frame_length + 1)[:-1]
        expected.append(np.abs(np.fft.rfft(frames)) ** 2 @ filterbank)

    bands = compute_mel_band_powers(clips, rate_hz, band_count=band_count, frame_s=0.032, hop_s=0.016)

    assert bands.frame_counts.tolist() == [len(power) for power in expected]
    np.testing.assert_allclose(bands.power, np.concatenate(expected), rtol=1e-3, atol=1e-4)


def test_band_powers_of_unequal_clips_trace():
    def compute_frame_values(samples):
        bands = compute_mel_band_powers(
            [samples[:500], samples], 8000, band_count=20, frame_s=0.025, hop_s=0.01
        )
        foreground = compute_foreground_power(bands.power[bands.padded_frame_indices], bands.frame_counts)
        clip_values = bands.compute_clip_maxima(bands.frame_power) + foreground.max(axis=1)
        return bands.repeat_per_frame(clip_values) * (1 + bands.clip_frame_indices)

    assert_trace_matches(compute_frame_values, [NOISE[:1], NOISE[:4000]], rtol=1e-3)
