"""Figures of many clips, or of the events in a long recording."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from earmark.core.annotation import Event
from earmark.core.evaluation.event_metrics import DetectionErrorCurve
from earmark.reporting.figures.style import (
    COLORS,
    SYMBOLS,
    LabelColors,
    build_category_axis,
    create_figure,
    escape_plot_text,
    get_color,
    get_line_style,
)

# With more categories a legend is unreadable, and a trace for each would stall the browser.
_MAX_TRACE_COUNT = 3 * len(COLORS)
_MAX_SVG_POINT_COUNT = 1500


def plot_similarity_map(
    clip_ids: list[int],
    coordinates: np.ndarray,
    categories: Sequence[str | None],
    colors: LabelColors | None = None,
) -> go.Figure:
    """Plot clips at `coordinates` (n_clips, 2), styled by category. Each point's custom data is its clip ID.

    Args:
        colors: The color of each category, if they are labels.
    """
    names = sorted({category for category in categories if category})
    index_by_name = {name: index for index, name in enumerate(names)}
    trace_indices = np.array([index_by_name[name] if name else -1 for name in categories])
    colors = colors or LabelColors({name: get_color(index) for name, index in index_by_name.items()})
    has_legend = len(names) <= _MAX_TRACE_COUNT
    if not has_legend:
        trace_indices[:] = 0
    uses_svg = len(clip_ids) <= _MAX_SVG_POINT_COUNT
    trace_class = go.Scatter if uses_svg else go.Scattergl
    traces = []
    for index in np.unique(trace_indices).tolist():
        rows = np.flatnonzero(trace_indices == index)
        marker = {
            "color": colors[categories[rows[0]]] if has_legend else [colors[categories[row]] for row in rows],
            "symbol": SYMBOLS[max(index, 0) // len(COLORS)],
            "size": 8 if uses_svg else 5,
        }
        trace = trace_class(
            x=coordinates[rows, 0],
            y=coordinates[rows, 1],
            mode="markers",
            marker=marker,
            customdata=[clip_ids[row] for row in rows],
            name="(none)" if index < 0 else escape_plot_text(names[index]),
            hovertext=None if has_legend else [escape_plot_text(categories[row] or "(none)") for row in rows],
            hoverinfo="name" if has_legend else "text",
        )
        traces.append(trace)
    return create_figure(
        traces,
        "",
        "",
        560,
        xaxis={"visible": False},
        yaxis={"visible": False},
        dragmode="lasso",
        showlegend=has_legend,
        hoverlabel={"namelength": -1},
        legend={"orientation": "h", "y": -0.02, "yanchor": "top", "x": 0},
    )


def plot_timeline(
    events: Sequence[Event], duration_s: float, label_colors: LabelColors | None = None
) -> go.Figure:
    """Plot each event as a bar, with one row for each label."""
    labels = sorted({event.label for event in events})
    rows = [labels.index(event.label) for event in events]
    colors = [(label_colors or LabelColors())[event.label] for event in events]
    trace = go.Bar(
        base=[event.start for event in events],
        x=[event.end - event.start for event in events],
        y=rows,
        orientation="h",
        width=0.6,
        marker={"color": colors, "line": {"color": colors, "width": 1.5}},
        hovertext=[
            escape_plot_text(f"{event.label}, {event.start:.1f} to {event.end:.1f} s, {event.confidence:.0%}")
            for event in events
        ],
        hoverinfo="text",
    )
    return create_figure(
        [trace],
        "time (s)",
        "",
        110 + 24 * len(labels),
        xaxis={"range": [0, duration_s]},
        yaxis=build_category_axis(labels),
        barmode="overlay",
    )


def plot_detection_error_curve(curve: DetectionErrorCurve) -> go.Figure:
    """Plot misses and false alarms per hour against the confidence threshold."""
    series = {"misses": curve.misses_per_hour, "false alarms": curve.false_alarms_per_hour}
    traces = [
        go.Scatter(x=curve.thresholds, y=values, name=name, line=get_line_style(index), mode="lines")
        for index, (name, values) in enumerate(series.items())
    ]
    traces[0].hovertext = [f"{miss_rate:.0%} of the sounds" for miss_rate in curve.miss_rates]
    return create_figure(traces, "confidence threshold", "per hour", yaxis={"rangemode": "tozero"})
