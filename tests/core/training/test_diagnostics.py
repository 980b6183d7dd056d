"""Findings name the problems of a small, imbalanced and confounded corpus."""

import pytest
from helpers.factories import import_waveforms, make_tone
from helpers.predictions import FAST_RECIPE

from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.training.diagnostics import list_findings
from earmark.data.corpus import CorpusStore
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe


@pytest.fixture(scope="module")
def imbalanced_corpus(tmp_path_factory):
    corpus = CorpusStore(tmp_path_factory.mktemp("imbalanced"))
    long_clips = [(make_tone(440, seed, 1.2), "long", f"g{seed}") for seed in range(12)]
    short_clips = [(make_tone(440, seed, 0.3), "short", f"g{seed}") for seed in range(6)]
    import_waveforms(corpus, long_clips + short_clips)
    create_split(corpus, SplitConfig(fold_count=3))
    return corpus


@pytest.fixture(scope="module")
def run(imbalanced_corpus):
    return train_recipe(imbalanced_corpus, FAST_RECIPE)


@pytest.fixture
def text_by_code(imbalanced_corpus, run):
    return {finding.code: finding.text for finding in list_findings(run, imbalanced_corpus.get_clips_by_id())}


def test_findings_name_predictive_column(text_by_code):
    assert "duration" in text_by_code["predictive_metadata"]


def test_findings_name_scarce_label(text_by_code):
    assert "“short”" in text_by_code["few_training_clips"]


def test_findings_omit_uninformative_groups(text_by_code):
    assert "predictive_group" not in text_by_code


def test_imbalanced_run_uses_balanced_accuracy(run):
    assert run.score_name == "balanced accuracy"


def test_baseline_is_majority_fraction(run):
    assert run.baseline == pytest.approx(2 / 3)
