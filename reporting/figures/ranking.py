"""Figures of all runs in a `Verdict`: their intervals, and their scores against training time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import plotly.graph_objects as go

from earmark.core.text import format_duration
from earmark.reporting.figures.style import (
    ACCENT_COLOR,
    NEUTRAL_COLOR,
    PERCENT_AXIS,
    build_category_axis,
    create_figure,
    escape_plot_text,
    with_opacity,
)
from earmark.reporting.verdicts import RankedRun, Verdict

# More runs than this are placed in columns and named by ID, so that all fit on one screen.
MAX_ROW_COUNT = 12
_MAX_TITLE_LENGTH = 30
_MIN_NAME_LENGTH = 10
_TIED_COLOR = "#4FA8C9"
_LEGEND = {"orientation": "h", "xref": "container", "x": 0, "yref": "container", "y": 0, "yanchor": "bottom"}


class _Series(NamedTuple):
    name: str
    color: str
    indices: list[int]


def _iterate_series(verdict: Verdict) -> Iterator[_Series]:
    runs = verdict.runs
    yield _Series("ranked first", ACCENT_COLOR, [0])
    for name, color, is_tied in (
        ("not proven worse", _TIED_COLOR, True),
        ("proven worse", NEUTRAL_COLOR, False),
    ):
        if indices := [index for index in range(1, len(runs)) if runs[index].is_tied == is_tied]:
            yield _Series(name, color, indices)


def _format_title(run: RankedRun) -> str:
    return f"⚠ {run.title}" if run.has_warning else run.title


def _shorten_title(run: RankedRun) -> str:
    """Return the title within `_MAX_TITLE_LENGTH`. The name is cut before the run's ID and settings are."""
    name, separator, details = _format_title(run).rpartition(" (run ")
    name_length = max(_MIN_NAME_LENGTH, _MAX_TITLE_LENGTH - len(separator + details))
    if len(name) > name_length:
        name = name[: name_length - 1] + "…"
    return name + separator + details


def _compute_height(verdict: Verdict) -> int:
    run_count = len(verdict.runs)
    return 340 if run_count > MAX_ROW_COUNT else max(260, 130 + 28 * run_count)


def _compute_score_range(verdict: Verdict) -> list[float]:
    """Return axis limits that hold every interval, so that close runs are not drawn on top of each other."""
    scores = [
        value
        for run in verdict.runs
        for value in (run.score.low, run.held_out_score)
        if not math.isnan(value)
    ]
    start = max(0, min(math.floor(10 * min(scores) - 0.2) / 10, 0.8))
    return [start, 1 + 0.02 * (1 - start)]


def _build_interval_trace(series: _Series, runs: list[RankedRun], value_axis: str) -> go.Scatter:
    is_in_rows = value_axis == "x"
    error_bars = {
        "array": [run.score.high - run.score.value for run in runs],
        "arrayminus": [run.score.value - run.score.low for run in runs],
        "color": with_opacity(series.color, 0.4),
        "thickness": 7 if is_in_rows else 5,
        "width": 0,
    }
    return go.Scatter(
        {
            value_axis: [run.score.value for run in runs],
            "y" if is_in_rows else "x": series.indices if is_in_rows else [str(run.id) for run in runs],
            f"error_{value_axis}": error_bars,
        },
        name=series.name,
        mode="markers",
        marker={"color": series.color, "size": 12 if is_in_rows else 6},
        hovertext=[escape_plot_text(f"{_format_title(run)}: {run.score}") for run in runs],
        hoverinfo="text",
        cliponaxis=False,
    )


def plot_run_intervals(verdict: Verdict) -> go.Figure:
    """Plot each run's test score with its 95% interval, and the held-out score that determined its rank."""
    runs = verdict.runs
    is_in_rows = len(runs) <= MAX_ROW_COUNT
    value_axis, run_axis = "xy" if is_in_rows else "yx"
    positions: list[Any] = list(range(len(runs))) if is_in_rows else [str(run.id) for run in runs]
    traces = [
        _build_interval_trace(series, [runs[index] for index in series.indices], value_axis)
        for series in _iterate_series(verdict)
    ]
    held_out_trace = go.Scatter(
        {value_axis: [run.held_out_score for run in runs], run_axis: positions},
        name="held-out score",
        mode="markers",
        marker={"symbol": "diamond-open", "size": 8 if is_in_rows else 5, "color": NEUTRAL_COLOR},
        hovertemplate=f"%{{{value_axis}:.1%}} inside the training data, which decides the rank<extra></extra>",
        cliponaxis=False,
    )
    score_range = _compute_score_range(verdict)
    value_label = f"{verdict.metric_name}, with its 95% interval"
    layout: dict[str, Any] = {f"{value_axis}axis": PERCENT_AXIS | {"range": score_range, "showgrid": True}}
    if is_in_rows:
        row_range = {"range": [len(runs) - 0.5, -0.5], "showgrid": False}
        layout["yaxis"] = build_category_axis(map(_shorten_title, runs), _MAX_TITLE_LENGTH) | row_range
        score_texts = ["–" if math.isnan(run.score.value) else f"{run.score.value:.1%}" for run in runs]
        score_column = {"overlaying": "y", "side": "right", "automargin": True}
        layout["yaxis2"] = build_category_axis(score_texts) | row_range | score_column
        held_out_trace.yaxis = "y2"  # An axis without a trace is not drawn.
        labels = (value_label, "")
    else:
        layout["xaxis"] = {
            "type": "category",
            "categoryarray": positions,
            "range": [-0.8, len(runs) - 0.2],
            "tickfont": {"size": 10},
        }
        labels = ("run, in order of rank", value_label.replace(", ", ",<br>"))
    if verdict.baseline is not None and verdict.baseline >= score_range[0]:
        layout["shapes"] = [
            {
                "type": "line",
                f"{value_axis}0": verdict.baseline,
                f"{value_axis}1": verdict.baseline,
                f"{run_axis}ref": "paper",
                f"{run_axis}0": 0,
                f"{run_axis}1": 1,
                "line": {"color": NEUTRAL_COLOR, "width": 1, "dash": "dot"},
                "name": "guessing",
                "showlegend": True,
            }
        ]
    return create_figure(
        [*traces, held_out_trace],
        *labels,
        _compute_height(verdict),
        showlegend=True,
        legend=_LEGEND,
        **layout,
    )


def _format_time(run: RankedRun) -> str:
    text = format_duration(run.training_s)
    return text if run.is_time_complete else f"at least {text} (its features were cached)"


def plot_score_against_time(verdict: Verdict) -> go.Figure:
    """Plot each run's test score against its training time. An open marker is a lower bound on the time."""
    traces = []
    for series in _iterate_series(verdict):
        runs = [verdict.runs[index] for index in series.indices]
        is_named = len(verdict.runs) <= MAX_ROW_COUNT or series.indices == [0]
        trace = go.Scatter(
            x=[max(run.training_s, 0.01) for run in runs],
            y=[run.score.value for run in runs],
            name=series.name,
            mode="markers+text" if is_named else "markers",
            text=[f"run {run.id}" for run in runs],
            textposition="middle right",
            marker={
                "color": series.color,
                "size": 12 if is_named else 8,
                "symbol": ["circle" if run.is_time_complete else "circle-open" for run in runs],
            },
            hovertext=[
                escape_plot_text(f"{_format_title(run)}: {run.score}, {_format_time(run)}") for run in runs
            ],
            hoverinfo="text",
            cliponaxis=False,
        )
        traces.append(trace)
    exponents = [math.log10(max(run.training_s, 0.01)) for run in verdict.runs]
    ticks_s = [mantissa * 10.0**exponent for exponent in range(-2, 6) for mantissa in (1, 3)]
    time_axis = {
        "type": "log",
        "range": [min(exponents) - 0.35, max(exponents) + 0.5],
        "tickvals": ticks_s,
        "ticktext": [f"{tick_s:,g}" for tick_s in ticks_s],
    }
    return create_figure(
        traces[::-1],
        "time to train (s)",
        verdict.metric_name,
        _compute_height(verdict),
        xaxis=time_axis,
        yaxis=PERCENT_AXIS | {"range": _compute_score_range(verdict)},
        showlegend=False,
    )


def plot_best_interval(verdict: Verdict) -> go.Figure:
    """Plot the score to quote and its 95% interval on a scale from 0 to 100%."""
    run = verdict.runs[0]._replace(score=verdict.score)
    return create_figure(
        [_build_interval_trace(_Series("", ACCENT_COLOR, [0]), [run], "x")],
        "",
        "",
        72,
        showlegend=False,
        margin={"l": 10, "r": 18, "t": 22, "b": 10},
        xaxis=PERCENT_AXIS | {"range": [0, 1.001], "dtick": 0.25, "showgrid": True, "fixedrange": True},
        yaxis={"visible": False, "fixedrange": True},
    )
