"""No fitted state and no selection depends on a test clip."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers.predictions import FAST_RECIPE

from earmark.core.components.training_data import FitContext
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.core.training.cross_validation import evaluate_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.edits import accept_suggestions, confirm_labels, set_labels
from earmark.data.runs import list_run_ids, load_comparison_groups
from earmark.data.splits import get_current_split
from earmark.services import model_selection
from earmark.services.labeling import find_suspect_labels
from earmark.services.splitting import create_split
from earmark.services.training import load_dataset, train_recipe


@pytest.fixture
def three_candidates(monkeypatch):
    recipes = [create_recipe(method) for method in ("cellular", "mfcc", "hfcc-knn")]
    monkeypatch.setattr(
        model_selection, "iterate_search_candidates", lambda _weights_directory: iter(recipes)
    )


def replace_test_clips(dataset):
    """Give the first fold's test clips another waveform, label, duration and level, in the same clusters."""
    fold = dataset.folds[0]
    clips = list(dataset.clips)
    for index in fold.test:
        clip = clips[index]
        clips[index] = clips[fold.train[0]]._replace(
            id=clip.id,
            group=clip.group,
            source_recording_sha256=clip.source_recording_sha256,
            duplicate_group_id=clip.duplicate_group_id,
            active_s=9,
            peak=1e-4,
        )
    return replace(dataset, clips=clips)


def make_labels_unconfirmed(corpus):
    labels_by_id = {clip.id: clip.label for clip in corpus.list_clips()[::3]}
    set_labels(corpus, dict.fromkeys(labels_by_id))
    accept_suggestions(corpus, labels_by_id)
    return set(labels_by_id)


def list_search_results(corpus):
    return [(trial.title, trial.ranking_key) for trial in model_selection.search_methods(corpus, 5)[1]]


@pytest.mark.parametrize(
    "config", [SplitConfig(test_fraction=0.5), SplitConfig(fold_count=4)], ids=["test", "folds"]
)
def test_shuffled_labels_score_at_chance(demo, config):
    clips = demo.list_clips()
    shuffled_labels = np.random.default_rng(0).permutation([clip.label for clip in clips]).tolist()
    set_labels(demo, {clip.id: label for clip, label in zip(clips, shuffled_labels, strict=True)})
    create_split(demo, config)

    run = train_recipe(demo, create_recipe("quick"))

    assert run.accuracy.low < 1 / 8 < run.accuracy.high
    assert run.cross_validation.low < 1 / 8
    assert run.compute_acceptance_mask().mean() < 0.02


@pytest.mark.parametrize(
    "config",
    [SplitConfig(), SplitConfig(validation_fraction=0.2), SplitConfig(fold_count=3)],
    ids=["test", "validation", "folds"],
)
@pytest.mark.parametrize(
    ("method", "overrides"),
    [("quick", {}), ("dwt", {"epochs": 5}), ("cascade", {}), ("mfcc", {"augmenter": "blend", "fill": 2})],
)
def test_evaluate_recipe_fits_independently_of_test_clips(tone_corpus, config, method, overrides):
    create_split(tone_corpus, config)
    dataset = load_dataset(tone_corpus)[0]
    recipe = create_recipe(method).with_overrides(overrides)

    expected = evaluate_recipe(dataset, recipe, FitContext())
    actual = evaluate_recipe(replace_test_clips(dataset), recipe, FitContext())

    assert not np.array_equal(actual.test.probabilities, expected.test.probabilities)
    expected_held_out = expected.held_out.select_fold(0)
    np.testing.assert_array_equal(
        actual.held_out.select_fold(0).probabilities, expected_held_out.probabilities
    )
    np.testing.assert_array_equal(actual.held_out.select_fold(0).familiar, expected_held_out.familiar)
    if not config.uses_folds:  # With folds, the saved model is fitted to every clip.
        assert actual.final_fit.model.to_bytes() == expected.final_fit.model.to_bytes()


@pytest.mark.usefixtures("three_candidates")
def test_search_ranks_independently_of_test_labels(tone_corpus, tmp_path):
    relabeled_corpus = CorpusStore(shutil.copytree(tone_corpus.directory, tmp_path / "relabeled"))
    test_clips = filter(get_current_split(tone_corpus).is_tested, tone_corpus.list_clips())
    set_labels(relabeled_corpus, {clip.id: "low" for clip in test_clips})

    assert list_search_results(relabeled_corpus) == list_search_results(tone_corpus)


@pytest.mark.usefixtures("three_candidates")
def test_search_tests_only_best_candidate(tone_corpus):
    run, trials = model_selection.search_methods(tone_corpus, 5)

    assert list_run_ids(tone_corpus) == [run.id]
    assert run.method == trials[0].recipe.name
    assert load_comparison_groups(tone_corpus)[0].candidate_count == 3


@pytest.mark.usefixtures("three_candidates")
def test_search_selects_inside_each_fold(tone_corpus):
    create_split(tone_corpus, SplitConfig(fold_count=3))

    assert len(model_selection.search_methods(tone_corpus, 5)[0].fold_methods) == 3


@pytest.mark.parametrize("config", [SplitConfig(), SplitConfig(fold_count=3)], ids=["test", "folds"])
def test_unconfirmed_labels_are_never_scored(tone_corpus, config):
    unconfirmed_ids = make_labels_unconfirmed(tone_corpus)
    create_split(tone_corpus, config)

    run = train_recipe(tone_corpus, FAST_RECIPE)

    assert run.unconfirmed_count > 0
    assert unconfirmed_ids.isdisjoint([*run.test.clip_ids, *run.held_out.clip_ids])


@pytest.mark.parametrize("config", [SplitConfig(), SplitConfig(fold_count=3)], ids=["test", "folds"])
def test_labels_are_scored_once_confirmed(tone_corpus, config):
    clip_ids = make_labels_unconfirmed(tone_corpus)
    create_split(tone_corpus, config)

    confirm_labels(tone_corpus, sorted(clip_ids))

    assert clip_ids & set(train_recipe(tone_corpus, FAST_RECIPE).test.clip_ids)


def test_suspect_labels_hide_prediction_for_test_clip(tone_corpus):
    split = get_current_split(tone_corpus)
    low_clips = [clip for clip in tone_corpus.list_clips() if clip.label == "low"]
    train_clip = next(clip for clip in low_clips if not split.is_tested(clip))
    test_clip = next(filter(split.is_tested, low_clips))
    set_labels(tone_corpus, {train_clip.id: "high", test_clip.id: "high"})

    suspects = find_suspect_labels(tone_corpus, create_recipe("quick"))[:2]

    assert {suspect.clip.id: suspect.suggested_label for suspect in suspects} == {
        train_clip.id: "low",
        test_clip.id: None,
    }
