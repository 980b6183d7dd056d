"""The state of the pending recording that a tab has open. Every edit is stored at once."""

from dataclasses import replace
from typing import Any

import streamlit as st

from earmark.core.text import normalize_label
from earmark.data.pending_recordings import (
    PendingRecording,
    find_owned_recording,
    list_owned_recordings,
    update_pending_recording,
)
from earmark.pages.session import (
    get_browser_id,
    get_corpus,
    get_session,
    get_widget_key,
    get_widget_value,
    reset_widget,
)
from earmark.pages.widgets.display import render_name_input

_FORM_WIDGET = "recording form"
_QUERY_PARAMETER = "take"


def open_pending_recording(recording: PendingRecording | None) -> None:
    """Display `recording` in this tab, or the recorder if it is None."""
    session = get_session()
    session.open_recording = recording
    session.has_opened_record_page = True
    if recording:
        session.speaker = recording.group
    reset_widget(_FORM_WIDGET)


def refresh_open_recording() -> None:
    """Reload the open recording, which another tab may have changed, imported or discarded.

    A change gives the form new widget keys, so a click on the outdated form has no effect.
    """
    session = get_session()
    displayed_recording = session.open_recording
    notice_container = st.container()
    if not session.has_opened_record_page:
        open_pending_recording(_select_initial_recording())
    elif displayed_recording:
        stored_recording = find_owned_recording(get_corpus(), get_browser_id(), displayed_recording.id)
        if stored_recording is None:
            notice_container.info("That take is no longer waiting: it was kept or discarded elsewhere.")
            open_pending_recording(None)
        elif stored_recording != replace(displayed_recording, is_truncated=stored_recording.is_truncated):
            notice_container.info("This take was changed in another tab. Check it again as it is now.")
            open_pending_recording(stored_recording)
        else:
            session.open_recording = stored_recording
    if session.open_recording:
        st.query_params[_QUERY_PARAMETER] = session.open_recording.id
    elif _QUERY_PARAMETER in st.query_params:
        del st.query_params[_QUERY_PARAMETER]


def _select_initial_recording() -> PendingRecording | None:
    """Return the recording that the URL names, so that each tab reloads its own, or else the browser's newest."""
    owned_recordings = list_owned_recordings(get_corpus(), get_browser_id())
    requested_id = st.query_params.get(_QUERY_PARAMETER)
    requested_recordings = [recording for recording in owned_recordings if recording.id == requested_id]
    return next(reversed(requested_recordings or owned_recordings), None)


def get_form_key(name: str, recording_id: str = "") -> str:
    """Return the key of the form widget `name`, which changes whenever a recording is opened."""
    # With the session ID, values that a tab resends after a server restart can't mask the stored ones.
    return f"{get_session().id} {get_widget_key(_FORM_WIDGET)} {name} {recording_id}"


def update_open_recording(recording_id: str, **changes: Any) -> None:
    """Store `changes` if that recording is still the open one.

    Call it from widget callbacks, which run even if the same rerun switches the tab or page.
    """
    session = get_session()
    recording = session.open_recording
    if recording and recording.id == recording_id and update_pending_recording(recording, **changes):
        session.open_recording = replace(recording, **changes)


def render_speaker_input() -> str | None:
    """Render the page's only speaker input, and return its value. It edits the open recording, if any."""
    session = get_session()
    key = get_form_key("speaker")

    def store_speaker() -> None:
        session.speaker = normalize_label(get_widget_value(key))
        if session.open_recording:
            update_open_recording(session.open_recording.id, group=session.speaker)

    render_name_input(
        "Speaker or source",
        get_corpus().list_groups(),
        key,
        session.speaker,
        help="The group: its clips stay on one side of a split.",
        on_change=store_speaker,
    )
    return session.speaker
