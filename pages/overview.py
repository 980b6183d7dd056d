"""The Overview page: the state of the corpus, its best run, its problems and the next step."""

import plotly.graph_objects as go
import streamlit as st

from earmark.core.diagnostics import Severity
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_comparison_groups, load_detector_groups
from earmark.pages.cache import cache_page_value
from earmark.pages.session import get_config, get_corpus
from earmark.pages.widgets.dashboard import (
    get_classifier_verdict,
    get_detector_verdict,
    render_banner,
    render_key_figures,
)
from earmark.pages.widgets.display import render_card, render_chart
from earmark.pages.widgets.import_panel import render_demo_button, render_import_progress
from earmark.pages.widgets.messages import escape_markdown, render_page_link
from earmark.pages.widgets.target_input import get_selected_target
from earmark.pages.widgets.task_selector import get_trainability
from earmark.reporting.figures.composition import plot_group_counts, plot_label_counts, plot_subset_counts
from earmark.reporting.figures.ranking import plot_best_interval
from earmark.reporting.figures.style import get_label_colors
from earmark.reporting.overview import (
    CorpusSummary,
    Problem,
    list_problems,
    select_next_step,
    summarize_corpus,
)
from earmark.reporting.split_summaries import summarize_current_split
from earmark.reporting.verdicts import Verdict

_PASSED_CHECKS = (
    "Every clip has a label and a group",
    "No label is rare",
    "No copied, clipped or silent clip",
)
_STAGES = (
    ("1. Collect", "Add sound files or folders, or record from the microphone.", "Record", "Record"),
    ("2. Prepare", "Label clips by keyboard, or mark sounds in long recordings.", "Label", "Label"),
    ("3. Learn", "Train in seconds, and test on speakers that the model never heard.", "Train", "Train"),
    ("4. Apply", "Name new sounds, scan long recordings, and share a report.", "Use", "Use"),
)


def render_overview_page() -> None:
    """Render the next step, the key figures, the best run, the problems and the distribution of the clips."""
    corpus = get_corpus()
    if not corpus.list_clips():
        _render_welcome()
        return
    summary = summarize_corpus(corpus)
    verdicts = _list_verdicts(corpus)
    problems = list_problems(corpus, verdicts)
    if not get_config().is_read_only:
        step = select_next_step(
            summary, verdicts, problems, is_trainable=bool(verdicts) or _is_trainable(corpus)
        )
        render_banner(
            "next step", f"Next: {step.title}", step.reason, (step.page_title, f"Open {step.page_title}")
        )
    render_key_figures(summary.key_figures, "corpus")
    run_column, split_column, problem_column = st.columns(3)
    with run_column, render_card("Best run"):
        _render_best_runs(verdicts)
    with split_column, render_card("Split"):
        _render_split(corpus)
    with problem_column, render_card("Needs attention"):
        _render_problems(problems, has_run=bool(verdicts))
    _render_distributions(corpus, summary)


def _is_trainable(corpus: CorpusStore) -> bool:
    trainability = get_trainability(corpus)
    return trainability.has_annotated_events or not trainability.classifier_error


def _render_welcome() -> None:
    if get_config().is_read_only:
        st.info("This corpus has no clips yet.")
        return
    render_banner(
        "welcome",
        "Teach a computer to tell your sounds apart",
        "Earmark learns from your recordings, and tells you how far the result can be trusted. Start by adding "
        "sounds of at least two kinds.",
        ("Clips", "Add sounds"),
    )
    for column, (title, text, page_title, link_text) in zip(st.columns(len(_STAGES)), _STAGES, strict=True):
        with column, render_card(title):
            st.markdown(text)
            render_page_link(page_title, link_text)
    with render_card("No sounds at hand?", caption="A few synthetic sounds are enough to try every page."):
        render_demo_button()
        render_import_progress()


def _list_verdicts(corpus: CorpusStore) -> list[Verdict]:
    """Return the verdicts on the current classifiers and detectors, the one with the newest run first."""
    verdicts = []
    if groups := load_comparison_groups(corpus):
        verdicts.append(get_classifier_verdict(corpus, 0, *get_selected_target(groups[0].best_run)))
    if load_detector_groups(corpus):
        verdicts.append(get_detector_verdict(corpus, 0))
    return sorted(verdicts, key=lambda verdict: -max(run.id for run in verdict.runs))


def _render_best_runs(verdicts: list[Verdict]) -> None:
    if not verdicts:
        st.markdown("Nothing has been trained yet.")
        render_page_link("Train", "Train")
        return
    for verdict in verdicts:
        figure = verdict.key_figures[0] if verdict.key_figures else None
        with st.container(gap=None):
            st.metric(
                escape_markdown(verdict.runs[0].title),
                figure.value if figure else "–",
                delta_description=figure and f"{figure.title}; {figure.caption}",
            )
            render_chart(
                plot_best_interval(verdict), f"best {verdict.metric_name}", "The score's 95% interval"
            )
        if verdict.warnings:
            st.caption("⚠ This score may be too high: see “Needs attention”.")
    render_page_link("Compare", "Compare the runs")


def _render_split(corpus: CorpusStore) -> None:
    split_summary = summarize_current_split(corpus)
    if split_summary is None:
        st.markdown("There is none yet. Training makes one that keeps each group on one side.")
        render_page_link("Split", "Choose your own")
        return
    with st.container(gap=None):
        st.markdown(f"**{escape_markdown(split_summary.name)}**")
        render_chart(plot_subset_counts(split_summary.subsets), "split", "Clips in each part of the split")
    st.caption("  \n".join(map(escape_markdown, split_summary.list_sides())))
    render_page_link("Split", "Change the split")


def _render_problems(problems: list[Problem], *, has_run: bool) -> None:
    if not problems:
        checks = [*_PASSED_CHECKS, "No leak or confounder was found"] if has_run else _PASSED_CHECKS
        st.markdown("  \n".join(f":green[:material/check_circle:] {text}" for text in checks))
    for problem in problems:
        icon = (
            ":orange[:material/warning:]"
            if problem.severity is Severity.WARNING
            else ":blue[:material/info:]"
        )
        with st.container(gap=None):
            st.markdown(f"{icon} {escape_markdown(problem.text)}")
            render_page_link(problem.page_title, problem.action)


@cache_page_value
def _plot_distributions(corpus: CorpusStore) -> tuple[go.Figure, go.Figure]:
    counts = summarize_corpus(corpus).clip_counts
    colors = get_label_colors(corpus)
    return plot_label_counts(counts, colors), plot_group_counts(counts, colors)


def _render_distributions(corpus: CorpusStore, summary: CorpusSummary) -> None:
    label_figure, group_figure = _plot_distributions(corpus)
    label_column, group_column = st.columns(2)
    with label_column, render_card("Clips by label"):
        render_chart(label_figure, "clips by label")
    with group_column, render_card("Clips by group", help="A group is a speaker, patient or device."):
        if summary.group_count:
            render_chart(group_figure, "clips by group")
        else:
            st.markdown(
                "No clip has a group. With groups, the test uses speakers or sources that are new to it."
            )
            render_page_link("Label", "Set groups")
