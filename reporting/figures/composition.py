"""Figures of how the clips of a corpus are distributed over labels, groups and subsets."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from earmark.core.evaluation.splitting import Subset
from earmark.core.text import format_count
from earmark.reporting.figures.style import (
    ACCENT_COLOR,
    LabelColors,
    build_category_axis,
    create_figure,
    escape_plot_text,
    with_opacity,
)
from earmark.reporting.split_summaries import SubsetSummary

type _ClipCounts = Mapping[tuple[str | None, str | None], int]

# With more bars than this, they stand in columns, largest first, and only some are named on the axis.
_MAX_ROW_COUNT = 16
_MAX_TICK_COUNT = 30
_MAX_STACKED_LABEL_COUNT = 16
_MAX_STACKED_GROUP_COUNT = 40
_MAX_BAR_COUNT = 300
_HEIGHT_PX = 330
_SUBSET_OPACITIES: frozendict[str, float] = frozendict(
    {Subset.TRAIN: 0.22, Subset.UNUSED: 0.06, Subset.TEST: 0.55}
)


def _sum_counts(clip_counts: _ClipCounts, key_index: int) -> Counter[str | None]:
    totals: Counter[str | None] = Counter()
    for key, count in clip_counts.items():
        totals[key[key_index]] += count
    return totals


def _order_names(totals: Counter[str | None]) -> list[str | None]:
    if len(totals) > _MAX_ROW_COUNT:
        return [name for name, _ in totals.most_common(_MAX_BAR_COUNT)]
    return sorted(totals, key=lambda name: (name is None, name))


def _build_bars(counts: Sequence[int], hover_names: Sequence[str], **properties: Any) -> go.Bar:
    is_in_rows = len(counts) <= _MAX_ROW_COUNT
    positions = list(range(len(counts)))
    return go.Bar(
        x=counts if is_in_rows else positions,
        y=positions if is_in_rows else counts,
        orientation="h" if is_in_rows else "v",
        hovertext=[
            escape_plot_text(f"{name}: {format_count(count, 'clip')}")
            for name, count in zip(hover_names, counts, strict=True)
        ],
        hoverinfo="text",
        **properties,
    )


def _create_bar_figure(
    traces: Sequence[go.Bar], names: Sequence[str], noun: str, total_count: int
) -> go.Figure:
    layout: dict[str, Any] = {"barmode": "stack", "showlegend": False, "bargap": 0.25}
    name_axis: dict[str, Any]
    if len(names) <= _MAX_ROW_COUNT:
        name_axis = build_category_axis(names, 18) | {
            "range": [max(len(names), 5) - 0.5, -0.5],
            "showgrid": False,
        }
        return create_figure(
            traces, "clips", "", _HEIGHT_PX, xaxis={"showgrid": True}, yaxis=name_axis, **layout
        )
    name_axis = build_category_axis(names, 12)
    stride = math.ceil(len(names) / _MAX_TICK_COUNT)
    name_axis |= {key: name_axis[key][::stride] for key in ("tickvals", "ticktext")}
    name_axis |= {"tickangle": -60, "showgrid": False}
    x_label = f"{format_count(total_count, noun)}, largest first"
    if total_count > len(names):
        x_label = f"the {len(names)} largest of {format_count(total_count, noun)}"
    return create_figure(traces, x_label, "clips", _HEIGHT_PX, xaxis=name_axis, **layout)


def plot_label_counts(clip_counts: _ClipCounts, colors: LabelColors) -> go.Figure:
    """Plot the number of clips of each label, given the counts by (label, group)."""
    totals = _sum_counts(clip_counts, 0)
    labels = _order_names(totals)
    names = [label or "(no label)" for label in labels]
    marker = {"color": [colors[label] for label in labels], "cornerradius": 3}
    trace = _build_bars([totals[label] for label in labels], names, marker=marker)
    if len(labels) <= _MAX_ROW_COUNT:
        trace.update(texttemplate="%{x:,}", textposition="outside", cliponaxis=False)
    return _create_bar_figure([trace], names, "label", len(totals))


def plot_group_counts(clip_counts: _ClipCounts, colors: LabelColors) -> go.Figure:
    """Plot the number of clips of each group, divided by label unless that would be too fine to read."""
    totals = _sum_counts(clip_counts, 1)
    groups = _order_names(totals)
    names = [group or "(no group)" for group in groups]
    label_totals = _sum_counts(clip_counts, 0)
    if len(label_totals) > _MAX_STACKED_LABEL_COUNT or len(groups) > _MAX_STACKED_GROUP_COUNT:
        traces = [_build_bars([totals[group] for group in groups], names, marker={"color": ACCENT_COLOR})]
    else:
        traces = [
            _build_bars(
                [clip_counts.get((label, group), 0) for group in groups],
                [f"{name}, {label or 'no label'}" for name in names],
                marker={"color": colors[label]},
            )
            for label in _order_names(label_totals)
        ]
    return _create_bar_figure(traces, names, "group", len(totals))


def plot_subset_counts(subsets: Sequence[SubsetSummary]) -> go.Figure:
    """Plot one bar that is divided in proportion to the clips of each subset or fold."""
    counts = [subset.label_counts.total() for subset in subsets]
    opacities = [
        _SUBSET_OPACITIES.get(subset.name, 0.25 + 0.17 * (index % 2)) for index, subset in enumerate(subsets)
    ]
    texts = [
        f"{escape_plot_text(subset.name)}<br>{count:,}" for subset, count in zip(subsets, counts, strict=True)
    ]
    trace = go.Bar(
        x=counts,
        y=[0] * len(counts),
        orientation="h",
        marker={"color": [with_opacity(ACCENT_COLOR, opacity) for opacity in opacities]},
        hovertext=texts,
        hoverinfo="text",
    )
    # Text inside a bar would get a color that ignores the theme.
    centers = [sum(counts[:index]) + count / 2 for index, count in enumerate(counts)]
    min_count = sum(counts) / 8
    text_trace = go.Scatter(
        x=centers,
        y=[0] * len(counts),
        mode="text",
        text=[text if count >= min_count else "" for text, count in zip(texts, counts, strict=True)],
        hoverinfo="skip",
    )
    return create_figure(
        [trace, text_trace],
        "",
        "",
        84,
        barmode="stack",
        bargap=0,
        showlegend=False,
        margin={"l": 0, "r": 0, "t": 22, "b": 10},
        xaxis={"visible": False, "range": [0, max(sum(counts), 1)], "fixedrange": True},
        yaxis={"visible": False, "range": [-0.5, 0.5], "fixedrange": True},
    )
