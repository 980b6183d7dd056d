"""Views of a detector's run that several pages share."""

import streamlit as st

from earmark.core.diagnostics import Severity
from earmark.core.training.detector_run import DetectorRun
from earmark.pages.session import get_corpus
from earmark.pages.widgets.dashboard import render_key_figures
from earmark.pages.widgets.messages import escape_markdown
from earmark.reporting.detection.summaries import diagnose_detector, format_event_counts, uses_synthetic_audio
from earmark.reporting.verdicts import build_detector_figures
lazy from earmark.services.demo import encode_demo_scan_recording


def render_detector_summary(run: DetectorRun) -> None:
    """Render the event scores of `run` with their intervals, and everything that qualifies them."""
    render_key_figures(build_detector_figures(run), f"detector {run.id}")
    st.markdown(escape_markdown(format_event_counts(run)))
    for diagnostic in diagnose_detector(get_corpus(), run):
        render_text = st.warning if diagnostic.severity is Severity.WARNING else st.caption
        render_text(escape_markdown(diagnostic.message))


def render_demo_download(run: DetectorRun) -> None:
    """Offer a new synthetic recording to scan, if `run` was trained on the demo."""
    if uses_synthetic_audio(get_corpus(), run):
        st.download_button(
            "Save a demo recording to scan",
            encode_demo_scan_recording,
            "demo-recording.wav",
            "audio/wav",
            icon=":material/download:",
            on_click="ignore",
        )
