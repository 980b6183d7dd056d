"""The acceptance rule, and the decision that it leads to."""

import numpy as np
import pytest
from scipy.special import bdtr

from earmark.core.inference.model import Answer, Decision
from earmark.core.inference.thresholds import Thresholds, compute_acceptance_mask, compute_binomial_p_values

PROBABILITIES = np.array([[0.9, 0.1], [0.7, 0.3], [0.3, 0.7], [1.0, 0.0]])
FAMILIAR = np.array([True, True, True, False])


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        (0.7, [True, True, True, False]),
        (0.8, [True, False, False, False]),
        ((0.8, 0.6), [True, False, True, False]),
    ],
)
def test_acceptance_mask_applies_threshold_of_predicted_label(threshold, expected):
    assert compute_acceptance_mask(PROBABILITIES, FAMILIAR, threshold).tolist() == expected


def test_thresholds_keep_stored_keys():
    stored = {"target_error": 0.1, "per_label": True, "by_label": [0.8, 0.6], "note": "text"}

    assert Thresholds.from_json(stored).to_json() == stored


@pytest.mark.parametrize(
    ("accepted", "familiar", "expected_decision", "expected_verdict"),
    [
        (True, True, Decision.ACCEPTED, "dog"),
        (False, True, Decision.UNCERTAIN, "not sure"),
        (False, False, Decision.UNFAMILIAR, "not one of these"),
    ],
)
def test_answer_derives_decision_from_flags(accepted, familiar, expected_decision, expected_verdict):
    answer = Answer("dog", 1.0, accepted, familiar, {"dog": 1.0})

    assert answer.decision is expected_decision
    assert answer.verdict == expected_verdict


@pytest.mark.parametrize("error_rate", [1e-9, 0.05, 0.9])
@pytest.mark.parametrize("observed_rate", [0, 0.05, 1])
def test_compute_binomial_p_values_matches_scipy(error_rate, observed_rate):
    is_error = np.random.default_rng(0).random(5000) < observed_rate

    expected = bdtr(np.cumsum(is_error), np.arange(1, 5001), error_rate)

    np.testing.assert_allclose(compute_binomial_p_values(is_error, error_rate), expected, atol=1e-8)
