"""Forms that scan long recordings with a model, or search them for an example, and this tab's latest result."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from earmark.core.detection.review import DetectionFilter, ReviewOrder
from earmark.core.inference.model import AnyModel
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore
from earmark.data.detections import load_detections
from earmark.data.scans import (
    Scan,
    ScanKind,
    ScanSettings,
    get_scan,
    list_scanned_files,
    list_scans,
)
from earmark.pages.choices import bind_choice, get_choice, set_choice
from earmark.pages.session import get_browser_id, get_config, get_corpus, get_session
from earmark.pages.widgets.annotation_export import render_detection_export
from earmark.pages.widgets.display import render_card, render_path_input
from earmark.pages.widgets.job_progress import (
    is_job_running,
    render_job_progress,
    start_job_and_rerun,
)
from earmark.pages.widgets.messages import display_errors, escape_markdown
from earmark.pages.widgets.review_grid import render_review_grid, store_queued_reviews
from earmark.pages.widgets.scan_evaluation import render_reference_evaluation
from earmark.pages.widgets.scan_results import (
    REVIEWED_SCAN_KEY,
    render_add_to_corpus,
    render_scan_description,
)
from earmark.pages.widgets.uploads import get_uploads, render_uploader
from earmark.reporting.scan_summaries import format_scan_summary
from earmark.reporting.scan_tables import format_scan_files, format_scan_title
from earmark.services.jobs import Job, JobKind
from earmark.services.prediction import decode_nonsilent_audio, list_audio_files
from earmark.services.scanning import find_similar_segments, scan_files
from earmark.services.stored_scans import (
    build_example_settings,
    create_scan,
    find_repeated_scan,
    get_input_path,
    repeat_scan,
    save_scan_results,
)

_RECORDING_UPLOADER = "long recordings"
_MODEL_SCAN_KEY = "model scan"
_EXAMPLE_SCAN_KEY = "example scan"


def _find_own_scan(key: str) -> Scan | None:
    """Return the scan that this tab last started under `key`, or else the latest of its kind in this browser."""
    scans = [
        scan
        for scan in list_scans(get_corpus())
        if scan.settings.owner == get_browser_id()
        and (scan.settings.kind == ScanKind.EXAMPLE) == (key == _EXAMPLE_SCAN_KEY)
    ]
    return next((scan for scan in scans if scan.token == get_choice(key)), scans[0] if scans else None)


def _select_scan(key: str, scan_id: int) -> Scan:
    scan = get_scan(get_corpus(), scan_id)
    set_choice(key, scan.token)
    set_choice(REVIEWED_SCAN_KEY, scan.token)
    return scan


def _render_file_form(button_text: str, *, is_disabled: bool = False) -> list[Path] | None:
    """Return the selected local files if the button was clicked, and otherwise None."""
    uploads = render_uploader("Long recordings", _RECORDING_UPLOADER)
    local_path = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not get_config().is_shared:
            local_path = render_path_input(
                "Or a file or folder on this computer", **bind_choice("scan path", "")
            )
        if not st.button(button_text, type="primary", disabled=is_disabled or not (uploads or local_path)):
            return None
    return list_audio_files([local_path.expanduser()]) if local_path else []


def _create_scan(key: str, paths: list[Path], settings: ScanSettings) -> Scan:
    """Store a scan of `paths` and the uploads, and empty the form so that the next scan does not repeat them."""
    uploads = get_uploads(_RECORDING_UPLOADER)
    scan_id = create_scan(get_corpus(), settings, paths, uploads)
    uploads.clear()
    set_choice("scan path", "")
    return _select_scan(key, scan_id)


def _repeat_scan(key: str, scan: Scan, settings: ScanSettings) -> Scan:
    return _select_scan(key, repeat_scan(get_corpus(), scan.id, settings))


def _run_model_scan(corpus: CorpusStore, scan_id: int, model: AnyModel, job: Job[Any]) -> int:
    files = list_scanned_files(corpus, scan_id)
    paths = [get_input_path(corpus, file) for file in files]
    results = list(scan_files(model, paths, corpus.cache_directory, job))
    save_scan_results(corpus, scan_id, files, results, format_scan_summary(model, results), job)
    return scan_id


def _start_model_scan(scan: Scan, model: AnyModel) -> None:
    start_job_and_rerun(
        JobKind.SCAN, "scanning", partial(_run_model_scan, get_corpus(), scan.id, model), scan.token
    )


def _may_read_files(scan: Scan) -> bool:
    """Return False for local paths on a shared server, which a restored backup can name."""
    return not (
        get_config().is_shared and any(file.path for file in list_scanned_files(get_corpus(), scan.id))
    )


def render_model_scan(form_container: DeltaGenerator, settings: ScanSettings, model: AnyModel) -> None:
    """Render the form of a scan, and the latest scanned files' results for exactly `model` and its thresholds."""
    corpus = get_corpus()
    with form_container, display_errors():
        if (paths := _render_file_form("Scan")) is not None:
            _start_model_scan(_create_scan(_MODEL_SCAN_KEY, paths, settings), model)
    latest_scan = _find_own_scan(_MODEL_SCAN_KEY)
    if latest_scan is None:
        return
    scan = find_repeated_scan(corpus, latest_scan, settings)
    if scan is None:
        st.info(
            escape_markdown(
                f"Nothing is shown for {format_scan_files(latest_scan)}, since its scan had another model or aim. "
                "That scan is still on the Review page."
            )
        )
        if _may_read_files(latest_scan) and st.button(
            "Scan again with this model and aim", icon=":material/replay:"
        ):
            _start_model_scan(_repeat_scan(_MODEL_SCAN_KEY, latest_scan, settings), model)
    elif scan.is_finished:
        _render_results(scan, ReviewOrder.CHRONOLOGICAL)
        with st.expander("Measure misses and false alarms against true annotations"), display_errors():
            render_reference_evaluation(scan, settings.run_id, model)
    else:
        st.header(escape_markdown(format_scan_files(scan)), anchor=False)
        if render_job_progress(JobKind.SCAN, scan.token):  # It finished after `scan` was read.
            st.rerun()
        if (
            not is_job_running(JobKind.SCAN, scan.token)
            and _may_read_files(scan)
            and st.button("Continue the scan")
        ):
            _start_model_scan(scan, model)


def _run_example_search(corpus: CorpusStore, scan_id: int, label: str, content: bytes, job: Job[Any]) -> int:
    files = list_scanned_files(corpus, scan_id)
    results = find_similar_segments(
        content, [get_input_path(corpus, file) for file in files], label, callback=job
    )
    save_scan_results(corpus, scan_id, files, results, callback=job)
    return scan_id


def _start_example_search(name: str, content: bytes, create: Callable[[ScanSettings], Scan]) -> None:
    decode_nonsilent_audio(content)  # An unusable example is refused before anything is stored.
    scan = create(build_example_settings(name, content, get_browser_id()))
    label = normalize_label(PurePosixPath(name).stem) or "example"
    work = partial(_run_example_search, get_corpus(), scan.id, label, content)
    start_job_and_rerun(JobKind.SCAN, "finding sounds", work, scan.token)


def render_example_search() -> None:
    """Render the form and the results of a search by example, which needs no model."""
    example_column, recordings_column = st.columns([2, 3])
    with example_column, render_card("The sound to find", caption="This needs no model."):
        examples = render_uploader("One short example of the sound", "example", accepts_several=False)
    example = next(iter(examples.items()), None)
    with recordings_column, render_card("Recordings to search"), display_errors():
        paths = _render_file_form("Find it", is_disabled=example is None)
        if example and paths is not None:
            _start_example_search(*example, partial(_create_scan, _EXAMPLE_SCAN_KEY, paths))
    scan = _find_own_scan(_EXAMPLE_SCAN_KEY)
    if scan is None:
        return
    if not scan.is_finished and render_job_progress(JobKind.SCAN, scan.token):
        st.rerun()
    if example and _may_read_files(scan) and not is_job_running(JobKind.SCAN, scan.token):
        is_done = scan.is_finished and scan.settings == build_example_settings(*example, get_browser_id())
        title = escape_markdown(f"Find it in {format_scan_files(scan)}")
        if not is_done and st.button(title, icon=":material/replay:"):
            _start_example_search(*example, partial(_repeat_scan, _EXAMPLE_SCAN_KEY, scan))
    if scan.is_finished:
        _render_results(scan, ReviewOrder.MOST_CERTAIN)


def _render_results(scan: Scan, order: ReviewOrder) -> None:
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.header(escape_markdown(format_scan_title(scan)), anchor=False, width="content")
        if scan.detection_count and st.button(
            "Sort, sample and summarize on Review", icon=":material/arrow_forward:", type="tertiary"
        ):
            set_choice(REVIEWED_SCAN_KEY, scan.token)
            st.switch_page(get_session().pages["Review"])
    render_scan_description(scan)
    if scan.summary:
        st.markdown(escape_markdown(scan.summary))
    if scan.detection_count:
        table = load_detections(get_corpus(), scan.id)
        _render_review_fragment(
            scan, table.ids[table.sort_indices(table.compute_mask(DetectionFilter()), order)]
        )


@st.fragment
def _render_review_fragment(scan: Scan, detection_ids: np.ndarray) -> None:
    with display_errors():
        store_queued_reviews()
        render_review_grid(scan, detection_ids, takes_focus=False)
        corpus_column, export_column = st.columns(2)
        with corpus_column:
            render_add_to_corpus(scan)
        with export_column:
            render_detection_export(scan)
