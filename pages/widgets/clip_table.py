"""A filterable table of the clips."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd
import streamlit as st

from earmark.core.clip import Clip
from earmark.data.corpus import CorpusStore
from earmark.data.splits import get_current_split
from earmark.pages.cache import cache_page_value
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus, get_widget_key
from earmark.reporting.figures.style import get_label_colors

_EMPTY_OPTION = "(none)"
_MAX_DISPLAYED_ROWS = 5000
_MAX_METADATA_COLUMNS = 30


class ClipSelection(NamedTuple):
    """The clips that pass the filters, and those of them whose rows are selected."""

    filtered_clips: list[Clip]
    selected_clips: list[Clip]


def render_clip_table(key: str, *, allow_multiple: bool) -> ClipSelection:
    """Render the filters and the table. `reset_widget(key)` clears the row selection."""
    corpus = get_corpus()
    filtered_table = _render_filters(_build_clip_table(corpus), key)
    displayed_table = filtered_table.iloc[:_MAX_DISPLAYED_ROWS]
    # A selection holds row indices, so it must be reset when the rows change, or it would refer to other clips.
    rows_hash = hashlib.sha256(displayed_table.index.to_numpy().tobytes()).hexdigest()[:12]
    colors = get_label_colors(corpus)
    label_column = st.column_config.MultiselectColumn(
        options=list(map(str, colors)), color=list(colors.values())
    )
    event = st.dataframe(
        displayed_table,
        hide_index=True,
        alt="Clips",
        column_config={"label": label_column},
        key=f"{get_widget_key(key)} {rows_hash}",
        on_select="rerun",
        height=300,
        selection_mode="multi-row" if allow_multiple else "single-row",
    )
    if len(filtered_table) > len(displayed_table):
        st.caption(
            f"The first {len(displayed_table):,} of {len(filtered_table):,} clips. Filter to see others."
        )
    return ClipSelection(
        filtered_clips=_get_existing_clips(corpus, filtered_table.index.tolist()),
        selected_clips=_get_existing_clips(corpus, displayed_table.index[event.selection.rows]),
    )


def _get_existing_clips(corpus: CorpusStore, clip_ids: Iterable[int]) -> list[Clip]:
    clips_by_id = corpus.get_clips_by_id()
    return [clips_by_id[clip_id] for clip_id in clip_ids if clip_id in clips_by_id]


def _render_filters(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return the rows of `table` that pass the filters."""
    filtered_table = table
    *filter_columns, search_column = st.columns(4)
    for column, field_name in zip(filter_columns, ("label", "group", "split"), strict=True):
        options = sorted(value or _EMPTY_OPTION for value in table[field_name].unique())
        selected_options = column.multiselect(
            field_name.capitalize(),
            options,
            **bind_choice(f"{key} {field_name}", [], options),
            placeholder="All",
        )
        if selected_options:
            values = ["" if option == _EMPTY_OPTION else option for option in selected_options]
            filtered_table = filtered_table[filtered_table[field_name].isin(values)]
    if query := search_column.text_input("Name contains", **bind_choice(f"{key} name", "")):
        filtered_table = filtered_table[filtered_table["name"].str.contains(query, case=False, regex=False)]
    return filtered_table


def _format_note(clip: Clip, clips_by_id: Mapping[int, Clip]) -> str:
    if clip.synthetic:
        return "synthetic"
    if not clip.confirmed:
        return "suggested label"
    if clip.duplicate_group_id != clip.id and clip.duplicate_group_id in clips_by_id:
        return "a copy"
    return ""


@cache_page_value
def _build_clip_table(corpus: CorpusStore) -> pd.DataFrame:
    """Return one row for each clip, indexed by clip ID."""
    clips = corpus.list_clips()
    clips_by_id = corpus.get_clips_by_id()
    split = get_current_split(corpus)
    columns = {
        "name": [clip.name for clip in clips],
        "label": [", ".join(clip.labels) for clip in clips],
        "group": [clip.group for clip in clips],
        "split": [split.get_subset(clip) if split else None for clip in clips],
        "note": [_format_note(clip, clips_by_id) for clip in clips],
    }
    table = pd.DataFrame(columns, index=[clip.id for clip in clips], dtype="str").fillna("")
    table.insert(4, "seconds", [round(clip.duration, 2) for clip in clips])
    # Most clips have no metadata, and parsing their JSON would dominate the time.
    metadata = [{} if clip.metadata_json in ("", "{}") else clip.metadata for clip in clips]
    metadata_table = pd.DataFrame(metadata, index=table.index).fillna("")
    return table.join(metadata_table.iloc[:, :_MAX_METADATA_COLUMNS], suffixes=("", " (table)"))
