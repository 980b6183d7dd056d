"""The settings of the nearest-template classifier."""

import numpy as np
import pytest

from earmark.core.components.classifiers.dtw import DtwClassifier
from earmark.core.components.training_data import FitContext, TrainingSet

LEGACY_SETTINGS = DtwClassifier.get_legacy_values()


def make_training_set(features, targets):
    return TrainingSet(
        features=list(features),
        targets=np.array(targets),
        cluster_ids=np.arange(len(targets)),
        class_count=max(targets) + 1,
    )


def make_random_features(clip_count, variant_count=1):
    rng = np.random.default_rng(0)
    frame_counts = rng.integers(1, 40, clip_count)
    return [rng.normal(size=(variant_count, count, 3)).astype(np.float32) for count in frame_counts]


def test_fit_with_held_out_equals_separate_fits():
    training_set = make_training_set(make_random_features(24, variant_count=2), [0, 1, 2] * 8)
    fold_ids = np.resize([0, 1, -1, 1], 24)
    classifier = DtwClassifier(templates=4)
    fold_state = classifier.fit(training_set.select_clips(np.flatnonzero(fold_ids != 1)), FitContext())
    expected = classifier.score_clips(fold_state, training_set.features)[fold_ids == 1]

    state, scores = classifier.fit_with_held_out(training_set, fold_ids, FitContext())

    np.testing.assert_allclose(scores[fold_ids == 1], expected, rtol=1e-4)
    np.testing.assert_equal(state, classifier.fit(training_set, FitContext()))


@pytest.mark.parametrize(("nearest", "expected_distances"), [(1, [1, 2]), (2, [2, 2]), (9, [4, 2])])
def test_score_clips_averages_nearest_templates(nearest, expected_distances):
    training_set = make_training_set(np.float32([1, 3, 8, -2]).reshape(4, 1, 1, 1), [0, 0, 0, 1])
    classifier = DtwClassifier(**LEGACY_SETTINGS | {"nearest": nearest})
    state = classifier.fit(training_set, FitContext())
    expected = -np.log(np.array(expected_distances) / (2 * state["spread"]) + 0.01)

    (scores,) = classifier.score_clips(state, [np.zeros((1, 1, 1), np.float32)])

    np.testing.assert_allclose(scores, expected, rtol=1e-4)


def test_score_clips_ignores_offset_and_gain_with_full_mean_removal():
    *features, query = make_random_features(9)
    classifier = DtwClassifier(mean_removal=1)
    state = classifier.fit(make_training_set(features, [0, 1] * 4), FitContext())

    original, altered = classifier.score_clips(state, [query, 3 * query + np.float32([5, -2, 1])])

    np.testing.assert_allclose(altered, original, rtol=1e-3)


def test_score_clips_ignores_leading_silence():
    features = [np.abs(sequences) + np.float32([20, 0, 0]) for sequences in make_random_features(9)]
    query = max(features, key=np.size)
    classifier = DtwClassifier()
    state = classifier.fit(
        make_training_set([rows[:, ::-1] for rows in features], [0, 1, 2] * 3), FitContext()
    )

    short, long = classifier.score_clips(
        state, [np.pad(query, ((0, 0), (count, 0), (0, 0))) for count in (1, 40)]
    )

    np.testing.assert_allclose(long, short, rtol=0.05)
