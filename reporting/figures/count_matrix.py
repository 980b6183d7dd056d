"""A matrix of counts with clickable cells, which both kinds of confusion matrix use."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from earmark.reporting.figures.style import (
    ACCENT_COLOR,
    CORRECT_COLOR,
    ERROR_COLOR,
    NEUTRAL_COLOR,
    build_category_axis,
    create_figure,
    escape_plot_text,
    with_opacity,
)

# A larger matrix has smaller text, and its empty cells aren't clickable.
_MAX_DENSE_CLASS_COUNT = 25
# A cell's value is 0 if it is empty, and otherwise its kind's offset plus the square root of its share of the row.
_CORRECT_OFFSET = 1
_ERROR_OFFSET = 3
_REJECTED_OFFSET = 5
_MAX_VALUE = 6
# The colors are translucent, so that the theme's text color is legible on all of them.
_COLOR_SCALE = (
    (0, with_opacity(NEUTRAL_COLOR, 0.07)),
    *(
        ((offset + share) / _MAX_VALUE, with_opacity(color, opacity))
        for offset, color in (
            (_CORRECT_OFFSET, CORRECT_COLOR),
            (_ERROR_OFFSET, ERROR_COLOR),
            (_REJECTED_OFFSET, NEUTRAL_COLOR),
        )
        for share, opacity in ((0, 0.1), (1, 0.62))
    ),
)

type CellFormatter = Callable[[int, int], str]


def _compute_cell_values(counts: np.ndarray, class_count: int, has_rejection_column: bool) -> np.ndarray:
    offsets = np.full(counts.shape, _ERROR_OFFSET)
    offsets[range(class_count), range(class_count)] = _CORRECT_OFFSET
    if has_rejection_column:
        offsets[:, -1] = _REJECTED_OFFSET
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.where(counts > 0, offsets + np.sqrt(shares), 0).round(3)


def _format_cell_count(count: int) -> str:
    if count >= 1000:
        return f"{count / 1000:.{count < 9950:d}f}k"
    return str(count or "")


def _build_cell_markers(counts: np.ndarray, format_cell: CellFormatter) -> go.Scatter:
    """Return the counts as text, on invisible markers that make cells clickable: a heat map emits no selection."""
    is_large = len(counts) > _MAX_DENSE_CLASS_COUNT
    rows, columns = np.nonzero(counts if is_large else np.ones_like(counts))
    return go.Scatter(
        x=columns.tolist(),
        y=rows.tolist(),
        name="cells",
        mode="markers+text",
        text=list(map(_format_cell_count, counts[rows, columns].tolist())),
        textfont={"size": 8 if is_large else 11, "weight": 600},
        marker={"opacity": 0, "size": max(8, 190 // len(counts)), "symbol": "square"},
        hovertext=[escape_plot_text(format_cell(*cell)) for cell in zip(rows, columns, strict=True)],
        hoverinfo="text",
        selected={"marker": {"opacity": 0.7, "color": ACCENT_COLOR}},
        unselected={"marker": {"opacity": 0}},
    )


def plot_count_matrix(
    counts: np.ndarray,
    row_names: Sequence[str],
    column_names: Sequence[str],
    x_label: str,
    format_cell: CellFormatter,
    *,
    class_count: int | None = None,
    has_rejection_column: bool = False,
) -> go.Figure:
    """Plot `counts` (n_rows, n_columns) as text, with each cell's share of its row as color.

    Args:
        format_cell: Returns the unescaped hover text, given a row index and a column index.
        class_count: The length of the diagonal of correct cells; None for all rows.
        has_rejection_column: Whether the last column holds predictions that are neither correct nor wrong.
    """
    row_count, column_count = counts.shape
    heatmap = go.Heatmap(
        z=_compute_cell_values(
            counts, row_count if class_count is None else class_count, has_rejection_column
        ),
        zmin=0,
        zmax=_MAX_VALUE,
        colorscale=_COLOR_SCALE,
        showscale=False,
        hoverinfo="skip",
        xgap=1,
        ygap=1,
    )
    x_axis: dict[str, Any] = build_category_axis(column_names, 14) | {
        "range": [-0.5, column_count - 0.5],
        "ticklabeloverflow": "allow",
    }
    x_axis["tickangle"] = -45 if row_count <= _MAX_DENSE_CLASS_COUNT else -90
    if has_rejection_column and max(map(len, column_names[:-1])) <= 2:
        x_axis |= {"tickangle": 0, "ticktext": [text.replace(" ", "<br>") for text in x_axis["ticktext"]]}
    fixed_axis = {"showgrid": False, "fixedrange": True}
    return create_figure(
        [heatmap, _build_cell_markers(counts, format_cell)],
        x_label,
        "true label",
        max(330, 190 + 15 * row_count),
        hoverdistance=-1,
        hovermode="closest",
        showlegend=False,
        xaxis=x_axis | fixed_axis,
        yaxis=build_category_axis(row_names, 14) | fixed_axis | {"range": [row_count - 0.5, -0.5]},
    )
