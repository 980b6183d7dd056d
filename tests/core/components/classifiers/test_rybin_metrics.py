"""Rybin's measures against their matrix definitions and the paper's table 1."""

import numpy as np
import pytest

from earmark.core.components.classifiers.rybin_metrics import (
    ACCEPT_ZONE,
    DEFER_ZONE,
    NO_MATCH_COEFFICIENT,
    REJECT_ZONE,
    assign_zones,
    compute_covariance_factor,
    compute_discriminant,
    compute_transform_coefficients,
)


@pytest.mark.parametrize("seed", range(10))
def test_transform_coefficient_matches_householder_basis(seed):
    mean, row = np.random.default_rng(seed).random((2, 8))
    normal = mean / np.linalg.norm(mean) - np.eye(8)[0]
    coordinates = (np.eye(8) - 2 * np.outer(normal, normal) / (normal @ normal)) @ row

    coefficient = compute_transform_coefficients(row[None], mean[None]).item()

    assert coefficient == pytest.approx(np.linalg.norm(coordinates[1:]) / coordinates[0])


def test_transform_coefficient_of_opposite_vector_is_no_match():
    assert compute_transform_coefficients(-np.ones((1, 8)), np.ones((1, 8))).item() == NO_MATCH_COEFFICIENT


def test_discriminant_matches_explicit_matrices():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5, 9))
    query = rng.normal(size=9)
    offset = query - rows.mean(axis=0)
    expected = np.linalg.norm(np.outer(offset, offset) - np.cov(rows.T, bias=True))

    discriminant = compute_discriminant(query[None], rows.mean(axis=0), compute_covariance_factor(rows))

    assert discriminant.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("coefficients", "majority_zone", "deferred_indices"),
    [
        ([0.271, 0.206, 0.306, 0.314, 0.414, 0.231, 0.224, 0.394, 0.238, 0.329], ACCEPT_ZONE, [4]),
        ([0.939, 0.854, 0.807, 0.879, 0.874, 0.769, 0.835, 0.774, 0.738, 0.781], REJECT_ZONE, [5, 7, 8]),
    ],
    ids=["true_class", "rival_class"],
)
def test_assign_zones_matches_published_table(coefficients, majority_zone, deferred_indices):
    expected = np.full(10, majority_zone)
    expected[deferred_indices] = DEFER_ZONE

    np.testing.assert_array_equal(assign_zones(np.array(coefficients), 0.40, 0.78), expected)
