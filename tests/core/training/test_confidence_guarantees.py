"""Calibration and thresholds that are fitted to held-out predictions hold on new clips."""

import numpy as np
import pytest
from helpers.predictions import make_calibrated_predictions
from scipy import stats
from scipy.special import softmax

from earmark.core.inference.calibration import compute_calibrated_logits, fit_calibration
from earmark.core.inference.thresholds import (
    compute_acceptance_mask,
    compute_min_sample_count,
    select_thresholds,
)


def select_thresholds_for(predictions, *arguments):
    return select_thresholds(predictions.probabilities, predictions.targets, predictions.familiar, *arguments)


@pytest.mark.parametrize("score_scale", [0.01, 7])
def test_calibration_recovers_true_probabilities(score_scale):
    predictions = make_calibrated_predictions(4000)
    scores = score_scale * np.log(predictions.probabilities)

    state = fit_calibration(scores, predictions.targets, np.full(4, 1000))

    probabilities = softmax(compute_calibrated_logits(state, scores), axis=-1)
    np.testing.assert_allclose(probabilities, predictions.probabilities, atol=0.03)


@pytest.mark.parametrize("per_label", [False, True])
def test_thresholds_meet_target_error_on_new_clips(per_label):
    test = make_calibrated_predictions(20_000, 999)
    error_rates = []
    for seed in range(30):
        thresholds = select_thresholds_for(make_calibrated_predictions(800, seed), 0.05, per_label)
        is_accepted = compute_acceptance_mask(test.probabilities, test.familiar, thresholds.by_label)
        error_rates.append(1 - test.is_correct[is_accepted].mean())

    assert 0.025 < np.mean(error_rates) < 0.05


def test_thresholds_reject_all_when_target_is_unreachable():
    confidence = np.r_[np.full(5, 0.99), np.full(95, 0.6)]
    targets = np.r_[np.zeros(5, int), np.arange(95) % 2]

    thresholds = select_thresholds(np.c_[confidence, 1 - confidence], targets, np.ones(100, bool), 0.05)

    assert min(thresholds.by_label) > 1


@pytest.mark.parametrize("target_error", [0.01, 0.05, 0.3])
def test_min_sample_count_is_smallest_with_binomial_bound_below_target(target_error):
    def compute_upper_bound(sample_count):
        return stats.binomtest(0, sample_count, alternative="less").proportion_ci(0.8).high

    sample_count = compute_min_sample_count(target_error)

    assert compute_upper_bound(sample_count) <= target_error < compute_upper_bound(sample_count - 1)


def test_threshold_note_states_required_clip_count():
    thresholds = select_thresholds_for(make_calibrated_predictions(40, logit_scale=30), 0.01)

    assert "at least 161 training clips" in thresholds.note
