"""The order and accuracy of label suggestions on the demo corpus."""

import numpy as np
import pytest
from helpers.factories import import_demo_clips

from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.services.labeling import suggest_labels


@pytest.fixture(scope="module")
def demo_copy(tmp_path_factory):
    return import_demo_clips(CorpusStore(tmp_path_factory.mktemp("suggestions") / "demo"))


@pytest.fixture(scope="module")
def true_labels(demo_copy):
    return {clip.id: clip.label for clip in demo_copy.list_clips()}


def suggest_with_labeled_count(corpus, true_labels, labeled_count):
    """Remove all labels but those of the first `labeled_count` clips, and return the suggestions."""
    labeled_items = list(true_labels.items())[:labeled_count]
    set_labels(corpus, dict.fromkeys(true_labels) | dict(labeled_items))
    return suggest_labels(corpus, create_recipe("quick"))


@pytest.fixture(scope="module")
def cold_start_suggestions(demo_copy, true_labels):
    return suggest_with_labeled_count(demo_copy, true_labels, 0)[:20]


@pytest.fixture(scope="module")
def suggestions(demo_copy, true_labels):
    return suggest_with_labeled_count(demo_copy, true_labels, 160)


def test_suggest_labels_starts_with_diverse_clips(cold_start_suggestions, true_labels):
    assert len({true_labels[suggestion.clip.id] for suggestion in cold_start_suggestions}) >= 7


def test_suggest_labels_predicts_nothing_without_labels(cold_start_suggestions):
    assert not any(suggestion.label for suggestion in cold_start_suggestions)


def test_suggest_labels_orders_uncertain_clips_first(suggestions):
    confidences = [suggestion.confidence for suggestion in suggestions]

    assert np.mean(confidences[:40]) < np.mean(confidences[-40:])


def test_suggest_labels_accepts_mostly_correct_predictions(suggestions, true_labels):
    is_correct = [
        suggestion.label == true_labels[suggestion.clip.id]
        for suggestion in suggestions
        if suggestion.is_accepted
    ]

    assert np.mean(is_correct) > 0.9
