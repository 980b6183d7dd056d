"""The grid in which detections are reviewed. Reviews arrive as a queue that is resent until it is acknowledged."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import streamlit as st

from earmark.core.annotation import BACKGROUND_LABEL, is_background_label
from earmark.core.detection.review import DetectionTable
from earmark.core.errors import EarmarkError
from earmark.data.detections import SAMPLE_SIZE, load_detections, save_reviews
from earmark.data.formats.sources import wrap_local_file
from earmark.data.labels import LABEL_KEYS, assign_label_keys, list_used_names
from earmark.data.recording_list import find_recording
from earmark.data.scanned_audio import locate_audio
from earmark.data.scans import Scan, ScannedFile, list_scanned_files, list_scans
from earmark.pages.session import get_corpus, get_corpus_name, get_session, get_widget_value
from earmark.pages.widgets.browser_components import load_browser_component
from earmark.pages.widgets.messages import display_errors, escape_markdown
from earmark.pages.widgets.window import get_window_id
from earmark.reporting.figures.style import get_label_colors
from earmark.server.audio_routes import format_recording_url_prefix
from earmark.services.annotating import add_recording_files

GRID_KEY = "review grid"
_PAGE_SIZE = SAMPLE_SIZE
_PRELOADED_PAGE_COUNT = 2
_MARGIN_FRACTION = 0.4
_MIN_MARGIN_S = 0.03
_MAX_MARGIN_S = 1.0
_MAX_EXCERPT_S = 30


class _QueuedReview(NamedTuple):
    """A review from the browser. `sequence` counts from 1 in each `stream`, and `label` is as in `save_reviews`."""

    stream: str
    sequence: int
    scan_token: str
    detection_id: int
    label: str | None


def _get_message() -> Mapping[str, Any]:
    return (get_widget_value(GRID_KEY) or {}).get("queue") or {}


def store_queued_reviews() -> None:
    """Store the reviews that the grid has sent. Call it before reading detections, even if no grid follows."""
    corpus = get_corpus()
    acknowledged = get_session().acknowledged_sequences
    reviews = [_QueuedReview(**fields) for fields in _get_message().get("reviews", ())]
    new_reviews = [review for review in reviews if review.sequence > acknowledged.get(review.stream, 0)]
    if not new_reviews:
        return
    with display_errors():
        for scan in list_scans(corpus):
            labels = {
                review.detection_id: review.label for review in new_reviews if review.scan_token == scan.token
            }
            if labels:
                save_reviews(corpus, scan.id, labels, get_window_id())
        acknowledged.update({review.stream: review.sequence for review in new_reviews})


def _format_time(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02d}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"


def _serialize_detection(
    table: DetectionTable, index: int, file: ScannedFile, url_prefix: str
) -> dict[str, Any]:
    start_s = float(table.starts[index])
    end_s = float(table.ends[index])
    margin_s = min(max(_MARGIN_FRACTION * (end_s - start_s), _MIN_MARGIN_S), _MAX_MARGIN_S)
    first_s = max(0.0, start_s - margin_s)
    last_s = min(end_s + margin_s, first_s + _MAX_EXCERPT_S, max(file.duration_s, end_s))
    query = f"start={first_s:.6f}&end={last_s:.6f}"
    return {
        "id": int(table.ids[index]),
        "label": table.labels[table.label_indices[index]],
        "review": table.labels[table.reviewed_indices[index]] if table.is_reviewed[index] else None,
        "confidence": float(table.confidences[index]),
        "name": file.name,
        "time": _format_time(start_s),
        "extent": [100 * min((time_s - first_s) / (last_s - first_s), 1) for time_s in (start_s, end_s)],
        "imageUrl": f"{url_prefix}/{file.sha256}.png?{query}",
        "audioUrl": f"{url_prefix}/{file.sha256}.wav?{query}&speed=auto",
    }


def _serialize_labels(table: DetectionTable) -> dict[str, Any]:
    corpus = get_corpus()
    labels = sorted({*table.labels, *list_used_names(corpus)})
    keys = [(label, key) for label, key in assign_label_keys(corpus).items() if label in labels]
    colors = get_label_colors(corpus)
    return {
        "labels": labels,
        "colors": [colors[label] for label in labels],
        "keys": sorted(keys, key=lambda item: LABEL_KEYS.index(item[1])),
        "backgroundLabel": BACKGROUND_LABEL,
        "backgroundLabels": [BACKGROUND_LABEL, *filter(is_background_label, labels)],
    }


def _switch_to_editor(file: ScannedFile, start_s: float, end_s: float) -> None:
    parameters = {"recording": str(file.sha256), "start": f"{start_s:.3f}", "end": f"{end_s:.3f}"}
    st.switch_page(get_session().pages["Annotate"], query_params=parameters)


@st.dialog("Open in Annotate")
def _render_copy_dialog(file: ScannedFile, start_s: float, end_s: float) -> None:
    corpus = get_corpus()
    path = locate_audio(corpus, file)
    if path is None:
        st.error(
            escape_markdown(f"{file.name} was moved or changed after its scan. Put it back to annotate it.")
        )
        return
    name_text = escape_markdown(f"{file.name} ({file.size_bytes / 1e6:,.1f} MB)")
    st.markdown(f"Annotate works on recordings of the corpus, and {name_text} is not one yet.")
    if st.button("Add it to the corpus and open it", type="primary"):
        with display_errors(), st.spinner("Copying"):
            result = add_recording_files(corpus, [wrap_local_file(path, file.name)])
            if result.skipped:
                raise EarmarkError("{file} can't be added: {reason}.".format(**result.skipped[0]))
            _switch_to_editor(file, start_s, end_s)


def render_review_grid(scan: Scan, detection_ids: np.ndarray, *, takes_focus: bool) -> None:
    """Render detections in the order of `detection_ids`, starting on the page of the first unreviewed one.

    Args:
        takes_focus: Whether the keys work without a click in the grid.
    """
    corpus = get_corpus()
    with corpus.open_database():
        table = load_detections(corpus, scan.id)
        files_by_id = {file.id: file for file in list_scanned_files(corpus, scan.id)}
    indices = table.find_indices(detection_ids)
    if not len(indices):
        st.info("No detection matches these choices.")
        return
    view_key = f"{scan.token} {hashlib.sha256(table.ids[indices].tobytes()).hexdigest()}"
    start_index = int(np.argmin(table.is_reviewed[indices]))
    message = _get_message()
    page_index = int(message["page"]) if message.get("viewKey") == view_key else start_index // _PAGE_SIZE
    first_index = max(0, page_index - 1) * _PAGE_SIZE
    url_prefix = format_recording_url_prefix(get_corpus_name())
    data = {
        "corpusId": corpus.directory_hash,
        "scanToken": scan.token,
        "viewKey": view_key,
        "detectionCount": len(indices),
        "startIndex": start_index,
        "pageIndex": page_index,
        "pageSize": _PAGE_SIZE,
        "firstIndex": first_index,
        "detections": [
            _serialize_detection(table, index, files_by_id[table.file_ids[index]], url_prefix)
            for index in indices[first_index : (page_index + 1 + _PRELOADED_PAGE_COUNT) * _PAGE_SIZE]
        ],
        "acknowledged": get_session().acknowledged_sequences,
        "takesFocus": takes_focus,
        **_serialize_labels(table),
    }
    result = load_browser_component("review_grid")(
        key=GRID_KEY, data=data, on_queue_change=lambda: None, on_open_change=lambda: None
    )
    request = result.get("open") if result else None
    for index in table.find_indices(np.array([request["detectionId"]])) if request else ():
        file = files_by_id[table.file_ids[index]]
        open_editor = _switch_to_editor if find_recording(corpus, str(file.sha256)) else _render_copy_dialog
        open_editor(file, table.starts[index], table.ends[index])
