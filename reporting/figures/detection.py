"""Figures of the test results of detectors."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

import numpy as np
import plotly.graph_objects as go

from earmark.core.annotation import Annotation, Event
from earmark.core.audio.waveform import Waveform
from earmark.core.training.detector_run import DetectorRun
from earmark.reporting.detection.outcomes import ConfusionMatrix, Excerpt, is_correct
from earmark.reporting.figures.audio import build_spectrogram_trace
from earmark.reporting.figures.count_matrix import plot_count_matrix
from earmark.reporting.figures.style import (
    COLORS,
    CORRECT_COLOR,
    ERROR_COLOR,
    NEUTRAL_COLOR,
    PERCENT_AXIS,
    build_category_axis,
    create_figure,
    escape_plot_text,
    get_color,
    get_line_style,
)

_MAX_CURVE_POINT_COUNT = 1000
_FRACTION_AXIS = PERCENT_AXIS | {"range": [-0.02, 1.03]}
_RECALL_LABEL = "sounds found (recall)"
# The rate axis ends at this multiple of the false alarms at the saved threshold, but shows at least a few.
_RATE_AXIS_FACTOR = 4
_MIN_PLOTTED_FALSE_ALARMS = 10
_EXCERPT_FRAME_COUNT = 700
_MIN_DYNAMIC_RANGE_DB = 20
_SPECTROGRAM_HEIGHT_PX = 200
_LANE_HEIGHT_PX = 26
_BAR_HEIGHT = 0.38


class _Outcome(StrEnum):
    FOUND = "annotated, and found"
    MISSED = "annotated, but missed"
    CORRECT = "detected rightly"
    FALSE_ALARM = "false alarm"


_OUTCOME_COLORS = frozendict(
    {
        _Outcome.FOUND: NEUTRAL_COLOR,
        _Outcome.MISSED: COLORS[1],
        _Outcome.CORRECT: CORRECT_COLOR,
        _Outcome.FALSE_ALARM: ERROR_COLOR,
    }
)


def _iterate_curve_traces(runs: Sequence[DetectorRun], x_name: str, y_name: str) -> Iterator[go.Scatter]:
    """Yield each run's curve and its operating point. The names are fields of both the curve and the scores."""
    for index, run in enumerate(runs):
        curve = run.test.compute_curve()
        point_count = len(curve.thresholds)
        indices = (
            np.linspace(0, point_count - 1, min(point_count, _MAX_CURVE_POINT_COUNT)).round().astype(int)
        )
        yield go.Scatter(
            x=getattr(curve, x_name)[indices].round(4).tolist(),
            y=getattr(curve, y_name)[indices].round(4).tolist(),
            hovertext=[f"threshold {threshold:.2f}" for threshold in curve.thresholds[indices]],
            name=escape_plot_text(run.title),
            legendgroup=str(run.id),
            mode="lines",
            line=get_line_style(index),
        )
        yield go.Scatter(
            x=[getattr(run.scores, x_name).value],
            y=[getattr(run.scores, y_name).value],
            hovertext=f"saved threshold {run.test.threshold:.2f}",
            name="saved threshold",
            legendgroup=str(run.id),
            showlegend=False,
            mode="markers",
            marker={"color": get_color(index), "size": 13, "line": {"color": "white", "width": 1.5}},
            cliponaxis=False,
        )


def _qualify_label(axis_label: str, runs: Sequence[DetectorRun]) -> str:
    """A figure may be saved and shown alone, so it states itself that its scores are simulated."""
    return f"{axis_label}, simulated" if runs[0].test.is_simulated else axis_label


def plot_precision_recall(runs: Sequence[DetectorRun]) -> go.Figure:
    """Plot each run's precision against its recall, with a dot at its saved threshold."""
    return create_figure(
        _iterate_curve_traces(runs, "recall", "precision"),
        _qualify_label(_RECALL_LABEL, runs),
        "detections that are right (precision)",
        360,
        xaxis=_FRACTION_AXIS,
        yaxis=_FRACTION_AXIS,
        showlegend=True,
    )


def plot_recall_against_false_alarms(runs: Sequence[DetectorRun]) -> go.Figure:
    """Plot each run's recall against its false alarms per hour, with a dot at its saved threshold."""
    max_count = max(run.scores.detection_count - run.scores.match_count for run in runs)
    max_rate = max(_RATE_AXIS_FACTOR * max_count, _MIN_PLOTTED_FALSE_ALARMS) * 3600 / runs[0].test.duration_s
    return create_figure(
        _iterate_curve_traces(runs, "false_alarms_per_hour", "recall"),
        _qualify_label("false alarms per hour", runs),
        _RECALL_LABEL,
        360,
        xaxis={"range": [-0.02 * max_rate, max_rate]},
        yaxis=_FRACTION_AXIS,
        showlegend=True,
    )


def plot_event_confusion(matrix: ConfusionMatrix) -> go.Figure:
    """Plot the confusion matrix, whose last column is the misses and whose last row is the false alarms."""
    labels = [label for label in matrix.labels if label is not None]
    figure = plot_count_matrix(
        matrix.compute_counts(),
        [*labels, "(false alarm)"],
        [*labels, "(missed)"],
        "detected as",
        lambda row, column: matrix.format_cell(matrix.get_key(row, column)),
        class_count=len(labels),
    )
    line = {"color": ERROR_COLOR, "width": 1}
    return figure.add_hline(len(labels) - 0.5, line=line).add_vline(len(labels) - 0.5, line=line)


def _group_by_outcome(excerpt: Excerpt) -> dict[_Outcome, list[Annotation | Event]]:
    events: dict[_Outcome, list[Annotation | Event]] = {outcome: [] for outcome in _Outcome}
    for pair in excerpt.pairs:
        if pair.reference:
            events[_Outcome.FOUND if is_correct(pair) else _Outcome.MISSED].append(pair.reference)
        if pair.detection:
            events[_Outcome.CORRECT if is_correct(pair) else _Outcome.FALSE_ALARM].append(pair.detection)
    return events


def _format_event(event: Annotation | Event) -> str:
    text = f"“{event.label}”, {event.start:.2f} to {event.end:.2f} s"
    return f"{text}, {event.confidence:.0%} sure" if isinstance(event, Event) else text


def _build_event_bars(outcome: _Outcome, events: Sequence[Annotation | Event], labels: list[str]) -> go.Bar:
    return go.Bar(
        base=[event.start for event in events],
        x=[event.end - event.start for event in events],
        y=[labels.index(event.label) for event in events],
        offset=-_BAR_HEIGHT if outcome in {_Outcome.FOUND, _Outcome.MISSED} else 0,
        width=_BAR_HEIGHT,
        orientation="h",
        yaxis="y2",
        name=outcome.value,
        marker={"color": _OUTCOME_COLORS[outcome]},
        hovertext=[escape_plot_text(_format_event(event)) for event in events],
        hoverinfo="text",
    )


def plot_excerpt(excerpt: Excerpt, waveform: Waveform) -> go.Figure:
    """Plot a spectrogram over a lane for each label, with annotations above detections.

    Args:
        waveform: The audio from `excerpt.start_s` on.
    """
    events_by_outcome = _group_by_outcome(excerpt)
    labels = sorted({event.label for events in events_by_outcome.values() for event in events})
    bars = [
        _build_event_bars(outcome, events, labels) for outcome, events in events_by_outcome.items() if events
    ]
    spectrogram = build_spectrogram_trace(waveform, _EXCERPT_FRAME_COUNT, excerpt.start_s)
    # Most of a recording is background noise, which would otherwise take most of the color scale.
    spectrogram.zmin = min(float(np.median(spectrogram.z)), -_MIN_DYNAMIC_RANGE_DB)
    lanes_height_px = _LANE_HEIGHT_PX * len(labels)
    plot_height_px = _SPECTROGRAM_HEIGHT_PX + lanes_height_px
    boundary = lanes_height_px / plot_height_px
    lane_axis = {"domain": [0, boundary], "range": [len(labels) - 0.5, -0.5], "automargin": True}
    return create_figure(
        [spectrogram, *bars],
        "time (s)",
        "frequency (Hz)",
        plot_height_px + 100,
        barmode="overlay",
        showlegend=True,
        xaxis={"anchor": "y2", "range": [excerpt.start_s, excerpt.end_s]},
        yaxis={"domain": [boundary + 0.02, 1]},
        yaxis2=build_category_axis(labels) | lane_axis,
    )
