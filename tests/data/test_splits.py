"""Storage of splits, and selection of the current one."""

from dataclasses import replace

import pytest
from helpers.factories import make_clip

from earmark.core.evaluation.splitting import SplitConfig
from earmark.data.splits import get_current_split, list_split_names, restore_split, save_split


@pytest.fixture
def splits(corpus):
    assignments = [{1: "train", 2: "test"}]
    return [
        save_split(corpus, SplitConfig(seed=seed), assignments, [], is_automatic=True) for seed in range(3)
    ]


def test_get_current_split_returns_last_saved_split(corpus, splits):
    assert get_current_split(corpus) == splits[-1]


def test_restore_split_changes_only_automatic_flag(corpus, splits):
    restore_split(corpus, splits[0].id)

    assert get_current_split(corpus) == replace(splits[0], is_automatic=False)


def test_list_split_names_starts_with_restored_split(corpus, splits):
    restore_split(corpus, splits[0].id)

    assert list(list_split_names(corpus)) == [1, 3, 2]


def test_save_split_supersedes_restored_split(corpus, splits):
    restore_split(corpus, splits[0].id)

    split = save_split(corpus, SplitConfig(), splits[0].assignments, [])

    assert get_current_split(corpus) == split


def test_is_tested_includes_imported_validation_clips(splits):
    split = replace(splits[0], config=None, assignments=[{1: "train", 2: "validation", 3: "test"}])

    assert [split.is_tested(make_clip(clip_id, "a")) for clip_id in (1, 2, 3)] == [False, True, True]
