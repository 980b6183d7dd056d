"""The form that adds recordings to annotate."""

from functools import partial

import streamlit as st

from earmark.core.audio.decoding import AUDIO_SUFFIXES
from earmark.core.text import format_count
from earmark.data.formats.sources import SourceFile, list_path_sources, list_upload_sources
from earmark.data.importing.importer import ImportResult
from earmark.pages.session import get_config, get_corpus, get_widget_key, reset_widget
from earmark.pages.widgets.display import render_name_input, render_path_input
from earmark.pages.widgets.job_progress import (
    get_jobs,
    is_job_running,
    render_job_progress,
    start_job_and_rerun,
)
from earmark.pages.widgets.messages import display_errors, queue_notice
from earmark.services.annotating import add_recording_files
from earmark.services.jobs import JobKind

_SOURCE_WIDGET = "recordings to annotate"
_JOB_KEY = "annotate"
_MAX_LISTED_FILE_COUNT = 5


def render_recording_form() -> None:
    """Render the inputs for files, and the button that stores them without labels."""
    corpus = get_corpus()
    key = get_widget_key(_SOURCE_WIDGET)
    uploads = st.file_uploader(
        "Recordings of any length, or a zip of them", accept_multiple_files=True, key=key
    )
    path = None
    if not get_config().is_shared:
        path = render_path_input("Or the path of a folder or file on this computer", f"{key} path")
    group = render_name_input(
        "Site, animal or speaker (optional)",
        corpus.list_groups(),
        f"{key} group",
        help="The group: its recordings stay on one side of a split.",
    )
    files: list[SourceFile] = []
    with display_errors():
        sources = (
            list_upload_sources((upload.name, upload.getvalue()) for upload in uploads) if uploads else []
        )
        sources += list_path_sources([path], corpus.directory) if path else []
        files = [file for source in sources for file in source.files if file.suffix in AUDIO_SUFFIXES]
        if sources and not files:
            st.warning("There is no sound file in that. Annotation files are imported on the Clips page.")
    title = f"Add {format_count(len(files), 'recording')}" if files else "Add recordings"
    is_disabled = not files or is_job_running(JobKind.IMPORT, _JOB_KEY)
    if st.button(title, type="primary", disabled=is_disabled, key=f"{key} add"):
        reset_widget(_SOURCE_WIDGET)
        work = partial(add_recording_files, corpus, files, group)
        start_job_and_rerun(JobKind.IMPORT, "adding recordings", work, _JOB_KEY)


def render_addition_progress() -> bool:
    """Render the progress of adding recordings. Return True once, with notices queued, when that has finished."""
    result: ImportResult | None = render_job_progress(JobKind.IMPORT, _JOB_KEY)
    if result is None:
        return False
    get_jobs().remove_job(JobKind.IMPORT, _JOB_KEY)
    if result.event_free:
        queue_notice(f"Added {format_count(result.event_free, 'recording')}.")
    problems = [*("Skipped {file}: {reason}.".format(**skipped) for skipped in result.skipped), *result.notes]
    for problem in problems[:_MAX_LISTED_FILE_COUNT]:
        queue_notice(problem, "warning")
    if len(problems) > _MAX_LISTED_FILE_COUNT:
        queue_notice(f"And {len(problems) - _MAX_LISTED_FILE_COUNT:,} more.", "warning")
    return True
