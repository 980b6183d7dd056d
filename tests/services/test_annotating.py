import random

import pytest
from helpers.box_corpora import import_recording, list_boxes, synthesize_calls

from earmark.core.annotation import Box, BoxChange
from earmark.core.audio.encoding import encode_wav
from earmark.core.errors import EarmarkError
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.boxes import insert_proposals, read_boxes
from earmark.data.edits import get_last_edit, rename_labels, set_labels, undo_edit
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import wrap_bytes
from earmark.data.recording_list import find_recording, list_recording_progress
from earmark.data.splits import get_current_split
from earmark.services.annotating import add_recording_files, change_boxes

BOX = Box(1.0, 1.5, "wren", 500.0, 900.0)


def create_box(corpus, sha256, box=BOX):
    change_boxes(corpus, sha256, [BoxChange(None, box)])


def test_change_boxes_replaces_placeholder_with_clip_that_import_would_measure(corpus, tmp_path):
    sha256 = import_recording(corpus)
    other_corpus = type(corpus)(tmp_path / "other")
    import_recording(other_corpus, specs=[ClipSpec(start=1.0, end=1.5, label="wren", group="site A")])

    create_box(corpus, sha256)

    (clip,) = corpus.list_clips()
    assert clip._replace(id=1, duplicate_group_id=1) == other_corpus.list_clips()[0]


def test_change_boxes_restores_placeholder_after_last_box(corpus):
    sha256 = import_recording(corpus)
    original_clips = corpus.list_clips()
    create_box(corpus, sha256)

    change_boxes(corpus, sha256, [BoxChange(BOX, None)])

    assert corpus.list_clips() == original_clips


def test_change_boxes_keeps_recording_and_annotator_after_deletion(corpus):
    sha256 = import_recording(corpus, specs=[ClipSpec(start=1.0, end=1.5, label="wren", annotator="Ana")])
    (box,) = list_boxes(corpus, sha256)

    change_boxes(corpus, sha256, [BoxChange(box, None)])
    assert find_recording(corpus, sha256) is not None
    create_box(corpus, sha256, box)

    assert corpus.fetch_rows("SELECT annotator, status FROM annotations") == [("Ana", "accepted")]


def test_change_boxes_keeps_clip_id_and_imported_subset(corpus):
    sha256 = import_recording(corpus, specs=[ClipSpec(start=1.0, end=1.5, label="wren", subset="test")])
    (box,) = list_boxes(corpus, sha256)

    change_boxes(corpus, sha256, [BoxChange(box, box._replace(end=1.7)), BoxChange(None, Box(5, 6, "tit"))])

    assert [(clip.id, clip.end) for clip in corpus.list_clips()] == [(1, 1.7), (2, 6)]
    assert get_current_split(corpus).assignments == [{1: "test", 2: "test"}]


def test_change_boxes_refuses_box_that_was_relabeled_until_undo(corpus):
    sha256 = import_recording(corpus)
    create_box(corpus, sha256)
    set_labels(corpus, {corpus.list_clips()[0].id: "tit"}, "window")

    with pytest.raises(EarmarkError, match="another window"):
        change_boxes(corpus, sha256, [BoxChange(None, Box(3, 4, "owl")), BoxChange(BOX, None)])
    undo_edit(corpus, get_last_edit(corpus, "window").id)

    assert list_boxes(corpus, sha256) == [BOX]


@pytest.mark.parametrize("fields", [{"start": -1}, {"end": 1.001}, {"end": float("nan")}, {"low_hz": 901}])
def test_change_boxes_refuses_invalid_box(corpus, fields):
    with pytest.raises(EarmarkError, match="A box must"):
        create_box(corpus, import_recording(corpus), BOX._replace(**fields))


def test_change_boxes_matches_set_model_on_random_changes(corpus):
    """Few distinct values make boxes share a clip, and return to earlier states."""
    sha256 = import_recording(corpus)
    generator = random.Random(1)
    expected_boxes = []
    with corpus.open_database():
        for _ in range(40):
            before = generator.choice([None, *expected_boxes])
            status = generator.choices(["accepted", "proposed", "rejected"], [4, 1, 1])[0]
            band = generator.choice([(None, None), (100.0, 900.0)])
            after = Box(generator.choice([1.0, 2.0]), 3.0, generator.choice("ab"), *band, status=status)
            if before and generator.random() < 0.25:
                after = None
            change_boxes(corpus, sha256, [BoxChange(before, after)])
            expected_boxes = list(
                dict.fromkeys(filter(None, [*(b for b in expected_boxes if b != before), after]))
            )

            assert set(list_boxes(corpus, sha256)) == set(expected_boxes)
            clip_labels = [(clip.start, label) for clip in corpus.list_clips() for label in clip.labels]
            expected_labels = {(box.start, box.label) for box in expected_boxes if box.status == "accepted"}
            assert sorted(clip_labels) == sorted(expected_labels)


def test_change_boxes_gives_proposal_clip_only_while_accepted(corpus):
    sha256 = import_recording(corpus, specs=[ClipSpec(start=5.0, end=6.0, label="tit")])
    with corpus.open_transaction() as db:
        insert_proposals(db, sha256, [(BOX, 0.8)])
    assert corpus.list_labels() == ["tit"]

    change_boxes(corpus, sha256, [BoxChange(BOX._replace(status="proposed"), BOX)])
    assert corpus.list_labels() == ["tit", "wren"]
    change_boxes(corpus, sha256, [BoxChange(BOX, BOX._replace(status="proposed"))])

    assert corpus.list_labels() == ["tit"]
    (recording,) = list_annotated_recordings(corpus, include_partial=True)
    assert recording.masked_intervals == ()
    with corpus.open_database() as db:
        assert read_boxes(db, sha256)[0].confidence == 0.8


def test_add_recording_files_states_no_absence_of_events(corpus):
    add_recording_files(corpus, [wrap_bytes("night.wav", encode_wav(synthesize_calls([], 3)))], "site B")
    (progress,) = list_recording_progress(corpus)

    create_box(corpus, progress.recording.sha256)

    assert progress.complete_fraction == 0
    assert list_annotated_recordings(corpus) == []
    assert [(clip.name, clip.group) for clip in corpus.list_clips()] == [("night.wav", "site B")]


def test_rename_labels_renames_proposals_until_undo(corpus):
    sha256 = import_recording(corpus, specs=[ClipSpec(start=5.0, end=6.0, label="wren")])
    create_box(corpus, sha256, BOX._replace(status="proposed"))

    rename_labels(corpus, ["wren"], "owl")
    assert {box.label for box in list_boxes(corpus, sha256)} == {"owl"}
    undo_edit(corpus, get_last_edit(corpus).id)

    assert {box.label for box in list_boxes(corpus, sha256)} == {"wren"}
