"""The counts of a scan's detections by label, recording, hour and day."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import streamlit as st

from earmark.core.annotation import Event
from earmark.core.detection.review import DetectionFilter, DetectionTable
from earmark.core.text import format_count
from earmark.data.detections import load_detections
from earmark.data.scans import Scan, list_scanned_files
from earmark.pages.session import get_corpus
from earmark.pages.widgets.display import render_card, render_chart, render_table
from earmark.reporting.figures.corpus import plot_timeline
from earmark.reporting.figures.scan_activity import plot_activity, plot_label_counts
from earmark.reporting.figures.style import get_label_colors
from earmark.reporting.scan_tables import (
    DetectionSummary,
    build_count_rows,
    build_label_rows,
    summarize_detections,
)

_MAX_TIMELINE_EVENT_COUNT = 5000


def _list_events(table: DetectionTable, indices: np.ndarray) -> list[Event]:
    columns = (table.starts, table.ends, table.corrected_indices, table.confidences)
    return [
        Event(
            start=start,
            end=end,
            label=table.labels[index],
            confidence=confidence,
            accepted=True,
            familiar=True,
        )
        for start, end, index, confidence in zip(
            *(column[indices].tolist() for column in columns), strict=True
        )
    ]


def _render_activity(summary: DetectionSummary) -> None:
    if not summary.by_day:
        st.caption(
            "Counts by hour and day appear when file names hold a date and a time, as in 20240501_053000.WAV."
        )
        return
    is_rate = st.toggle(
        "Per hour of audio",
        help="Divides each count by the time that was recorded, so that unequal effort does not look like activity.",
    )
    colors = get_label_colors(get_corpus())
    sections: Sequence[tuple[str, str, list[dict[str, Any]]]] = (
        ("By hour of the day", "hour", summary.by_hour),
        ("By day", "day", summary.by_day),
    )
    for column, (title, key, records) in zip(st.columns(2), sections, strict=True):
        with column, render_card(title, caption="On the recorder's clock"):
            render_chart(plot_activity(records, key, colors, is_rate=is_rate), f"detections by {key}")
            with st.expander("Table"):
                render_table(build_count_rows(records, key), f"detections-by-{key}")
    if summary.undated_count:
        st.caption(
            f"These omit {format_count(summary.undated_count, 'recording')} without a date and a time in the name."
        )


def render_scan_summary(scan: Scan, subset: DetectionFilter) -> None:
    """Render the figures and tables of the detections in `subset`."""
    corpus = get_corpus()
    table = load_detections(corpus, scan.id)
    summary = summarize_detections(table, list_scanned_files(corpus, scan.id), subset)
    if not summary.by_label:
        st.info("No detection matches these choices.")
        return
    colors = get_label_colors(corpus)
    with render_card(
        "By label", caption="With your corrections. What nobody reviewed can still hold false alarms."
    ):
        figure_column, table_column = st.columns([2, 3])
        with figure_column:
            render_chart(plot_label_counts(summary.by_label, colors), "detections by label")
        with table_column:
            render_table(build_label_rows(summary.by_label), "detections-by-label")
    _render_activity(summary)
    with render_card("By recording"):
        indices = np.flatnonzero(
            table.compute_mask(subset, uses_corrected_labels=True) & ~table.is_false_alarm
        )
        if len(summary.by_recording) == 1 and 0 < len(indices) <= _MAX_TIMELINE_EVENT_COUNT:
            figure = plot_timeline(_list_events(table, indices), summary.by_recording[0]["seconds"], colors)
            render_chart(figure, "detection timeline")
        render_table(build_count_rows(summary.by_recording, "recording"), "detections-by-recording")
