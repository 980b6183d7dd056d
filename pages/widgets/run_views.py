"""Views of runs that several pages share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched

import streamlit as st

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.progress import EpochMetrics
from earmark.core.training.run import Run
from earmark.data.labels import get_positive_label, set_positive_label
from earmark.data.runs import is_run_stale
from earmark.pages.session import get_config, get_corpus, get_widget_value
from earmark.pages.widgets.display import render_card, render_chart
from earmark.pages.widgets.messages import escape_markdown, queue_errors
from earmark.reporting.figures.performance import plot_learning_curves
from earmark.reporting.summaries import STALE_DIAGNOSTIC
from earmark.reporting.tables import TableRows


def render_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Render warnings in a box, and other diagnostics as text."""
    for diagnostic in diagnostics:
        render_text = st.warning if diagnostic.severity == Severity.WARNING else st.markdown
        render_text(escape_markdown(diagnostic.message))


def render_run_diagnostics(run: Run) -> None:
    """Render the diagnostics of `run`, and a warning if the labels have changed since."""
    render_diagnostics(run.diagnostics)
    if is_run_stale(get_corpus(), run):
        render_diagnostics([STALE_DIAGNOSTIC])


def render_provenance(rows: TableRows) -> None:
    """Render a table with the columns "what" and "value" as a list."""
    st.markdown("\n".join(f"- **{row['what']}:** {escape_markdown(row['value'])}" for row in rows))


def render_positive_label_selector() -> None:
    """Render the corpus's positive label, and store a new selection."""
    corpus = get_corpus()
    positive_label = get_positive_label(corpus)
    options = [None, *corpus.list_labels()]
    # The key includes the stored value, so that a change made elsewhere replaces this widget's state.
    key = f"positive label {positive_label!r}"

    def store_selection() -> None:
        with queue_errors():
            set_positive_label(corpus, get_widget_value(key))

    st.selectbox(
        "The label to detect",
        options,
        options.index(positive_label),
        format_func=lambda label: "(none)" if label is None else label,
        key=key,
        on_change=store_selection,
        disabled=get_config().is_read_only,
        width=320,
        help="The positive label, such as the illness. It is kept with the corpus, and goes into the report.",
    )


def iterate_run_columns(runs: Sequence[Run]) -> Iterator[Run]:
    """Yield each run while a column with its heading is the active container."""
    column_count = 3 if len(runs) % 3 == 0 else min(len(runs), 2)
    for row in batched(runs, column_count, strict=False):
        for column, run in zip(st.columns(column_count), row, strict=False):
            caption = escape_markdown(f"Test score {run.score}")
            with column, render_card(run.title, key=f"run {run.id}", caption=caption):
                for diagnostic in run.diagnostics:
                    if diagnostic.severity == Severity.WARNING:
                        st.caption(escape_markdown(f"⚠ {diagnostic.message}"))
                yield run


def render_learning_curves(curves_by_name: Mapping[str, Sequence[EpochMetrics]], key: str) -> None:
    """Render error and accuracy against the epoch, side by side."""
    for column, metric_name in zip(st.columns(2), ("error", "accuracy"), strict=True):
        with column:
            render_chart(plot_learning_curves(curves_by_name, metric_name), f"{key} {metric_name}")
