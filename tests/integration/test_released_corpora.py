"""Corpora of every released format open, predict as before, and remain writable.

The fixtures are never regenerated. If a test fails, write a migration or keep the old component version.
"""

import json

import numpy as np
import pytest
from helpers.factories import REPOSITORY_ROOT, TONE_FREQUENCIES_HZ, make_tone
from helpers.labeling import undo_last_edit

from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import Model
from earmark.data.backup import restore_corpus
from earmark.data.runs import load_run_model, load_runs
from earmark.data.splits import get_current_split, list_split_names
from earmark.reporting.records import build_clip_records
from earmark.services.training import train_recipe

FIXTURE_DIRECTORIES = sorted(
    path.parent for path in (REPOSITORY_ROOT / "tests/fixtures").glob("format-*/corpus.zip")
)


@pytest.fixture(params=FIXTURE_DIRECTORIES, ids=lambda path: path.name)
def fixture_directory(request):
    return request.param


@pytest.fixture
def corpus(fixture_directory, tmp_path):
    return restore_corpus(fixture_directory / "corpus.zip", tmp_path / "corpus")


@pytest.fixture
def expected(fixture_directory):
    return json.loads((fixture_directory / "expected.json").read_text())


def test_released_corpus_has_same_clips(corpus, expected):
    for record, expected_record in zip(build_clip_records(corpus), expected["clips"], strict=True):
        assert expected_record.items() <= record.items()


def test_released_runs_predict_as_before(corpus, expected):
    waveforms = [corpus.load_waveform(clip) for clip in corpus.list_clips()[::5]]

    for run, expected_run in zip(load_runs(corpus), expected["runs"], strict=True):
        predictions = load_run_model(corpus, run).classify_waveforms(waveforms)
        probabilities = [list(prediction.probabilities.values()) for prediction in predictions]
        assert run.method == expected_run["method"]
        assert run.accuracy.value == expected_run["accuracy"]
        np.testing.assert_allclose(probabilities, expected_run["probabilities"], atol=2e-3)


def test_released_model_file_classifies_tone(fixture_directory):
    model = Model.from_bytes((fixture_directory / "model.earmark").read_bytes())

    (prediction,) = model.classify_waveforms([make_tone(TONE_FREQUENCIES_HZ["high"])])

    assert prediction.label == "high"


def test_released_edit_can_be_undone(corpus):
    assert undo_last_edit(corpus) == 1


def test_released_corpus_can_be_trained_on(corpus, expected):
    assert train_recipe(corpus, create_recipe("quick")).id > len(expected["runs"])


def test_migration_makes_newest_split_current(corpus):
    assert get_current_split(corpus).id == max(list_split_names(corpus))
