"""Export of the report. One with personal data must be previewed before it can be downloaded."""

from collections.abc import Sequence

import streamlit as st

from earmark.data.runs import list_run_ids
from earmark.pages.session import ReportPreview, get_corpus, get_session
from earmark.pages.widgets.downloads import render_download_button
from earmark.pages.widgets.target_input import ErrorTarget
from earmark.reporting.personal_data import NO_PERSONAL_DATA, PersonalDataOptions
lazy from earmark.reporting.report_file import build_report_file

_FILE_STEM = "earmark-report"


def _render_personal_data_options() -> PersonalDataOptions:
    st.markdown(
        "One HTML file that opens offline, on a laptop or a phone. Voices and diagnoses are personal, so "
        "these go in only if ticked:"
    )
    with st.container(horizontal=True, gap="medium"):
        return PersonalDataOptions(
            examples=st.checkbox(
                "Clips to play", help="For a detector, also spectrograms of its test recordings."
            ),
            file_names=st.checkbox("File names", help="In the zip, the file of every test clip."),
            group_names=st.checkbox("Group names"),
            per_person=st.checkbox(
                "Scores for each person", help="In the zip, the group of every test clip."
            ),
        )


def render_report_export(
    run_ids: Sequence[int], target: ErrorTarget | None, chosen_ids: Sequence[int] = ()
) -> None:
    """Render the options, the preview and the downloads of a report on `run_ids` and the newest run.

    Args:
        target: None keeps the target error of each classifier.
        chosen_ids: The runs to set side by side.
    """
    corpus = get_corpus()
    session = get_session()
    run_ids = list(dict.fromkeys([*run_ids, *list_run_ids(corpus)[-1:]]))
    personal_data = _render_personal_data_options()
    has_personal_data = personal_data != NO_PERSONAL_DATA
    parameters = (corpus.get_revision(), run_ids, personal_data, target, list(chosen_ids))

    def build_file(suffix: str) -> bytes:
        return build_report_file(corpus, suffix, run_ids, personal_data, target, chosen_ids)

    html_column, archive_column, preview_column = st.columns(3)
    if preview_column.button("Preview the report", icon=":material/visibility:", width="stretch"):
        session.report_preview = ReportPreview(parameters, build_file(".html").decode())
    preview = session.report_preview
    if preview and preview.parameters != parameters:
        preview = None
    with html_column:
        if not has_personal_data:
            render_download_button(
                "Download the report",
                "report",
                f"{_FILE_STEM}.html",
                lambda file, _job: file.write(build_file(".html")),
                parameters=parameters,
                type="primary",
                width="stretch",
            )
        elif preview:
            title = "Download the report, as previewed"
            file_name = f"{_FILE_STEM}.html"
            st.download_button(
                title, preview.html, file_name, type="primary", on_click="ignore", width="stretch"
            )
        else:
            st.caption("With anything personal in it, the download follows a look at the preview.")
    if preview or not has_personal_data:
        with archive_column:
            render_download_button(
                "For a paper (zip)",
                "report-archive",
                f"{_FILE_STEM}.zip",
                lambda file, _job: file.write(build_file(".zip")),
                parameters=parameters,
                help="The report, a methods paragraph, and every table and test prediction as CSV.",
                width="stretch",
            )
    if preview:
        st.iframe(preview.html, height=700)
