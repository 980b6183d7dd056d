"""The Split page: assign clips to training and test subsets, or to folds."""

from enum import StrEnum
from typing import Any

import streamlit as st

from earmark.core.diagnostics import Severity
from earmark.core.evaluation.splitting import SplitConfig, select_default_split_config
from earmark.core.evaluation.trainable_labels import select_trainable_clips
from earmark.core.text import format_count
from earmark.data.corpus import CorpusStore
from earmark.data.splits import list_split_names, restore_split
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.display import render_card, render_chart, render_table
from earmark.pages.widgets.empty_states import render_empty_state
from earmark.pages.widgets.messages import (
    display_errors,
    escape_markdown,
    render_page_link,
    rerun_with_notice,
)
from earmark.pages.widgets.task_selector import get_trainability, render_if_no_task
from earmark.reporting.figures.composition import plot_subset_counts
from earmark.reporting.split_summaries import SplitSummary, summarize_current_split
from earmark.services.splitting import create_split

_AUTOMATIC_DETECTOR_TEXT = (
    "Finding sounds needs no split from you: training sets about a fifth of the sounds aside for the test, and "
    "keeps each speaker and recording on one side where it can."
)


class _Strategy(StrEnum):
    HOLD_OUT = "Train and test"
    CROSS_VALIDATION = "Folds"
    LEAVE_GROUP_OUT = "Leave one group out"
    FEW_SHOT = "N clips a label"


_STRATEGY_CAPTIONS = frozendict(
    {
        _Strategy.HOLD_OUT: "Set some clips aside. Best with hundreds of clips.",
        _Strategy.CROSS_VALIDATION: "Every clip takes a turn as a test clip. Best for small corpora.",
        _Strategy.LEAVE_GROUP_OUT: "How well does it work on a new speaker or source?",
        _Strategy.FEW_SHOT: "Learn from a few clips and test on the rest, as in Seemann's thesis.",
    }
)


def render_split_page() -> None:
    """Render the form for a new split beside a summary of the current one."""
    if render_if_no_task():
        return
    corpus = get_corpus()
    trainability = get_trainability(corpus)
    if not select_trainable_clips(corpus.list_labeled_clips()):
        render_empty_state(_AUTOMATIC_DETECTOR_TEXT, ("Train", "Next: learn to find these sounds"))
        st.caption(
            escape_markdown(f"Other splits need clips with one label. {trainability.classifier_error}")
        )
        return
    is_detection = bool(trainability.classifier_error)
    form_column, summary_column = st.columns([2, 3])
    caption = (
        "A model is tested on clips that it never learnt from. Each speaker, take and copy stays on one side."
    )
    with form_column, render_card("New split", caption=caption), display_errors():
        config = _render_config_form(len(corpus.list_labeled_clips()), is_detection=is_detection)
        if st.button("Make this split", type="primary"):
            rerun_with_notice(f"Made {create_split(corpus, config).name}.")
    with summary_column:
        if summary := summarize_current_split(corpus):
            with render_card(f"Current: {summary.name}"):
                _render_split_summary(summary)
                _render_earlier_splits(corpus)
        elif is_detection:
            render_empty_state(_AUTOMATIC_DETECTOR_TEXT, ("Train", "Next: learn to find these sounds"))
        else:
            render_empty_state(
                "There is no split yet. Make one, or let training make a sensible one.",
                ("Train", "Train a classifier"),
            )


def _render_integer_input(title: str, default: int, min_value: int, max_value: int, **options: Any) -> int:
    return st.number_input(
        title,
        min_value,
        max_value,
        **bind_choice(f"split {title}", default),
        **options,
    )


def _render_config_form(clip_count: int, *, is_detection: bool) -> SplitConfig:
    default_config = select_default_split_config(clip_count)
    default_strategy = _Strategy.CROSS_VALIDATION if default_config.uses_folds else _Strategy.HOLD_OUT
    strategies = list(_STRATEGY_CAPTIONS)
    if is_detection:  # A detector is trained once, so it can't use folds.
        strategy = _Strategy.HOLD_OUT
    else:
        binding = bind_choice("split strategy", default_strategy)
        strategy = st.radio("How", strategies, captions=list(_STRATEGY_CAPTIONS.values()), **binding)
    values: dict[str, Any] = {"leave_group_out": strategy == _Strategy.LEAVE_GROUP_OUT}
    if strategy == _Strategy.HOLD_OUT:
        test_percent = st.slider(
            "Test clips (%)",
            min_value=5,
            max_value=60,
            step=5,
            **bind_choice("split test", 20),
        )
        validation_percent = st.slider(
            "Validation clips (%)",
            min_value=0,
            max_value=30,
            **bind_choice("split validation", 0),
            step=5,
            help="They set the confidence and the threshold, and draw a second learning curve. "
            "Without any, folds inside the training clips do that.",
        )
        values["test_fraction"] = test_percent / 100
        values["validation_fraction"] = validation_percent / 100
    elif strategy == _Strategy.CROSS_VALIDATION:
        values["fold_count"] = _render_integer_input("Folds", 5, min_value=2, max_value=100)
        values["repeat_count"] = _render_integer_input(
            "Repeats",
            default_config.repeat_count,
            min_value=1,
            max_value=20,
            help="Draw the folds again, to even out luck.",
        )
    elif strategy == _Strategy.FEW_SHOT:
        values["clips_per_label"] = _render_integer_input(
            "Training clips a label", 6, min_value=1, max_value=10_000
        )
    with st.expander("Advanced"):
        values["seed"] = _render_integer_input(
            "Seed", 0, min_value=0, max_value=10**6, help="The same seed gives the same split."
        )
        values["ignore_groups"] = st.checkbox(
            "Let a group be on both sides",
            help="Only for a model that will hear these same speakers or sources.",
        )
    return SplitConfig(**values)


def _render_split_summary(summary: SplitSummary) -> None:
    render_chart(plot_subset_counts(summary.subsets), "split", "Clips in each part of the split")
    st.markdown("  \n".join(map(escape_markdown, summary.list_sides())))
    for diagnostic in summary.diagnostics:
        render_text = st.warning if diagnostic.severity == Severity.WARNING else st.info
        render_text(escape_markdown(diagnostic.message))
    if not summary.diagnostics:
        st.success("No group, source recording or copy lies on both sides.")
    if summary.unassigned_count:
        st.caption(
            f"{format_count(summary.unassigned_count, 'clip')} labelled since will get a place at the next "
            "training; the others stay where they are."
        )
    render_table(summary.build_table(), "split")
    render_page_link("Train", "Next: train")


def _render_earlier_splits(corpus: CorpusStore) -> None:
    _current_id, *earlier_ids = list_split_names(corpus)
    names_by_id = {split_id: list_split_names(corpus)[split_id] for split_id in earlier_ids}
    if not names_by_id:
        return
    with st.expander("Earlier splits"):
        selected_id = st.selectbox("Split", list(names_by_id), format_func=names_by_id.__getitem__)
        if st.button("Use this one again"):
            restore_split(corpus, selected_id)
            rerun_with_notice(f"Back on {names_by_id[selected_id]}.")
