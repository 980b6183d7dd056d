"""Edits of clips, and their undo, carry over to what a detector trains on."""

import random
import shutil

import pytest
from helpers.annotated_corpus import YARD_EVENTS, get_clip_id, get_recording, import_annotated_recordings
from helpers.factories import write_files

from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.backup import restore_backup, write_backup
from earmark.data.corpus import CorpusStore
from earmark.data.edits import (
    accept_suggestions,
    confirm_labels,
    delete_clips,
    get_last_edit,
    rename_labels,
    set_labels,
    undo_edit,
)
from earmark.data.erasure import purge_leftovers
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.integrity import check_integrity
from earmark.data.splits import get_current_split
from earmark.services.corrections import add_corrected_file

SINGLE_LABEL_START = 0.25
MULTI_LABEL_START = 1.5
EDITS = {
    "relabel": lambda corpus, clip_id: set_labels(corpus, {clip_id: "fox"}),
    "clear": lambda corpus, clip_id: set_labels(corpus, {clip_id: None}),
    "delete": lambda corpus, clip_id: delete_clips(corpus, [clip_id]),
    "rename": lambda corpus, _clip_id: rename_labels(corpus, ["dog"], "fox"),
    "merge": lambda corpus, _clip_id: rename_labels(corpus, ["dog"], "owl"),
}


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("annotated")
    return import_annotated_recordings(CorpusStore(directory / "corpus"), directory / "input").directory


@pytest.fixture
def corpus(template_directory, tmp_path):
    return CorpusStore(shutil.copytree(template_directory, tmp_path / "corpus"))


def list_yard_labels(corpus, start):
    return [event.label for event in get_recording(corpus, "yard.wav").events if event.start == start]


def test_recording_lists_overlapping_and_multi_label_events(corpus):
    assert get_recording(corpus, "yard.wav").events == YARD_EVENTS


def test_event_free_recording_keeps_group_and_subset(corpus):
    recording = get_recording(corpus, "quiet.wav")

    assert recording.clip_ids == ()
    assert recording.annotated_intervals == ((0, recording.duration_s),)
    assert recording.groups == ("Dmitri",)
    assert get_current_split(corpus).assignments[0][recording.event_free_id] == "test"


def test_multi_label_clip_is_no_classifier_example(corpus):
    clip = corpus.get_clips_by_id()[get_clip_id(corpus, "yard.wav", MULTI_LABEL_START)]

    assert clip.labels == ("dog", "owl")
    assert clip not in corpus.list_labeled_clips()


def test_accept_suggestions_skips_multi_label_clip(corpus):
    assert accept_suggestions(corpus, {get_clip_id(corpus, "yard.wav", MULTI_LABEL_START): "cat"}) == 0


@pytest.mark.parametrize(
    ("edit_name", "start", "expected_labels"),
    [
        ("relabel", SINGLE_LABEL_START, ["fox"]),
        ("relabel", MULTI_LABEL_START, ["fox"]),
        ("clear", MULTI_LABEL_START, []),
        ("delete", MULTI_LABEL_START, []),
        ("rename", SINGLE_LABEL_START, ["fox"]),
        ("rename", MULTI_LABEL_START, ["fox", "owl"]),
        ("merge", MULTI_LABEL_START, ["owl"]),
    ],
)
def test_edit_and_undo_change_events(corpus, edit_name, start, expected_labels):
    original_recordings = list_annotated_recordings(corpus)

    EDITS[edit_name](corpus, get_clip_id(corpus, "yard.wav", start))
    edited_labels = list_yard_labels(corpus, start)
    undo_edit(corpus, get_last_edit(corpus).id)

    assert edited_labels == expected_labels
    assert list_annotated_recordings(corpus) == original_recordings


@pytest.mark.parametrize("edit_name", ["clear", "delete"])
def test_removed_event_is_masked(corpus, edit_name):
    EDITS[edit_name](corpus, get_clip_id(corpus, "yard.wav", MULTI_LABEL_START))

    recording = get_recording(corpus, "yard.wav")

    assert recording.annotated_intervals == ((0, 1.5), (2, recording.duration_s))


def test_suggested_event_is_masked_until_confirmed(corpus):
    clip_id = get_clip_id(corpus, "yard.wav", MULTI_LABEL_START)
    set_labels(corpus, {clip_id: None})
    accept_suggestions(corpus, {clip_id: "dog"})
    assert get_recording(corpus, "yard.wav").masked_intervals == ((1.5, 2),)

    confirm_labels(corpus, [clip_id])

    assert list_yard_labels(corpus, MULTI_LABEL_START) == ["dog"]


def test_background_label_is_a_negative(corpus):
    set_labels(corpus, {get_clip_id(corpus, "yard.wav", MULTI_LABEL_START): "background"})

    recording = get_recording(corpus, "yard.wav")

    assert recording.events == YARD_EVENTS[:2]
    assert recording.annotated_intervals == ((0, recording.duration_s),)
    assert recording.background_intervals == ((1.5, 2),)


def test_rename_keeps_annotator(corpus):
    rename_labels(corpus, ["dog"], "fox")

    rows = corpus.fetch_rows("SELECT DISTINCT annotator, source FROM annotations WHERE label = 'fox'")

    assert rows == [("Rhiannon", "import")]


def test_undo_restores_several_labels_under_later_name(corpus):
    set_labels(corpus, {get_clip_id(corpus, "yard.wav", MULTI_LABEL_START): "cat"})
    edit_id = get_last_edit(corpus).id
    rename_labels(corpus, ["dog"], "fox")

    undo_edit(corpus, edit_id)

    assert list_yard_labels(corpus, MULTI_LABEL_START) == ["fox", "owl"]


def test_recording_without_remaining_clips_is_omitted(corpus):
    delete_clips(corpus, get_recording(corpus, "yard.wav").clip_ids)

    assert [recording.name for recording in list_annotated_recordings(corpus)] == ["quiet.wav", "talk.wav"]


def test_annotations_agree_with_clips_after_random_edits(corpus):
    rng = random.Random(0)
    clip_ids = list(corpus.get_clips_by_id())
    labels = ["dog", "cat", "owl", "fox"]
    operations = [
        lambda: set_labels(corpus, {rng.choice(clip_ids): rng.choice([*labels, None, None])}),
        lambda: accept_suggestions(corpus, dict.fromkeys(clip_ids, rng.choice(labels))),
        lambda: confirm_labels(corpus, [rng.choice(clip_ids)]),
        lambda: delete_clips(corpus, [rng.choice(clip_ids)]),
        lambda: rename_labels(corpus, [rng.choice(labels)], rng.choice(labels)),
        lambda: undo_edit(corpus, rng.randint(1, 12)),
    ]
    with corpus.open_database():
        for operation in rng.choices(operations, [3, 2, 1, 1, 3, 4], k=30):
            operation()

            clips = [clip for clip in corpus.list_clips() if clip.confirmed]
            expected = {(clip.id, label) for clip in clips for label in clip.labels}
            rows = corpus.fetch_rows("SELECT clip, label FROM annotations WHERE status = 'accepted'")
            assert set(rows) == expected


def test_undo_of_second_correction_restores_first_label(corpus, tmp_path):
    path = write_files(tmp_path, {"scanned.wav": None}) / "scanned.wav"
    add_corrected_file(corpus, path.name, path.read_bytes(), ClipSpec(label="dog"))
    add_corrected_file(corpus, path.name, path.read_bytes(), ClipSpec(label="background"))
    assert corpus.list_clips()[-1].labels == ("background",)

    undo_edit(corpus, get_last_edit(corpus).id)

    assert corpus.list_clips()[-1].labels == ("dog",)


def test_check_reports_damaged_event_free_recording(corpus):
    (corpus.audio_directory / get_recording(corpus, "quiet.wav").sha256).write_bytes(b"damaged")

    assert [problem["file"] for problem in check_integrity(corpus)] == ["quiet.wav"]


def test_purge_and_backup_keep_event_free_recording(corpus, tmp_path):
    purge_leftovers(corpus)
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(corpus, file)

    restored = restore_backup(tmp_path / "backup.zip", tmp_path / "restored").corpus

    assert list_annotated_recordings(restored) == list_annotated_recordings(corpus)
    assert (restored.audio_directory / get_recording(corpus, "quiet.wav").sha256).exists()
