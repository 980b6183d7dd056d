"""The quadratic scores that ridge regression can add, on synthetic features."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from earmark.core.components.classifiers.softmax import SoftmaxClassifier
from earmark.core.components.classifiers.subspaces import compute_subspace_scores, fit_subspaces
from earmark.core.components.extractors.base import FeatureBlock
from earmark.core.components.training_data import FitContext, TrainingSet

CLASS_COUNT = 4
FEATURE_COUNT = 395  # Six sections, and five columns that are left over.
CLASSIFIER = SoftmaxClassifier(penalty=0.05, subspace_weight=0.35)


def draw_training_set(seed, clip_count=400):
    """Return clips whose classes each vary along their own directions, which point at the other classes."""
    structure_rng = np.random.default_rng(0)
    means = 0.4 * structure_rng.normal(size=(CLASS_COUNT, FEATURE_COUNT))
    section_gains = structure_rng.normal(size=(CLASS_COUNT, CLASS_COUNT, 6))
    directions = means * section_gains[..., np.arange(FEATURE_COUNT) // 66]
    rng = np.random.default_rng(seed)
    targets = np.arange(clip_count) % CLASS_COUNT
    rows = means[targets] + np.vecmat(rng.normal(size=(clip_count, CLASS_COUNT)), directions[targets])
    rows += rng.normal(size=rows.shape)
    features = rows[:, None] + 0.3 * rng.normal(size=(clip_count, 2, FEATURE_COUNT))
    return TrainingSet(
        features=list(features.astype(np.float32)),
        targets=targets,
        cluster_ids=np.arange(clip_count) % 5,
        class_count=CLASS_COUNT,
    )


def fit_rows(rows, targets, fold_ids=None, class_count=CLASS_COUNT):
    fold_ids = np.full(len(targets), -1) if fold_ids is None else fold_ids
    return fit_subspaces(rows, targets, class_count, fold_ids, weight=1)


def stack_rows(training_set):
    """Return the mean and the contrast of each clip's two variants, (2, n_clips, n_features)."""
    return (np.float32([[0.5, 0.5], [0.5, -0.5]]) @ np.array(training_set.features)).swapaxes(0, 1)


def test_subspace_scores_match_gaussian_with_full_class_covariance():
    training_set = draw_training_set(1, clip_count=40)  # Ten clips of a class are within the rank.
    rows = stack_rows(training_set)
    queries = stack_rows(draw_training_set(2, clip_count=8))[0]
    state, _ = fit_rows(rows, training_set.targets)
    projection = np.pad(block_diag(*state["discriminants"]), ((0, 5), (0, 0)))
    log_distances = []
    for target in range(CLASS_COUNT):
        points = rows[0, training_set.targets == target] @ projection
        covariance = np.eye(points.shape[1]) + np.cov(points.T, bias=True) / 0.6
        offsets = queries @ projection - points.mean(axis=0)
        log_distances.append(np.log1p(np.vecdot(offsets, offsets @ np.linalg.inv(covariance))))
    expected = 0.9 * (np.mean(log_distances, axis=0) - log_distances).T

    np.testing.assert_allclose(compute_subspace_scores(state, queries), expected, atol=1e-3)


def test_subspace_held_out_scores_match_refitting():
    training_set = draw_training_set(1)
    rows = stack_rows(training_set)
    is_in_fold = training_set.cluster_ids == 2
    fold_state, _ = fit_rows(rows[:, ~is_in_fold], training_set.targets[~is_in_fold])

    _, scores = fit_rows(rows, training_set.targets, training_set.cluster_ids)

    np.testing.assert_allclose(
        scores[is_in_fold], compute_subspace_scores(fold_state, rows[0, is_in_fold]), atol=1e-2
    )


def test_subspace_scores_are_zero_with_one_clip_per_class():
    rows = stack_rows(draw_training_set(1, clip_count=CLASS_COUNT))
    state, _ = fit_rows(rows, np.arange(CLASS_COUNT))

    np.testing.assert_array_equal(compute_subspace_scores(state, rows[0]), 0)


def test_subspace_scores_are_zero_for_class_without_clips():
    training_set = draw_training_set(1, clip_count=40)
    rows = stack_rows(training_set)
    state, _ = fit_rows(rows, training_set.targets, class_count=CLASS_COUNT + 1)

    np.testing.assert_array_equal(compute_subspace_scores(state, rows[0])[:, -1], 0)


@pytest.mark.parametrize("has_blocks", [False, True])
def test_subspace_weight_lowers_error_on_classes_with_different_covariances(has_blocks):
    training_set = draw_training_set(1)
    test_set = draw_training_set(2)
    if has_blocks:
        blocks = (FeatureBlock(width=200, variant_count=1), FeatureBlock(width=195, variant_count=1))
        training_set = replace(
            training_set, features=[rows[:1] for rows in training_set.features], blocks=blocks
        )
    error_counts = []
    for classifier in (CLASSIFIER, CLASSIFIER.with_settings(subspace_weight=0)):
        scores = classifier.score_clips(classifier.fit(training_set, FitContext()), test_set.features)
        error_counts.append((scores.argmax(axis=1) != test_set.targets).sum())

    assert error_counts[0] < 0.5 * error_counts[1]


@pytest.mark.parametrize("scaling", ["standard", "range", "none"])
@pytest.mark.parametrize("noise_deviation", [0, 1e-3, 1e3])
@pytest.mark.parametrize("clip_count", [8, 400])
def test_ridge_scores_are_finite_for_degenerate_features(scaling, noise_deviation, clip_count):
    training_set = draw_training_set(1, clip_count)
    offsets = noise_deviation * np.random.default_rng(0).normal(size=(clip_count, 2, 1))
    features = list(np.full((clip_count, 2, 150), 50 + offsets, np.float32))
    classifier = CLASSIFIER.with_settings(scaling=scaling, penalty=1e-6)

    _, scores = classifier.fit_with_held_out(
        replace(training_set, features=features), training_set.cluster_ids, FitContext()
    )

    assert np.isfinite(scores).all()
