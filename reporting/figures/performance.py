"""Figures of the scores, errors and learning curves of runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_confusion_matrix, compute_recall
from earmark.core.progress import EpochMetrics
from earmark.core.training.run import Run
from earmark.reporting.figures.count_matrix import plot_count_matrix
from earmark.reporting.figures.style import (
    CORRECT_COLOR,
    NEUTRAL_COLOR,
    PERCENT_AXIS,
    LabelColors,
    build_category_axis,
    create_figure,
    escape_plot_text,
    get_color,
    get_line_style,
    with_opacity,
)
from earmark.reporting.figures.thresholds import plot_confidence_boxes

_MAX_TITLE_LENGTH = 44
_MAX_LABEL_COUNT = 14


def _build_error_bars(estimates: Sequence[Estimate]) -> dict[str, Any]:
    return {
        "array": [estimate.high - estimate.value for estimate in estimates],
        "arrayminus": [estimate.value - estimate.low for estimate in estimates],
        "color": with_opacity(NEUTRAL_COLOR, 0.35),
        "thickness": 5,
        "width": 0,
    }


def plot_estimates(
    names: Sequence[str], estimates: Sequence[Estimate], metric_name: str, colors: Sequence[str] | None = None
) -> go.Figure:
    """Plot each estimate with its 95% interval, one row for each name."""
    trace = go.Scatter(
        x=[estimate.value for estimate in estimates],
        y=list(range(len(names))),
        error_x=_build_error_bars(estimates),
        mode="markers",
        marker={"color": colors or CORRECT_COLOR, "size": 11},
        cliponaxis=False,
        hovertext=[
            escape_plot_text(f"{name}: {estimate}") for name, estimate in zip(names, estimates, strict=True)
        ],
        hoverinfo="text",
    )
    return create_figure(
        [trace],
        f"{metric_name}, with its 95% interval",
        "",
        100 + 26 * len(names),
        xaxis=PERCENT_AXIS | {"range": [0, 1.01], "showgrid": True},
        yaxis=build_category_axis(names, _MAX_TITLE_LENGTH) | {"range": [len(names) - 0.5, -0.5]},
    )


def plot_label_recalls(run: Run, colors: LabelColors) -> go.Figure:
    """Plot the test recall of each label or, if there are many, of those with the lowest, worst first."""
    recalls = {run.labels[target]: compute_recall(run.test, target) for target in np.unique(run.test.targets)}
    labels = sorted(recalls, key=lambda label: recalls[label].value)[:_MAX_LABEL_COUNT]
    metric_name = (
        "recall" if len(labels) == len(recalls) else f"the {len(labels)} lowest recalls of {len(recalls)}"
    )
    return plot_estimates(
        labels, [recalls[label] for label in labels], metric_name, [colors[label] for label in labels]
    )


def plot_confusion_matrix(run: Run) -> go.Figure:
    """Plot the test confusion matrix, with counts as text and row-normalized values as color."""
    counts = compute_confusion_matrix(run.test)
    x_label = "heard as"
    if run.test.repeat_count > 1:
        x_label += f" (each clip counts {run.test.repeat_count} times)"

    def format_cell(row: int, column: int) -> str:
        return f"{counts[row, column]} × “{run.labels[row]}” heard as “{run.labels[column]}”"

    return plot_count_matrix(counts, run.labels, run.labels, x_label, format_cell)


def plot_learning_curves(curves: Mapping[str, Sequence[EpochMetrics]], metric_name: str) -> go.Figure:
    """Plot "error" or "accuracy" by epoch for each named curve, with any validation values as a dotted line."""
    series = ((metric_name, "", "solid"), (f"validation_{metric_name}", ", validation", "dot"))
    traces = []
    for index, (name, curve) in enumerate(curves.items()):
        for attribute, name_suffix, dash in series:
            values = [getattr(metrics, attribute) for metrics in curve]
            if not values or values[0] is None:
                continue
            trace = go.Scatter(
                x=[metrics.epoch for metrics in curve],
                y=values,
                name=escape_plot_text(name + name_suffix),
                line={"color": get_color(index), "dash": dash},
                mode="lines",
            )
            traces.append(trace)
    y_axis = PERCENT_AXIS if metric_name == "accuracy" else {"rangemode": "tozero"}
    return create_figure(traces, "epoch", f"{metric_name} while learning", 280, yaxis=y_axis, showlegend=True)


def get_dispersion_values(run: Run, uses_target: bool) -> np.ndarray:
    """Return each test row's confidence or, as in Seemann's thesis, the probability of its target."""
    if uses_target:
        return run.test.probabilities[np.arange(len(run.test)), run.test.targets]
    return run.test.confidence


def plot_dispersion(run: Run, uses_target: bool = False, threshold: float | None = None) -> go.Figure:
    """Plot the distribution of `get_dispersion_values` for correct and for incorrect predictions."""
    x_label = "output for the true label (unknown in use)" if uses_target else "confidence in the answer"
    return plot_confidence_boxes(
        get_dispersion_values(run, uses_target), run.test.is_correct, x_label, threshold
    )


def plot_score_trend(x_values: Sequence[Any], estimates: Sequence[Estimate], x_label: str) -> go.Figure:
    """Plot selection scores against the values of a setting, or against the number of clips."""
    trace = go.Scatter(
        x=list(range(len(x_values))),
        y=[estimate.value for estimate in estimates],
        error_y=_build_error_bars(estimates),
        line=get_line_style(0),
        mode="lines+markers",
    )
    return create_figure(
        [trace],
        escape_plot_text(x_label),
        "balanced accuracy, inside the training clips",
        xaxis=build_category_axis(x_values),
        yaxis=PERCENT_AXIS,
    )
