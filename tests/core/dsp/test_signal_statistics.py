"""The cutoff, noise floor and padding that are measured at import."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from helpers.factories import encode_with_codec, make_tone
from helpers.signals import limit_bandwidth, make_colored_noise, pad_waveform, quantize_samples

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.signal_statistics import compute_batch_statistics, compute_signal_statistics


def measure_quantized_cutoff_hz(samples):
    return compute_signal_statistics(quantize_samples(samples, 44_100)).cutoff_hz


@pytest.mark.parametrize("intermediate_rate_hz", [8000, 11_025, 16_000, 32_000])
def test_cutoff_matches_resampler(intermediate_rate_hz):
    statistics = compute_signal_statistics(limit_bandwidth(make_colored_noise(), intermediate_rate_hz))

    assert 0.45 * intermediate_rate_hz < statistics.cutoff_hz <= 0.5 * intermediate_rate_hz


def test_cutoff_ignores_clipped_frames():
    samples = make_colored_noise().with_rate(16_000).with_rate(44_100).samples
    samples[5000:8000] *= 30

    assert measure_quantized_cutoff_hz(samples) == pytest.approx(7600, rel=0.05)


@pytest.mark.parametrize(("filter_order", "noise_amplitude"), [(4, 0), (8, 1e-3), (20, 1e-3)])
def test_cutoff_is_nyquist_for_low_pitched_signal(filter_order, noise_amplitude):
    lowpass = scipy.signal.butter(filter_order, 4000, fs=44_100, output="sos")
    samples = scipy.signal.sosfilt(lowpass, make_colored_noise().samples)
    samples += np.random.default_rng(1).normal(0, noise_amplitude, len(samples))

    assert measure_quantized_cutoff_hz(samples) == 22_050


def test_cutoff_is_nyquist_for_tone():
    samples = 0.5 * np.sin(2 * np.pi * 5000 * np.arange(22_050) / 44_100)

    assert measure_quantized_cutoff_hz(samples) == 22_050


def test_noise_floor_ignores_digital_silence():
    rng = np.random.default_rng(0)
    samples = np.concatenate([rng.normal(0, amplitude, 16_000) for amplitude in (0.001, 0, 0.1)])

    statistics = compute_signal_statistics(Waveform(samples.astype(np.float32), 16_000))

    assert statistics.noise_floor_db == pytest.approx(-41, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_statistics_ignore_zero_padding(seed):
    waveform = make_tone(440, seed, noise=0.01 * seed)
    padding_counts = np.random.default_rng(seed).integers(1, 20_000, 2)
    expected = compute_signal_statistics(waveform)

    statistics = compute_signal_statistics(pad_waveform(waveform, *padding_counts))

    assert replace(statistics, digest=expected.digest) == expected


def test_unpadded_duration_is_robust_to_lossy_encoding():
    noise = Waveform(np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32), 16_000)
    mp3_bytes = encode_with_codec(pad_waveform(noise, 4000, 8000), "mp3", "libmp3lame", bit_rate=24_000)

    assert compute_signal_statistics(decode_audio(mp3_bytes)).unpadded_s == pytest.approx(1, abs=0.01)


def test_peak_includes_impulse_in_digital_silence():
    impulse = pad_waveform(Waveform(np.ones(1, np.float32), 8000), 100, 100)

    assert compute_signal_statistics(impulse).peak > 0.5


def test_batch_statistics_do_not_depend_on_other_clips():
    waveforms = [make_tone(440, seed, seconds=0.01 * 4**seed, rate=8000 << seed % 2) for seed in range(5)]
    waveforms += [limit_bandwidth(make_colored_noise(), 16_000), make_colored_noise()]

    assert compute_batch_statistics(waveforms) == list(map(compute_signal_statistics, waveforms))
