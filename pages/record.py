"""The Record page: guided recording from the microphone, and segmentation of long recordings."""

from collections import Counter
from functools import partial

import streamlit as st

from earmark.core.annotation import BACKGROUND_LABEL, is_background_label
from earmark.core.clip import compute_group_key
from earmark.core.text import normalize_label
from earmark.data.pending_recordings import RecordingWriter, create_pending_recording, save_pending_recording
from earmark.pages.session import (
    get_browser_id,
    get_corpus,
    get_session,
    get_widget_key,
    get_widget_value,
    reset_widget,
)
from earmark.pages.widgets.display import render_tabs
from earmark.pages.widgets.messages import display_errors, escape_markdown, render_page_link
from earmark.pages.widgets.microphone import (
    Microphone,
    get_microphone,
    render_microphone_stream,
    render_simple_recorder,
)
from earmark.pages.widgets.open_recording import (
    open_pending_recording,
    refresh_open_recording,
    render_speaker_input,
)
from earmark.pages.widgets.pending_recording_list import render_pending_recording_list
from earmark.pages.widgets.segment_editor import render_segment_editor

_MICROPHONE_NAME = "record"
_RECORDER_WIDGET = "simple recording"
_UPLOAD_WIDGET = "uploaded recording"


def render_record_page() -> None:
    """Render the microphone and upload tabs, and the list of pending recordings."""
    refresh_open_recording()
    render_tabs(
        "record tabs", {"Microphone": _render_microphone_tab, "Cut up a long recording": _render_upload_tab}
    )
    if not get_microphone(_MICROPHONE_NAME).is_open:
        render_pending_recording_list()


def _render_quota_form() -> dict[str, int]:
    """Return how many clips of each selected label this speaker has yet to record."""
    corpus = get_corpus()
    label_column, speaker_column, count_column = st.columns([3, 2, 1])
    selected_labels = label_column.multiselect(
        "Labels to record",
        corpus.list_labels(),
        key="record labels",
        accept_new_options=True,
        placeholder="Type a label, then Enter",
        persist_state="session",
    )
    with speaker_column:
        group = render_speaker_input()
    clips_per_label = count_column.number_input(
        "Clips of each",
        min_value=1,
        max_value=200,
        value=6,
        key="record repetitions",
        persist_state="session",
    )
    include_background = st.checkbox(
        "Also record background noise, as its own label",
        key="record background",
        help="It teaches the model what to ignore.",
        persist_state="session",
    )
    group_key = compute_group_key(group or "")
    clip_counts = Counter(
        clip.label for clip in corpus.list_clips() if compute_group_key(clip.group or "") == group_key
    )
    labels = [*selected_labels, BACKGROUND_LABEL] if include_background else selected_labels
    return {
        label: max(0, clips_per_label - clip_counts[label])
        for label in filter(None, map(normalize_label, labels))
    }


def _format_quota_badge(label: str, remaining_count: int) -> str:
    if remaining_count:
        return f":orange-badge[{escape_markdown(label)}: {remaining_count} to go]"
    return f":green-badge[{escape_markdown(label)}: done]"


def _format_prompt(label: str, remaining_count: int) -> str:
    if is_background_label(label):
        return f"Stay quiet for {remaining_count + 1} seconds"
    if remaining_count == 1:
        return f"Say or play “{label}” once"
    return f"Say or play “{label}” {remaining_count} times, with a pause after each"


def _render_microphone_tab() -> None:
    remaining_counts = _render_quota_form()
    if remaining_counts:
        st.markdown(" ".join(_format_quota_badge(label, count) for label, count in remaining_counts.items()))
    recording = get_session().open_recording
    next_label = next((label for label, count in remaining_counts.items() if count), None)
    if recording and not get_microphone(_MICROPHONE_NAME).is_open:
        render_segment_editor(recording, remaining_counts.get(recording.label or ""))
    elif not remaining_counts:
        st.info("Type the labels that you want to record, such as yes and no.")
    elif next_label is None:
        st.success("Every label has its clips. Enter another speaker, raise the number of clips, or go on.")
        render_page_link("Train", "Train a classifier")
    else:
        st.subheader(escape_markdown(_format_prompt(next_label, remaining_counts[next_label])))
        _render_recorder(next_label)


def _render_recorder(label: str) -> None:
    corpus = get_corpus()
    session = get_session()
    browser_id = get_browser_id()
    microphone = get_microphone(_MICROPHONE_NAME)

    def create_writer(rate_hz: int) -> RecordingWriter:
        """Runs on WebRTC's thread, which has no access to Streamlit's context."""
        recording = create_pending_recording(corpus, label, session.speaker, owner_id=browser_id)
        writer = RecordingWriter(recording, rate_hz)
        session.open_recording = recording
        return writer

    if microphone.cannot_connect:
        st.caption("Live streaming can't connect on this network, so this is the browser's simple recorder.")
    use_simple_recorder = microphone.cannot_connect or st.toggle(
        "Use the simple recorder",
        key="simple recorder",
        help="For networks where live streaming can't connect.",
        disabled=microphone.is_open,
    )
    if use_simple_recorder:
        on_change = partial(_save_widget_audio, _RECORDER_WIDGET, label, use_file_name=False)
        render_simple_recorder("Record the take", _RECORDER_WIDGET, on_change)
    else:
        render_microphone_stream(_MICROPHONE_NAME, create_writer, "Start recording", _render_recording_status)


def _render_recording_status(microphone: Microphone) -> None:
    if microphone.consumer.is_truncated:
        st.error(
            "This take has reached the limit of one hour, and nothing more is being recorded. Press Stop."
        )
    else:
        microphone.render_level_meter()


def _save_widget_audio(widget_name: str, label: str | None, *, use_file_name: bool) -> None:
    """Runs as a widget callback, so that the audio is stored even if the same rerun leaves the page."""
    upload = get_widget_value(get_widget_key(widget_name))
    if not upload:
        return
    with display_errors():
        recording = save_pending_recording(
            get_corpus(),
            upload.getvalue(),
            label,
            get_session().speaker,
            name=upload.name if use_file_name else "",
            owner_id=get_browser_id(),
        )
        open_pending_recording(recording)
        reset_widget(widget_name)


def _render_upload_tab() -> None:
    with st.columns(2)[0]:
        render_speaker_input()
    if recording := get_session().open_recording:
        render_segment_editor(recording)
        return
    st.file_uploader(
        "A recording of several sounds, with pauses between them",
        key=get_widget_key(_UPLOAD_WIDGET),
        on_change=partial(_save_widget_audio, _UPLOAD_WIDGET, None, use_file_name=True),
    )
