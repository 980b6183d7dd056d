"""`transform_bands` against closed forms, and against the same transform applied to samples."""

import numpy as np
import pytest

from earmark.core.components.extractors.quick import QuickExtractor
from earmark.core.components.registry import iterate_components
from earmark.core.components.transforms.base import Transform, Variant
from earmark.core.components.transforms.clipping import ClippingTransform
from earmark.core.components.transforms.dynamic_range import DynamicRangeTransform
from earmark.core.components.transforms.frequency_warp import FrequencyWarpTransform
from earmark.core.components.transforms.lowpass import LowpassTransform
from earmark.core.components.transforms.noise import NoiseTransform
from earmark.core.components.transforms.reverberation import ReverberationTransform
from earmark.core.components.transforms.time_shift import TimeShiftTransform
from earmark.core.dsp.filterbanks import BandPowers

RATE_HZ = 16_000
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, RATE_HZ).astype(np.float32)


def make_flat_bands(frame_powers):
    """Return one clip with ten equal bands, centered at 500, 1000, ... 5000 Hz."""
    power = np.outer(frame_powers, np.full(10, 0.1)).astype(np.float32)
    return BandPowers(power, np.array([len(power)]), 500.0 * np.arange(1, 11))


def compute_bands(*windows):
    return QuickExtractor().compute_band_powers(list(windows), RATE_HZ)


def compute_centroid_hz(bands):
    return np.average(bands.centers_hz, weights=bands.power.sum(axis=0))


@pytest.mark.parametrize(("strength", "expected_db"), [(1, -25), (0.5, -35)])
def test_noise_bands_have_declared_level(strength, expected_db):
    bands = make_flat_bands(np.r_[4, np.zeros(900)])

    added_power = NoiseTransform(under_db=25).transform_bands(bands, strength).frame_power[1:]

    assert 10 * np.log10(added_power.mean() / 4) == pytest.approx(expected_db, abs=0.2)


def test_clipping_bands_distort_in_proportion_near_peak():
    bands = make_flat_bands([1, 0.25, 0.025])

    distorted = ClippingTransform(distortion_db=20).transform_bands(bands, 1)

    np.testing.assert_allclose(distorted.frame_power / bands.frame_power - 1, [0.01, 0.01, 0.001], rtol=1e-3)


@pytest.mark.parametrize(("strength", "expected_db"), [(1, [0, -26, -52]), (-1, [0, -14, -28])])
def test_dynamic_range_bands_scale_levels(strength, expected_db):
    scaled = DynamicRangeTransform(depth=0.3).transform_bands(make_flat_bands([1, 1e-2, 1e-4]), strength)

    np.testing.assert_allclose(10 * np.log10(scaled.frame_power), expected_db, atol=0.01)


@pytest.mark.parametrize("strength", [-1, 1])
def test_frequency_warp_bands_match_resampling(strength):
    samples = np.sin(2 * np.pi * 2000 * np.arange(RATE_HZ) / RATE_HZ).astype(np.float32)
    transform = FrequencyWarpTransform(percent=10)
    expected_hz = compute_centroid_hz(compute_bands(transform.transform_samples(samples, RATE_HZ, strength)))

    warped = transform.transform_bands(compute_bands(samples), strength)

    assert expected_hz == pytest.approx(2000 / (1 + 0.1 * strength), rel=0.01)
    assert compute_centroid_hz(warped) == pytest.approx(expected_hz, rel=0.01)


def test_lowpass_bands_match_resampling_outside_transition():
    transform = LowpassTransform(cutoff_hz=4000)
    bands = compute_bands(WHITE_NOISE)
    expected = compute_bands(transform.transform_samples(WHITE_NOISE, RATE_HZ, 1))
    is_compared = np.abs(bands.centers_hz - 4000) > 600
    original_power = bands.power.sum(axis=0)

    gains = transform.transform_bands(bands, 1).power.sum(axis=0) / original_power

    expected_gains = expected.power.sum(axis=0) / original_power
    np.testing.assert_allclose(gains[is_compared], expected_gains[is_compared], atol=0.01)


@pytest.mark.parametrize("strength", [-1, 0.5])
def test_time_shift_bands_retain_same_range_as_samples(strength):
    transform = TimeShiftTransform(percent=20)
    shifted_ramp = transform.transform_samples(np.linspace(1e-6, 1, 1000), RATE_HZ, strength)
    retained = shifted_ramp[shifted_ramp > 0]

    shifted_bands = transform.transform_bands(make_flat_bands(np.ones(10)), strength)

    assert shifted_bands.retained_range == pytest.approx((retained[0], retained[-1]), abs=2e-3)


def test_reverberation_bands_decay_at_declared_rate():
    bands = make_flat_bands(np.r_[1, np.zeros(60)])

    tail = ReverberationTransform(decay_s=0.5).transform_bands(bands, 1).frame_power[1:]

    assert 10 * np.log10(tail[50] / tail[0]) == pytest.approx(-60, abs=0.01)


def test_reverberation_bands_add_same_energy_as_samples():
    transform = ReverberationTransform()
    samples = np.pad(WHITE_NOISE[-4000:], (0, 12_000))
    expected = compute_bands(transform.transform_samples(samples, RATE_HZ, 1).astype(np.float32))

    reverberant = transform.transform_bands(compute_bands(samples), 1)

    assert reverberant.power.sum() == pytest.approx(expected.power.sum(), rel=0.05)


def test_reverberation_bands_stay_within_clip():
    bands = compute_bands(WHITE_NOISE, np.zeros(800, np.float32))

    reverberant = ReverberationTransform().transform_bands(bands, 1)

    assert not reverberant.power[bands.start_frames[1] :].any()


@pytest.mark.parametrize(
    "transform",
    [NoiseTransform(), ClippingTransform(), LowpassTransform(), ReverberationTransform()],
    ids=lambda transform: transform.name,
)
def test_transform_bands_skips_negative_strength(transform):
    bands = compute_bands(WHITE_NOISE)

    np.testing.assert_array_equal(transform.transform_bands(bands, -1).power, bands.power)


@pytest.mark.parametrize("name", iterate_components("view"))
def test_transform_bands_preserves_input(name):
    bands = compute_bands(WHITE_NOISE)

    iterate_components("view")[name]().transform_bands(bands, 1)

    np.testing.assert_array_equal(bands.power, compute_bands(WHITE_NOISE).power)


def test_mel_extractor_falls_back_to_samples_without_band_transform():
    class SquareTransform(Transform):
        def transform_samples(self, samples, rate_hz, strength):
            return samples**2

    extractor = QuickExtractor(sounds="short", filters=4)

    (rows,) = extractor.extract_batch([WHITE_NOISE], RATE_HZ, [Variant(((SquareTransform(), 1),))])

    np.testing.assert_array_equal(rows[0], extractor.extract(WHITE_NOISE**2, RATE_HZ))
