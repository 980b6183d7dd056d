from helpers.box_corpora import import_recording, list_boxes

from earmark.core.annotation import Box, BoxChange
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.edits import rename_labels
from earmark.services.editor_edits import EditorEdit, save_edits

BOX = Box(1.0, 1.5, "wren")


def build_edit(sha256, sequence, *changes, stream="first", **fields):
    changes = [BoxChange(*change) for change in changes]
    return EditorEdit(stream=stream, sequence=sequence, recording_key=sha256, changes=changes, **fields)


def test_save_edits_applies_resent_edit_once(corpus):
    sha256 = import_recording(corpus)
    creation = build_edit(sha256, 1, (None, BOX))
    save_edits(corpus, [creation, build_edit(sha256, 1, (BOX, None), stream="second")])

    assert save_edits(corpus, [creation]) == []
    assert list_boxes(corpus, sha256) == []


def test_save_edits_continues_after_refused_edits(corpus):
    sha256 = import_recording(corpus)
    proposal = BOX._replace(status="proposed")
    rejection = BOX._replace(status="rejected")
    changes = [(None, Box(20, 21, "owl")), (proposal, rejection), (proposal, BOX), (None, Box(3, 4, "owl"))]

    outcomes = save_edits(
        corpus, [build_edit(sha256, index, change) for index, change in enumerate(changes, 1)]
    )

    assert [bool(outcome.error) for outcome in outcomes] == [True, False, True, False]
    assert list_boxes(corpus, sha256) == [rejection, Box(3, 4, "owl")]


def test_save_edits_follows_rename_in_other_window(corpus):
    sha256 = import_recording(corpus)
    save_edits(corpus, [build_edit(sha256, 1, (None, BOX))])
    rename_labels(corpus, ["wren"], "owl")

    save_edits(corpus, [build_edit(sha256, 2, (BOX, BOX._replace(end=2)))])

    assert list_boxes(corpus, sha256) == [Box(1, 2, "owl")]


def test_save_edits_gives_detector_complete_intervals_without_removed_boxes(corpus):
    sha256 = import_recording(corpus)
    edits = [
        build_edit(sha256, 1, (None, BOX), (None, Box(3, 4, "owl")), completed=[(0, 99)]),
        build_edit(sha256, 2, (BOX, None), reopened=[(6, 7)]),
    ]

    save_edits(corpus, edits)

    (recording,) = list_annotated_recordings(corpus)
    assert recording.events == ((3, 4, "owl"),)
    assert recording.annotated_intervals == ((0, 6), (7, 10))
