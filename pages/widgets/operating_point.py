"""The input for a detector's operating point, with the event scores to expect from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import streamlit as st

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.inference.model import AnyModel
from earmark.core.training.detector_run import DetectorRun
from earmark.data.runs import is_detector_run_stale
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus
from earmark.pages.widgets.dashboard import render_key_figures
from earmark.pages.widgets.run_views import render_diagnostics
from earmark.reporting.scan_summaries import diagnose_operating_point, format_test_scores
from earmark.reporting.summaries import STALE_DIAGNOSTIC
from earmark.reporting.verdicts import build_detector_figures

_BALANCED_OPTION = "A balance"
_FALSE_ALARM_OPTION = "Few false alarms"
_RECALL_OPTION = "Few misses"


class TunedModel(NamedTuple):
    """A model with the thresholds for `aim`, which is a phrase."""

    model: AnyModel
    aim: str


def render_caveats(diagnostics: Sequence[Diagnostic]) -> None:
    """Render the warnings in plain view, and the other diagnostics in an expander."""
    render_diagnostics(item for item in diagnostics if item.severity == Severity.WARNING)
    if notes := [item for item in diagnostics if item.severity != Severity.WARNING]:
        with st.expander("Details and caveats", type="compact"):
            render_diagnostics(notes)


def render_operating_point(run: DetectorRun, model: AnyModel) -> TunedModel:
    """Render the input and the resulting scores, and return `model`, which belongs to `run`, at that point."""
    false_alarms_per_hour = None
    recall = None
    aim = "a balance of misses and false alarms"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        option = st.radio(
            "Aim for",
            (_BALANCED_OPTION, _FALSE_ALARM_OPTION, _RECALL_OPTION),
            horizontal=True,
            **bind_choice("operating point", _BALANCED_OPTION),
            help="The operating point. Its threshold is chosen on held-out training audio.",
        )
        if option == _FALSE_ALARM_OPTION:
            false_alarms_per_hour = st.number_input(
                "False alarms per hour",
                min_value=0.0,
                step=5.0,
                format="%g",
                **bind_choice("false alarms per hour", 10.0),
                width=170,
            )
            aim = f"aiming for {false_alarms_per_hour:g} false alarms per hour"
        elif option == _RECALL_OPTION:
            percentage = st.number_input(
                "Percent of sounds to find",
                min_value=1,
                max_value=100,
                **bind_choice("recall percentage", 90),
                width=170,
                help="The recall.",
            )
            recall = percentage / 100
            aim = f"aiming to find {percentage}% of the sounds"
    model = model.with_operating_point(false_alarms_per_hour=false_alarms_per_hour, recall=recall)
    detector = model.require_detector()
    run_at_threshold = replace(run, test=replace(run.test, threshold=detector.threshold))
    if run.test.is_simulated:
        st.caption("Measured on simulated scenes. Real recordings can give far more false alarms.")
    render_key_figures(build_detector_figures(run_at_threshold)[1:], "operating point")
    diagnostics = [Diagnostic("test_scores", Severity.INFO, format_test_scores(run, detector.threshold))]
    if option != _BALANCED_OPTION:
        diagnostics += diagnose_operating_point(detector, false_alarms_per_hour)
    diagnostics += run.diagnostics
    if is_detector_run_stale(get_corpus(), run):
        diagnostics.append(STALE_DIAGNOSTIC)
    render_caveats(diagnostics)
    return TunedModel(model, aim)
