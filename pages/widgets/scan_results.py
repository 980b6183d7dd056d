"""The parts of a stored scan that the Use and Review pages share."""

import math
from datetime import UTC, datetime
from functools import partial

import streamlit as st

from earmark.core.detection.review import ReviewProgress
from earmark.core.text import format_count, normalize_label
from earmark.data.detections import load_detections
from earmark.data.scans import Scan, ScanKind, list_scanned_files
from earmark.pages.session import get_corpus
from earmark.pages.widgets.dashboard import render_key_figures
from earmark.pages.widgets.display import render_card, render_name_input
from earmark.pages.widgets.job_progress import (
    get_jobs,
    is_job_running,
    render_job_progress,
    start_job_and_rerun,
)
from earmark.pages.widgets.messages import escape_markdown, rerun_with_notice
from earmark.reporting.scan_summaries import format_duration
from earmark.reporting.scan_tables import format_percent_interval
from earmark.reporting.verdicts import KeyFigure
from earmark.services.jobs import JobKind
from earmark.services.reviewing import add_reviewed_detections, compute_addable_mask

REVIEWED_SCAN_KEY = "review scan"
_MAX_LISTED_PROBLEM_COUNT = 5


def render_scan_description(scan: Scan) -> None:
    """Render the model and the aim with which `scan` was made, and the files that had problems."""
    created = datetime.fromtimestamp(scan.created_s, UTC).astimezone()
    fields = [scan.settings.title, scan.settings.aim]
    if scan.settings.kind == ScanKind.EXAMPLE:
        fields.append("the percentages say how alike they are")
    if scan.is_finished:
        fields.append(f"{format_duration(scan.duration_s)} of audio")
    fields.append(f"{created:%Y-%m-%d %H:%M}")
    st.caption(escape_markdown(" · ".join(filter(None, fields))))
    problems = []
    for file in list_scanned_files(get_corpus(), scan.id):
        problems += [f"Skipped {file.name}: {file.error}."] if file.error else []
        problems += [f"{file.name}: {note}." for note in file.notes]
    if len(problems) > _MAX_LISTED_PROBLEM_COUNT:
        with st.expander(
            f"{format_count(len(problems), 'problem')} with the recordings", icon=":material/warning:"
        ):
            st.dataframe({"Problem": problems}, hide_index=True)
    elif problems:
        st.warning("  \n".join(map(escape_markdown, problems)))


def render_review_progress(progress: ReviewProgress) -> None:
    """Render the counts of a review, and the estimated precision of the unreviewed detections."""
    estimate = progress.remaining_precision
    precision_title = "Right among the rest"
    precision_text = "–"
    precision_note = "needs a random sample"
    if not progress.remaining_count and progress.detection_count:
        precision_title = "Right"
        precision_text = f"{progress.correct_count / progress.detection_count:.0%}"
        precision_note = "all are reviewed"
    elif not math.isnan(estimate.value):
        precision_text = f"{estimate.value:.0%}"
        precision_note = f"{format_percent_interval(estimate)}, from {progress.sampled_count:,} at random"
    relabeled_count = progress.reviewed_count - progress.correct_count - progress.false_alarm_count
    precision_help = (
        "The precision of the unreviewed detections, with its 95% confidence interval. It is estimated from random "
        "samples only: the detections that you review in any other order are not typical of the rest."
    )
    figures = (
        KeyFigure(
            "Detections", f"{progress.detection_count:,}", f"{progress.remaining_count:,} not reviewed", ""
        ),
        KeyFigure(
            "Reviewed as right", f"{progress.correct_count:,}", f"and {relabeled_count:,} relabelled", ""
        ),
        KeyFigure("False alarms", f"{progress.false_alarm_count:,}", "left out of summary and exports", ""),
        KeyFigure(precision_title, precision_text, precision_note, precision_help),
    )
    render_key_figures(figures, "review")


def render_add_to_corpus(scan: Scan) -> None:
    """Render the form that copies the reviewed detections of `scan` into the corpus."""
    corpus = get_corpus()
    job_key = f"reviews {scan.token}"
    with render_card(
        "Add to the corpus",
        icon=":material/library_add:",
        caption="Only the sounds that you confirmed are copied, as labelled clips to train on.",
    ):
        includes_false_alarms = st.checkbox("Also add the false alarms, as “background”")
        table = load_detections(corpus, scan.id)
        count = int(compute_addable_mask(table, includes_false_alarms=includes_false_alarms).sum())
        with st.container(horizontal=True, vertical_alignment="bottom"):
            group = render_name_input(
                "Speaker or source", corpus.list_groups(), f"review group {scan.token}", width=220
            )
            is_disabled = not count or is_job_running(JobKind.IMPORT, job_key)
            if st.button(
                f"Add {format_count(count, 'reviewed sound')}", key="add reviews", disabled=is_disabled
            ):
                work = partial(
                    add_reviewed_detections,
                    corpus,
                    scan.id,
                    normalize_label(group),
                    includes_false_alarms=includes_false_alarms,
                )
                start_job_and_rerun(JobKind.IMPORT, "adding clips", work, job_key)
        if message := render_job_progress(JobKind.IMPORT, job_key):
            get_jobs().remove_job(JobKind.IMPORT, job_key)
            rerun_with_notice(message)
