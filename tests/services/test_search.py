"""A search over a list of methods is nested cross-validation, and a stop keeps finished work."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers.factories import import_tone_clips
from helpers.predictions import FAST_RECIPE

from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.training.trials import run_trial
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.runs import list_run_ids, load_run
from earmark.reporting.search_summaries import format_search_outcome, format_stopped_repeats
from earmark.services import model_selection
from earmark.services.model_selection import save_best_trial, search_methods
from earmark.services.repeats import train_repeats
from earmark.services.splitting import create_split
from earmark.services.training import load_dataset, train_recipe

METHODS = ("normal-transform", "hfcc-knn")


class CancelAfterFirstResult(ProgressCallback):
    def __init__(self):
        self.results = []

    def is_cancelled(self):
        return bool(self.results)


@pytest.fixture(scope="module")
def random_label_directory(tmp_path_factory):
    """With random labels, the folds disagree about the best method."""
    corpus = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("search")), speakers=6, split=False)
    clips = corpus.list_clips()
    labels = np.random.default_rng(0).permutation([clip.label for clip in clips]).tolist()
    set_labels(corpus, {clip.id: label for clip, label in zip(clips, labels, strict=True)})
    create_split(corpus, SplitConfig(leave_group_out=True))
    return corpus.directory


@pytest.fixture
def folds_corpus(random_label_directory, tmp_path):
    return CorpusStore(shutil.copytree(random_label_directory, tmp_path / "search"))


def test_search_methods_tests_each_folds_own_choice(folds_corpus):
    run, trials = search_methods(folds_corpus, None, methods=[*METHODS, METHODS[0].upper()])
    plain_runs = {name: train_recipe(folds_corpus, create_recipe(name)) for name in METHODS}

    assert sorted(trial.title for trial in trials) == sorted(METHODS)
    assert set(run.fold_methods) == set(METHODS)
    for fold_id, name in enumerate(run.fold_methods):
        inner_scores = {}
        for other_name, plain_run in plain_runs.items():
            held_out = plain_run.held_out.select_fold(fold_id)
            recalls = [held_out.is_correct[held_out.targets == target].mean() for target in range(3)]
            inner_scores[other_name] = np.mean(recalls)
        assert inner_scores[name] == pytest.approx(max(inner_scores.values()))
        expected_probabilities = plain_runs[name].test.select_fold(fold_id).probabilities
        np.testing.assert_allclose(run.test.select_fold(fold_id).probabilities, expected_probabilities)
    assert "Nested cross-validation over 2 candidates" in format_search_outcome(run)
    assert json.dumps(load_run(folds_corpus, run.id).search_trials) == json.dumps(run.search_trials)


def test_run_trial_ranks_fold_without_its_test_labels(folds_corpus):
    dataset, _ = load_dataset(folds_corpus)
    test_indices = set(dataset.folds[0].test.tolist())
    clips = [
        clip._replace(label="low") if index in test_indices else clip
        for index, clip in enumerate(dataset.clips)
    ]

    original, relabeled = (
        run_trial(item, create_recipe(METHODS[0]), 0, NULL_CALLBACK, is_nested=True).fold_ranking_keys
        for item in (dataset, replace(dataset, clips=clips))
    )

    assert relabeled[0] == original[0]
    assert relabeled[1] != original[1]


def test_search_methods_rejects_unknown_method(folds_corpus):
    with pytest.raises(EarmarkError, match="no method called 'nothing'"):
        search_methods(folds_corpus, None, methods=["quick", "nothing"])


def test_search_methods_reports_failed_method(folds_corpus, monkeypatch):
    def fail_for_first_method(dataset, recipe, *arguments, **options):
        if recipe.name == METHODS[0]:
            raise EarmarkError("It diverged.")
        return run_trial(dataset, recipe, *arguments, **options)

    monkeypatch.setattr(model_selection, "run_trial", fail_for_first_method)

    run, _ = search_methods(folds_corpus, None, methods=METHODS)

    assert f"The search left out {METHODS[0]}. It diverged." in run.doubts


def test_save_best_trial_finishes_stopped_search_on_same_split_only(folds_corpus):
    callback = CancelAfterFirstResult()
    with pytest.raises(CancelledError):
        search_methods(
            folds_corpus, None, methods=METHODS, callback=callback, on_trial=callback.results.append
        )
    assert list_run_ids(folds_corpus) == []

    assert save_best_trial(folds_corpus, callback.results).method == METHODS[0]

    create_split(folds_corpus, SplitConfig(fold_count=3))
    with pytest.raises(EarmarkError, match="have changed"):
        save_best_trial(folds_corpus, callback.results)


def test_train_repeats_reports_runs_stored_before_stop(folds_corpus):
    callback = CancelAfterFirstResult()

    with pytest.raises(CancelledError):
        train_repeats(
            folds_corpus, FAST_RECIPE, seeds=[4, 5], callback=callback, on_run=callback.results.append
        )

    assert list_run_ids(folds_corpus) == [1]
    assert (
        format_stopped_repeats(callback.results) == "Stopped. 1 finished repeat was stored: run 1 (seed 4)."
    )
