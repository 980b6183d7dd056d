"""Stopping, resuming, cancelling and divergence of the iterative classifiers."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers.factories import import_tone_clips

from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.core.progress import ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.runs import list_run_ids
from earmark.services.splitting import create_split
from earmark.services.training import resume_run, train_recipe

STOP_EPOCH = 7
METHOD_NAMES = ["psd-mlp", "dwt"]


class EpochTracker(ProgressCallback):
    has_reached_stop_epoch = False

    def on_epoch(self, metrics):
        self.has_reached_stop_epoch = metrics.epoch >= STOP_EPOCH


class StopAfterEpoch(EpochTracker):
    def should_stop_early(self):
        return self.has_reached_stop_epoch


class CancelAfterEpoch(EpochTracker):
    def is_cancelled(self):
        return self.has_reached_stop_epoch


@pytest.fixture(scope="module", params=METHOD_NAMES)
def runs(request, tmp_path_factory):
    corpus = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("corpus")))
    create_split(corpus, SplitConfig(validation_fraction=0.2))
    stopped = train_recipe(corpus, create_recipe(request.param, {"epochs": 50}), callback=StopAfterEpoch())
    return SimpleNamespace(
        stopped=stopped,
        resumed=resume_run(corpus, stopped, 20 - STOP_EPOCH),
        uninterrupted=train_recipe(corpus, create_recipe(request.param, {"epochs": 20})),
    )


def test_stopped_run_records_completed_epochs(runs):
    assert runs.stopped.overrides == {"classifier.epochs": STOP_EPOCH}


def test_learning_curve_includes_validation_error(runs):
    assert runs.stopped.learning_curve[-1].validation_error is not None


def test_learning_curve_error_decreases(runs):
    assert runs.resumed.learning_curve[-1].error < runs.resumed.learning_curve[0].error


def test_resumed_curve_equals_uninterrupted_curve(runs):
    assert runs.resumed.learning_curve == runs.uninterrupted.learning_curve


def test_resumed_probabilities_equal_uninterrupted_probabilities(runs):
    np.testing.assert_allclose(
        runs.resumed.test.probabilities, runs.uninterrupted.test.probabilities, atol=1e-6
    )


@pytest.mark.parametrize("method_name", METHOD_NAMES)
def test_cancelled_training_stores_no_run(tone_corpus, method_name):
    with pytest.raises(CancelledError):
        train_recipe(tone_corpus, create_recipe(method_name), callback=CancelAfterEpoch())

    assert list_run_ids(tone_corpus) == []


def test_train_reports_divergence(tone_corpus):
    with pytest.raises(EarmarkError, match=r"diverged at a rate of 0\.25"):
        train_recipe(tone_corpus, create_recipe("dwt", {"classifier": "delta", "rate": 0.25}))
