"""Corpora and models of released formats open and predict as they did. The fixtures are never regenerated."""

import json
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from helpers.factories import REPOSITORY_ROOT, require_dependency

from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.errors import EarmarkError
from earmark.data.backup import restore_backup
from earmark.data.corpus import CorpusStore
from earmark.data.pending_recordings import list_pending_recordings
from earmark.data.runs import is_run_stale, load_run, load_run_model
from earmark.data.splits import list_split_names
from earmark.reporting.records import build_clip_records

FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures"
EXPECTED_CORPUS = json.loads((FIXTURE_DIRECTORY / "format-1-components/expected.json").read_text())
EXPECTED_RUNS = {
    "format-1": json.loads((FIXTURE_DIRECTORY / "format-1/runs.json").read_text()),
    "format-1-components": EXPECTED_CORPUS["runs"],
}
RUN_CASES = [
    pytest.param(name, expected, id=f"{name}-{expected['summary']['method']}")
    for name, expected_runs in EXPECTED_RUNS.items()
    for expected in expected_runs
]
# These summary fields are prose, or are recomputed from the stored predictions by the current rules.
DERIVED_FIELDS = {
    "warning",
    "notes",
    "split",
    "threshold",
    "thresholds",
    "threshold_note",
    "coverage",
    "accepted_error",
}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(FIXTURE_DIRECTORY / "format-1-components/corpus-directory.zip") as archive:
        archive.extractall(directory / "components")
    restore_backup(FIXTURE_DIRECTORY / "format-1/corpus.zip", directory / "backup")
    return {
        "format-1": CorpusStore(directory / "backup"),
        "format-1-components": CorpusStore(directory / "components"),
    }


def test_clips_are_unchanged(corpora):
    records = build_clip_records(corpora["format-1-components"])

    for record, expected in zip(records, EXPECTED_CORPUS["clips"], strict=True):
        assert expected.items() <= record.items()


def test_splits_are_unchanged(corpora):
    names = list_split_names(corpora["format-1-components"])

    assert list(map(str, names)) == list(EXPECTED_CORPUS["splits"])


def test_pending_recording_is_unchanged(corpora):
    recordings = list_pending_recordings(corpora["format-1-components"])

    fields = [[recording.name, recording.label, recording.group] for recording in recordings]
    assert fields == EXPECTED_CORPUS["pending_recordings"]


@pytest.mark.parametrize(("name", "expected"), RUN_CASES)
def test_run_is_unchanged(corpora, name, expected):
    run = load_run(corpora[name], expected["summary"]["run"])
    summary = json.loads(json.dumps(run.summary()))

    for key in expected["summary"].keys() - DERIVED_FIELDS:
        value = expected["summary"][key]
        assert summary[key] == (value if isinstance(value, dict) else pytest.approx(value)), key
    assert is_run_stale(corpora[name], run) == expected["is_stale"]
    assert run.test_key == expected["test_key"]
    assert run.recipe.compute_feature_key() == expected["feature_key"]
    assert sorted(run.artifacts) == expected["artifact_keys"]
    assert len(run.learning_curve) == expected["epoch_count"]


@pytest.mark.parametrize(("name", "expected"), RUN_CASES)
def test_model_predicts_as_before(corpora, name, expected):
    corpus = corpora[name]
    model = load_run_model(corpus, load_run(corpus, expected["summary"]["run"]))
    try:
        ensure_dependencies([model.recipe.extractor, model.recipe.classifier])
    except EarmarkError as error:
        require_dependency(False, str(error))

    predictions = model.classify_waveforms([corpus.load_waveform(clip) for clip in corpus.list_clips()[::5]])

    probabilities = [list(prediction.probabilities.values()) for prediction in predictions]
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=2e-3)
    assert [prediction.familiar for prediction in predictions] == expected["familiar"]
    assert sorted(safetensors.numpy.load(model.to_bytes())) == expected["model_keys"]
