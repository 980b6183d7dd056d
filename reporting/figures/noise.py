"""The figure of a test in noise."""

from collections.abc import Sequence

import plotly.graph_objects as go

from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.noise import NoiseTest
from earmark.reporting.figures.style import (
    PERCENT_AXIS,
    SYMBOLS,
    build_category_axis,
    create_figure,
    escape_plot_text,
    get_line_style,
)
from earmark.reporting.noise_records import list_condition_names

_SERIES_OFFSET = 0.06  # Keeps the intervals of several runs apart.


def collect_noise_metrics(test: NoiseTest) -> dict[str, list[Estimate]]:
    """Return the metrics to plot by name, each for the clean audio and then for every SNR."""
    metrics = {
        "accuracy": [scores.accuracy for scores in test.clip_scores],
        "coverage": [scores.coverage for scores in test.clip_scores],
        "event F1": [scores.event_f1 for scores in test.event_scores],
        "event recall": [scores.recall for scores in test.event_scores],
    }
    return {name: estimates for name, estimates in metrics.items() if estimates}


def plot_noise_metric(tests: Sequence[NoiseTest], metric_name: str) -> go.Figure:
    """Plot a metric of `collect_noise_metrics` against the SNR, with one line for each test that has it."""
    names = list_condition_names(tests[0])
    traces = []
    for index, test in enumerate(tests):
        if estimates := collect_noise_metrics(test).get(metric_name):
            offset = _SERIES_OFFSET * (index - (len(tests) - 1) / 2)
            trace = go.Scatter(
                x=[position + offset for position in range(len(names))],
                y=[estimate.value for estimate in estimates],
                error_y={
                    "array": [estimate.high - estimate.value for estimate in estimates],
                    "arrayminus": [estimate.value - estimate.low for estimate in estimates],
                    "thickness": 1.5,
                },
                name=escape_plot_text(test.title),
                hovertext=[f"{name}: {estimate}" for name, estimate in zip(names, estimates, strict=True)],
                hoverinfo="text",
                line=get_line_style(index),
                marker={"symbol": SYMBOLS[index % len(SYMBOLS)], "size": 8},
                mode="lines+markers",
            )
            traces.append(trace)
    return create_figure(
        traces,
        "signal-to-noise ratio",
        f"{metric_name}, with its 95% interval",
        xaxis=build_category_axis(names),
        yaxis=PERCENT_AXIS | {"range": [-0.02, 1.02], "zeroline": False},
        showlegend=True,
    )
