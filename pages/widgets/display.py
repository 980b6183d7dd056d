"""General-purpose tabs, inputs, charts and tables."""

import html
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from earmark.data.formats.csv_writer import format_records_csv
from earmark.pages.choices import bind_choice, get_choice, set_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.messages import display_errors, escape_markdown
from earmark.pages.widgets.window import NAME_INPUT_PLACEHOLDER
from earmark.reporting.figures.style import get_label_colors

PAGE_SIZE = 8
_MAX_ROWS_WITHOUT_SCROLLING = 12


def render_tabs(key: str, renderers: Mapping[str, Callable[[], None]]) -> None:
    """Render a tab for each title in `renderers`, and call the renderer of the open tab only."""
    titles = list(renderers)
    # `st.tabs` has no `persist_state`, and needs none: it sends the open tab's index in every rerun.
    tabs = st.tabs(titles, key=bind_choice(key, titles[0], titles)["key"], on_change="rerun")
    for tab, render_content in zip(tabs, renderers.values(), strict=True):
        if tab.open:
            with tab, display_errors():
                render_content()


def render_views(key: str, renderers: Mapping[str, Callable[[], None]]) -> None:
    """Render a row of buttons for the titles in `renderers`, and call the selected renderer. It suits a tab."""
    titles = list(renderers)
    title = st.segmented_control(
        "View",
        titles,
        required=True,
        **bind_choice(key, titles[0], titles),
        label_visibility="collapsed",
    )
    renderers[title or titles[0]]()


def render_card(title: str, key: str = "", **options: Any) -> Any:
    """Return an `st.card` with the plain text `title`. `key` is needed if the title is not unique on the page."""
    return st.card(escape_markdown(title), key=f"card-{key or title}", **options)


def render_label_chip(label: str | None) -> None:
    """Render `label` after a dot of its color."""
    color = get_label_colors(get_corpus())[label]
    st.html(
        f'<span class="earmark-dot" style="background: {color}"></span>{html.escape(label or "no label")}'
    )


def render_pagination[T](items: Sequence[T], key: str, page_size: int = PAGE_SIZE) -> Sequence[T]:
    """Return the items of the selected page, which stays selected as `items` shrinks. One page needs no selector."""
    page_count = math.ceil(len(items) / page_size)
    if page_count <= 1:
        return items
    key = f"page {key}"
    if get_choice(key, 1) > page_count:
        set_choice(key, page_count)
    page_number = st.pagination(page_count, max_visible_pages=5, **bind_choice(key, 1, version=page_count))
    return items[(page_number - 1) * page_size : page_number * page_size]


def render_name_input(
    title: str, existing_names: Sequence[str], key: str, default: str | None = None, **options: Any
) -> str | None:
    """Return a selected or newly typed label or group. Enter, or loss of focus, commits typed text."""
    names = list(existing_names)
    if default and default not in names:
        names.append(default)
    index = names.index(default) if default else None
    selected_name: str | None = st.selectbox(
        title, names, index, key=key, accept_new_options=True, placeholder=NAME_INPUT_PLACEHOLDER, **options
    )
    return selected_name


def render_path_input(title: str, key: str, default: Path | None = None, **options: Any) -> Path | None:
    """Return a typed path, or None if the input is empty. Quotes around a pasted path are removed."""
    text = st.text_input(title, str(default or ""), key=key, **options).strip().strip("\"'")
    return Path(text) if text else None


def render_chart(figure: go.Figure, key: str, alt: str = "", **options: Any) -> Any:
    """Render `figure` with a button that saves it as SVG, and return the result of `st.plotly_chart`.

    Args:
        key: Unique on the page. It also names the saved file.
        alt: What the figure shows, for screen readers; `key` if empty.
    """
    buttons = ["toImage"]
    if figure.layout.dragmode == "lasso":
        buttons += ["lasso2d", "zoom2d", "resetScale2d"]
    file_name = "-".join(re.findall(r"\w+", key.lower()))
    config = {
        "displaylogo": False,
        "displayModeBar": True,
        "modeBarButtons": [buttons],
        "toImageButtonOptions": {"format": "svg", "filename": f"earmark-{file_name}"},
    }
    return st.plotly_chart(
        figure, key=key, config=config, height=figure.layout.height, alt=alt or key, **options
    )


def render_table(rows: Sequence[Mapping[str, Any]], download_name: str = "") -> None:
    """Render `rows`, and offer them as `<download_name>.csv` if that is given."""
    st.dataframe(
        list(rows), hide_index=True, height="content" if len(rows) <= _MAX_ROWS_WITHOUT_SCROLLING else 460
    )
    if download_name and rows:
        st.download_button(
            "CSV",
            format_records_csv(rows).encode("utf-8-sig"),
            f"{download_name}.csv",
            "text/csv",
            key=f"csv {download_name}",
            type="tertiary",
            icon=":material/download:",
            on_click="ignore",
        )
