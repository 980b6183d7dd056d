"""Patch responses, band statistics and foreground power, against direct computations."""

import numpy as np
import pytest
from scipy.fft import dct, dctn

from earmark.core.dsp.band_statistics import compute_band_statistics
from earmark.core.dsp.foreground import compute_foreground_power
from earmark.core.dsp.patch_features import compute_shape_responses, compute_texture_responses
from earmark.core.dsp.patches import draw_filters
from earmark.core.dsp.random_filters import compute_texture_features
from earmark.core.dsp.spectrum import build_pooling_matrix

LEVELS = np.random.default_rng(0).normal(size=(2, 24, 32)).astype(np.float32)
UNIFORM_WEIGHTS = np.full((2, 24), 1 / 24, np.float32)


def test_shape_responses_match_patch_by_patch_computation():
    image = np.pad(LEVELS[1], ((5, 5), (0, 0)), mode="edge")
    patches = np.lib.stride_tricks.sliding_window_view(image, (6, 10))[::2, ::3]
    coefficients = dctn(patches, axes=(2, 3), norm="ortho")[..., :4, :5].reshape(*patches.shape[:2], 20)
    norms = np.linalg.norm(coefficients[..., 1:], axis=2, keepdims=True) + 0.3 * np.sqrt(60)
    responses = coefficients[..., 1:] / norms @ draw_filters(0, 1, 4)
    time_pooling, band_pooling = (build_pooling_matrix(count, 3) for count in responses.shape[:2])
    maxima = np.einsum("bf,cb->fc", responses.max(axis=0).clip(0), band_pooling)
    magnitudes = np.einsum("tbf,st,cb->sfc", np.abs(responses), time_pooling, band_pooling)

    features = compute_shape_responses(LEVELS, filter_count=4, seed=0)

    np.testing.assert_allclose(features[1][1, 0] ** 2, maxima, atol=1e-5)
    np.testing.assert_allclose(features[1][1, 1:] ** 2, magnitudes, atol=1e-5)


def test_texture_responses_match_patch_by_patch_computation():
    image = np.pad(LEVELS[1], ((3, 2), (0, 0)), mode="edge")
    patches = np.lib.stride_tricks.sliding_window_view(image, (6, 12))[::2, ::4]
    coefficients = dctn(patches, axes=(2, 3), norm="ortho")[..., :4, :5].reshape(*patches.shape[:2], 20)[
        ..., 1:
    ]
    norms = np.linalg.norm(coefficients, axis=2, keepdims=True) + 0.1 * np.sqrt(72)
    responses = coefficients / norms @ draw_filters(0, 4, 4)
    pooled = np.stack([responses.max(axis=0).clip(0), np.abs(responses).mean(axis=0)])

    features = compute_texture_responses(LEVELS, UNIFORM_WEIGHTS, filter_count=4, seed=0)

    np.testing.assert_allclose(features[1][1] ** 2, pooled.mT @ build_pooling_matrix(6, 4).T, atol=1e-5)


@pytest.mark.parametrize("compute_textures", [compute_texture_features, compute_texture_responses])
def test_textures_are_invariant_to_level(compute_textures):
    expected = compute_textures(LEVELS, UNIFORM_WEIGHTS, filter_count=4, seed=0)

    features = compute_textures(LEVELS - 3, UNIFORM_WEIGHTS, filter_count=4, seed=0)

    np.testing.assert_allclose(np.concatenate(features, None), np.concatenate(expected, None), atol=1e-3)


@pytest.mark.parametrize("compute_textures", [compute_texture_features, compute_texture_responses])
@pytest.mark.parametrize("frame_count", [1, 11])
def test_textures_ignore_padding(compute_textures, frame_count):
    weights = np.float32([np.arange(24) < frame_count]) / frame_count
    padded_levels = LEVELS[:1, np.minimum(np.arange(24), frame_count - 1)]
    expected = compute_textures(LEVELS[:1, :frame_count], weights[:, :frame_count], filter_count=4, seed=0)

    features = compute_textures(padded_levels, weights, filter_count=4, seed=0)

    np.testing.assert_allclose(np.concatenate(features, None), np.concatenate(expected, None), atol=1e-3)


def test_band_statistics_match_direct_computation():
    broad_levels = LEVELS @ build_pooling_matrix(32, 8).T

    blocks = compute_band_statistics(
        LEVELS, UNIFORM_WEIGHTS, np.array([24, 24]), modulation_fft_length=128, has_correlations=False
    )

    np.testing.assert_allclose(blocks[0][:, 0], LEVELS.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(blocks[1][:, 0], LEVELS.std(axis=1), atol=1e-5)
    expected_quantiles = np.quantile(broad_levels, [0.1, 0.3, 0.5, 0.7, 0.9], axis=1, method="nearest")
    np.testing.assert_allclose(blocks[-1], expected_quantiles.transpose(1, 2, 0), atol=1e-5)


def test_cepstral_correlations_match_pearson_coefficients():
    levels = 100 * LEVELS  # Large enough for the floor of the deviations to be negligible.
    expected = np.corrcoef(dct(levels[1], norm="ortho")[:, :8].T)[0, 1:]

    correlations = compute_band_statistics(
        levels, UNIFORM_WEIGHTS, np.array([24, 24]), modulation_fft_length=128, has_correlations=True
    )[-1]

    np.testing.assert_allclose(correlations[1, :7], expected, atol=2e-3)


def test_foreground_power_suppresses_hum_that_is_louder_than_sound():
    power = np.zeros((1, 20, 2), np.float32)
    power[0, :, 0] = 4
    power[0, 8:12, 1] = 1

    (foreground,) = compute_foreground_power(power, np.array([20]))

    np.testing.assert_allclose(foreground, power[0, :, 1], atol=0.02)


@pytest.mark.parametrize("frame_count", [1, 2, 11])
def test_foreground_power_ignores_padding(frame_count):
    power = np.square(LEVELS[:1])
    frame_counts = np.array([frame_count])
    expected = compute_foreground_power(power[:, :frame_count], frame_counts)

    foreground = compute_foreground_power(power, frame_counts)

    np.testing.assert_allclose(foreground[:, :frame_count], expected, rtol=1e-5)
