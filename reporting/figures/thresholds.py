"""The three figures that one threshold controls. Their scales are fixed, so that runs compare side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from earmark.core.frame_detection.operating_points import score_candidates
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.reporting.confusion import ConfusionView
from earmark.reporting.figures.count_matrix import plot_count_matrix
from earmark.reporting.figures.style import (
    CORRECT_COLOR,
    ERROR_COLOR,
    NEUTRAL_COLOR,
    PERCENT_AXIS,
    create_figure,
    with_opacity,
)

_CONFIDENCE_AXIS = PERCENT_AXIS | {
    "range": [-0.02, 1.02],
    "dtick": 0.25,
    "zeroline": False,
    "fixedrange": True,
}
_QUANTILE_COUNT = 101
_CURVE_THRESHOLDS = np.r_[np.arange(0, 0.95, 0.01), np.linspace(0.95, 1, 26)]
# Equal in the dispersion and the curve, so that their threshold lines are aligned.
_MARGIN = frozendict(l=52, r=18, t=30, b=44)


def _build_threshold_shapes(threshold: float | None) -> list[dict[str, Any]]:
    """Return a shaded range below `threshold`, and a line at it. The report moves both by name."""
    if threshold is None:
        return []
    extent = {"yref": "paper", "y0": 0, "y1": 1, "x1": threshold}
    shade = {"fillcolor": with_opacity(NEUTRAL_COLOR, 0.12), "line": {"width": 0}, "layer": "below"}
    line = {"color": NEUTRAL_COLOR, "width": 2}
    return [
        {"name": "rejected", "type": "rect", "x0": -0.02, **extent, **shade},
        {"name": "threshold", "type": "line", "x0": threshold, **extent, "line": line},
    ]


def plot_confusion_view(view: ConfusionView[Any]) -> go.Figure:
    """Plot `view`. A click selects a point whose `y` and `x` are the row and the column of a cell."""
    x_label = "detected as" if view.is_detection else "heard as"
    if view.repeat_count > 1:
        x_label += f" (each clip counts {view.repeat_count} times)"
    return plot_count_matrix(
        view.compute_counts(),
        view.row_names,
        view.column_names,
        x_label,
        view.format_cell,
        class_count=len(view.labels),
        has_rejection_column=not view.is_detection,
    )


def plot_confidence_boxes(
    values: np.ndarray, is_correct: np.ndarray, x_label: str, threshold: float | None = None
) -> go.Figure:
    """Plot the distribution of `values` (n_rows,) for correct and for incorrect predictions.

    A large set is drawn as its percentiles, which have the same box.
    """
    traces = []
    for index, (name, mask, color) in enumerate(
        (("wrong", ~is_correct, ERROR_COLOR), ("right", is_correct, CORRECT_COLOR))
    ):
        points = np.sort(values[mask])
        if len(points) > _QUANTILE_COUNT:
            points = np.quantile(points, np.linspace(0, 1, _QUANTILE_COUNT))
        trace = go.Box(
            x=points.astype(np.float32),
            y0=index,
            name=name,
            boxpoints="all",
            jitter=0.8,
            pointpos=0,
            width=0.6,
            line={"color": color, "width": 1.5},
            fillcolor=with_opacity(color, 0.15),
            marker={"color": color, "size": 4, "opacity": 0.5},
            hoverinfo="skip",
        )
        traces.append(trace)
    y_axis = {
        "tickvals": [0, 1],
        "ticktext": [f"wrong<br>{(~is_correct).sum():,}", f"right<br>{is_correct.sum():,}"],
        "range": [-0.5, 1.5],
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }
    return create_figure(
        traces,
        x_label,
        "",
        180,
        xaxis=_CONFIDENCE_AXIS,
        yaxis=y_axis,
        margin=dict(_MARGIN),
        shapes=_build_threshold_shapes(threshold),
        showlegend=False,
    )


def _plot_curves(curves: Mapping[str, np.ndarray], x_label: str, threshold: float) -> go.Figure:
    traces = [
        go.Scatter(
            x=_CURVE_THRESHOLDS.round(3),
            y=values.round(4),
            name=name,
            mode="lines",
            line={"color": color, "width": 2},
            hovertemplate="%{y:.1%}",
        )
        for (name, values), color in zip(curves.items(), (CORRECT_COLOR, ERROR_COLOR), strict=True)
    ]
    return create_figure(
        traces,
        x_label,
        "",
        220,
        xaxis=_CONFIDENCE_AXIS,
        yaxis=_CONFIDENCE_AXIS,
        margin=dict(_MARGIN),
        shapes=_build_threshold_shapes(threshold),
        hovermode="x unified",
        showlegend=True,
    )


def _count_at_thresholds(confidences: np.ndarray) -> np.ndarray:
    """Return how many `confidences` reach each of `_CURVE_THRESHOLDS`."""
    return len(confidences) - np.searchsorted(np.sort(confidences), _CURVE_THRESHOLDS)


def _compute_error_rates(confidences: np.ndarray, is_correct: np.ndarray) -> np.ndarray:
    accepted_counts = _count_at_thresholds(confidences)
    return _count_at_thresholds(confidences[~is_correct]) / np.where(accepted_counts, accepted_counts, np.nan)


def plot_threshold_curve(run: Run, threshold: float, *, rejects_unfamiliar: bool = True) -> go.Figure:
    """Plot the test coverage and selective error against the threshold, and mark `threshold`."""
    is_eligible = run.test.familiar | (not rejects_unfamiliar)
    confidences = run.test.confidence[is_eligible]
    curves = {
        "answered": _count_at_thresholds(confidences) / len(run.test),
        "of those, wrong": _compute_error_rates(confidences, run.test.is_correct[is_eligible]),
    }
    return _plot_curves(curves, "threshold", threshold)


def _score_test_candidates(run: DetectorRun) -> tuple[np.ndarray, np.ndarray]:
    recordings = run.test.recordings
    return score_candidates(
        [item.references for item in recordings], [item.candidates for item in recordings]
    )


def plot_detector_panels(run: DetectorRun, threshold: float) -> tuple[go.Figure, go.Figure]:
    """Plot the dispersion of a detector's candidates, and its recall and share of false alarms by threshold."""
    confidences, is_match = _score_test_candidates(run)
    suffix = ", simulated" if run.test.is_simulated else ""
    curves = {
        "sounds found": _count_at_thresholds(confidences[is_match]) / max(run.scores.reference_count, 1),
        "detections wrong": _compute_error_rates(confidences, is_match),
    }
    return (
        plot_confidence_boxes(confidences, is_match, f"confidence in the detection{suffix}", threshold),
        _plot_curves(curves, f"threshold{suffix}", threshold),
    )
