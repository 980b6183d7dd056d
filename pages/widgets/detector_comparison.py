"""The Compare page's view of detectors."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_detector_groups
from earmark.pages.cache import cache_page_value
from earmark.pages.session import get_corpus
from earmark.pages.widgets.audio_player import render_event_players
from earmark.pages.widgets.dashboard import get_detector_verdict, render_verdict
from earmark.pages.widgets.display import (
    render_chart,
    render_table,
    render_tabs,
    render_views,
)
from earmark.pages.widgets.empty_states import render_empty_state
from earmark.pages.widgets.noise import render_noise_test
from earmark.pages.widgets.report_export import render_report_export
from earmark.pages.widgets.run_editor import (
    render_run_details,
    render_run_selector,
    render_single_run_selector,
    render_test_set_selector,
)
from earmark.pages.widgets.side_by_side import render_detector_panels
from earmark.reporting.detection.outcomes import (
    ConfusionMatrix,
    Excerpt,
    build_confusion_matrix,
    list_excerpts,
)
from earmark.reporting.detection.summaries import (
    CONFUSION_TEXT,
    CURVE_TEXT,
    EXCERPT_TEXT,
    RANKING_BASIS_TEXT,
)
from earmark.reporting.detection.tables import (
    build_detector_provenance_table,
    build_detector_ranking_table,
    build_event_group_table,
    build_event_label_table,
)
from earmark.reporting.figures.detection import (
    plot_event_confusion,
    plot_excerpt,
    plot_precision_recall,
    plot_recall_against_false_alarms,
)
from earmark.services.detector_training import load_test_waveform

_NO_EVENTS_TEXT = "The test audio has neither annotations nor detections."


def render_detector_comparison(selector_container: DeltaGenerator) -> None:
    """Render the verdict on the detectors and a tab for each view. The choice of test goes in the container."""
    corpus = get_corpus()
    groups = load_detector_groups(corpus)
    with selector_container:
        group_index = render_test_set_selector(groups)
    ranked_runs = groups[group_index]
    render_verdict(corpus, get_detector_verdict(corpus, group_index))
    runs = render_run_selector(ranked_runs, "detector runs")
    mistake_views = {
        "By kind": partial(_render_confusion_view, ranked_runs),
        "Recordings": partial(_render_excerpt_view, ranked_runs),
        "By label": partial(_render_label_view, ranked_runs),
        "By group": partial(_render_group_view, ranked_runs),
    }
    check_views = {
        "Curves": partial(_render_curve_view, runs),
        "Test in noise": partial(render_noise_test, runs),
    }
    render_tabs(
        "detector tabs",
        {
            "Side by side": partial(render_detector_panels, runs, ranked_runs[0]),
            "Mistakes": partial(render_views, "detector mistake views", mistake_views),
            "More checks": partial(render_views, "detector check views", check_views),
            "All runs": partial(_render_runs_tab, ranked_runs),
            "Share": partial(
                render_report_export, [run.id for run in ranked_runs], None, [run.id for run in runs]
            ),
        },
    )


@cache_page_value
def _get_confusion_matrix(_corpus: CorpusStore, run: DetectorRun) -> ConfusionMatrix:
    return build_confusion_matrix(run.test)


@cache_page_value
def _get_excerpts(corpus: CorpusStore, run: DetectorRun) -> list[Excerpt]:
    return list_excerpts(_get_confusion_matrix(corpus, run))


def _render_runs_tab(runs: Sequence[DetectorRun]) -> None:
    st.caption(f"{RANKING_BASIS_TEXT} Brackets hold 95% intervals.")
    render_table(build_detector_ranking_table(get_corpus(), runs), "detectors")
    render_run_details(runs, build_detector_provenance_table)


def _render_curve_view(runs: Sequence[DetectorRun]) -> None:
    if not runs[0].scores.reference_count:
        st.info("The test audio has no annotated sounds.")
        return
    st.caption(CURVE_TEXT, help="The precision-recall curve, and recall against the false alarm rate.")
    precision_column, rate_column = st.columns(2)
    with precision_column:
        render_chart(plot_precision_recall(runs), "precision recall")
    with rate_column:
        render_chart(plot_recall_against_false_alarms(runs), "false alarm rate")


def _render_confusion_view(runs: Sequence[DetectorRun]) -> None:
    run = render_single_run_selector(runs)
    matrix = _get_confusion_matrix(get_corpus(), run)
    if not matrix.cells:
        st.info(_NO_EVENTS_TEXT)
        return
    st.caption(f"{CONFUSION_TEXT} Click a cell to hear it.", help="The confusion matrix.")
    chart_state = render_chart(
        plot_event_confusion(matrix), f"event confusion {run.id}", on_select="rerun", selection_mode="points"
    )
    keys = list(matrix.cells)
    clicked_key = keys[0]
    if points := chart_state.selection.points:
        clicked_key = matrix.get_key(int(points[0]["y"]), int(points[0]["x"]))
    if clicked_key not in keys:
        keys.append(clicked_key)
    # The widget's key includes the clicked cell, so that a click replaces the selection.
    index = st.selectbox(
        "Listen to",
        range(len(keys)),
        keys.index(clicked_key),
        format_func=lambda index: matrix.format_cell(keys[index]),
        key=f"event cell {run.id} {clicked_key}",
    )
    render_event_players(run, matrix.cells.get(keys[index], []), f"events {run.id} {keys[index]}")


def _render_excerpt_view(runs: Sequence[DetectorRun]) -> None:
    corpus = get_corpus()
    run = render_single_run_selector(runs)
    excerpts = _get_excerpts(corpus, run)
    if not excerpts:
        st.info(_NO_EVENTS_TEXT)
        return

    def format_option(index: int) -> str:
        excerpt = excerpts[index]
        return (
            f"{run.test.recordings[excerpt.recording_index].name}, {excerpt.start_s:.1f} to "
            f"{excerpt.end_s:.1f} s: {format_count(excerpt.error_count, 'mistake')}"
        )

    excerpt = excerpts[st.selectbox("Passage", range(len(excerpts)), format_func=format_option)]
    waveform = load_test_waveform(corpus, run, excerpt.recording_index, excerpt.start_s, excerpt.end_s)
    st.caption(EXCERPT_TEXT, help="The picture above them is the spectrogram.")
    render_chart(plot_excerpt(excerpt, waveform), "excerpt")
    st.audio(encode_playback_wav(waveform))


def _render_label_view(runs: Sequence[DetectorRun]) -> None:
    run = render_single_run_selector(runs)
    render_table(build_event_label_table(run), f"event-labels-run-{run.id}")


def _render_group_view(runs: Sequence[DetectorRun]) -> None:
    run = render_single_run_selector(runs)
    if rows := build_event_group_table(get_corpus(), run, includes_names=True):
        render_table(rows, f"event-groups-run-{run.id}")
    else:
        render_empty_state("No test recording has a group.")
