"""The Compare page's views of calibration, saved thresholds and learning."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from earmark.core.training.run import Run
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_config, get_corpus, get_session
from earmark.pages.widgets.display import render_card, render_chart, render_table
from earmark.pages.widgets.job_progress import is_job_running, render_job_progress, start_job_and_rerun
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.method_artifacts import render_method_artifacts
from earmark.pages.widgets.run_views import (
    iterate_run_columns,
    render_learning_curves,
    render_positive_label_selector,
)
from earmark.pages.widgets.target_input import render_target_input
from earmark.reporting.figures.calibration import plot_error_against_coverage, plot_reliability, plot_roc
from earmark.reporting.figures.performance import plot_dispersion, plot_score_trend
from earmark.reporting.summaries import format_coverage_summary, format_sample_size_summary
from earmark.reporting.tables import (
    build_binary_table,
    build_dispersion_table,
    build_threshold_table,
    select_roc_class,
)
from earmark.services.jobs import JobKind
from earmark.services.model_selection import compute_sample_size_curve


def render_confidence_view(runs: Sequence[Run]) -> None:
    """Render the reliability diagram, error against coverage, and each run's dispersion statistics."""
    reliability_column, coverage_column = st.columns(2)
    caption = "On the diagonal, an answer given with 80% confidence is right 80% of the time."
    with (
        reliability_column,
        render_card("Is its confidence honest?", caption=caption, help="The reliability diagram."),
    ):
        render_chart(plot_reliability(runs), "reliability", "Accuracy against confidence")
    caption = "Answering fewer clips, the surest first, makes fewer mistakes."
    with (
        coverage_column,
        render_card("What holding back gains", caption=caption, help="Error against coverage."),
    ):
        render_chart(plot_error_against_coverage(runs), "coverage", "Error against coverage")
    uses_target = st.toggle(
        "Show the output for the true label, as Seemann's thesis does",
        **bind_choice("dispersion of target", False),
        help="The true label is unknown in use, so no threshold can act on this.",
    )
    for run in iterate_run_columns(runs):
        render_chart(
            plot_dispersion(run, uses_target), f"dispersion run {run.id}", f"Dispersion plot of {run.title}"
        )
        render_table(build_dispersion_table(run, uses_target), f"dispersion-run-{run.id}")


def render_threshold_view(runs: Sequence[Run]) -> None:
    """Render each run's own thresholds for the target error."""
    st.caption(
        "Each run's threshold for this aim is chosen on held-out training clips. It goes into the report, and into "
        "the model that you save on the Use page."
    )
    target = render_target_input(runs[0])
    for run in iterate_run_columns(runs):
        retargeted_run = run.with_target_error(*target)
        st.markdown(escape_markdown(format_coverage_summary(retargeted_run)))
        render_table(build_threshold_table(retargeted_run), f"threshold-run-{run.id}")


def render_roc_view(runs: Sequence[Run]) -> None:
    """Render the choice of the positive label, with its sensitivity, specificity and ROC curve."""
    render_positive_label_selector()
    roc_class = select_roc_class(runs[0])
    if roc_class is None:
        st.caption("Choose a label to see how well it is told from all the others.")
        return
    with render_card("One label against the rest", help="The ROC curve."):
        render_table(build_binary_table(runs), "recall")
        render_chart(plot_roc(runs, roc_class), "roc", "ROC curve")


def render_learning_view(runs: Sequence[Run]) -> None:
    """Render learning curves, method-specific results, and the effect of more clips on the first of `runs`."""
    if curves := {run.title: run.learning_curve for run in runs if run.learning_curve}:
        with render_card("Learning curves"):
            render_learning_curves(curves, "learning curve")
    if titles_without_curve := [run.title for run in runs if not run.learning_curve]:
        st.caption(
            escape_markdown(f"Solved in one step, without a curve: {'; '.join(titles_without_curve)}.")
        )
    for run in runs:
        render_method_artifacts(run)
    if not get_config().is_read_only:
        with render_card("Would more clips help?"):
            _render_sample_size_curve(runs[0])


def _render_sample_size_curve(run: Run) -> None:
    kind = JobKind.SAMPLE_SIZE_CURVE
    if st.button(escape_markdown(f"Find out, with {run.method}"), disabled=is_job_running(kind, run.id)):
        recipe = run.recipe.with_weights_directory(get_session().weights_directory)
        work = partial(compute_sample_size_curve, get_corpus(), recipe)
        start_job_and_rerun(kind, "learning from fewer clips", work, run.id)
    points = render_job_progress(kind, run.id)
    if points is not None:
        st.markdown(format_sample_size_summary(points))
        clip_counts = [clip_count for clip_count, _ in points]
        scores = [score for _, score in points]
        render_chart(plot_score_trend(clip_counts, scores, "training clips"), "sample size curve")
