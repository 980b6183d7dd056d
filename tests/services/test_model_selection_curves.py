"""Scores as a function of one setting, and of the number of training clips."""

import pytest
from helpers.factories import import_demo_clips

from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.runs import list_run_ids
from earmark.services.model_selection import compute_sample_size_curve, sweep_setting


@pytest.fixture(scope="module")
def demo_corpus(tmp_path_factory):
    return import_demo_clips(CorpusStore(tmp_path_factory.mktemp("demo")))


@pytest.fixture(scope="module")
def trials_by_value(demo_corpus):
    return dict(sweep_setting(demo_corpus, create_recipe("stft", {"epochs": 20}), "divisions"))


@pytest.fixture(scope="module")
def scores_by_size(demo_corpus):
    return dict(compute_sample_size_curve(demo_corpus, create_recipe("mfcc")))


def test_sweep_defaults_to_declared_values(trials_by_value):
    assert list(trials_by_value) == [15, 35, 70, 155]


def test_sweep_scores_depend_on_value(trials_by_value):
    assert len({trial.score.value for trial in trials_by_value.values()}) > 1


def test_sample_size_curve_doubles_clip_count(scores_by_size):
    assert list(scores_by_size) == [32, 64, 120, 240]


def test_sample_size_curve_increases(scores_by_size):
    assert scores_by_size[32].value < scores_by_size[240].value


@pytest.mark.usefixtures("trials_by_value", "scores_by_size")
def test_curves_store_no_run(demo_corpus):
    assert list_run_ids(demo_corpus) == []
