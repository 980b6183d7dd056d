"""Intervals reach their nominal coverage, and reduce to the textbook results for independent clips."""

import numpy as np
import pytest
from scipy import stats

from earmark.core.evaluation.confidence_intervals import compute_paired_p_value, estimate_proportion

DIFFERENCES = np.r_[np.ones(15), -np.ones(4), np.zeros(181)]


def estimate_perfect_score(repeat_count):
    clip_ids = np.tile(np.arange(60), repeat_count)
    return estimate_proportion(np.ones(len(clip_ids), bool), clip_ids // 10, clip_ids)


@pytest.mark.parametrize("cluster_count", [3, 6, 40])
@pytest.mark.parametrize(("true_rate", "concentration"), [(0.6, 10), (0.85, 10), (0.95, 20)])
def test_estimate_proportion_covers_true_rate(cluster_count, true_rate, concentration):
    rng = np.random.default_rng(cluster_count)
    covered_count = 0
    for _ in range(1000):
        cluster_ids = np.repeat(np.arange(cluster_count), rng.integers(20, 60, cluster_count))
        uniform_samples = rng.random(len(cluster_ids))
        rates = rng.beta(true_rate * concentration, (1 - true_rate) * concentration, cluster_count)
        estimate = estimate_proportion(
            uniform_samples < rates[cluster_ids], cluster_ids, np.arange(len(cluster_ids))
        )
        covered_count += estimate.low <= true_rate <= estimate.high

    assert covered_count >= 920


@pytest.mark.parametrize("success_count", [0, 37, 50])
def test_estimate_proportion_matches_binomial_interval_for_independent_clips(success_count):
    clip_ids = np.arange(50)
    expected = stats.binomtest(success_count, 50).proportion_ci()

    estimate = estimate_proportion(clip_ids < success_count, clip_ids, clip_ids)

    assert (estimate.low, estimate.high) == pytest.approx((expected.low, expected.high), abs=0.005)


def test_estimate_proportion_gives_perfect_score_an_interval():
    estimate = estimate_perfect_score(1)

    assert 0.8 < estimate.low < 0.95
    assert estimate.high == 1


def test_estimate_proportion_ignores_repeats():
    assert estimate_perfect_score(3) == estimate_perfect_score(1)


def test_paired_p_value_matches_mcnemar_for_independent_clips():
    assert compute_paired_p_value(DIFFERENCES, np.arange(200)) == pytest.approx(
        stats.binomtest(15, 19).pvalue
    )


def test_paired_p_value_matches_t_test_when_one_cluster_differs():
    expected = stats.ttest_1samp(DIFFERENCES.reshape(5, 40).mean(axis=1), 0).pvalue

    assert compute_paired_p_value(DIFFERENCES, np.arange(200) // 40) == pytest.approx(expected)


def test_paired_p_value_matches_permutation_test_for_weighted_differences():
    differences = np.random.default_rng(0).normal(0.4, 1, 12)
    expected = stats.permutation_test([differences], np.mean, permutation_type="samples").pvalue

    assert compute_paired_p_value(differences, np.zeros(12, int)) == pytest.approx(expected, abs=0.03)
