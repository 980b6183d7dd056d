"""The classifiers against scikit-learn, finite differences and textbook recurrences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier, SGDRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from earmark.core.components.classifiers.delta import DeltaClassifier
from earmark.core.components.classifiers.knn import KnnClassifier
from earmark.core.components.classifiers.mlp import MlpClassifier
from earmark.core.components.classifiers.softmax import SoftmaxClassifier
from earmark.core.components.classifiers.svm import SvmClassifier
from earmark.core.components.extractors.base import FeatureBlock
from earmark.core.components.training_data import FitContext, TrainingSet

CLIP_COUNT = 60
FOLD_IDS = np.arange(CLIP_COUNT) // 20


def make_training_set(feature_count=6, class_count=3, variant_count=1, separation=1, seed=1):
    targets = np.arange(CLIP_COUNT) % class_count
    noise = np.random.default_rng(seed).normal(size=(CLIP_COUNT, variant_count, feature_count))
    features = noise + separation * np.eye(class_count, feature_count)[targets][:, None]
    return TrainingSet(
        features=list(features.astype(np.float32)),
        targets=targets,
        cluster_ids=np.arange(CLIP_COUNT),
        class_count=class_count,
    )


def fit_and_score(classifier, training_set, rows):
    return classifier.score_rows(classifier.fit(training_set, FitContext()), rows)


@pytest.fixture
def _visit_rows_in_order(monkeypatch):
    monkeypatch.setattr(
        "earmark.core.components.classifiers.linear_base.create_epoch_sampler",
        lambda row_weights, seed: lambda *epochs: np.tile(np.arange(len(row_weights)), len(epochs)),
    )


@pytest.mark.usefixtures("_visit_rows_in_order")
def test_softmax_sgd_matches_sklearn_step_for_step():
    training_set = make_training_set(class_count=2)
    rows = np.concatenate(training_set.features).astype(float)
    classifier = SoftmaxClassifier(solver="sgd", rate=0.05, epochs=3, scaling="none", initial_spread=0)
    # Both softmax units move, so their difference is logistic regression at twice the learning rate.
    reference = SGDClassifier(
        "log_loss", penalty=None, learning_rate="constant", eta0=0.1, max_iter=3, tol=None, shuffle=False
    ).fit(rows, training_set.targets)

    scores = fit_and_score(classifier, training_set, rows)

    np.testing.assert_allclose(scores[:, 1] - scores[:, 0], reference.decision_function(rows), atol=1e-6)


@pytest.mark.usefixtures("_visit_rows_in_order")
def test_delta_rule_matches_sklearn_step_for_step():
    training_set = make_training_set()
    rows = np.concatenate(training_set.features).astype(float)
    classifier = DeltaClassifier(rate=0.01, epochs=3, scaling="none", initial_spread=0)
    reference = SGDRegressor(
        penalty=None, learning_rate="constant", eta0=0.01, max_iter=3, tol=None, shuffle=False
    ).fit(rows, (training_set.targets == 2).astype(float))

    np.testing.assert_allclose(
        fit_and_score(classifier, training_set, rows)[:, 2], reference.predict(rows), atol=1e-6
    )


def test_softmax_sgd_converges_to_multinomial_regression():
    training_set = make_training_set(feature_count=3)
    rows = np.concatenate(training_set.features)
    expected = LogisticRegression(alpha=1e-8).fit(rows, training_set.targets).predict_proba(rows)

    scores = fit_and_score(SoftmaxClassifier(solver="sgd", rate=0.002, epochs=600), training_set, rows)

    assert np.abs(softmax(scores, axis=1) - expected).mean() < 0.02


def test_softmax_lbfgs_matches_logistic_regression():
    training_set = make_training_set()
    rows = np.concatenate(training_set.features)
    reference = LogisticRegression(alpha=2, tol=1e-8).fit(rows, training_set.targets)
    expected = reference.predict_proba(rows)

    scores = fit_and_score(SoftmaxClassifier(solver="lbfgs", penalty=2, scaling="none"), training_set, rows)

    np.testing.assert_allclose(softmax(scores, axis=1), expected, atol=2e-3)


def compute_reference_ridge_scores(training_set, penalty, is_fitted):
    """Return the scores of all clips from scikit-learn's ridge regression with an unpenalized intercept."""
    features = np.array(training_set.features, float)
    _, variant_count, feature_count = features.shape
    responses = np.eye(3)[training_set.targets[is_fitted].repeat(variant_count)] - 1 / 3
    ridge = Ridge(penalty * feature_count).fit(
        np.concatenate(features[is_fitted]), responses, 1 / variant_count
    )
    return ridge.predict(features.mean(axis=1))


def compute_reference_held_out_scores(training_set, penalty):
    return np.concatenate(
        [
            compute_reference_ridge_scores(training_set, penalty, fold_id != FOLD_IDS)[fold_id == FOLD_IDS]
            for fold_id in range(3)
        ]
    )


@pytest.fixture(params=[6, 200], ids=["primal", "dual"])
def ridge_set(request):
    training_set = make_training_set(feature_count=request.param, variant_count=2)
    # The offset makes the scores depend on the bias.
    return replace(training_set, features=[rows + np.float32(0.3) for rows in training_set.features])


def test_ridge_matches_sklearn(ridge_set):
    classifier = SoftmaxClassifier(penalty=0.1, scaling="none")
    expected = compute_reference_ridge_scores(ridge_set, 0.1, FOLD_IDS >= 0)

    state = classifier.fit(ridge_set, FitContext())

    np.testing.assert_allclose(classifier.score_clips(state, ridge_set.features), expected, atol=2e-3)


def test_ridge_held_out_scores_match_refitting(ridge_set):
    classifier = SoftmaxClassifier(penalty=0.1, scaling="none")

    _, scores = classifier.fit_with_held_out(ridge_set, FOLD_IDS, FitContext())

    # The tolerance covers the small penalty on the bias, which the reference does not have.
    np.testing.assert_allclose(scores, compute_reference_held_out_scores(ridge_set, 0.1), atol=7e-3)


def test_ridge_with_sampled_contrasts_approximates_full_fit():
    rng = np.random.default_rng(0)
    targets = np.arange(1200) % 3
    # Each variant perturbs another feature, so omitting any contrast would change the weights.
    variants = np.eye(5)[targets, None] + 2 * np.eye(5) * rng.normal(size=(1200, 5, 1))
    training_set = TrainingSet(
        features=list(variants.astype(np.float32)), targets=targets, cluster_ids=targets, class_count=3
    )
    classifier = SoftmaxClassifier(penalty=0.1, scaling="none")
    expected = compute_reference_ridge_scores(training_set, 0.1, targets >= 0)

    state = classifier.fit(training_set, FitContext())

    np.testing.assert_allclose(classifier.score_clips(state, training_set.features), expected, atol=0.08)


@pytest.fixture
def block_sets():
    """Return a weakly informative block, a strongly informative one with two variants, and both joined."""
    weak_set = make_training_set(feature_count=5, separation=1.5, seed=2)
    strong_set = make_training_set(feature_count=4, variant_count=2, separation=2, seed=3)
    joined_features = [
        np.concatenate(pair, axis=None)[None]
        for pair in zip(weak_set.features, strong_set.features, strict=True)
    ]
    blocks = (FeatureBlock(width=5, variant_count=1, penalty=8), FeatureBlock(width=4, variant_count=2))
    return weak_set, strong_set, replace(weak_set, features=joined_features, blocks=blocks)


def test_ridge_blocks_match_weighted_separate_fits(block_sets):
    weak_set, strong_set, joined_set = block_sets
    penalized_sets = [(weak_set, 0.8), (strong_set, 0.1)]
    held_out_scores = [compute_reference_held_out_scores(*arguments) for arguments in penalized_sets]
    fitted_scores = [
        compute_reference_ridge_scores(*arguments, FOLD_IDS >= 0) for arguments in penalized_sets
    ]
    classifier = SoftmaxClassifier(penalty=0.1, scaling="none")

    state, scores = classifier.fit_with_held_out(joined_set, FOLD_IDS, FitContext())

    weights = state["block_weights"]
    np.testing.assert_allclose(scores, np.average(held_out_scores, 0, weights), atol=2e-3)
    np.testing.assert_allclose(
        classifier.score_clips(state, joined_set.features), np.average(fitted_scores, 0, weights), atol=2e-3
    )


def test_ridge_gives_little_weight_to_uninformative_block():
    informative_set = make_training_set(feature_count=5, separation=3, seed=2)
    rng = np.random.default_rng(0)
    features = [np.c_[rng.normal(size=(1, 5)), rows].astype(np.float32) for rows in informative_set.features]
    blocks = (FeatureBlock(width=5, variant_count=1),) * 2
    joined_set = replace(informative_set, features=features, blocks=blocks)

    state = SoftmaxClassifier().fit(joined_set, FitContext())

    assert state["block_weights"][0] < 0.2


def test_ridge_weights_blocks_equally_without_held_out_clips(block_sets):
    state, _ = SoftmaxClassifier().fit_with_held_out(block_sets[-1], np.full_like(FOLD_IDS, -1), FitContext())

    np.testing.assert_allclose(state["block_weights"], 0.5)


def test_ridge_blocks_keep_separate_scaling(block_sets):
    weak_set, strong_set, joined_set = block_sets
    separate_scores = []
    for training_set, penalty in [(weak_set, 0.8), (strong_set, 0.1)]:
        classifier = SoftmaxClassifier(penalty=penalty)
        state = classifier.fit(training_set, FitContext())
        separate_scores.append(classifier.score_clips(state, training_set.features))

    state = SoftmaxClassifier(penalty=0.1).fit(joined_set, FitContext())

    scores = SoftmaxClassifier().score_clips(state, joined_set.features)
    np.testing.assert_allclose(scores, np.average(separate_scores, 0, state["block_weights"]), atol=1e-5)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_mlp_gradients_match_finite_differences(activation):
    rng = np.random.default_rng(0)
    classifier = MlpClassifier(hidden=(4, 3), activation=activation)
    rows = rng.normal(size=(5, 2))
    one_hot_targets = np.eye(2)[[0, 1, 1, 0, 1]]
    layers = [rng.normal(size=shape) for shape in [(3, 4), (5, 3), (4, 2)]]

    def compute_loss():
        logits = classifier.compute_activations(layers, rows)[-1]
        return -(one_hot_targets * log_softmax(logits, axis=1)).sum() / len(rows)

    for layer, gradient in zip(
        layers, classifier.compute_gradients(layers, rows, one_hot_targets), strict=True
    ):
        for index in np.ndindex(layer.shape):
            initial_loss = compute_loss()
            layer[index] += 1e-7
            assert (compute_loss() - initial_loss) / 1e-7 == pytest.approx(gradient[index], abs=1e-4)


def test_svm_state_reproduces_sklearn_decision_function():
    training_set = make_training_set(class_count=2)
    rows = np.concatenate(training_set.features)
    expected = SVC(kernel="sigmoid", gamma=0.3 / 6).fit(rows, training_set.targets).decision_function(rows)

    scores = fit_and_score(SvmClassifier(kernel="sigmoid", scaling="none"), training_set, rows)

    np.testing.assert_allclose(scores[:, 1], expected, atol=1e-3)


def test_knn_matches_sklearn_predictions():
    training_set = make_training_set(class_count=2)
    rows = np.concatenate(training_set.features)
    expected = KNeighborsClassifier(5).fit(rows, training_set.targets).predict(rows + 0.3)

    scores = fit_and_score(KnnClassifier(scaling="none"), training_set, rows + 0.3)

    np.testing.assert_array_equal(scores.argmax(axis=1), expected)
