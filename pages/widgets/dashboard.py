"""The parts that open a dashboard: a banner, key figures, and the verdict on a set of runs."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from earmark.core.text import format_count
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_comparison_groups, load_detector_groups
from earmark.pages.cache import cache_page_value
from earmark.pages.widgets.display import render_card, render_chart
from earmark.pages.widgets.messages import escape_markdown, render_page_link
from earmark.reporting.figures.ranking import plot_run_intervals, plot_score_against_time
from earmark.reporting.verdicts import KeyFigure, Verdict, build_classifier_verdict, build_detector_verdict


def render_banner(key: str, headline: str, text: str, link: tuple[str, str] | None = None) -> None:
    """Render the page's main message, with an optional `link` of page title and link text as a button."""
    with st.container(key=f"banner-{key}", horizontal=True, vertical_alignment="center"):
        with st.container(gap="xxsmall"):
            st.header(escape_markdown(headline), anchor=False)
            st.markdown(escape_markdown(text))
        if link:
            render_page_link(*link)


def render_key_figures(figures: Sequence[KeyFigure], key: str) -> None:
    """Render `figures` as a row of tiles, which wraps on a narrow screen."""
    with st.container(key=f"figures-{key}", horizontal=True):
        for figure in figures:
            st.metric(
                figure.title,
                figure.value,
                delta_description=escape_markdown(figure.caption),
                help=escape_markdown(figure.tooltip),
                border=True,
                height="stretch",
            )


@cache_page_value
def get_classifier_verdict(
    corpus: CorpusStore, group_index: int, error_rate: float, per_label: bool
) -> Verdict:
    """Return the verdict on one of `load_comparison_groups(corpus)`, at a target error."""
    group = load_comparison_groups(corpus)[group_index]
    return build_classifier_verdict(corpus, group, (error_rate, per_label))


@cache_page_value
def get_detector_verdict(corpus: CorpusStore, group_index: int) -> Verdict:
    """Return the verdict on one of `load_detector_groups(corpus)`."""
    return build_detector_verdict(corpus, load_detector_groups(corpus)[group_index])


@cache_page_value
def _plot_verdict(_corpus: CorpusStore, verdict: Verdict) -> tuple[go.Figure, go.Figure]:
    return plot_run_intervals(verdict), plot_score_against_time(verdict)


def render_verdict(corpus: CorpusStore, verdict: Verdict) -> None:
    """Render the recommendation, its warnings, the key figures and the plots of all runs."""
    render_banner("verdict", verdict.headline, verdict.reason)
    with st.container():
        for warning in verdict.warnings:
            st.warning(escape_markdown(warning.message), icon=":material/warning:")
    render_key_figures(verdict.key_figures, "verdict")
    interval_figure, time_figure = _plot_verdict(corpus, verdict)
    interval_column, time_column = st.columns([5, 3])
    interval_help = (
        "The bar is the 95% confidence interval of the test score. Runs are ranked by the diamond, their score "
        "on held-out training data. ⚠ marks a leak, or clips that have changed."
    )
    with (
        interval_column,
        render_card(f"Ranking of {format_count(len(verdict.runs), 'run')}", help=interval_help),
    ):
        render_chart(interval_figure, "ranking", "Each run's test score, with its 95% interval")
    time_help = "Up and to the left is better. An open circle had cached features, so it can take longer."
    with time_column, render_card("Score against time", help=time_help):
        render_chart(time_figure, "score against time", "Each run's test score against its training time")
    with st.expander("Details and caveats", icon=":material/info:"):
        st.markdown("\n".join(f"- {escape_markdown(note)}" for note in verdict.notes))
