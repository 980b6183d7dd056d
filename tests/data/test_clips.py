"""The `clips` table."""

import pytest
from helpers.labeling import import_partly_labeled_clips

from earmark.data.clips import update_clip_columns


@pytest.fixture
def corpus(corpus):
    return import_partly_labeled_clips(corpus)


def test_update_clip_columns_changes_only_named_values(corpus):
    expected_clips = list(corpus.list_clips())
    expected_clips[1] = expected_clips[1]._replace(end=0.1 + 0.2, group='a "b"')

    with corpus.open_transaction() as db:
        update_clip_columns(db, {2: {"end": 0.1 + 0.2, "group": 'a "b"'}})

    assert corpus.list_clips() == expected_clips
