"""Playback and plots of clips."""

from collections.abc import Callable, Sequence

import streamlit as st

from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.clip import Clip
from earmark.core.evaluation.detection_result import EventPair
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.pages.session import get_corpus
from earmark.pages.widgets.display import render_chart, render_pagination
from earmark.pages.widgets.explanation import render_why_button
from earmark.pages.widgets.messages import display_errors, escape_markdown
from earmark.reporting.detection.outcomes import format_pair, get_playback_interval
from earmark.reporting.figures.audio import plot_power_spectrum, plot_spectrogram, plot_waveform
from earmark.server.audio_routes import MAX_PLAYBACK_S
lazy from earmark.services.detector_training import load_test_waveform

_COLUMN_PAGE_SIZE = 4
_MAX_EVENT_PLAYBACK_S = 30.0
_PLOTS = frozendict(
    {"Waveform": plot_waveform, "Spectrogram": plot_spectrogram, "Power spectrum": plot_power_spectrum}
)


def format_clip_caption(clip: Clip) -> str:
    """Return the clip's name, offset, label and group as plain text."""
    fields = [clip.name]
    if clip.start:
        fields.append(f"from {clip.start:.2f} s")
    fields.append(", ".join(clip.labels) or "no label")
    if clip.group:
        fields.append(clip.group)
    if clip.synthetic:
        fields.append("synthetic")
    return " · ".join(fields)


def render_player(clip: Clip, autoplay: bool = False) -> None:
    """Render an audio player for the first `MAX_PLAYBACK_S` seconds of `clip`."""
    with display_errors():
        st.audio(encode_playback_wav(get_corpus().load_waveform(clip, MAX_PLAYBACK_S)), autoplay=autoplay)


def render_clip_details(clip: Clip, autoplay: bool = False) -> None:
    """Render a player with the waveform, spectrogram and power spectrum of `clip`."""
    caption = escape_markdown(format_clip_caption(clip))
    heading = f"**{caption}** · {clip.duration:.2f} s · {clip.rate_hz:,} Hz"
    if clip.duration > MAX_PLAYBACK_S:
        heading += f" · the first {MAX_PLAYBACK_S} s are shown"
    st.markdown(heading)
    waveform = get_corpus().load_waveform(clip, MAX_PLAYBACK_S)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.audio(encode_playback_wav(waveform), autoplay=autoplay)
        render_why_button(clip, "details")
    for column, (title, plot) in zip(st.columns(len(_PLOTS)), _PLOTS.items(), strict=True):
        with column:
            st.caption(title)
            render_chart(plot(waveform), f"clip {title}")


def render_playlist(
    clip_ids: Sequence[int],
    key: str,
    format_caption: Callable[[Clip], str] = format_clip_caption,
    render_controls: Callable[[Clip], None] | None = None,
) -> None:
    """Render a paginated list of players, with `render_controls` beside each. Deleted clips are skipped."""
    clips_by_id = get_corpus().get_clips_by_id()
    clips = [clips_by_id[clip_id] for clip_id in dict.fromkeys(clip_ids) if clip_id in clips_by_id]
    for clip in render_pagination(clips, key):
        with st.container(border=render_controls is not None, gap="xsmall"):
            st.caption(escape_markdown(format_caption(clip)))
            if render_controls is None:
                render_player(clip)
                continue
            player_column, controls_column = st.columns([2, 3], vertical_alignment="center")
            with player_column:
                render_player(clip)
            with controls_column:
                render_controls(clip)


def render_explained_player(clip: Clip, key: str, run_id: int | None = None, autoplay: bool = False) -> None:
    """Render a clip's caption and player, with a button that explains a run's answer for it."""
    with st.container(gap=None):
        st.caption(escape_markdown(format_clip_caption(clip)))
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            render_player(clip, autoplay)
            render_why_button(clip, key, run_id)


def render_run_playlist(run: Run | None, clip_ids: Sequence[int], key: str) -> None:
    """Render a short paginated list of players, each with the explanation of the answer of `run`, or of any."""
    clips_by_id = get_corpus().get_clips_by_id()
    clips = [clips_by_id[clip_id] for clip_id in dict.fromkeys(clip_ids) if clip_id in clips_by_id]
    for clip in render_pagination(clips, key, _COLUMN_PAGE_SIZE):
        render_explained_player(clip, key, run.id if run else None)


def render_event_players(run: DetectorRun, pairs: Sequence[EventPair], key: str) -> None:
    """Render a short paginated list of players for test events of `run`."""
    for pair in render_pagination(pairs, key, _COLUMN_PAGE_SIZE):
        with st.container(gap=None), display_errors():
            st.caption(
                escape_markdown(f"{run.test.recordings[pair.recording_index].name} · {format_pair(pair)}")
            )
            interval = get_playback_interval(pair, _MAX_EVENT_PLAYBACK_S)
            waveform = load_test_waveform(get_corpus(), run, pair.recording_index, *interval)
            st.audio(encode_playback_wav(waveform))
