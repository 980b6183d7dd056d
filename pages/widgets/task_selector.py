"""What a corpus can be trained for, and the choice among those tasks."""

from typing import NamedTuple

import streamlit as st

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.trainable_labels import validate_trainable
from earmark.core.training.detector_split import has_events
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.detection_items import list_detection_items
from earmark.pages.cache import cache_page_value
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.empty_states import render_empty_state, render_if_no_clips
from earmark.pages.widgets.messages import escape_markdown
from earmark.services.tasks import has_annotated_events

TASK_TITLES = frozendict(
    {
        Task.CLASSIFICATION: "Name cut clips",
        Task.DETECTION: "Find sounds in long recordings",
        Task.AUTO: "Do both",
    }
)
_TASK_CAPTIONS = frozendict(
    {
        Task.CLASSIFICATION: "One sound in, one label out.",
        Task.DETECTION: "What, and when. Takes longer.",
        Task.AUTO: "In one model.",
    }
)


class Trainability(NamedTuple):
    """What the labels of a corpus permit.

    Attributes:
        classifier_error: Why no classifier can be trained; empty if one can.
        has_events: Whether a detector can be trained, from annotated recordings or from isolated clips.
    """

    classifier_error: str
    has_events: bool
    has_annotated_events: bool


@cache_page_value
def get_trainability(corpus: CorpusStore) -> Trainability:
    """Return what `corpus` can be trained for."""
    classifier_error = ""
    try:
        validate_trainable(corpus.list_labeled_clips())
    except EarmarkError as error:
        classifier_error = str(error)
    if not corpus.list_labeled_clips() and any(clip.labels for clip in corpus.list_clips()):
        classifier_error = "Every labelled clip has several labels, and naming a clip means choosing one."
    return Trainability(
        classifier_error, has_events(list_detection_items(corpus)), has_annotated_events(corpus)
    )


def render_if_no_task() -> bool:
    """Render a placeholder if neither a classifier nor a detector can be trained, and return whether it did."""
    if render_if_no_clips():
        return True
    trainability = get_trainability(get_corpus())
    if trainability.has_events or not trainability.classifier_error:
        return False
    render_empty_state(trainability.classifier_error, ("Label", "Label clips"), ("Record", "Record more"))
    return True


def render_task_selector() -> Task:
    """Offer the tasks that the corpus permits, and return the selected one. The default equals `Task.AUTO`."""
    trainability = get_trainability(get_corpus())
    if trainability.classifier_error:
        st.markdown(
            "Earmark can learn to **find these sounds in long recordings**.", help="Sound event detection."
        )
        st.caption(escape_markdown(f"It can't learn to name cut clips yet. {trainability.classifier_error}"))
        return Task.DETECTION
    if not trainability.has_events:
        return Task.CLASSIFICATION
    default_task = Task.AUTO if trainability.has_annotated_events else Task.CLASSIFICATION
    tasks = list(dict.fromkeys([Task.CLASSIFICATION, Task.DETECTION, default_task]))
    task = st.radio(
        "Learn to",
        tasks,
        format_func=TASK_TITLES.__getitem__,
        captions=[_TASK_CAPTIONS[task] for task in tasks],
        **bind_choice(f"task {default_task}", default_task, tasks),
        horizontal=True,
        help="Classification, or sound event detection. A detector also finds sounds that overlap.",
    )
    if task is Task.DETECTION and not trainability.has_annotated_events:
        st.caption(
            "There are no annotated recordings, so it will learn from your clips mixed over background noise, "
            "and its scores will be simulated."
        )
    return task
