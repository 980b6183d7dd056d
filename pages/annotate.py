"""The Annotate page: boxes on the spectrogram of a recording, and proposals for more."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from earmark.core.annotation import Box
from earmark.core.errors import EarmarkError
from earmark.core.text import format_count
from earmark.data.annotator_boxes import list_own_boxes
from earmark.data.boxes import list_boxes
from earmark.data.corpus import CorpusStore, translate_audio_errors
from earmark.data.labels import LABEL_KEYS, get_rename_log, list_used_names
from earmark.data.permissions import get_current_user
from earmark.data.recording_list import RecordingProgress, list_recording_progress
from earmark.pages.session import get_corpus, get_corpus_name, get_widget_key, reset_widget
from earmark.pages.widgets.annotation_editor import (
    describe_audio,
    get_editor_message,
    mount_annotation_editor,
    serialize_box,
    store_queued_edits,
)
from earmark.pages.widgets.annotation_export import render_annotation_export
from earmark.pages.widgets.job_progress import get_jobs
from earmark.pages.widgets.keyboard_labeler import select_label_colors
from earmark.pages.widgets.recording_input import render_addition_progress, render_recording_form
from earmark.server.audio_routes import format_recording_url_prefix
from earmark.services.annotating import open_recording_audio
from earmark.services.editor_edits import EditorEdit, EditOutcome, parse_box, save_edits
from earmark.services.jobs import JobKind
from earmark.services.labeling_queue import (
    format_storage_scope,
    is_blind_user,
    list_label_keys,
    list_own_recordings,
)
lazy from earmark.services.proposing import (
    ProposalResult,
    clear_proposals,
    propose_annotations,
    propose_similar,
)

_EDITOR_WIDGET = "annotation editor"
_RECORDING_PARAMETER = "recording"
_MAX_LISTED_RECORDINGS = 100


def render_annotate_page() -> None:
    """Render the editor, and the form that adds recordings."""
    if is_blind_user():
        _render_editor_fragment()
        return
    with st.container():
        if render_addition_progress():
            _open_newest_recording()
    if not list_recording_progress(get_corpus()):
        st.markdown(
            "Add recordings, and draw boxes around the sounds in them. After a few, Earmark proposes the rest."
        )
        render_recording_form()
        return
    _render_editor_fragment()
    addition_column, export_column = st.columns(2)
    with addition_column.expander("Add recordings", icon=":material/add:"):
        render_recording_form()
    with export_column.expander("Export annotations", icon=":material/download:"):
        render_annotation_export()


def _open_newest_recording() -> None:
    recordings = [progress.recording for progress in list_recording_progress(get_corpus())]
    if recordings:
        newest_time = max(recording.added for recording in recordings)
        newest = next(recording for recording in recordings if recording.added == newest_time)
        st.query_params[_RECORDING_PARAMETER] = newest.sha256
        reset_widget(_EDITOR_WIDGET)
    st.rerun()


def _run_command(corpus: CorpusStore, recording_sha256: str, command: Mapping[str, Any]) -> None:
    jobs = get_jobs()
    job = jobs.get_job(JobKind.PROPOSALS)
    if command["name"] == "stop" and job:
        job.cancel_requested = True
    elif command["name"] == "clear":
        clear_proposals(corpus)
    elif command["name"] == "propose":
        work = partial(propose_annotations, corpus, recording_sha256, float(command["timeS"]))
        jobs.start_job(JobKind.PROPOSALS, "proposing annotations", work)
    elif command["name"] == "similar" and (box := parse_box(command["box"])):
        jobs.start_job(
            JobKind.PROPOSALS,
            "finding similar sounds",
            partial(propose_similar, corpus, recording_sha256, box),
        )


def _save_edits(edits: Sequence[EditorEdit]) -> list[EditOutcome]:
    corpus = get_corpus()
    outcomes = save_edits(corpus, edits)
    for edit, error in outcomes:
        if edit.command and not error and not is_blind_user():
            _run_command(corpus, edit.recording_key, edit.command)
    return outcomes


def _describe_result(result: ProposalResult) -> str:
    text = "Nothing new was found. More boxes, or a stretch marked complete, will help."
    if result.proposal_count:
        recordings_text = format_count(result.recording_count, "recording")
        text = f"{format_count(result.proposal_count, 'proposal')} in {recordings_text}."
    if not result.is_exhaustive:
        text += " The search stopped before the end; search again further on."
    if result.unreadable_count:
        text += f" {format_count(result.unreadable_count, 'recording')} could not be read."
    return text


def _describe_job() -> dict[str, Any] | None:
    job = get_jobs().get_job(JobKind.PROPOSALS)
    if job is None or is_blind_user():
        return None
    if job.is_running:
        return {"id": str(id(job)), "isRunning": True, "text": job.task, "fraction": job.fraction}
    text = _describe_result(job.result) if job.result else job.error or "Stopped."
    return {"id": str(id(job)), "isRunning": False, "text": text}


def _list_visible_boxes(corpus: CorpusStore, recording_sha256: str) -> list[tuple[Box, float | None]]:
    """Return the boxes that the current user may see, each with its confidence."""
    if is_blind_user():
        return [
            (box, None) for box in list_own_boxes(corpus, get_current_user().name).get(recording_sha256, ())
        ]
    return [(row.box, row.confidence) for row in list_boxes(corpus, recording_sha256)]


def _describe_recording(corpus: CorpusStore, progress: RecordingProgress) -> dict[str, Any]:
    recording = progress.recording
    record = {
        "key": recording.sha256,
        "name": recording.name,
        "durationS": recording.duration_s,
        "url": f"{format_recording_url_prefix(get_corpus_name())}/{recording.sha256}",
        "boxes": [serialize_box(*row) for row in _list_visible_boxes(corpus, recording.sha256)],
        "complete": progress.complete_intervals,
    }
    try:
        with translate_audio_errors(recording.name):
            return record | describe_audio(open_recording_audio(corpus, recording))
    except EarmarkError as error:
        return record | {"error": str(error)}


def _describe_list(
    recordings: Sequence[RecordingProgress], current_index: int, message: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the part of the filtered list around the current recording, and its neighbors in that list."""
    search_text = message.get("search", "").casefold()
    indices = [
        index
        for index, progress in enumerate(recordings)
        if search_text in progress.recording.name.casefold()
        and not (message.get("hidesComplete") and progress.complete_fraction == 1)
    ]
    earlier = [index for index in indices if index < current_index]
    later = [index for index in indices if index > current_index]
    unfinished = [index for index in later + earlier if recordings[index].complete_fraction < 1]
    first = max(min(len(earlier) - _MAX_LISTED_RECORDINGS // 4, len(indices) - _MAX_LISTED_RECORDINGS), 0)
    neighbors = {"previousKey": earlier[-1:], "nextKey": later, "unfinishedKey": unfinished}
    return {
        **{
            name: recordings[found[0]].recording.sha256 if found else None
            for name, found in neighbors.items()
        },
        "rows": [
            {
                "key": progress.recording.sha256,
                "name": progress.recording.name,
                "durationS": progress.recording.duration_s,
                "boxCount": progress.box_count,
                "proposalCount": progress.proposal_count,
                "completeFraction": progress.complete_fraction,
            }
            for progress in (recordings[index] for index in indices[first : first + _MAX_LISTED_RECORDINGS])
        ],
        "position": current_index + 1,
        "matchCount": len(indices),
        "totalCount": len(recordings),
        "completeCount": sum(progress.complete_fraction == 1 for progress in recordings),
        "proposalCount": sum(progress.proposal_count for progress in recordings),
    }


def _describe_labels(corpus: CorpusStore, box_labels: set[str]) -> list[dict[str, str]]:
    """Return the labels of the corpus and `box_labels`, in the order of their keys."""
    labels, keys_by_label = list_label_keys(corpus, list_used_names(corpus))
    colors = select_label_colors(labels)
    names = sorted({*labels, *box_labels} - {""})
    names.sort(
        key=lambda name: LABEL_KEYS.index(keys_by_label[name]) if name in keys_by_label else len(LABEL_KEYS)
    )
    return [{"name": name, "key": keys_by_label.get(name, ""), "color": colors[name]} for name in names]


def _select_index(recordings: Sequence[RecordingProgress], requested_key: str | None) -> int:
    """Return the index of the requested recording, or else of the first that is not complete."""
    hashes = [progress.recording.sha256 for progress in recordings]
    if requested_key in hashes:
        return hashes.index(requested_key)
    return next((index for index, progress in enumerate(recordings) if progress.complete_fraction < 1), 0)


@st.fragment
def _render_editor_fragment() -> None:
    corpus = get_corpus()
    key = f"{get_widget_key(_EDITOR_WIDGET)} {corpus.directory_hash}"  # Each corpus has a queue of its own.
    with st.container():  # Always present, so that an error does not shift and rebuild the editor.
        store_queued_edits(key, _save_edits)
    message = get_editor_message(key)
    job = _describe_job()  # Before the boxes, so that those of a finished job are all there.
    # The lock keeps the boxes, the label names and the version of the rename log consistent.
    with corpus.acquire_lock():
        requested_key = message.get("recording") or st.query_params.get(_RECORDING_PARAMETER)
        if is_blind_user():
            recordings = list_own_recordings(corpus, requested_key)
            if not recordings:
                st.info("No recording needs you at the moment.")
                return
        elif not (recordings := list_recording_progress(corpus)):
            st.rerun()
        index = _select_index(recordings, requested_key)
        sha256 = recordings[index].recording.sha256
        labels = _describe_labels(corpus, {box.label for box, _ in _list_visible_boxes(corpus, sha256)})
        data = {
            "scope": format_storage_scope(corpus),
            "isBlind": is_blind_user(),
            "mode": "annotate",
            "recording": _describe_recording(corpus, recordings[index]),
            "labels": labels,
            "labelVersion": get_rename_log(corpus).get_version(),
            "list": _describe_list(recordings, index, message),
            "job": job,
            "link": [st.query_params.get(name) for name in ("start", "end")],
        }
    if st.query_params.get(_RECORDING_PARAMETER) != sha256:
        st.query_params[_RECORDING_PARAMETER] = sha256
    for name in {"start", "end"}.intersection(st.query_params) if message else ():
        del st.query_params[name]
    mount_annotation_editor(key, data, _save_edits)
