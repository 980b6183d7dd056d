"""The Review page: check the detections of a stored scan, estimate their precision, count and export them."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from earmark.core.detection.review import DetectionFilter, DetectionTable, ReviewOrder
from earmark.data.detections import SAMPLE_SIZE, draw_review_sample, load_detections
from earmark.data.scan_edits import delete_scan
from earmark.data.scans import Scan, ScanKind, list_scanned_files, list_scans
from earmark.pages.choices import bind_choice, set_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.annotation_export import render_annotation_export, render_detection_export
from earmark.pages.widgets.display import render_card, render_tabs
from earmark.pages.widgets.empty_states import render_empty_state
from earmark.pages.widgets.job_progress import get_jobs, is_job_running, render_job_progress
from earmark.pages.widgets.messages import display_errors, escape_markdown, rerun_with_notice
from earmark.pages.widgets.review_grid import render_review_grid, store_queued_reviews
from earmark.pages.widgets.scan_results import (
    REVIEWED_SCAN_KEY,
    render_add_to_corpus,
    render_review_progress,
    render_scan_description,
)
from earmark.pages.widgets.scan_summary import render_scan_summary
from earmark.reporting.scan_tables import format_review_progress, format_scan_title
from earmark.services.jobs import JobKind

_MASK_BY_STATUS: Mapping[str, Callable[[DetectionTable], np.ndarray]] = frozendict(
    {
        "All": lambda table: np.ones_like(table.is_reviewed),
        "Not reviewed": lambda table: ~table.is_reviewed,
        "Right": lambda table: table.is_correct,
        "Relabelled": lambda table: table.is_confirmed & ~table.is_correct,
        "False alarms": lambda table: table.is_false_alarm,
    }
)


def render_review_page() -> None:
    """Render the scan selector, the filters, and one tab for each way to work on the detections."""
    store_queued_reviews()
    scans = {scan.token: scan for scan in list_scans(get_corpus())}
    if not scans:
        render_empty_state(
            "There are no scans yet. Scan long recordings with a model, and check here what it found.",
            ("Use", "Scan recordings"),
        )
        _render_annotation_export_card()
        return
    titles = {token: f"Scan {scan.id} · {format_scan_title(scan)}" for token, scan in scans.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        token = st.selectbox(
            "Scan",
            list(titles),
            format_func=titles.__getitem__,
            **bind_choice(REVIEWED_SCAN_KEY, next(iter(scans)), scans, version=hash(tuple(titles.values()))),
        )
        set_choice(REVIEWED_SCAN_KEY, token)  # Someone else's newer scan must not replace it.
        scan = scans[token]
        subset = _render_filters(scan) if scan.detection_count else DetectionFilter()
        if st.button("Delete", icon=":material/delete:", help="Delete this scan"):
            _render_delete_dialog(scan)
    render_scan_description(scan)
    if not scan.is_finished:
        _render_unfinished_scan(scan)
    elif not scan.detection_count:
        render_empty_state(
            f"This scan found nothing. {scan.summary}", ("Use", "Scan with another model or aim")
        )
        _render_annotation_export_card()
    else:
        render_tabs(
            "review tabs",
            {
                "Detections": partial(_render_detections_tab, scan, subset),
                "Random sample": partial(_render_sample_tab, scan, subset),
                "Summary": partial(render_scan_summary, scan, subset),
                "Export": partial(_render_export_tab, scan),
            },
        )


def _render_unfinished_scan(scan: Scan) -> None:
    if not is_job_running(JobKind.SCAN, scan.token):
        render_empty_state("This scan has not finished.", ("Use", "Continue it, or scan again"))
    elif render_job_progress(JobKind.SCAN, scan.token):
        st.rerun()


@st.dialog("Delete this scan?")
def _render_delete_dialog(scan: Scan) -> None:
    st.markdown(escape_markdown(format_scan_title(scan)))
    st.markdown(
        "Its detections, their reviews and the recordings that were uploaded only for it go for good. Recordings "
        "elsewhere on disk stay, as do the clips that were added to the corpus."
    )
    if st.button("Delete the scan", type="primary"):
        if job := get_jobs().get_job(JobKind.SCAN, scan.token):
            job.cancel_requested = True
        with display_errors():
            delete_scan(get_corpus(), scan.id)
            rerun_with_notice(f"Deleted scan {scan.id}.")


def _render_filters(scan: Scan) -> DetectionFilter:
    table = load_detections(get_corpus(), scan.id)
    label_indices = np.unique(np.r_[table.label_indices, table.corrected_indices])
    labels = [table.labels[index] for index in label_indices]
    label = st.selectbox(
        "Label",
        labels,
        index=None,
        placeholder="All",
        **bind_choice(f"review label {scan.token}", None, labels),
        width=150,
    )
    names_by_id = {file.id: file.name for file in list_scanned_files(get_corpus(), scan.id) if not file.error}
    file_id = None
    if len(names_by_id) > 1:
        file_id = st.selectbox(
            "Recording",
            list(names_by_id),
            index=None,
            format_func=names_by_id.__getitem__,
            placeholder="All",
            **bind_choice(f"review file {scan.token}", None, names_by_id),
            width=190,
        )
    percent_range: Any = st.slider(
        "Likeness" if scan.settings.kind == ScanKind.EXAMPLE else "Confidence",
        0,
        100,
        format="%d%%",
        **bind_choice(f"review confidence {scan.token}", (0, 100)),
        width=170,
    )
    min_percent, max_percent = percent_range
    return DetectionFilter(
        label, file_id, min_percent / 100, max_percent / 100 if max_percent < 100 else math.inf
    )


def _render_detections_tab(scan: Scan, subset: DetectionFilter) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
        status = st.segmented_control(
            "Show",
            list(_MASK_BY_STATUS),
            required=True,
            **bind_choice(f"review status {scan.token}", "All"),
            label_visibility="collapsed",
        )
        order = st.selectbox(
            "Order",
            list(ReviewOrder),
            **bind_choice("review order", ReviewOrder.LEAST_CERTAIN),
            label_visibility="collapsed",
            width=220,
        )
    table = load_detections(get_corpus(), scan.id)
    mask = table.compute_mask(subset) & _MASK_BY_STATUS[status or "All"](table)
    # The fragment keeps this list, so that a reviewed detection does not vanish from under the cursor.
    _render_detections_fragment(
        scan, subset, table.ids[table.sort_indices(mask, order or ReviewOrder.LEAST_CERTAIN)]
    )


@st.fragment
def _render_detections_fragment(scan: Scan, subset: DetectionFilter, detection_ids: np.ndarray) -> None:
    with display_errors():
        store_queued_reviews()
        render_review_grid(scan, detection_ids, takes_focus=True)
        table = load_detections(get_corpus(), scan.id)
        render_review_progress(table.compute_progress(table.compute_mask(subset)))
        render_add_to_corpus(scan)


@st.fragment
def _render_sample_tab(scan: Scan, subset: DetectionFilter) -> None:
    corpus = get_corpus()
    with display_errors():
        store_queued_reviews()
        table = load_detections(corpus, scan.id)
        mask = table.compute_mask(subset)
        progress = table.compute_progress(mask)
        sample = table.find_latest_sample(mask)
        pending_count = int(np.count_nonzero(~table.is_reviewed[sample.drawn_indices])) if sample else 0
        with st.container(horizontal=True, vertical_alignment="center"):
            text = f"**{escape_markdown(format_review_progress(progress))}**"
            if pending_count:
                text = f"**{pending_count} to go.** A sample counts once all of it is reviewed."
            st.markdown(text, width="stretch")
            draw_count = min(SAMPLE_SIZE, progress.remaining_count)
            st.button(
                f"Draw {draw_count} {'more' if sample else 'at random'}",
                key="draw sample",
                type="primary",
                icon=":material/casino:",
                disabled=bool(pending_count) or not draw_count,
                help="A simple random sample of the unreviewed detections that match the filters above.",
                on_click=draw_review_sample,
                args=(corpus, scan.id, subset),
            )
        if sample:
            render_review_grid(scan, table.ids[sample.drawn_indices], takes_focus=True)
        render_review_progress(progress)


def _render_annotation_export_card() -> None:
    caption = "The labels of the corpus's own recordings. Importing the download gives them back."
    with render_card("Export the annotations", icon=":material/edit_note:", caption=caption):
        render_annotation_export()


def _render_export_tab(scan: Scan) -> None:
    detections_column, annotations_column = st.columns(2)
    with detections_column:
        render_detection_export(scan)
    with annotations_column:
        _render_annotation_export_card()
