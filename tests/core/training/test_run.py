"""A run's summary describes the model that was saved."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.predictions import create_two_run_corpus
from sklearn import metrics as sklearn_metrics

from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import Model
from earmark.data.runs import get_model_path, load_run


@pytest.fixture(scope="module")
def two_run_corpus(tmp_path_factory):
    return create_two_run_corpus(tmp_path_factory.mktemp("runs"))


@pytest.fixture
def run(two_run_corpus):
    return load_run(two_run_corpus, 1)


def test_summary_scores_positive_label(run):
    is_case = run.test.targets == 0
    is_predicted_case = run.test.predicted_classes == 0

    summary = replace(run, positive_label="case").summary()

    assert summary["sensitivity"] == pytest.approx(sklearn_metrics.recall_score(is_case, is_predicted_case))
    assert summary["specificity"] == pytest.approx(sklearn_metrics.recall_score(~is_case, ~is_predicted_case))
    assert summary["auc"] == pytest.approx(
        sklearn_metrics.roc_auc_score(is_case, run.test.probabilities[:, 0])
    )


@pytest.mark.parametrize("key", ["sensitivity", "specificity", "auc"])
def test_summary_has_no_binary_scores_without_positive_label(run, key):
    assert run.summary()[key] is None


def test_summary_reports_coverage_of_saved_threshold(two_run_corpus, run):
    threshold = Model.from_bytes(get_model_path(two_run_corpus, 1).read_bytes()).thresholds.overall
    is_accepted = run.test.familiar & (run.test.confidence >= threshold)

    assert run.summary()["threshold"] == threshold
    assert run.summary()["coverage"] == pytest.approx(is_accepted.mean())


def test_summary_replaces_nan_with_none(run):
    unfamiliar_test = replace(run.test, familiar=np.zeros(len(run.test), bool))

    assert replace(run, test=unfamiliar_test).summary()["accepted_error"] is None


def test_summary_includes_component_keys(run):
    artifacts = {"zone": np.array([0, 1, 2, 2])}

    cascade_run = replace(run, recipe_json=create_recipe("cascade").to_json(), artifacts=artifacts)

    assert cascade_run.summary()["deferred"] == 0.25


def test_summary_tolerates_uninstalled_component(run):
    recipe_json = run.recipe_json | {"classifier": run.recipe_json["classifier"] | {"name": "uninstalled"}}

    summary = replace(run, recipe_json=recipe_json, artifacts={"values": np.zeros(1)}).summary()

    assert summary == run.summary()


def test_with_target_error_selects_new_thresholds(run):
    assert run.with_target_error(0.6).compute_acceptance_mask().sum() > run.compute_acceptance_mask().sum()


def test_with_target_error_keeps_omitted_value(run):
    thresholds = run.with_target_error(None, per_label=True).select_thresholds()

    assert (thresholds.target_error, thresholds.per_label) == (0.2, True)


def test_acceptance_mask_at_zero_confidence_rejects_only_unfamiliar_clips(run):
    np.testing.assert_array_equal(run.compute_acceptance_mask(min_confidence=0.0), run.test.familiar)
