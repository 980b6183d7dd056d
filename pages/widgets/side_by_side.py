"""The chosen runs in columns: a confusion matrix, a dispersion plot and a curve, all at one threshold."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import plotly.graph_objects as go
import streamlit as st

from earmark.core.diagnostics import Severity
from earmark.core.evaluation.metrics import compute_acceptance_metrics
from earmark.core.inference.model import Decision
from earmark.core.inference.thresholds import compute_acceptance_mask
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.pages.cache import cache_page_value
from earmark.pages.choices import bind_choice, clear_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.audio_player import render_event_players, render_run_playlist
from earmark.pages.widgets.display import render_card, render_chart, render_table
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.run_editor import render_edit_button
from earmark.pages.widgets.target_input import render_target_input
from earmark.reporting.confusion import (
    ConfusionView,
    build_clip_confusion,
    build_event_confusion,
    select_confused_labels,
    select_detector_labels,
)
from earmark.reporting.figures.performance import plot_dispersion
from earmark.reporting.figures.thresholds import (
    plot_confusion_view,
    plot_detector_panels,
    plot_threshold_curve,
)
from earmark.reporting.tables import build_settings_table

_MAX_COLUMN_COUNT = 3


class _Panel(NamedTuple):
    summary: str
    confusion: ConfusionView[Any]
    confusion_figure: go.Figure
    dispersion_figure: go.Figure
    curve_figure: go.Figure


@cache_page_value
def _build_classifier_panel(
    _corpus: CorpusStore, run: Run, labels: tuple[str, ...], threshold: float, rejects_unfamiliar: bool
) -> _Panel:
    is_eligible = run.test.familiar | (not rejects_unfamiliar)
    is_accepted = compute_acceptance_mask(run.test.probabilities, is_eligible, threshold)
    metrics = compute_acceptance_metrics(run.test, is_accepted)
    confusion = build_clip_confusion(run, labels, is_accepted)
    return _Panel(
        f"**{metrics.correct_count:,}** right · **{metrics.error_count:,}** wrong · "
        f"**{metrics.rejected_count:,}** not sure",
        confusion,
        plot_confusion_view(confusion),
        plot_dispersion(run, threshold=threshold),
        plot_threshold_curve(run, threshold, rejects_unfamiliar=rejects_unfamiliar),
    )


@cache_page_value
def _build_detector_panel(
    _corpus: CorpusStore, run: DetectorRun, labels: tuple[str, ...], threshold: float
) -> _Panel:
    scores = run.test.compute_scores(threshold)
    false_alarms = format_count(scores.detection_count - scores.match_count, "false alarm").replace(
        " ", "** ", 1
    )
    confusion = build_event_confusion(run, labels, threshold)
    return _Panel(
        f"**{scores.match_count:,}** found · **{scores.reference_count - scores.match_count:,}** missed · "
        f"**{false_alarms}",
        confusion,
        plot_confusion_view(confusion),
        *plot_detector_panels(run, threshold),
    )


def _render_threshold_slider(title: str, initial_threshold: float, key: str) -> float:
    """Return the chosen threshold. At its initial position, that is the exact value and not the rounded one."""
    initial_position = round(initial_threshold, 3)
    key = f"threshold {key} {initial_threshold}"
    position = st.slider(
        title,
        min_value=0.0,
        max_value=1.0,
        step=0.001,
        format="percent",
        **bind_choice(key, initial_position),
        help="The confidence threshold. It moves the three figures of each run below.",
    )
    if position == initial_position:
        st.caption("The first-ranked run's threshold, from its held-out training data. Drag it to explore.")
        return initial_threshold
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("A value picked while you see the test flatters, so it isn't saved with the model.")
        st.button("Reset", type="tertiary", icon=":material/undo:", on_click=clear_choice, args=(key,))
    return float(position)


def _render_panel(
    run: Run | DetectorRun, score_text: str, panel: _Panel, render_cell: Callable[..., None]
) -> None:
    card = render_card(run.title, key=f"run {run.id}", caption=escape_markdown(score_text))
    with card.header_extras:
        render_edit_button(run)
    with card, st.container(gap=None):
        st.markdown(panel.summary, help="The confusion matrix, at the threshold. Click a cell to hear it.")
        event = render_chart(
            panel.confusion_figure,
            f"confusion run {run.id}",
            f"Confusion matrix of {run.title}",
            on_select="rerun",
            selection_mode="points",
        )
        with st.container(gap="xsmall"):
            if points := event.selection.points:
                cell = int(points[0]["y"]), int(points[0]["x"])
                st.markdown(f"**{escape_markdown(panel.confusion.format_cell(*cell))}**")
                render_cell(run, panel.confusion.cells.get(cell, []), f"cell {run.id} {cell}")
        st.markdown("**How sure, when right or wrong**", help="The dispersion plot, before the threshold.")
        render_chart(panel.dispersion_figure, f"dispersion run {run.id}", f"Dispersion plot of {run.title}")
        st.markdown("**What the threshold trades**", help="The threshold curve, on the test set.")
        render_chart(panel.curve_figure, f"threshold curve run {run.id}", f"Threshold curve of {run.title}")
        for diagnostic in run.diagnostics:
            if diagnostic.severity == Severity.WARNING:
                st.caption(escape_markdown(f"⚠ {diagnostic.message}"))
        if run.notes:
            st.caption(escape_markdown(f"Notes: {run.notes}"))


def _render_panels(renderers: Sequence[Callable[[], None]], shown_label_count: int, label_count: int) -> None:
    text = "Click a cell to hear it."
    if shown_label_count < label_count:
        text += f" These are the {shown_label_count} most confused of {label_count} labels; “Mistakes” has them all."
    st.caption(text)
    column_count = 2 if len(renderers) == 4 else min(len(renderers), _MAX_COLUMN_COUNT)
    for row in batched(renderers, column_count, strict=False):
        for column, render_panel in zip(st.columns(column_count), row, strict=False):
            with column:
                render_panel()


def _render_settings(runs: Sequence[Run | DetectorRun]) -> None:
    if len(runs) > 1:
        with render_card("Settings that differ"):
            if rows := build_settings_table(runs):
                render_table(rows, "settings")
            else:
                st.markdown("None: these runs have the same settings.")


def render_classifier_panels(runs: Sequence[Run], best_run: Run) -> None:
    """Render `runs` at a threshold that starts where `best_run` meets the target error."""
    corpus = get_corpus()
    with st.container(border=True, key="card-threshold"):
        slider_column, target_column = st.columns([3, 2], gap="medium")
    with target_column:
        target = render_target_input(best_run)
        rejects_unfamiliar = st.checkbox(
            "Also hold back on unfamiliar sounds",
            help=f"A sound unlike any in training gets “{Decision.UNFAMILIAR}”, however sure the answer.",
            **bind_choice("rejects unfamiliar", True),
        )
    with slider_column, st.container(gap=None):
        initial_threshold = best_run.with_target_error(*target).select_thresholds().slider_start
        threshold = _render_threshold_slider(
            "Answer only when at least this sure", initial_threshold, str(target)
        )
    labels = tuple(select_confused_labels(runs))
    renderers = [
        partial(
            _render_panel,
            run,
            f"Test {run.score_name} {run.score}",
            _build_classifier_panel(corpus, run, labels, threshold, rejects_unfamiliar),
            render_run_playlist,
        )
        for run in runs
    ]
    _render_panels(renderers, len(labels), len(best_run.labels))
    _render_settings(runs)


def render_detector_panels(runs: Sequence[DetectorRun], best_run: DetectorRun) -> None:
    """Render `runs` at a threshold that starts at the saved one of `best_run`."""
    corpus = get_corpus()
    with st.container(border=True, key="card-threshold", gap=None):
        threshold = _render_threshold_slider(
            "Report a sound when at least this sure", best_run.test.threshold, ""
        )
    labels = tuple(select_detector_labels(runs))
    renderers = [
        partial(
            _render_panel,
            run,
            f"{'Simulated' if run.test.is_simulated else 'Test'} score {run.scores.event_f1}",
            _build_detector_panel(corpus, run, labels, threshold),
            render_event_players,
        )
        for run in runs
    ]
    _render_panels(renderers, len(labels), len({*run.test.labels for run in runs}))
    _render_settings(runs)
