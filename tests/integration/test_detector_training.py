"""Training of detectors on a corpus: outputs, storage, and independence from the test audio."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers.cli import read_cli_json, read_cli_text, run_cli
from helpers.detection import (
    TINY_DETECTOR,
    make_tone_sources,
    shrink_generated_audio,
    synthesize_tones,
    write_annotated_recordings,
)
from helpers.factories import import_tone_clips

from earmark import Corpus
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.leakage import LEAK_CODE
from earmark.core.inference.detector import create_detector
from earmark.core.progress import NULL_CALLBACK
from earmark.data.corpus import CorpusStore
from earmark.data.runs import is_detector_run_stale, list_detector_run_ids_using, load_detector_runs
from earmark.services.detector_training import load_test_waveform

FEW_STEPS = {"detector.steps": 2}


@pytest.fixture(scope="module", autouse=True)
def use_little_generated_audio():
    with shrink_generated_audio():
        yield


def create_annotated_corpus(directory, **options):
    corpus = Corpus(directory / "corpus")
    corpus.add(write_annotated_recordings(directory / "audio", **options))
    return corpus


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    """Run 1 has a classifier and a detector, and run 2 only a detector."""
    directory = tmp_path_factory.mktemp("detector")
    corpus = create_annotated_corpus(directory)
    corpus.train("centroid", {"epochs": 2} | TINY_DETECTOR)
    corpus.train(settings={"steps": 2}, task="detection")
    return directory / "corpus"


@pytest.fixture(scope="module")
def records(trained_directory):
    return {record["run"]: record for record in read_cli_json(trained_directory, "compare")}


@pytest.fixture
def trained_corpus(trained_directory, tmp_path):
    return CorpusStore(shutil.copytree(trained_directory, tmp_path / "copy"))


def test_plain_training_scores_detector_on_recordings(records):
    assert records[1]["detection"]["event_f1"] >= 0.9
    assert not records[1]["detection"]["simulated"]


def test_plain_training_also_scores_classifier(records):
    assert records[1]["n_test"] == 48


def test_plain_training_gives_model_that_detects(trained_directory):
    waveform, annotations = synthesize_tones(10, 77)

    events = Corpus(trained_directory).model(1).scan(waveform.samples, waveform.rate_hz)

    assert [event.label for event in events] == [annotation.label for annotation in annotations]


def test_evaluate_scores_detector_on_new_recordings(trained_directory, tmp_path):
    corpus = Corpus(trained_directory)

    record = corpus.evaluate(corpus.model(1), write_annotated_recordings(tmp_path / "new", seeds=[50]))

    assert record["detection"]["n_matches"] == 8


def test_detector_only_record_has_every_classifier_key(records):
    assert records[2].keys() == records[1].keys()
    assert records[2]["accuracy"] is None


def test_compare_ranks_detectors_on_same_test_audio(records):
    assert [records[run_id]["detection"]["rank"] for run_id in (1, 2)] == [1, 2]


def test_compare_text_lists_detector_only_run(trained_directory):
    assert "detector (run 2" in read_cli_text(trained_directory, "compare")


def test_automatic_split_discloses_scored_checkpoint(records):
    assert "checkpoint_scored" in [item["code"] for item in records[1]["detection"]["diagnostics"]]


def test_check_accepts_detector_models(trained_directory):
    assert run_cli(trained_directory, "check").exit_code == 0


def test_check_reports_damaged_detector_model(trained_corpus):
    (trained_corpus.model_directory / "2.earmark").write_bytes(b"damaged")

    assert "2.earmark" in run_cli(trained_corpus.directory, "check").stdout


def test_restore_keeps_detector_runs(trained_directory, records, tmp_path):
    read_cli_text(trained_directory, "backup", tmp_path / "backup.zip")
    read_cli_text(tmp_path / "restored", "restore", tmp_path / "backup.zip")

    assert read_cli_json(tmp_path / "restored", "compare") == list(records.values())


def test_relabeling_makes_detector_run_stale(trained_corpus):
    run = load_detector_runs(trained_corpus)[1]
    assert not is_detector_run_stale(trained_corpus, run)

    Corpus(trained_corpus.directory).set_labels({run.clip_ids[0]: "other"})

    assert is_detector_run_stale(trained_corpus, run)


def test_detector_runs_are_listed_by_clip(trained_corpus):
    assert list_detector_run_ids_using(trained_corpus, [trained_corpus.list_clips()[0].id], []) == [1, 2]


def test_erasure_deletes_detector_model(tmp_path):
    corpus = create_annotated_corpus(tmp_path, seeds=range(3), group=["ann", "bob", "cy"])
    corpus.train(settings=FEW_STEPS, task="detection")

    read_cli_text(tmp_path / "corpus", "erase", "ann", "--yes")

    assert list((tmp_path / "corpus/models").iterdir()) == []


def test_single_label_trains_detector_without_classifier(tmp_path):
    create_annotated_corpus(tmp_path, seeds=range(3), labels=["low"])

    record = read_cli_json(tmp_path / "corpus", "train", "--set", "detector.steps=2")

    assert record["accuracy"] is None
    assert record["detection"]["n_events"] == 8


def test_single_label_split_keeps_recordings_whole(tmp_path):
    corpus = create_annotated_corpus(tmp_path, seeds=range(4), labels=["low"])
    corpus.split(0.25)

    run = corpus.train(settings=FEW_STEPS)

    assert (len(run.test.recordings), len(run.trained_recording_hashes)) == (1, 3)


def test_imported_test_recording_without_events_is_scored(tmp_path):
    corpus = create_annotated_corpus(tmp_path, seeds=range(3), split=["train", "train", "test"])
    corpus.add(write_annotated_recordings(tmp_path / "negative", seeds=[20], labels=(), split=["test"]))

    run = corpus.train(settings=FEW_STEPS, task="detection")

    assert [len(recording.references) for recording in run.test.recordings] == [8, 0]


def test_single_recording_is_tested_on_parts_with_warning(tmp_path):
    run = create_annotated_corpus(tmp_path, seeds=[0]).train(settings=FEW_STEPS, task="detection")

    assert 0 < run.scores.reference_count < 4
    assert LEAK_CODE in [diagnostic.code for diagnostic in run.diagnostics]


def test_classifier_failure_keeps_detector(tmp_path, monkeypatch):
    def raise_memory_error(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr("earmark.services.tasks.fit_run", raise_memory_error)

    run = create_annotated_corpus(tmp_path, seeds=range(3)).train(settings=FEW_STEPS)

    assert "no_classifier" in [diagnostic.code for diagnostic in run.diagnostics]


def test_imported_test_audio_changes_nothing_fitted(tmp_path):
    model_files = []
    for test_seeds in ([10], [11, 12]):
        subsets = ["train"] * 3 + ["test"] * len(test_seeds)
        corpus = create_annotated_corpus(
            tmp_path / str(test_seeds), seeds=[0, 1, 2, *test_seeds], split=subsets
        )
        run = corpus.train(settings=FEW_STEPS, task="detection")
        assert len(run.test.recordings) == len(test_seeds)
        model_files.append(replace(corpus.model(run), score_summaries=()).to_bytes())

    assert model_files[0] == model_files[1]


def test_deferred_audio_changes_nothing_in_scored_checkpoint():
    component = create_detector({"steps": 4})
    fits = [
        component.fit(make_tone_sources(range(3)), make_tone_sources([seed]), 0, NULL_CALLBACK)
        for seed in (8, 9)
    ]

    np.testing.assert_equal(fits[0][1].to_state(), fits[1][1].to_state())
    assert not np.array_equal(fits[0][0].weights["output.weight"], fits[1][0].weights["output.weight"])


def test_folds_give_one_test_part_that_is_not_trained_on(tmp_path):
    corpus = create_annotated_corpus(tmp_path)
    corpus.split(folds=3)

    run = corpus.train(settings=FEW_STEPS, task="detection")

    assert len(run.test.recordings) == 2
    assert {recording.sha256 for recording in run.test.recordings}.isdisjoint(run.trained_recording_hashes)


def test_isolated_clips_train_no_detector_by_default(tone_corpus):
    assert Corpus(tone_corpus.directory).train("centroid", {"epochs": 2}).summary()["detection"] is None


@pytest.fixture(scope="module")
def simulated_run(tmp_path_factory):
    corpus = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("clips")))
    return corpus, Corpus(corpus.directory).train(settings=FEW_STEPS, task="detection")


def test_isolated_clips_give_simulated_scores(simulated_run):
    assert simulated_run[1].to_json()["simulated"]


def test_scenes_hold_only_untrained_groups(simulated_run):
    corpus, run = simulated_run
    clips_by_id = corpus.get_clips_by_id()

    scene_groups = {clips_by_id[key].group for plan in run.scenes for key in plan["foreground_ids"]}

    assert len(scene_groups) == 1
    assert scene_groups.isdisjoint(clips_by_id[key].group for key in run.trained_clip_ids)


def test_load_test_waveform_reproduces_scored_scene(simulated_run):
    corpus, run = simulated_run
    detector = Corpus(corpus.directory).model(run).detector

    events = detector.detect_events([load_test_waveform(corpus, run, 0, 0, 1000)], include_rejected=True)

    assert tuple(events) == run.test.recordings[0].candidates


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"settings": FEW_STEPS}, "applies to a detector"),
        ({"task": "detect"}, "task must be"),
        ({"task": "detection", "method": "mfcc"}, "names a classifier"),
        ({"task": "detection"}, "requires an annotated event"),
    ],
)
def test_train_rejects_invalid_task(tmp_path, options, expected_message):
    with pytest.raises(EarmarkError, match=expected_message):
        Corpus(tmp_path).train(**options)


def test_detector_failure_keeps_classifier(tmp_path, monkeypatch):
    def raise_memory_error(*_arguments):
        raise MemoryError

    monkeypatch.setattr("earmark.services.tasks.fit_detector_run", raise_memory_error)

    run = create_annotated_corpus(tmp_path).train("centroid", {"epochs": 2})

    assert "no_detector" in [diagnostic["code"] for diagnostic in run.summary()["diagnostics"]]


def test_seeds_share_held_out_audio(tmp_path):
    corpus = create_annotated_corpus(tmp_path)

    models = [
        corpus.model(corpus.train(settings={"steps": 2}, task="detection", seed=seed)) for seed in (0, 1)
    ]

    np.testing.assert_array_equal(*(model.detector.state.held_out.reference_counts for model in models))
