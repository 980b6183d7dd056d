"""The form that measures a scan against annotation files."""

import streamlit as st

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.detection_result import DetectionResult, score_recording
from earmark.core.evaluation.event_metrics import compute_detection_error_curve
from earmark.core.inference.model import AnyModel
from earmark.data.formats.sources import list_upload_sources
from earmark.data.runs import load_detector_run, load_run
from earmark.data.scanned_audio import locate_audio
from earmark.data.scans import Scan, list_scanned_files
from earmark.pages.session import get_corpus
from earmark.pages.widgets.display import render_chart
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.uploads import render_uploader
from earmark.reporting.figures.corpus import plot_detection_error_curve
from earmark.reporting.scan_summaries import format_event_scores
from earmark.services.scanning import ScanResult, read_reference_annotations, scan_files, was_trained_on


def render_reference_evaluation(scan: Scan, run_id: int | None, model: AnyModel) -> None:
    """Render an uploader for annotation files, and the scores against them. `scan` was made with `model`."""
    uploads = render_uploader(
        "Annotation files, named like their recordings (Audacity, Raven, Praat or a table)",
        f"references {scan.token}",
    )
    if not uploads:
        return
    corpus = get_corpus()
    files_by_path = {
        path: file for file in list_scanned_files(corpus, scan.id) if (path := locate_audio(corpus, file))
    }
    references = read_reference_annotations(
        [ScanResult(path, file.duration_s) for path, file in files_by_path.items()],
        list_upload_sources(uploads.items())[-1],
        [file.name for file in files_by_path.values()],
    )
    run = run_id and (load_detector_run(corpus, run_id) or load_run(corpus, run_id))
    for path in list(references):
        if run and was_trained_on(corpus, run, path):
            st.warning(escape_markdown(f"{files_by_path[path].name} is left out: the model learnt from it."))
            del references[path]
    if not references:
        raise EarmarkError("No annotated recording is left to measure on.")
    with st.spinner("Measuring"):  # The cache holds the rejected events too, which the curve needs.
        results = list(scan_files(model, list(references), corpus.cache_directory))
    recordings = (
        score_recording(
            name=files_by_path[result.path].name,
            cluster_id=index,
            references=references[result.path],
            candidates=result.detections,
            annotated_intervals=[(0, result.duration_s)],
        )
        for index, result in enumerate(results)
    )
    scores = DetectionResult(recordings=tuple(recordings), threshold=0.0).compute_scores()
    st.markdown(escape_markdown(f"Against these annotations: {format_event_scores(scores)}."))
    if model.detector is None:  # A detector's scan omits the events below its threshold.
        rows = [(result.events, references[result.path], result.duration_s) for result in results]
        curve = compute_detection_error_curve(rows, model.labels)
        render_chart(plot_detection_error_curve(curve), "detection error curve")
