"""Colors, layout and escaping of user text, shared by all figures."""

import colorsys
import html
import zlib
from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go

from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.labels import get_label_indices

# Neighbours differ in hue and lightness, and each is visible on the light and on the dark background.
COLORS = (
    "#3D7BE8",
    "#EE9B1F",
    "#12A58A",
    "#DD6BA8",
    "#58BEEA",
    "#D9512C",
    "#8FAE2B",
    "#8D66DD",
    "#A8764B",
    "#6C879B",
    "#D7BC2B",
    "#B8408C",
)
ACCENT_COLOR = "#5B67E8"
CORRECT_COLOR = COLORS[0]
ERROR_COLOR = COLORS[5]
NEUTRAL_COLOR = "#8A8F98"
# Translucent, so that one value suits both themes and paper.
GRID_COLOR = "rgba(128, 135, 150, 0.18)"
FONT_FAMILY = '"Source Sans", "Source Sans 3", "Helvetica Neue", Arial, sans-serif'
_GOLDEN_RATIO_CONJUGATE = 0.618034
DASHES = ("solid", "dash", "dot", "dashdot")
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x")
PERCENT_AXIS: dict[str, Any] = {"tickformat": ".1~%"}  # Plotly accepts only `dict`, not `frozendict`.


def escape_plot_text(value: object) -> str:
    """Return `value` as literal text. Plotly interprets tags, links, templates and TeX in any string."""
    return html.escape(str(value), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def get_color(index: int) -> str:
    """Return the color of series `index` as "#RRGGBB". Beyond `COLORS`, hues advance by the golden angle."""
    if index < len(COLORS):
        return COLORS[index]
    lightness = (0.42, 0.52, 0.62)[index % 3]
    channels = colorsys.hls_to_rgb(index * _GOLDEN_RATIO_CONJUGATE % 1, lightness, 0.58)
    return "#" + bytes(round(255 * channel) for channel in channels).hex().upper()


def with_opacity(color: str, opacity: float) -> str:
    """Return the color "#RRGGBB" as a CSS color with `opacity` in [0, 1]."""
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"


class LabelColors(dict[str | None, str]):
    """Colors by label. No label (None) is gray, and an unknown label has a color derived from its name."""

    def __missing__(self, label: str | None) -> str:
        return get_color(len(COLORS) + zlib.crc32(label.encode()) % 1000) if label else NEUTRAL_COLOR


@cache_per_revision
def get_label_colors(corpus: CorpusStore) -> LabelColors:
    """Return the color of each label, which is kept when it is renamed and when others are added or removed."""
    return LabelColors({label: get_color(index) for label, index in get_label_indices(corpus).items()})


def get_line_style(index: int) -> dict[str, str]:
    """Return the color and dash pattern of series `index`."""
    return {"color": get_color(index), "dash": DASHES[index % len(DASHES)]}


def build_category_axis(names: Iterable[object], max_length: int = 24) -> dict[str, Any]:
    """Return a numeric axis that shows `names` at 0, 1, 2..., so that "01" and "1" stay distinct and ordered."""
    tick_labels = [
        name if len(name) <= max_length else name[: max_length - 1] + "…" for name in map(str, names)
    ]
    return {
        "tickvals": list(range(len(tick_labels))),
        "ticktext": list(map(escape_plot_text, tick_labels)),
        "tickfont": {"size": 12 if len(tick_labels) <= 25 else 10},
        "zeroline": False,
    }


def create_figure(
    traces: Iterable[Any], x_label: str, y_label: str, height_px: int = 320, **layout: Any
) -> go.Figure:
    """Return a figure in the common style. `layout` overrides its defaults; the labels must be escaped."""
    for axis, label in (("xaxis", x_label), ("yaxis", y_label)):
        title = {"text": label, "standoff": 10, "font": {"size": 13}}
        style = {
            "title": title,
            "automargin": True,
            "gridcolor": GRID_COLOR,
            "zerolinecolor": GRID_COLOR,
            "ticks": "",
        }
        layout[axis] = style | layout.get(axis, {})
    defaults = {
        "height": height_px,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
        "template": "none",
        "font": {"family": FONT_FAMILY},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
    }
    return go.Figure(list(traces), defaults | layout)
