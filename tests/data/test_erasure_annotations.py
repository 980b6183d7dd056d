"""Erasure of annotations, annotated intervals and recordings without events."""

import pytest
from helpers.annotated_corpus import YARD_EVENTS, get_clip_id, get_recording, import_annotated_recordings

from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.edits import set_labels
from earmark.data.erasure_plan import list_erasable_groups
from earmark.data.integrity import check_integrity
from earmark.data.splits import get_current_split
from earmark.services.erasure import erase_group


@pytest.fixture
def corpus(corpus, tmp_path):
    return import_annotated_recordings(corpus, tmp_path / "input")


def find_files_containing(corpus, text):
    paths = filter(lambda path: path.is_file(), corpus.directory.rglob("*"))
    return [path for path in paths if text.encode() in path.read_bytes()]


@pytest.mark.parametrize(("group", "name"), [("Annika", "yard.wav"), ("Dmitri", "quiet.wav")])
def test_erasure_leaves_no_trace_of_recording(corpus, group, name):
    recording = get_recording(corpus, name)
    expected = [other for other in list_annotated_recordings(corpus) if other != recording]

    erase_group(corpus, group.upper())

    assert list_annotated_recordings(corpus) == expected
    assert not (corpus.audio_directory / recording.sha256).exists()
    assert [*find_files_containing(corpus, text) for text in (group, name, recording.sha256)] == []
    assert get_current_split(corpus).assignments[0].keys().isdisjoint(recording.assignment_ids)
    assert check_integrity(corpus) == []


def test_erasure_moves_annotations_of_retained_clip(corpus):
    clip_id = get_clip_id(corpus, "talk.wav", 1.5)
    sha256 = get_recording(corpus, "talk.wav").sha256

    erase_group(corpus, "Bartek")

    clip = corpus.get_clips_by_id()[clip_id]
    sql = 'SELECT recording, start, "end", label FROM annotations WHERE'
    assert corpus.fetch_rows(f"{sql} clip = ?", [clip_id]) == [(clip.recording_sha256, 0, 0.5, "cat")]
    assert corpus.fetch_rows(f"{sql} recording = ?", [sha256]) == []
    assert corpus.fetch_rows("SELECT * FROM annotated_intervals WHERE recording = ?", [sha256]) == []


def test_erasure_removes_name_of_annotator(corpus):
    assert "Rhiannon" in list_erasable_groups(corpus)

    erase_group(corpus, "rhiannon")

    assert find_files_containing(corpus, "Rhiannon") == []
    assert get_recording(corpus, "yard.wav").events == YARD_EVENTS


def test_erasure_removes_name_as_superseded_label(corpus):
    clip_id = get_clip_id(corpus, "yard.wav", 0.25)
    set_labels(corpus, {clip_id: "Dmitri"})
    set_labels(corpus, {clip_id: "dog"})

    erase_group(corpus, "Dmitri")

    assert find_files_containing(corpus, "Dmitri") == []
