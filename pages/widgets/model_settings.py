"""The inputs that set a model's thresholds, with the scores to expect from them."""

from pathlib import Path

import streamlit as st

from earmark.core.inference.model import (
    AnyModel,
)
from earmark.data.corpus import CorpusStore
from earmark.data.runs import (
    has_classifier,
    is_run_stale,
    load_detector_run,
    load_run,
    load_saved_model,
)
from earmark.pages.cache import cache_page_value
from earmark.pages.session import get_corpus, get_session
from earmark.pages.widgets.messages import escape_markdown, render_page_link
from earmark.pages.widgets.operating_point import TunedModel, render_caveats, render_operating_point
from earmark.pages.widgets.target_input import ErrorTarget, render_target_input
from earmark.reporting.summaries import STALE_DIAGNOSTIC, format_coverage_summary


@cache_page_value
def load_tuned_model(
    corpus: CorpusStore, run_id: int, target: ErrorTarget | None, weights_directory: Path | None
) -> AnyModel:
    """Return the model of a run with the thresholds for `target`, or with its own if that is None."""
    return load_saved_model(corpus, run_id, *target or ()).with_weights_directory(weights_directory)


def render_classifier_settings(run_id: int, *, shows_clip_scores: bool) -> TunedModel:
    """Render the target error, and return the model with its thresholds."""
    run = load_run(get_corpus(), run_id)
    target = render_target_input(run)
    if shows_clip_scores:
        st.markdown(escape_markdown(format_coverage_summary(run.with_target_error(*target))))
        render_caveats([*run.diagnostics, *([STALE_DIAGNOSTIC] if is_run_stale(get_corpus(), run) else [])])
    model = load_tuned_model(get_corpus(), run_id, target, get_session().weights_directory)
    return TunedModel(model, f"aiming for 1 wrong clip in {1 / target.error_rate:g}")


def render_scan_settings(run_id: int) -> TunedModel:
    """Render the settings and scores that apply to a stream, and return the model. Clip scores don't apply."""
    corpus = get_corpus()
    if detector_run := load_detector_run(corpus, run_id):
        model = load_tuned_model(corpus, run_id, None, get_session().weights_directory)
        return render_operating_point(detector_run, model)
    tuned_model = render_classifier_settings(run_id, shows_clip_scores=False)
    st.info(
        "This model learnt to name clips that are already cut. Its misses and false alarms in long recordings "
        "were not measured, and can be far above the aim for clips. A detector usually does better."
    )
    render_page_link("Train", "Train a detector")
    return tuned_model


def render_prediction_settings(run_id: int) -> AnyModel:
    """Render the settings and scores that apply to short files, and return the model."""
    if has_classifier(get_corpus(), run_id):
        return render_classifier_settings(run_id, shows_clip_scores=True).model
    model = render_scan_settings(run_id).model
    st.caption("Each answer is the surest sound in its file. “Scan recordings” lists every sound.")
    return model
