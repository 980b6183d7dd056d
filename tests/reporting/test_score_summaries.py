import json
from dataclasses import replace

import pytest
from helpers.factories import REPOSITORY_ROOT, import_waveforms, make_tone

from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import deserialize_model
from earmark.core.training.ranking import ComparisonGroup
from earmark.data.backup import restore_corpus
from earmark.data.runs import describe_run, load_detector_run, load_run, load_saved_model
from earmark.reporting.score_summaries import attach_score_summaries, find_score_summary
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe


@pytest.fixture(scope="module")
def trained_corpus(tmp_path_factory):
    """Run 1 has a classifier and a detector."""
    return restore_corpus(
        REPOSITORY_ROOT / "tests/fixtures/format-2/corpus.zip", tmp_path_factory.mktemp("run") / "corpus"
    )


def save_and_load(corpus, model):
    return deserialize_model(attach_score_summaries(corpus, 1, model).to_bytes())


def get_messages(summary):
    return {diagnostic.code: diagnostic.message for diagnostic in summary.diagnostics}


def test_classifier_summary_has_score_of_run_and_target_of_model(trained_corpus):
    expected = load_run(trained_corpus, 1).summary()

    model = save_and_load(trained_corpus, load_saved_model(trained_corpus, 1, target_error=0.25))

    summary = find_score_summary(model, "classifier")
    assert (summary.metric_name, summary.score) == ("test balanced accuracy", expected["balanced_accuracy"])
    assert summary.interval[0] < summary.score < summary.interval[1]
    assert summary.test_count == expected["n_test"]
    assert "1 mistake in 4" in get_messages(summary)["coverage"]


def test_detector_summary_follows_saved_threshold(trained_corpus):
    model = save_and_load(trained_corpus, load_saved_model(trained_corpus, 1))
    strict_model = model.with_detection_threshold(1.0)

    assert (
        find_score_summary(model, "detector").score
        == load_detector_run(trained_corpus, 1).scores.event_f1.value
        > 0
    )
    assert find_score_summary(strict_model, "detector") is None
    assert find_score_summary(save_and_load(trained_corpus, strict_model), "detector").score == 0


@pytest.mark.parametrize("offset", [-0.2, 0.2])
def test_summary_quotes_nested_score_only_if_lower(trained_corpus, monkeypatch, offset):
    run = load_run(trained_corpus, 1)
    nested_score = Estimate(run.score.value + offset, 0, 1)
    monkeypatch.setattr(
        "earmark.reporting.score_summaries.load_comparison_groups",
        lambda *_: [
            ComparisonGroup(
                runs=[replace(run, uses_folds=True)], ranking_scores={}, candidate_runs=[run, run]
            )
        ],
    )
    monkeypatch.setattr("earmark.core.training.ranking._estimate_nested_score", lambda _: nested_score)

    model = save_and_load(trained_corpus, load_saved_model(trained_corpus, 1))

    assert find_score_summary(model, "classifier").score == run.score.value + min(offset, 0)


def test_summary_keeps_leak_warning_and_omits_names(corpus):
    clips = [
        (make_tone(hz, seed), label, f"Ann {seed % 2}")
        for label, hz in (("low", 300), ("high", 2000))
        for seed in range(8)
    ]
    import_waveforms(corpus, [*clips, (make_tone(900), "Ann alone", "Ann 0")])
    create_split(corpus, SplitConfig(ignore_groups=True))
    run = train_recipe(corpus, create_recipe("mfcc"))
    describe_run(corpus, 1, name="Ann's run", notes="For Ann")

    summary = find_score_summary(save_and_load(corpus, load_saved_model(corpus, 1)), "classifier")

    assert run.caveat
    assert run.caveat in get_messages(summary).values()
    assert "Ann" not in json.dumps(summary.to_json())
