"""Key presses from several labeler windows."""

import pytest
from helpers.labeling import LabelerWindow, import_partly_labeled_clips, list_clip_labels, undo_last_edit

from earmark.data.corpus import CorpusStore
from earmark.data.edits import get_last_edit, rename_labels, set_labels
from earmark.data.key_presses import save_key_presses


@pytest.fixture
def corpus(corpus):
    return import_partly_labeled_clips(corpus)


@pytest.mark.parametrize(
    ("renames", "expected_label"),
    [([("one", "uno")], "uno"), ([("one", "two")], "two"), ([("one", "uno"), ("two", "one")], "uno")],
)
def test_store_presses_translates_stale_label(corpus, renames, expected_label):
    window = LabelerWindow(corpus, "a")
    for old_name, new_name in renames:
        rename_labels(corpus, [old_name], new_name)

    assert window.send_press(3, "one") == []
    assert list_clip_labels(corpus)[2] == expected_label


def test_store_presses_translates_label_whose_rename_was_undone(corpus):
    rename_labels(corpus, ["one"], "uno")
    window = LabelerWindow(corpus, "a")
    undo_last_edit(corpus)
    window.send_press(3, "uno")

    assert list_clip_labels(corpus)[2] == "one"


def test_store_presses_keeps_typed_label(corpus):
    rename_labels(corpus, ["one"], "uno")
    LabelerWindow(corpus, "a").send_press(3, "one", label_version=None)

    assert list_clip_labels(corpus)[2] == "one"


def test_store_presses_reports_conflict_without_applying_it(corpus):
    first = LabelerWindow(corpus, "a")
    second = LabelerWindow(corpus, "b")
    first.send_press(3, "one")

    assert second.send_batch(second.make_press(3, "two"), second.make_press(4, "two")) == [3]
    assert list_clip_labels(corpus)[2:4] == ["one", "two"]


def test_store_presses_ignores_resent_batch_after_restart(corpus):
    window = LabelerWindow(corpus, "a")
    batch = [window.make_press(3, "one"), window.make_press(4, "one")]
    window.send_batch(*batch)
    undo_last_edit(corpus)
    save_key_presses(CorpusStore(corpus.directory), [*batch, window.make_press(5, "two")])

    assert list_clip_labels(corpus)[2:5] == ["one", None, "two"]
    assert corpus.fetch_rows("SELECT count(*) FROM edits") == [(3,)]


def test_undo_reverts_batched_presses_one_at_a_time(corpus):
    window = LabelerWindow(corpus, "a")
    window.send_batch(
        window.make_press(3, "one"),
        window.make_press(4, "two"),
        window.make_press(5, "two"),
        window.make_undo(5),
    )

    undo_last_edit(corpus, "a")
    assert list_clip_labels(corpus)[2:5] == ["one", None, None]
    undo_last_edit(corpus, "a")
    assert list_clip_labels(corpus)[2:5] == [None, None, None]
    assert get_last_edit(corpus, "a") is None


@pytest.mark.parametrize("other_label", ["one", "two"])
@pytest.mark.parametrize("control", ["button", "arrow"])
def test_undo_keeps_label_that_another_window_stored_later(corpus, other_label, control):
    first = LabelerWindow(corpus, "a")
    first.send_press(3, "one")
    LabelerWindow(corpus, "b").send_press(3, other_label)

    if control == "button":
        undo_last_edit(corpus, "a")
    else:
        first.send_batch(first.make_undo(3))

    assert list_clip_labels(corpus)[2] == other_label


def test_undo_restores_label_under_its_new_name(corpus):
    LabelerWindow(corpus, "a").send_press(1, "two")
    set_labels(corpus, {3: "one"}, "b")
    rename_labels(corpus, ["one"], "uno", "b")
    undo_last_edit(corpus, "a")

    assert list_clip_labels(corpus)[0] == "uno"
