"""Figures of calibration, and of the trade-offs that a threshold controls."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from earmark.core.evaluation.metrics import compute_reliability_curve, compute_roc
from earmark.core.inference.thresholds import compute_error_curve
from earmark.core.text import format_count
from earmark.core.training.run import Run
from earmark.reporting.figures.style import (
    NEUTRAL_COLOR,
    PERCENT_AXIS,
    create_figure,
    escape_plot_text,
    get_line_style,
)

_FULL_PERCENT_AXIS = PERCENT_AXIS | {"range": [-0.02, 1.02]}
_HEIGHT_PX = 380
_MIN_BIN_SIZE = 5  # The accuracy of a smaller bin is mostly noise.
_CURVE_POINT_COUNT = 300


def _build_diagonal(name: str) -> go.Scatter:
    line = {"color": NEUTRAL_COLOR, "width": 1}
    return go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line=line, name=name, hoverinfo="skip")


def _build_run_line(run: Run, index: int, **properties: Any) -> go.Scatter:
    return go.Scatter(
        mode="lines", line=get_line_style(index), name=escape_plot_text(run.title), **properties
    )


def plot_reliability(runs: Sequence[Run]) -> go.Figure:
    """Plot each run's test accuracy against its confidence."""
    traces = [_build_diagonal("perfectly honest")]
    for index, run in enumerate(runs):
        curve = compute_reliability_curve(run.test.confidence, run.test.is_correct)
        is_visible = curve.counts >= min(_MIN_BIN_SIZE, curve.counts.max())
        counts = curve.counts[is_visible]
        trace = go.Scatter(
            x=curve.mean_confidences[is_visible],
            y=curve.accuracies[is_visible],
            mode="lines+markers",
            line=get_line_style(index),
            marker={"size": 4 + 14 * np.sqrt(counts / counts.sum())},
            name=escape_plot_text(f"{run.title}, off by {run.ece:.1%}"),
            hovertext=[format_count(count, "answer") for count in counts],
        )
        traces.append(trace)
    return create_figure(
        traces,
        "confidence claimed",
        "share that was right",
        _HEIGHT_PX,
        xaxis=_FULL_PERCENT_AXIS,
        yaxis=_FULL_PERCENT_AXIS,
    )


def plot_error_against_coverage(runs: Sequence[Run]) -> go.Figure:
    """Plot each run's selective test error against its coverage."""
    traces = []
    for index, run in enumerate(runs):
        curve = compute_error_curve(run.test.confidence, run.test.is_correct)
        # Subsampling starts at the last point, so that full coverage is always included.
        points = slice(None, None, -max(1, len(curve.thresholds) // _CURVE_POINT_COUNT))
        trace = _build_run_line(
            run,
            index,
            x=curve.accepted_counts[points] / len(run.test),
            y=curve.error_counts[points] / curve.accepted_counts[points],
            customdata=curve.thresholds[points],
            hovertemplate="threshold %{customdata:.3f}: answers %{x:.0%}, %{y:.1%} wrong",
        )
        traces.append(trace)
    return create_figure(
        traces,
        "share of clips answered",
        "share of those answers wrong",
        _HEIGHT_PX,
        xaxis=_FULL_PERCENT_AXIS,
        yaxis={"tickformat": ".1%", "rangemode": "tozero"},
        showlegend=True,
    )


def plot_roc(runs: Sequence[Run], positive_class: int) -> go.Figure:
    """Plot each run's ROC curve for `positive_class` against the rest. The runs must have the same labels."""
    traces = [_build_diagonal("chance")]
    for index, run in enumerate(runs):
        false_positive_rates, true_positive_rates = compute_roc(run.test, positive_class)
        traces.append(_build_run_line(run, index, x=false_positive_rates, y=true_positive_rates))
    label = runs[0].labels[positive_class]
    if label == runs[0].positive_label:
        x_label = "false alarms (1 − specificity)"
        y_label = f"“{label}” found (sensitivity)"
    else:
        x_label = f"other clips taken for “{label}”"
        y_label = f"“{label}” found (recall)"
    return create_figure(
        traces,
        escape_plot_text(x_label),
        escape_plot_text(y_label),
        _HEIGHT_PX,
        xaxis=_FULL_PERCENT_AXIS,
        yaxis=_FULL_PERCENT_AXIS,
    )
