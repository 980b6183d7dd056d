"""Discriminant analysis by sections, against direct formulas and SciPy's generalized eigenvalues."""

import numpy as np
import pytest
from scipy.linalg import eigh

from earmark.core.cholesky import compute_whitening
from earmark.core.discriminants import MAX_DISCRIMINANT_COUNT, compute_discriminants, iterate_fold_moments

CLIP_COUNT = 240
FOLD_IDS = np.random.default_rng(0).integers(-1, 3, CLIP_COUNT)


def draw_sections(class_count, section_size):
    """Return sections (2, n_clips, section_size) and their targets."""
    rng = np.random.default_rng(1)
    targets = np.arange(CLIP_COUNT) % class_count
    means = rng.normal(size=(2, class_count, section_size))
    return (means[:, targets] + rng.normal(size=(2, CLIP_COUNT, section_size))).astype(np.float32), targets


def compute_reference_covariance(rows, targets):
    residuals = np.array(
        [row - rows[targets == target].mean(axis=0) for row, target in zip(rows, targets, strict=True)]
    )
    return residuals.T @ residuals / len(rows)


def test_iterate_fold_moments_holds_out_each_fold_and_then_none():
    sections, targets = draw_sections(3, 4)

    masks = [mask for mask, _ in iterate_fold_moments(sections, targets, 3, FOLD_IDS)]

    np.testing.assert_array_equal(masks, np.arange(4)[:, None] == FOLD_IDS)


def test_within_covariances_exclude_held_out_clips():
    sections, targets = draw_sections(3, 4)

    for is_held_out, moments in iterate_fold_moments(sections, targets, 3, FOLD_IDS):
        expected = compute_reference_covariance(sections[1, ~is_held_out], targets[~is_held_out])
        np.testing.assert_allclose(moments.compute_within_covariances()[1], expected, atol=1e-3)


@pytest.mark.parametrize(("class_count", "section_size"), [(2, 5), (4, 5), (12, 20), (12, 5)])
def test_compute_discriminants_matches_generalized_eigenvectors(class_count, section_size):
    sections, targets = draw_sections(class_count, section_size)
    *_, (_, moments) = iterate_fold_moments(sections, targets, class_count, FOLD_IDS)
    class_means = np.array([sections[0, targets == target].mean(axis=0) for target in range(class_count)])
    ratios, axes = eigh(np.cov(class_means.T, bias=True), compute_reference_covariance(sections[0], targets))
    count = min(class_count - 1, MAX_DISCRIMINANT_COUNT)
    expected = axes[:, -count:] * np.sqrt(ratios[-count:] / (ratios[-count:] + 0.5))
    whitening = compute_whitening(moments.compute_within_covariances())

    discriminants = compute_discriminants(whitening, moments.compute_centered_means(moments.counts), 0.5)[0]

    np.testing.assert_allclose(discriminants @ discriminants.T, expected @ expected.T, atol=2e-3)
