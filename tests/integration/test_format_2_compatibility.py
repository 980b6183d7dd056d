"""A format-2 backup opens with its annotations, annotated intervals, split, edit history and detector."""

import json

import pytest
from helpers.annotated_corpus import get_recording
from helpers.detection import synthesize_tones
from helpers.factories import REPOSITORY_ROOT

from earmark import load_model
from earmark.data.backup import restore_corpus
from earmark.data.edits import get_last_edit, undo_edit
from earmark.data.integrity import check_integrity
from earmark.data.runs import load_detector_run, load_saved_model
from earmark.data.splits import get_current_split

FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/format-2"


@pytest.fixture
def corpus(tmp_path):
    return restore_corpus(FIXTURE_DIRECTORY / "annotations.zip", tmp_path / "corpus")


def test_fixture_is_intact(corpus):
    assert check_integrity(corpus) == []


def test_fixture_keeps_overlapping_and_multi_label_events(corpus):
    expected = ((0.25, 0.75, "dog"), (0.5, 1, "cat"), (1.5, 2, "bird"), (1.5, 2, "dog"))

    assert get_recording(corpus, "yard.wav").events == expected


def test_fixture_masks_deleted_event(corpus):
    recording = get_recording(corpus, "talk.wav")

    assert recording.annotated_intervals == ((0, 1.5), (2, recording.duration_s))


def test_fixture_keeps_event_free_recording(corpus):
    recording = get_recording(corpus, "quiet.wav")

    assert recording.events == ()
    assert recording.groups == ("Dmitri",)
    assert get_current_split(corpus).assignments[0][recording.event_free_id] == "test"


def test_fixture_rename_can_be_undone(corpus):
    undo_edit(corpus, get_last_edit(corpus).id)

    assert get_recording(corpus, "yard.wav").events[2:] == ((1.5, 2, "dog"), (1.5, 2, "owl"))


def test_detector_finds_the_same_events(tmp_path):
    expected = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())
    trained_corpus = restore_corpus(FIXTURE_DIRECTORY / "corpus.zip", tmp_path / "trained")
    waveform = synthesize_tones(6, 50)[0]

    assert load_detector_run(trained_corpus, 1).scores.event_f1.value == expected["event_f1"]
    for model in (load_model(FIXTURE_DIRECTORY / "model.earmark"), load_saved_model(trained_corpus, 1)):
        events = model.scan(waveform.samples, waveform.rate_hz)
        assert [[event.start, event.end, event.label, event.confidence] for event in events] == [
            pytest.approx(row, abs=2e-3) for row in expected["events"]
        ]
