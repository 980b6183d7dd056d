"""Stored runs state their uncertainty, reject unknown audio, and compare only where that is valid."""

import numpy as np
import pytest
from helpers.factories import get_digit_path, make_tone
from helpers.predictions import FAST_RECIPE

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.evaluation.metrics import compute_accuracy
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.core.training.ranking import compare_runs
from earmark.data.edits import rename_labels
from earmark.data.runs import is_run_stale, load_comparison_groups, load_run, load_run_model
from earmark.services.splitting import create_split
from earmark.services.training import resume_run, train_recipe


def test_single_test_cluster_widens_interval(demo):
    create_split(demo, SplitConfig(test_fraction=0.04))

    run = train_recipe(demo, create_recipe("cellular"))

    within_cluster = compute_accuracy(run.test)
    assert run.test.cluster_count == 1
    assert run.accuracy.value == within_cluster.value
    assert run.accuracy.high - run.accuracy.low > within_cluster.high - within_cluster.low


@pytest.mark.parametrize("method", ["quick", "mfcc"])
def test_demo_model_rejects_speech(demo, shared, method):
    run = train_recipe(demo, create_recipe(method))
    waveforms = [
        decode_audio(get_digit_path(digit, speaker)) for digit in range(10) for speaker in ("george", "theo")
    ]

    predictions = load_run_model(demo, run).classify_waveforms(waveforms)

    assert sum(prediction.familiar for prediction in predictions) <= 1
    assert run.test.familiar.mean() > 0.85


def test_perfect_model_rejects_out_of_distribution_audio(tone_corpus):
    run = train_recipe(tone_corpus, create_recipe("quick"))
    noise = Waveform(np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32), 8000)
    silence = Waveform(np.zeros(4000, np.float32), 8000)

    predictions = load_run_model(tone_corpus, run).classify_waveforms(
        [noise, silence, make_tone(3300), make_tone(1300)]
    )

    assert run.accuracy.value == 1
    assert [prediction.verdict for prediction in predictions] == ["not one of these"] * 4


def test_comparison_recommends_better_method(demo):
    better_run = train_recipe(demo, create_recipe("quick"))
    worse_run = train_recipe(demo, create_recipe("cellular"))

    assert load_comparison_groups(demo)[0].best_run.id == better_run.id
    assert compare_runs(better_run, worse_run).is_significant


def test_comparison_separates_runs_with_other_test_clips_or_labels(tone_corpus):
    train_recipe(tone_corpus, FAST_RECIPE)
    create_split(tone_corpus, SplitConfig(fold_count=3))
    train_recipe(tone_corpus, FAST_RECIPE)
    rename_labels(tone_corpus, ["middle"], "low")
    train_recipe(tone_corpus, FAST_RECIPE)

    assert [[run.id for run in group.runs] for group in load_comparison_groups(tone_corpus)] == [
        [3],
        [2],
        [1],
    ]


def test_run_stays_current_after_new_split(tone_corpus):
    run = train_recipe(tone_corpus, FAST_RECIPE)

    create_split(tone_corpus, SplitConfig(fold_count=3))

    assert not is_run_stale(tone_corpus, run)


def test_run_becomes_stale_after_relabeling(tone_corpus):
    run = train_recipe(tone_corpus, FAST_RECIPE)

    rename_labels(tone_corpus, ["middle"], "low")

    assert is_run_stale(tone_corpus, run)
    assert load_run(tone_corpus, run.id).labels == ["high", "low", "middle"]


def test_resume_run_ignores_changed_defaults(tone_corpus, monkeypatch):
    run = train_recipe(tone_corpus, create_recipe("dwt").with_overrides({"epochs": 2}))
    changed_default = create_recipe("dwt").with_overrides({"rate": 0.01})
    monkeypatch.setattr("earmark.services.training.create_recipe", lambda _name: changed_default)

    resumed_run = resume_run(tone_corpus, run, 1)

    assert resumed_run.recipe == run.recipe.with_overrides({"epochs": 3})
