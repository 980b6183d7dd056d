"""Metrics agree with scikit-learn, and their intervals allow for rare labels."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.predictions import make_calibrated_predictions, make_predictions
from sklearn import metrics as sklearn_metrics
from sklearn.calibration import calibration_curve

from earmark.core.evaluation.metrics import (
    compute_balanced_accuracy,
    compute_binary_scores,
    compute_calibration_error,
    compute_confusion_matrix,
    compute_group_vote_accuracy,
    compute_macro_f1,
    compute_precision,
    compute_recall,
    compute_reliability_curve,
    estimate_auc,
    estimate_overall_accuracy,
)
from earmark.core.evaluation.predictions import PredictionSet

PREDICTIONS = make_calibrated_predictions(500)
VOTES = make_predictions([0, 0, 1, 1], [[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.9, 0.1]])


def make_one_hot_predictions(targets, is_correct, cluster_ids):
    return make_predictions(targets, np.eye(3)[np.where(is_correct, targets, (targets + 1) % 2)], cluster_ids)


@pytest.mark.parametrize(
    ("metric", "reference_metric"),
    [(compute_balanced_accuracy, sklearn_metrics.recall_score), (compute_macro_f1, sklearn_metrics.f1_score)],
)
def test_macro_average_matches_sklearn(metric, reference_metric):
    expected = reference_metric(PREDICTIONS.targets, PREDICTIONS.predicted_classes, average="macro")

    assert metric(PREDICTIONS).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "reference_metric"),
    [(compute_precision, sklearn_metrics.precision_score), (compute_recall, sklearn_metrics.recall_score)],
)
def test_class_metric_matches_sklearn(metric, reference_metric):
    expected = reference_metric(PREDICTIONS.targets, PREDICTIONS.predicted_classes, average=None)[2]

    assert metric(PREDICTIONS, 2).value == pytest.approx(expected)


def test_confusion_matrix_matches_sklearn():
    expected = sklearn_metrics.confusion_matrix(PREDICTIONS.targets, PREDICTIONS.predicted_classes)

    np.testing.assert_array_equal(compute_confusion_matrix(PREDICTIONS), expected)


def test_reliability_curve_matches_sklearn():
    expected = calibration_curve(
        PREDICTIONS.is_correct, PREDICTIONS.confidence, n_bins=10, strategy="uniform"
    )

    curve = compute_reliability_curve(PREDICTIONS.confidence, PREDICTIONS.is_correct)

    np.testing.assert_allclose((curve.accuracies, curve.mean_confidences), expected)


def test_auc_matches_sklearn():
    predictions = make_calibrated_predictions(300, class_count=2)
    expected = sklearn_metrics.roc_auc_score(predictions.targets, predictions.probabilities[:, 1])

    auc = estimate_auc(predictions, 1)

    assert auc.value == pytest.approx(expected)
    assert auc.low < expected


def test_calibration_error_averages_bin_gaps():
    confidence = np.array([0.95, 0.95, 0.55, 0.55])

    assert compute_calibration_error(confidence, np.array([1, 1, 1, 0])) == pytest.approx(0.05)


def test_group_vote_sums_probabilities():
    assert compute_group_vote_accuracy(VOTES, np.array(list("aabb"))).value == 0.5


def test_group_vote_is_undefined_for_mixed_groups():
    assert compute_group_vote_accuracy(VOTES, np.array(list("abab"))) is None


def test_binary_scores_merge_other_labels():
    predictions = make_one_hot_predictions(np.array([2, 2, 0, 1]), [True, False, False, False], np.arange(4))

    scores = compute_binary_scores(predictions, 2)

    assert scores.sensitivity.value == 0.5
    assert scores.specificity.value == 1


@pytest.mark.parametrize("is_rare_correct", [False, True])
@pytest.mark.parametrize("cluster_count", [1, 3])
@pytest.mark.parametrize(
    ("metric", "rare_weight"), [(estimate_overall_accuracy, 1 / 31), (compute_balanced_accuracy, 1 / 3)]
)
def test_rare_label_moves_interval_by_its_weight(metric, rare_weight, cluster_count, is_rare_correct):
    rng = np.random.default_rng(0)
    held_out = make_one_hot_predictions(np.arange(120) % 2, rng.random(120) < 0.9, np.arange(120) // 30)
    rows = np.arange(30)
    common = make_one_hot_predictions(rows % 2, rows > 1, rows * cluster_count // 30)
    rare = make_one_hot_predictions(np.array([2]), [is_rare_correct], np.array([99]))
    combined = PredictionSet.concatenate([common, replace(rare, clip_ids=np.array([99]))])
    common_low = metric(common, held_out).low

    assert common_low - rare_weight <= metric(combined, held_out).low <= common_low


def test_balanced_accuracy_interval_covers_true_value_with_rare_label():
    rng = np.random.default_rng(0)
    targets = np.r_[np.arange(60) % 2, 2, 2]
    recalls = np.array([0.9, 0.9, 0.5])
    covered_count = 0
    for _ in range(200):
        predictions = make_one_hot_predictions(
            targets, rng.random(62) < recalls[targets], np.arange(62) // 10
        )
        estimate = compute_balanced_accuracy(predictions)
        covered_count += estimate.low <= recalls.mean() <= estimate.high

    assert covered_count >= 190
