"""The Explore page: a two-dimensional map on which similar clips are close together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import streamlit as st

from earmark.core.clip import Clip
from earmark.data.corpus import CorpusStore
from earmark.data.splits import get_current_split
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_config, get_corpus, get_widget_key
from earmark.pages.widgets.audio_player import render_explained_player, render_run_playlist
from earmark.pages.widgets.clip_editor import render_clip_editor, render_undo_button
from earmark.pages.widgets.display import render_card, render_chart
from earmark.pages.widgets.empty_states import render_if_no_clips
from earmark.pages.widgets.job_progress import SHORT_JOB_TIMEOUT_S, get_jobs, render_job_progress
from earmark.reporting.figures.corpus import plot_similarity_map
from earmark.reporting.figures.style import get_label_colors
from earmark.services.jobs import JobKind
from earmark.services.labeling import compute_similarity_map

_DEFAULT_MAX_POINTS = 4000
_MAP_WIDGET = "map"


def render_explore_page() -> None:
    """Render the similarity map, with players and an editor for the selected clips."""
    if render_if_no_clips():
        return
    corpus = get_corpus()
    _ensure_map_job(corpus)
    labeling_hint = "" if get_config().is_read_only else ", or draw around several to label them"
    st.markdown(f"Clips that sound alike lie close together. Click one to hear it{labeling_hint}.")
    coordinates_by_id = render_job_progress(JobKind.SIMILARITY_MAP)
    if coordinates_by_id is not None:
        _render_map(corpus, coordinates_by_id)


def _ensure_map_job(corpus: CorpusStore) -> None:
    """Compute the map if there is none or it lacks new clips. After a failure, offer a button instead."""
    previous_job = get_jobs().get_job(JobKind.SIMILARITY_MAP)
    if previous_job is None:
        should_start = True
    elif previous_job.is_running:
        should_start = False
    elif previous_job.result:
        should_start = not corpus.get_clips_by_id().keys() <= previous_job.result.keys()
    else:
        should_start = st.button("Draw the map")
    if should_start:
        job = get_jobs().start_job(
            JobKind.SIMILARITY_MAP, "drawing the map", lambda job: compute_similarity_map(corpus, job)
        )
        job.wait(SHORT_JOB_TIMEOUT_S)


def _render_sample_toggle(clips: list[Clip]) -> list[Clip]:
    """Return `clips`, or a fixed random sample if there are many and the user has not asked for all."""
    if len(clips) <= _DEFAULT_MAX_POINTS or st.toggle(
        f"Show all {len(clips):,} clips, not a sample (slower)",
        **bind_choice("map shows all", False),
    ):
        return clips
    indices = np.random.default_rng(0).choice(len(clips), _DEFAULT_MAX_POINTS, replace=False)
    return [clips[index] for index in indices]


def _list_categories(corpus: CorpusStore, clips: list[Clip], field_name: str) -> list[str | None]:
    if field_name != "split":
        return [getattr(clip, field_name) for clip in clips]
    split = get_current_split(corpus)
    return [split.get_subset(clip) if split else None for clip in clips]


def _render_map(corpus: CorpusStore, coordinates_by_id: Mapping[int, Any]) -> None:
    clips_by_id = corpus.get_clips_by_id()
    color_field = st.radio(
        "Colour by",
        ("label", "group", "split"),
        horizontal=True,
        **bind_choice("map color", "label"),
    )
    clips = _render_sample_toggle(
        [clips_by_id[clip_id] for clip_id in coordinates_by_id if clip_id in clips_by_id]
    )
    coordinates = np.array([coordinates_by_id[clip.id] for clip in clips], np.float32)
    figure = plot_similarity_map(
        [clip.id for clip in clips],
        coordinates,
        _list_categories(corpus, clips, color_field),
        get_label_colors(corpus) if color_field == "label" else None,
    )
    map_column, player_column = st.columns([5, 2])
    with map_column, st.container(border=True, key="card-map"):
        key = f"{get_widget_key(_MAP_WIDGET)} {color_field}"
        event = render_chart(
            figure,
            key,
            "A map on which similar clips are close together",
            on_select="rerun",
            selection_mode=("points", "lasso"),
        )
    selected_ids = [point.get("customdata") for point in event.selection.points]
    selected_clips = [clips_by_id[clip_id] for clip_id in selected_ids if clip_id in clips_by_id]
    with player_column, render_card("Listen"):
        if len(selected_clips) == 1:
            render_explained_player(selected_clips[0], _MAP_WIDGET, autoplay=True)
        elif selected_clips:
            render_run_playlist(None, [clip.id for clip in selected_clips], _MAP_WIDGET)
        else:
            st.caption("Nothing is selected on the map.")
    if get_config().is_read_only:
        return
    with map_column:
        if selected_clips:
            render_clip_editor(selected_clips, _MAP_WIDGET)
        render_undo_button()
