"""Suggestions and suspected label errors follow later renames."""

import pytest
from helpers.labeling import import_partly_labeled_clips

from earmark.data.edits import rename_labels, set_labels
from earmark.services.label_resolution import Versioned, resolve_suggestions, resolve_suspects
from earmark.services.labeling import Suggestion, SuspectLabel


@pytest.fixture
def corpus(corpus):
    return import_partly_labeled_clips(corpus)


def test_resolve_suggestions_uses_current_labels(corpus):
    clips = corpus.list_clips()
    result = Versioned([Suggestion(clips[2], "one", 0.9, True), Suggestion(clips[3], "two", 0.9, True)], [])
    rename_labels(corpus, ["one"], "uno")
    set_labels(corpus, {2: "zwei"})

    suggestions = resolve_suggestions(corpus, result)

    assert [(item.label, item.is_accepted) for item in suggestions] == [("uno", True), (None, False)]


@pytest.mark.parametrize(("new_name", "expected_labels"), [("zwei", ["zwei"]), ("one", [])])
def test_resolve_suspects_uses_current_labels(corpus, new_name, expected_labels):
    result = Versioned([SuspectLabel(corpus.list_clips()[0], "two", 0.9)], [])
    rename_labels(corpus, ["two"], new_name)

    assert [item.suggested_label for item in resolve_suspects(corpus, result)] == expected_labels
