"""Figures of the records of `summarize_detections`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from earmark.core.detection.recording_times import DAY_S, HOUR_S
from earmark.reporting.figures.style import (
    NEUTRAL_COLOR,
    LabelColors,
    build_category_axis,
    create_figure,
    escape_plot_text,
    with_opacity,
)

_MAX_BAR_COUNT = 20
_MAX_STACKED_LABEL_COUNT = 10
_MAX_DAILY_TICK_COUNT = 7


def plot_label_counts(records: Sequence[Mapping[str, Any]], colors: LabelColors) -> go.Figure:
    """Plot the confirmed and the unreviewed detections of the most frequent labels."""
    records = records[:_MAX_BAR_COUNT]
    labels = [record["label"] for record in records]
    traces = [
        go.Bar(
            x=[record[key] for record in records],
            y=list(range(len(records))),
            orientation="h",
            marker={"color": [with_opacity(colors[label], opacity) for label in labels]},
            hovertemplate=f"%{{x:,}} {key}<extra></extra>",
        )
        for key, opacity in (("confirmed", 1.0), ("unreviewed", 0.5))
    ]
    return create_figure(
        traces,
        "detections (solid: reviewed)",
        "",
        100 + 30 * len(records),
        yaxis=build_category_axis(labels) | {"autorange": "reversed", "showgrid": False},
        barmode="stack",
        showlegend=False,
    )


def plot_activity(
    records: Sequence[Mapping[str, Any]], key: str, colors: LabelColors, *, is_rate: bool
) -> go.Figure:
    """Plot detections as bars that are stacked by label.

    Args:
        key: "hour" or "day".
        is_rate: Whether to divide each count by the hours of audio.
    """
    totals: Counter[str] = Counter()
    for record in records:
        totals.update(record["labels"])
    stacked_labels = [label for label, _ in totals.most_common(_MAX_STACKED_LABEL_COUNT)]
    series = [(escape_plot_text(label), colors[label], [label]) for label in sorted(stacked_labels)]
    if other_labels := [label for label in totals if label not in stacked_labels]:
        series.append(("other labels", NEUTRAL_COLOR, other_labels))
    scales = [HOUR_S / record["seconds"] if is_rate and record["seconds"] else 1 for record in records]
    traces = [
        go.Bar(
            x=[record[key] for record in records],
            y=[
                scale * sum(record["labels"].get(label, 0) for label in labels)
                for record, scale in zip(records, scales, strict=True)
            ],
            name=name,
            marker={"color": color},
            width=0.85 * (1 if key == "hour" else 1000 * DAY_S),  # A date axis counts milliseconds.
        )
        for name, color, labels in series
    ]
    x_axis: dict[str, Any] = {"range": [-0.5, 23.5], "dtick": 3, "zeroline": False}
    if key == "day":
        x_axis = {"type": "date", "tickformat": "%-d %b\n%Y"}
        if len(records) <= _MAX_DAILY_TICK_COUNT:
            x_axis["tickvals"] = [record[key] for record in records]
    y_label = "detections per hour of audio" if is_rate else "detections"
    return create_figure(
        traces, key, y_label, 300, xaxis=x_axis | {"showgrid": False}, barmode="stack", showlegend=True
    )
