"""Forms that import clips and merge metadata tables, each with a preview."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from earmark.core.text import format_count
from earmark.data.formats.annotations import is_annotation_file
from earmark.data.formats.sources import (
    Source,
    SourceFile,
    list_path_sources,
    list_upload_sources,
    wrap_bytes,
)
from earmark.data.formats.tables import TABLE_SUFFIXES, read_headings
from earmark.data.importing.importer import ImportResult, execute_import_plan
from earmark.data.importing.merging import group_by_interval, resolve_labels
from earmark.data.importing.planner import ImportPlan, plan_import
from earmark.pages.session import get_config, get_corpus, get_widget_key, reset_widget
from earmark.pages.widgets.display import render_path_input, render_table, render_tabs
from earmark.pages.widgets.job_progress import is_job_running, render_job_progress, start_job_and_rerun
from earmark.pages.widgets.messages import (
    display_errors,
    escape_markdown,
    render_page_link,
    rerun_with_notice,
)
from earmark.services.demo import import_demo_recordings
from earmark.services.importing import import_demo
from earmark.services.jobs import Job, JobKind
from earmark.services.metadata import merge_metadata, preview_metadata_merge
from earmark.services.tasks import has_annotated_events

_SOURCE_WIDGET = "source"
_MAX_INSPECTED_TABLES = 5
_MAX_PREVIEW_ROWS = 6
_MAX_PREVIEW_NOTES = 3
_ENCODING_TITLES = frozendict(
    {
        "utf-8": "Unicode",
        "windows-1252": "Western European",
        "windows-1250": "Central European",
        "windows-1251": "Cyrillic",
        "windows-1253": "Greek",
        "windows-1254": "Turkish",
        "gbk": "Simplified Chinese",
        "big5": "Traditional Chinese",
        "shift-jis": "Japanese",
        "euc-kr": "Korean",
    }
)


def render_import_panel() -> None:
    """Render the import forms, and the progress or result of the latest import."""
    corpus = get_corpus()
    has_clips = bool(corpus.list_clips())
    if not has_clips:
        st.markdown(
            "Add sounds of at least two kinds, and Earmark learns to tell them apart. New here? Try the demo."
        )
        render_demo_button()
    elif all(clip.synthetic for clip in corpus.list_clips()) and not has_annotated_events(corpus):
        _render_demo_recordings_button()
    renderers: dict[str, Callable[[], None]] = {
        "Upload files or a zip": partial(_render_upload_form, is_directory=False),
        "Upload a folder": partial(_render_upload_form, is_directory=True),
    }
    if not get_config().is_shared:
        renderers["From this computer"] = _render_local_path_form
    if has_clips:
        renderers["Attach a table"] = _render_metadata_form
    with st.expander("Add clips", expanded=not has_clips, icon=":material/add:"):
        render_tabs("import tabs", renderers)
    render_import_progress()


def render_demo_button() -> None:
    """Render a button that imports the demo sounds."""
    if st.button(
        "Load synthetic demo sounds", icon=":material/science:", disabled=is_job_running(JobKind.IMPORT)
    ):
        _start_import(partial(import_demo, get_corpus()))


def render_import_progress() -> None:
    """Render the progress or the result of the latest import."""
    result = render_job_progress(JobKind.IMPORT)
    if result is not None:
        _render_import_result(result)


def _render_demo_recordings_button() -> None:
    if st.button(
        "Add annotated demo recordings",
        disabled=is_job_running(JobKind.IMPORT),
        help="For learning to find sounds in long recordings. Training then takes longer.",
    ):
        _start_import(partial(import_demo_recordings, get_corpus()))


def _start_import(work: Callable[[Job[ImportResult]], ImportResult]) -> None:
    reset_widget(_SOURCE_WIDGET)
    start_job_and_rerun(JobKind.IMPORT, "adding clips", work)


def _render_upload_form(*, is_directory: bool) -> None:
    title = (
        "A folder of sounds. For more than a few hundred files, a zip is quicker."
        if is_directory
        else "Sound files, zips, label tables or annotation files"
    )
    uploads = st.file_uploader(
        title,
        accept_multiple_files="directory" if is_directory else True,
        key=f"{get_widget_key(_SOURCE_WIDGET)} {is_directory}",
    )
    if uploads:
        _render_import_options(list_upload_sources((upload.name, upload.getvalue()) for upload in uploads))


def _render_local_path_form() -> None:
    path = render_path_input("Path of a folder, zip or file on this computer", get_widget_key(_SOURCE_WIDGET))
    if path:
        _render_import_options(list_path_sources([path], get_corpus().directory))


def _render_import_options(sources: list[Source]) -> None:
    corpus = get_corpus()
    pattern = st.text_input(
        "Name pattern (optional)",
        placeholder="{label}_{group}_{take}",
        help="For labels written in the file names. Without one, they come from metadata.csv, annotation "
        "files or folder names.",
    )
    files = [file for source in sources for file in source.files]
    table_files = [file for file in files if file.path.suffix.lower() in TABLE_SUFFIXES]
    column_names: dict[str, str] = {}
    has_annotations = any(map(is_annotation_file, files))
    encoding = _render_encoding_selector() if has_annotations else None
    if table_files or any(file.suffix in (".textgrid", ".eaf") for file in files):
        with st.expander("Choose the table's columns"), display_errors():
            column_names = _render_column_selectors(
                table_files, ("file", "label", "group", "split"), encoding
            )
    is_partial = has_annotations and st.checkbox(
        "Only some of the sounds in these recordings are marked",
        help="Partial annotations. Otherwise a detector learns that nothing happens between the marked sounds.",
        key=f"{get_widget_key(_SOURCE_WIDGET)} partial",
    )
    plan = plan_import(
        sources, pattern or None, column_names, encoding=encoding, is_partial=is_partial, corpus=corpus
    )
    _render_plan_preview(plan)
    if st.button(
        "Add these clips", type="primary", disabled=not plan.files or is_job_running(JobKind.IMPORT)
    ):
        _start_import(lambda job: execute_import_plan(corpus, plan, job))


def _render_encoding_selector() -> str | None:
    """Return the name of the selected text encoding, or None to detect it."""
    encoding: str | None = st.selectbox(
        "Alphabet of the labels, if they look garbled",
        list(_ENCODING_TITLES),
        index=None,
        format_func=lambda name: f"{_ENCODING_TITLES[name]} ({name})" if name in _ENCODING_TITLES else name,
        accept_new_options=True,
        placeholder="Automatic",
        help="The text encoding of tables and annotation files. You can also type its name.",
        key=f"{get_widget_key(_SOURCE_WIDGET)} encoding",
    )
    return encoding


def _render_notes(notes: Sequence[str]) -> None:
    for note in notes[:_MAX_PREVIEW_NOTES]:
        st.warning(escape_markdown(note))


def _render_column_selectors(
    table_files: list[SourceFile], roles: tuple[str, ...], encoding: str | None
) -> dict[str, str]:
    """Return the heading selected for each role. Roles left on "Automatic" are omitted."""
    headings = dict.fromkeys(
        heading for file in table_files[:_MAX_INSPECTED_TABLES] for heading in read_headings(file, encoding)
    )
    selected_headings = {}
    for role, column in zip(roles, st.columns(len(roles)), strict=True):
        heading = column.selectbox(
            f"Column for the {role}",
            ["", *headings],
            index=None,
            format_func=lambda name: name or "(none)",
            accept_new_options=True,
            placeholder="Automatic",
            key=f"{get_widget_key(_SOURCE_WIDGET)} {role}",
        )
        if heading is not None:
            selected_headings[role] = heading
    return selected_headings


def _render_plan_preview(plan: ImportPlan) -> None:
    planned_clips = [
        (file.source_file.path, specs[0], resolve_labels(specs).labels)
        for file in plan.files
        for specs in group_by_interval(file.specs)
    ]
    all_labels = {*labels for _, _, labels in planned_clips}
    unlabeled_count = sum(1 for _, _, labels in planned_clips if not labels)
    groups = {spec.group for _, spec, _ in planned_clips} - {None}
    st.markdown(
        f"**Preview:** {format_count(len(planned_clips), 'clip')}, {format_count(len(all_labels), 'label')}, "
        f"{format_count(len(groups), 'group')}; {unlabeled_count:,} without a label."
    )
    if event_free_count := sum(1 for file in plan.files if file.event_free_spec):
        st.markdown(f"Marked as having no sounds of interest: {format_count(event_free_count, 'recording')}.")
    stride = max(1, len(planned_clips) // (_MAX_PREVIEW_ROWS - 1))
    rows = [
        {
            "file": str(path),
            "label": ", ".join(labels),
            "group": spec.group or "",
            "split": spec.subset or "".join(spec.folds[:1]),
        }
        for path, spec, labels in planned_clips[::stride][:_MAX_PREVIEW_ROWS]
    ]
    if rows:
        render_table(rows)
    _render_notes(plan.notes)
    if plan.skipped:
        with st.expander(
            f"{format_count(len(plan.skipped), 'file')} will be skipped", expanded=not planned_clips
        ):
            render_table([{"file": file_name, "why": reason} for file_name, reason in plan.skipped])


def _render_metadata_form() -> None:
    upload = st.file_uploader(
        "A table about clips that are already here",
        list(TABLE_SUFFIXES),
        key=f"{get_widget_key(_SOURCE_WIDGET)} table",
    )
    if not upload:
        return
    corpus = get_corpus()
    table_file = wrap_bytes(upload.name, upload.getvalue())
    is_by_group = st.radio(
        "Each row is about",
        [False, True],
        format_func=lambda option: "a person (group)" if option else "a file",
        horizontal=True,
    )
    roles = ("group", "label") if is_by_group else ("file", "label", "group")
    encoding = _render_encoding_selector()
    column_names = _render_column_selectors([table_file], roles, encoding)
    preview = preview_metadata_merge(corpus, table_file, column_names, is_by_group, encoding=encoding)
    _render_notes(preview.notes)
    st.markdown(escape_markdown(preview.describe()))
    for rows in (preview.unmatched, preview.conflicts):
        if rows:
            render_table(rows)
    should_overwrite = bool(preview.conflicts) and st.checkbox("Where they conflict, take the table's value")
    if st.button("Attach", type="primary", disabled=not (preview.changes or should_overwrite)):
        result = merge_metadata(corpus, table_file, column_names, is_by_group, should_overwrite, encoding)
        reset_widget(_SOURCE_WIDGET)
        rerun_with_notice(f"Changed {format_count(len(result.changes), 'clip')}. The Label page can undo it.")


def _render_import_result(result: ImportResult) -> None:
    render_summary = st.success if result.added or result.event_free else st.warning
    render_summary(escape_markdown(result.describe()))
    if result.skipped:
        render_table([{"skipped": item["file"], "why": item["reason"]} for item in result.skipped])
    if result.notes:
        render_table([{"note": note} for note in result.notes])
    if any(not clip.labels for clip in get_corpus().list_clips()):
        render_page_link("Label", "Next: label them")
    elif result.added:
        render_page_link("Train", "Next: train a classifier")
