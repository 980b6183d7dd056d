"""Lists of the pending recordings that are not open: this browser's, and those without an owner."""

import time

import streamlit as st

from earmark.data.pending_recordings import (
    OWNER_TIMEOUT_DAYS,
    PendingRecording,
    claim_recording,
    find_owned_recording,
    list_owned_recordings,
    list_unclaimed_recordings,
)
from earmark.pages.session import get_browser_id, get_corpus, get_session
from earmark.pages.widgets.messages import escape_markdown, queue_notice
from earmark.pages.widgets.open_recording import open_pending_recording


def render_pending_recording_list() -> None:
    """Render both lists. An empty list renders nothing."""
    _render_owned_recordings()
    _render_unclaimed_recordings()


def _render_owned_recordings() -> None:
    open_recording = get_session().open_recording
    recordings = [
        recording
        for recording in list_owned_recordings(get_corpus(), get_browser_id())
        if not open_recording or recording.id != open_recording.id
    ]
    if recordings:
        st.markdown("**Your takes that are waiting**")
    for recording in recordings:
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Open", key=f"open recording {recording.id}"):
                open_pending_recording(recording)
                st.rerun()
            caption = " · ".join(filter(None, [recording.name, recording.label, recording.group]))
            st.markdown(escape_markdown(caption))


def _render_unclaimed_recordings() -> None:
    recordings = list_unclaimed_recordings(get_corpus())
    if not recordings:
        return
    with st.expander(f"Unclaimed takes ({len(recordings)})"):
        st.caption(
            "These were made with an earlier Earmark, or in a browser that has not been back for "
            f"{OWNER_TIMEOUT_DAYS} days. They may be someone else's: claim only your own."
        )
        for recording in recordings:
            with st.container(horizontal=True, vertical_alignment="center"):
                if st.button("This is mine", key=f"claim recording {recording.id}"):
                    _claim_and_open(recording)
                st.markdown(escape_markdown(_format_anonymous_caption(recording)))


def _format_anonymous_caption(recording: PendingRecording) -> str:
    """Omit the name, label and speaker, since the recording may be someone else's."""
    file_status = recording.path.stat()
    modification_time = time.strftime("%Y-%m-%d at %H:%M", time.localtime(file_status.st_mtime))
    return f"Made on {modification_time}, {file_status.st_size / 1000:,.0f} kB"


def _claim_and_open(recording: PendingRecording) -> None:
    browser_id = get_browser_id()
    if claim_recording(recording, browser_id):
        open_pending_recording(find_owned_recording(get_corpus(), browser_id, recording.id))
    else:
        queue_notice("That take has been claimed already.", "info")
    st.rerun()
