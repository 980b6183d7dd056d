"""Label keys, the positive label and renames."""

import pytest
from helpers.factories import import_waveforms, make_tone
from helpers.labeling import import_partly_labeled_clips, undo_last_edit

from earmark.data.corpus import CorpusStore
from earmark.data.edits import rename_labels, set_labels
from earmark.data.labels import (
    LABEL_KEYS,
    assign_label_keys,
    delete_orphaned_labels,
    get_current_label_name,
    get_positive_label,
    set_positive_label,
)


@pytest.fixture
def corpus(corpus):
    return import_partly_labeled_clips(corpus)


def test_assign_keys_keeps_keys_when_earlier_label_is_added(corpus):
    assign_label_keys(corpus)
    set_labels(corpus, {3: "noise", 4: "1", 5: "q"})

    assert assign_label_keys(CorpusStore(corpus.directory)) == {
        "one": "1",
        "two": "2",
        "1": "3",
        "noise": "4",
        "q": "q",
    }


def test_assign_keys_reserves_key_of_label_without_clips(corpus):
    assign_label_keys(corpus)
    set_labels(corpus, {1: "noise"})

    assert assign_label_keys(corpus) == {"one": "1", "two": "2", "noise": "3"}


def test_assign_keys_does_not_write_when_no_key_is_available(corpus):
    import_waveforms(corpus, [(make_tone(440, index, 0.1), f"label {index}", None) for index in range(40)])
    keys = assign_label_keys(corpus)
    revision = corpus.get_revision()

    assert assign_label_keys(corpus) == keys
    assert corpus.get_revision() == revision
    assert sorted(keys.values()) == sorted(LABEL_KEYS)


def test_undo_of_rename_keeps_role_set_afterwards(corpus):
    rename_labels(corpus, ["one"], "uno")
    set_positive_label(corpus, "uno")
    undo_last_edit(corpus)

    assert get_positive_label(corpus) == "one"


def test_delete_orphaned_labels_removes_every_mention(corpus):
    assign_label_keys(corpus)
    rename_labels(corpus, ["one"], "Zyxwv")
    with corpus.open_transaction() as db:
        db.execute("DELETE FROM clips WHERE id = 1; DELETE FROM label_history WHERE clip = 1")
        delete_orphaned_labels(db)

    assert corpus.fetch_rows("SELECT name FROM labels") == [("two",)]
    assert corpus.fetch_rows("SELECT * FROM label_history") == []


@pytest.mark.parametrize(("name", "expected_name"), [("one", "eins"), ("two", "two"), ("new", "new")])
def test_get_current_name_follows_chain_of_renames(corpus, name, expected_name):
    rename_labels(corpus, ["one"], "uno")
    rename_labels(corpus, ["uno"], "eins")

    assert get_current_label_name(corpus, name) == expected_name


@pytest.mark.parametrize(
    ("old_names", "new_name", "expected_key"),
    [(["two"], "zwei", "2"), (["two"], "one", "1"), (["one", "two"], "digit", "1")],
)
def test_rename_labels_moves_properties_until_undone(corpus, old_names, new_name, expected_key):
    keys = assign_label_keys(corpus)
    set_positive_label(corpus, "two")

    rename_labels(corpus, old_names, new_name)
    assert assign_label_keys(corpus)[new_name] == expected_key
    assert get_positive_label(corpus) == new_name

    undo_last_edit(corpus)
    assert assign_label_keys(corpus) == keys
    assert get_positive_label(corpus) == "two"
