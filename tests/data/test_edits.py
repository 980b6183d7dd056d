"""Edits of clips, and their undo."""

import numpy as np
import pytest
from helpers.labeling import import_partly_labeled_clips, list_clip_labels, undo_last_edit

from earmark.data.corpus import CorpusStore
from earmark.data.edits import (
    accept_suggestions,
    delete_clips,
    get_last_edit,
    rename_labels,
    set_group,
    set_labels,
    undo_edit,
)
from earmark.data.labels import assign_label_keys


@pytest.fixture
def corpus(corpus):
    return import_partly_labeled_clips(corpus)


def test_undo_edit_reverts_edits_in_reverse_order(corpus):
    edits = [
        lambda: set_labels(corpus, {1: "x'); DROP TABLE clips; --", 2: None, 3: "one", 4: "two"}),
        lambda: set_group(corpus, [1, 3], "ann"),
        lambda: rename_labels(corpus, ["one"], "two"),
        lambda: delete_clips(corpus, [1, 4]),
    ]
    states = []
    for apply in edits:
        states.append(corpus.list_clips())
        assert apply() > 0
        assert corpus.list_clips() != states[-1]

    for expected_clips in reversed(states):
        undo_last_edit(corpus)
        assert corpus.list_clips() == expected_clips
    assert get_last_edit(corpus) is None


def test_undo_edit_skips_clip_that_was_edited_later(corpus):
    set_labels(corpus, {1: "earlier", 2: "earlier"})
    edit = get_last_edit(corpus)
    set_labels(CorpusStore(corpus.directory), {2: "later"})

    assert undo_edit(corpus, edit.id) == 1
    assert list_clip_labels(corpus)[:2] == ["one", "later"]


def test_accept_suggestions_skips_labeled_clip(corpus):
    assert accept_suggestions(corpus, {2: "suggested", 3: "suggested"}) == 1
    assert list_clip_labels(corpus)[1:3] == ["two", "suggested"]


@pytest.fixture
def keep_database_open(corpus):
    with corpus.open_database():  # Saves a checkpoint after each edit.
        yield


@pytest.mark.usefixtures("keep_database_open")
@pytest.mark.parametrize("seed", range(3))
def test_undo_edit_reverts_random_edits(corpus, seed):
    rng = np.random.default_rng(seed)
    names = ["one", "two", "three", "four"]
    snapshots = []
    for _ in range(10):
        keys = assign_label_keys(corpus)
        snapshot = (list_clip_labels(corpus), {name: keys[name] for name in corpus.list_labels()})
        if rng.random() < 0.5:
            old_names = rng.choice(names, rng.integers(1, 3), replace=False).tolist()
            changed_count = rename_labels(corpus, old_names, str(rng.choice(names)))
        else:
            changed_count = set_labels(corpus, {int(rng.integers(1, 7)): rng.choice(names)})
        if changed_count:
            snapshots.append(snapshot)

    for expected_labels, expected_keys in reversed(snapshots):
        undo_last_edit(corpus)
        assert list_clip_labels(corpus) == expected_labels
        assert expected_keys.items() <= assign_label_keys(corpus).items()


def test_get_last_edit_excludes_other_windows(corpus):
    set_group(corpus, [1], "ann")
    delete_clips(corpus, [2], "b")

    assert get_last_edit(corpus, "a").description == "set group (1 clip)"
    assert get_last_edit(corpus, "b").description == "delete (1 clip)"
