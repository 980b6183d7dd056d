"""Forms that export the corpus's annotations, or the detections of a scan."""

from pathlib import PurePosixPath
from typing import IO, Any

import streamlit as st

from earmark.data.detections import load_detections
from earmark.data.scans import Scan
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.display import render_card
from earmark.pages.widgets.downloads import render_download_button
from earmark.services.annotation_export import (
    AnnotationFormat,
    collect_annotations,
    format_annotation_files,
    get_format_suffix,
    iterate_annotation_export,
)
from earmark.services.detection_export import collect_detections
from earmark.services.exporting import write_export_zip
from earmark.services.jobs import Job

_TITLE_BY_FORMAT = frozendict(
    {
        AnnotationFormat.CSV: "CSV",
        AnnotationFormat.RAVEN: "Raven",
        AnnotationFormat.AUDACITY: "Audacity",
        AnnotationFormat.TEXTGRID: "TextGrid",
    }
)


def render_annotation_export(scan: Scan | None = None) -> None:
    """Render a form that downloads the detections of `scan` or, without one, the corpus's annotations."""
    corpus = get_corpus()
    subject = "detections" if scan else "annotations"
    includes_audio = st.checkbox(
        "With the recordings",
        **bind_choice(f"{subject} export audio", scan is None),
    )
    row = st.container(horizontal=True, vertical_alignment="bottom")
    format_name = row.selectbox(
        "Format",
        list(_TITLE_BY_FORMAT),
        format_func=_TITLE_BY_FORMAT.__getitem__,
        **bind_choice(f"{subject} export format", AnnotationFormat.CSV, _TITLE_BY_FORMAT),
        width=160,
    )
    output_format = AnnotationFormat(format_name)
    # Unlike annotations, detections have no complete intervals or groups that only a manifest could hold.
    is_single_file = (
        scan and not includes_audio and (scan.file_count == 1 or output_format == AnnotationFormat.CSV)
    )
    file_name = f"{subject}-{output_format}.zip"
    if scan and is_single_file:
        stem = PurePosixPath(scan.first_file_name).stem if scan.file_count == 1 else f"scan-{scan.id}"
        file_name = stem + get_format_suffix(output_format)

    def write_export(file: IO[bytes], job: Job[Any]) -> None:
        recordings = (
            collect_detections(corpus, scan.id, output_format, job) if scan else collect_annotations(corpus)
        )
        if is_single_file:
            ((_, content),) = format_annotation_files(
                [item.annotations for item in recordings], output_format
            )
            file.write(content)
        else:
            write_export_zip(
                iterate_annotation_export(recordings, output_format, job, includes_audio=includes_audio), file
            )

    with row:
        render_download_button(
            f"Download the {subject}",
            f"{subject} {scan.token if scan else ''} {output_format} {includes_audio}",
            file_name,
            write_export,
            parameters=scan and load_detections(corpus, scan.id).reviewed_indices.tobytes(),
            icon=":material/download:",
        )


def render_detection_export(scan: Scan) -> None:
    """Render `render_annotation_export` for `scan` in a card."""
    caption = "With your corrections. Those that nobody reviewed are marked as a model's."
    with render_card("Export the detections", icon=":material/download:", caption=caption):
        render_annotation_export(scan)
