"""The Compare page's views of a classifier's mistakes: by label, by group, and against another run."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_confusion_matrix
from earmark.core.training.diagnostics import (
    GROUP_COLUMN,
    Finding,
    SubgroupScore,
    collect_metadata_columns,
    compute_run_group_vote,
    compute_subgroup_scores,
    list_findings,
)
from earmark.core.training.ranking import compare_runs
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.pages.cache import cache_page_value
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.audio_player import render_run_playlist
from earmark.pages.widgets.display import render_card, render_chart, render_table
from earmark.pages.widgets.empty_states import render_empty_state
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.run_editor import render_single_run_selector
from earmark.pages.widgets.run_views import iterate_run_columns
from earmark.reporting.confusion import MAX_LABEL_COUNT
from earmark.reporting.figures.performance import plot_confusion_matrix, plot_estimates, plot_label_recalls
from earmark.reporting.figures.style import get_label_colors
from earmark.reporting.summaries import format_comparison
from earmark.reporting.tables import build_label_table

_MAX_PLOTTED_SUBGROUPS = 40
_MAX_LISTED_CONFUSIONS = 200


@cache_page_value
def _list_findings(corpus: CorpusStore, run: Run) -> list[Finding]:
    return list_findings(run, corpus.get_clips_by_id())


def _render_confusions(run: Run, clicked_cell: tuple[int, int] | None) -> None:
    counts = compute_confusion_matrix(run.test)
    cells = [(row, column) for row, column in np.argwhere(counts).tolist() if row != column]
    cells = sorted(cells, key=lambda cell: -counts[cell])[:_MAX_LISTED_CONFUSIONS]
    if clicked_cell:
        cells = list(dict.fromkeys([clicked_cell, *cells]))
    if not cells:
        st.markdown("It made no mistake on the test clips.")
        return
    target, predicted_class = st.selectbox(
        "Listen to",
        cells,
        format_func=lambda cell: (
            f"{counts[cell]:,} × “{run.labels[cell[0]]}” heard as “{run.labels[cell[1]]}”"
        ),
        **bind_choice(f"confusion {run.id} {clicked_cell}", cells[0], cells),
    )
    mask = (run.test.targets == target) & (run.test.predicted_classes == predicted_class)
    render_run_playlist(
        run, run.test.clip_ids[mask].tolist(), f"mistakes {run.id} {target} {predicted_class}"
    )


def render_label_view(runs: Sequence[Run]) -> None:
    """Render one run's recall of each label, its most frequent mistakes, and what to do about them."""
    corpus = get_corpus()
    run = render_single_run_selector(runs)
    recall_column, confusion_column = st.columns(2)
    with (
        recall_column,
        render_card("Share of each label that is found", help="Recall, before any threshold."),
    ):
        render_chart(
            plot_label_recalls(run, get_label_colors(corpus)), f"recall run {run.id}", "Recall by label"
        )
    if findings := _list_findings(corpus, run):
        with render_card("What to do next"):
            lines = [
                f"- **{escape_markdown(item.text)}** {escape_markdown(item.next_step)}" for item in findings
            ]
            st.markdown("\n".join(lines))
    with render_card("Every label"):
        render_table(build_label_table(run), f"labels-run-{run.id}")
    clicked_cell = None
    # The side-by-side view has the whole matrix of fewer labels.
    if len(run.labels) > MAX_LABEL_COUNT and st.toggle("Show the whole confusion matrix"):
        event = render_chart(
            plot_confusion_matrix(run),
            f"full confusion run {run.id}",
            on_select="rerun",
            selection_mode="points",
        )
        if points := event.selection.points:
            clicked_cell = int(points[0]["y"]), int(points[0]["x"])
    with st.container() if clicked_cell else confusion_column, render_card("Mistakes, commonest first"):
        _render_confusions(run, clicked_cell)


def render_pairwise_view(runs: Sequence[Run]) -> None:
    """Render the paired test of two of `runs`, and the clips on which they disagree."""
    if len(runs) < 2:
        render_empty_state(
            "Train a second method on this split, to set the two against each other.", ("Train", "Train")
        )
        return
    with st.container(horizontal=True):
        first_run = render_single_run_selector(runs)
        second_run = render_single_run_selector([run for run in runs if run is not first_run], "Against")
    paired = compare_runs(first_run, second_run)
    st.markdown(
        f"**{escape_markdown(format_comparison(paired))}**",
        help=f"A paired test on the same clips that respects groups: p = {paired.p_value:.2g}.",
    )
    # Each list explains the run that is wrong.
    lists = (
        (f"Only run {first_run.id} is right", paired.first_only_correct_ids, second_run),
        (f"Only run {second_run.id} is right", paired.second_only_correct_ids, first_run),
        ("Both are wrong, differently", paired.different_error_ids, first_run),
    )
    for column, (title, clip_ids, run) in zip(st.columns(3), lists, strict=True):
        with column, render_card(f"{title} ({len(clip_ids):,})"):
            render_run_playlist(run, clip_ids, title)


@cache_page_value
def _list_metadata_columns(corpus: CorpusStore, run: Run) -> list[str]:
    clips_by_id = corpus.get_clips_by_id()
    clips = [clips_by_id[clip_id] for clip_id in np.unique(run.test.clip_ids) if clip_id in clips_by_id]
    return sorted(collect_metadata_columns(clips), key=lambda name: name != GROUP_COLUMN)


@cache_page_value
def _compute_subgroup_scores(corpus: CorpusStore, run: Run, column_name: str) -> list[SubgroupScore]:
    scores = compute_subgroup_scores(run, column_name, corpus.get_clips_by_id())
    return sorted(scores, key=lambda score: score.accuracy.value)


@cache_page_value
def _compute_group_vote(corpus: CorpusStore, run: Run) -> Estimate | None:
    return compute_run_group_vote(run, corpus.get_clips_by_id())


def render_subgroup_view(runs: Sequence[Run]) -> None:
    """Render each run's accuracy by group, or by another column of the clips."""
    corpus = get_corpus()
    column_names = _list_metadata_columns(corpus, runs[0])
    if not column_names:
        render_empty_state(
            "The test clips don't differ in group or any other column.", ("Clips", "Attach a table")
        )
        return
    column_name = st.selectbox(
        "Accuracy by",
        column_names,
        **bind_choice("subgroup column", column_names[0], column_names),
        width=320,
    )
    for run in iterate_run_columns(runs):
        subgroups = _compute_subgroup_scores(corpus, run, column_name)
        names, _, scores = zip(*subgroups[:_MAX_PLOTTED_SUBGROUPS], strict=True)
        if len(subgroups) > len(names):
            st.caption(f"The plot has the {len(names)} worst of {len(subgroups):,}; the table has all.")
        render_chart(
            plot_estimates(names, scores, "accuracy"), f"subgroups run {run.id}", "Accuracy by subgroup"
        )
        rows = [
            {"value": name, "test clips": count, "accuracy": str(score)} for name, count, score in subgroups
        ]
        render_table(rows, f"breakdown-run-{run.id}")
        if vote_score := _compute_group_vote(corpus, run):
            st.markdown(
                escape_markdown(
                    f"When each group's clips vote together, {vote_score} of the groups are right."
                )
            )
