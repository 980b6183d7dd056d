"""The form that divides a pending recording into clips, around the annotation editor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from earmark.core.annotation import BACKGROUND_LABEL, Box, is_background_label
from earmark.core.errors import DecodeError
from earmark.core.text import format_count, normalize_label
from earmark.data.cache.audio_access import open_audio
from earmark.data.pending_recordings import (
    Intervals,
    PendingRecording,
    discard_pending_recording,
    find_owned_recording,
    is_being_written,
    update_pending_recording,
)
from earmark.pages.session import get_browser_id, get_corpus, get_corpus_name, get_session, get_widget_value
from earmark.pages.widgets.annotation_editor import describe_audio, mount_annotation_editor, serialize_box
from earmark.pages.widgets.display import render_name_input
from earmark.pages.widgets.job_progress import POLL_INTERVAL_S
from earmark.pages.widgets.messages import escape_markdown, queue_notice
from earmark.pages.widgets.open_recording import get_form_key, open_pending_recording, update_open_recording
from earmark.reporting.figures.style import ACCENT_COLOR
from earmark.server.audio_routes import format_recording_url
from earmark.services.editor_edits import EditorEdit, EditOutcome
from earmark.services.recording import (
    STALE_EDIT_MESSAGE,
    RecordingAnalysis,
    analyze_recording,
    apply_interval_edits,
    import_pending_recording,
)


def render_segment_editor(recording: PendingRecording, expected_count: int | None = None) -> None:
    """Render the editor and the buttons of `recording`, for which `expected_count` clips were requested."""
    heading = f"Check the take of “{recording.label}”" if recording.label else f"Check {recording.name}"
    st.subheader(escape_markdown(heading))
    if is_being_written(recording):
        _poll_until_written(recording)
        _render_postpone_button(recording)
        return
    with st.container():
        if recording.is_truncated:
            st.warning("This take reached the limit of one hour. What came after that was not recorded.")
        intervals, duration_s = _render_interval_editor(recording)
        if expected_count and intervals and len(intervals) != expected_count:
            st.caption(
                f"{expected_count} were asked for. Delete or draw boxes, or keep these and record the rest next."
            )
    _render_settings(recording)
    with st.container(horizontal=True, vertical_alignment="center"):
        import_intervals = partial(_import_recording, intervals=intervals)
        import_whole = partial(_import_recording, intervals=[(0.0, duration_s)])
        import_title = f"Keep {format_count(len(intervals), 'clip')}"
        _render_button(
            import_title, "import", recording, import_intervals, type="primary", disabled=not intervals
        )
        _render_button(
            "Keep it whole, as one clip", "import whole", recording, import_whole, disabled=not duration_s
        )
        _render_button("Discard and redo", "discard", recording, _discard_recording)
        _render_postpone_button(recording)
        if recording.is_claimed:
            _render_button("Not mine: put it back", "release", recording, _release_recording, type="tertiary")


def clear_analysis_cache() -> None:
    """Release the cached intervals of pending recordings."""
    _analyze_file.clear()


# Not in the page cache: an analysis does not depend on the corpus revision, and takes long to repeat.
@st.cache_resource(max_entries=4, show_spinner="Finding the sounds…")
def _analyze_file(path: Path, is_background: bool, pause_s: float) -> RecordingAnalysis:
    recording = PendingRecording(path=path, name="", label=BACKGROUND_LABEL if is_background else None)
    return analyze_recording(recording, pause_s)


def _render_interval_editor(recording: PendingRecording) -> tuple[Intervals, float]:
    """Return the displayed intervals and the duration of `recording`, in seconds."""
    is_background = bool(recording.label and is_background_label(recording.label))
    try:
        analysis = _analyze_file(recording.path, is_background, recording.pause_s)
    except DecodeError as error:
        st.error(escape_markdown(f"This take can't be used: {error.reason}."))
        return [], 0.0
    if analysis.warning:
        st.warning(analysis.warning)
    intervals = analysis.intervals if recording.intervals is None else recording.intervals
    data = {
        "scope": recording.id,
        "mode": "cut",
        "recording": {
            "key": recording.id,
            "name": recording.name,
            "durationS": analysis.duration_s,
            "url": format_recording_url(get_corpus_name(), recording.id),
            "boxes": [serialize_box(Box(start, end, "")) for start, end in intervals],
            "complete": [],
            **describe_audio(open_audio(get_corpus(), recording.path)),
        },
        "labels": [{"name": "", "key": "", "color": ACCENT_COLOR}],
        "labelVersion": [],
    }
    save_edits = partial(_save_edits, recording, analysis.intervals)
    mount_annotation_editor(get_form_key("intervals", recording.id), data, save_edits)
    return intervals, analysis.duration_s


def _save_edits(
    displayed: PendingRecording, detected_intervals: Intervals, edits: Sequence[EditorEdit]
) -> list[EditOutcome]:
    """Apply `edits` to the stored intervals, since an interrupted rerun may have stored earlier ones meanwhile."""
    session = get_session()
    while stored := find_owned_recording(get_corpus(), get_browser_id(), displayed.id):
        if stored.pause_s != displayed.pause_s:
            break
        intervals = detected_intervals if stored.intervals is None else stored.intervals
        changes, outcomes = apply_interval_edits(intervals, stored.edit_sequences, edits)
        if not outcomes:
            return []
        if update_pending_recording(stored, **changes):
            if session.open_recording and session.open_recording.id == displayed.id:
                session.open_recording = replace(session.open_recording, **changes)
            return outcomes
    return [EditOutcome(edit, STALE_EDIT_MESSAGE) for edit in edits]


def _render_settings(recording: PendingRecording) -> None:
    label_key = get_form_key("label", recording.id)
    pause_key = get_form_key("pause", recording.id)

    def store_label() -> None:
        update_open_recording(recording.id, label=normalize_label(get_widget_value(label_key)))

    def store_pause() -> None:
        # Streamlit can also call this for an unchanged value, which must not discard the edited intervals.
        if (pause_s := get_widget_value(pause_key)) not in (None, recording.pause_s):
            update_open_recording(recording.id, pause_s=pause_s, intervals=None)

    label_column, pause_column = st.columns(2)
    with label_column:
        labels = get_corpus().list_labels()
        render_name_input("Label of these clips", labels, label_key, recording.label, on_change=store_label)
    pause_column.number_input(
        "Shortest pause (s)",
        min_value=0.05,
        max_value=10.0,
        value=recording.pause_s,
        step=0.05,
        key=pause_key,
        help="Raise it if one sound is cut in two. Changing it cuts the take afresh.",
        on_change=store_pause,
    )


def _import_recording(recording: PendingRecording, intervals: Intervals) -> None:
    session = get_session()
    result = import_pending_recording(get_corpus(), recording, intervals, recording.label, recording.group)
    if not recording.path.exists():
        session.open_recording = None
    for skipped_file in result.skipped:
        queue_notice(f"Skipped {skipped_file['file']}: {skipped_file['reason']}.", "warning")
    queue_notice(result.describe())


def _discard_recording(recording: PendingRecording) -> None:
    open_pending_recording(None)
    discard_pending_recording(recording)


def _release_recording(recording: PendingRecording) -> None:
    open_pending_recording(None)
    update_pending_recording(recording, owner_id=None, is_claimed=False)


def _render_button(
    title: str,
    name: str,
    recording: PendingRecording,
    action: Callable[[PendingRecording], None],
    **options: Any,
) -> None:
    """The key includes the recording's ID, so a click can only affect the displayed recording."""
    if st.button(title, key=get_form_key(name, recording.id), **options):
        action(recording)
        st.rerun()


def _render_postpone_button(recording: PendingRecording) -> None:
    _render_button(
        "Decide later", "postpone", recording, lambda _: open_pending_recording(None), type="tertiary"
    )


@st.fragment(run_every=POLL_INTERVAL_S)
def _poll_until_written(recording: PendingRecording) -> None:
    if not is_being_written(recording):
        st.rerun()
    st.info("This take is still being recorded or stored. It appears here as soon as that is over.")
