"""A recipe's band excludes differences between recording chains, and includes every real difference."""

import numpy as np
import pytest
import scipy.signal
import soxr
from helpers.factories import import_waveforms, make_clip
from helpers.signals import limit_bandwidth, make_colored_noise, quantize_samples

from earmark.core.clip import Clip
from earmark.core.dsp.signal_statistics import compute_signal_statistics
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import METHODS, create_recipe
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe

ADAPTIVE_METHODS = [
    name for name in METHODS if name != "pretrained" and create_recipe(name).preparation.name == "fitted"
]


def make_call(seed, call_hz, rate_hz, duration_s, amplitude=0.03, has_gust=False):
    """Return low-frequency noise with one animal call of 5 ms, which precedes the wind gust if there is one."""
    rng = np.random.default_rng(seed)
    sample_count = round(duration_s * rate_hz)
    rumble = soxr.resample(rng.normal(0, 0.1, round(duration_s * 600) + 9), 600, rate_hz)[:sample_count]
    if has_gust:
        rumble *= 0.05 + 2 * np.exp(-(((np.linspace(0, 1, sample_count) - 0.8) / 0.05) ** 2))
    samples = rumble + rng.normal(0, 1e-4, sample_count)
    call_length = round(0.005 * rate_hz)
    start = rng.integers(sample_count // 10, sample_count // 2)
    phase = 2 * np.pi * call_hz * np.arange(call_length) / rate_hz
    samples[start : start + call_length] += amplitude * np.hanning(call_length) * np.sin(phase)
    return quantize_samples(samples, rate_hz)


def make_measured_clip(waveform, label):
    statistics = vars(compute_signal_statistics(waveform))
    clip_fields = {name: value for name, value in statistics.items() if name in Clip._fields}
    return make_clip(0, label)._replace(**clip_fields)


def fit_upper_edge_hz(clips, method="quick"):
    _, upper_edge_hz = create_recipe(method).resolve_auto_settings(clips).get_band_hz()
    return upper_edge_hz


@pytest.mark.parametrize("method", ADAPTIVE_METHODS)
def test_band_ends_below_transition_band_of_lower_rate(method):
    clips = [make_measured_clip(make_colored_noise(rate_hz), str(rate_hz)) for rate_hz in (11_025, 16_000)]

    assert 4000 < fit_upper_edge_hz(clips, method) <= 0.45 * 11_025


def test_band_follows_header_rates_of_unmeasured_clips():
    clips = [
        make_clip(0, str(rate_hz))._replace(rate_hz=rate_hz, bandwidth_hz=rate_hz / 2)
        for rate_hz in (11_025, 16_000)
    ]

    assert fit_upper_edge_hz(clips) <= 0.45 * 11_025


@pytest.mark.parametrize("method", ["quick", "mfcc", "psd-mlp"])
def test_features_are_independent_of_recording_chain(method):
    wideband = make_colored_noise()
    narrowband = limit_bandwidth(wideband, 16_000)
    clips = [make_measured_clip(wideband, "wide"), make_measured_clip(narrowband, "narrow")]
    recipe = create_recipe(method).resolve_auto_settings(clips)

    wideband_features, narrowband_features = extract_features(recipe, [wideband, narrowband])

    np.testing.assert_allclose(narrowband_features, wideband_features, atol=0.05)


def test_band_includes_two_calls_despite_narrowband_label():
    clips = [
        make_measured_clip(make_call(0, 30_000, 192_000, 0.5), "low call"),
        make_measured_clip(make_call(0, 45_000, 192_000, 0.5), "high call"),
        make_measured_clip(make_colored_noise(16_000), "noise"),
    ]

    assert fit_upper_edge_hz(clips) > 45_000


@pytest.mark.parametrize(
    ("call_hz", "rate_hz", "duration_s"),
    [(48_000, 250_000, 5), (95_000, 384_000, 2), (21_500, 48_000, 12), (7800, 44_100, 20)],
)
@pytest.mark.parametrize("seed", range(3))
def test_band_includes_brief_call(call_hz, rate_hz, duration_s, seed):
    clip = make_measured_clip(make_call(seed, call_hz, rate_hz, duration_s), "call")

    assert fit_upper_edge_hz([clip]) > call_hz


def test_trimming_retains_brief_call_before_gust():
    waveform = make_call(0, 5000, 16_000, 3, amplitude=0.003, has_gust=True)
    preprocessor = create_recipe("quick").with_overrides({"rate_hz": 16_000}).preparation

    (window,) = preprocessor.prepare_windows(waveform)

    frequencies_hz, _, power = scipy.signal.spectrogram(window, 16_000, "hann", nperseg=128, noverlap=64)
    call_power = power[frequencies_hz == 5000]
    assert call_power.max() > 100 * np.median(call_power)


@pytest.mark.parametrize(
    ("calls_hz", "rate_hz", "duration_s"), [((48_000, 54_000), 250_000, 5), ((9000, 12_000), 44_100, 2)]
)
def test_train_recipe_separates_brief_calls(corpus, calls_hz, rate_hz, duration_s):
    labeled_calls = [
        (make_call(seed, call_hz, rate_hz, duration_s), str(call_hz), None)
        for seed, call_hz in enumerate(calls_hz * 12)
    ]
    import_waveforms(corpus, labeled_calls)
    create_split(corpus, SplitConfig(test_fraction=0.33))

    assert train_recipe(corpus, create_recipe("quick")).accuracy.value == 1
