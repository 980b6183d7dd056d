"""The Train page: train a classifier or a detector, search all methods, or sweep one setting."""

from functools import partial
from statistics import fmean
from typing import Any

import streamlit as st

from earmark.core.defaults import DEFAULT_METHOD
from earmark.core.evaluation.trainable_labels import diagnose_untrainable_labels, list_untrainable_labels
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.recipe import Recipe
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.core.training.task import Task
from earmark.data.runs import list_run_ids, load_detector_runs, load_runs
from earmark.data.splits import get_current_split
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus, get_session
from earmark.pages.widgets.detector_views import render_demo_download, render_detector_summary
from earmark.pages.widgets.display import render_card, render_tabs
from earmark.pages.widgets.feature_preview import render_feature_preview
from earmark.pages.widgets.job_progress import (
    get_jobs,
    is_job_running,
    render_job_progress,
    start_job_and_rerun,
)
from earmark.pages.widgets.messages import escape_markdown, render_page_link
from earmark.pages.widgets.noise import render_training_noise_form
from earmark.pages.widgets.recipe_form import render_detector_form, render_recipe_form
from earmark.pages.widgets.run_views import render_diagnostics, render_learning_curves, render_run_diagnostics
from earmark.pages.widgets.search_views import render_search_tab, render_sweep_tab
from earmark.pages.widgets.task_selector import render_if_no_task, render_task_selector
from earmark.reporting.search_summaries import format_stopped_repeats
from earmark.reporting.summaries import format_binary_scores, format_coverage_summary
from earmark.services.jobs import Job, JobKind
from earmark.services.repeats import train_repeats
from earmark.services.training import can_resume, resume_run


def render_train_page() -> None:
    """Render the task selector, the current split, and the tabs for training, search and sweeps."""
    if render_if_no_task():
        return
    corpus = get_corpus()
    task = render_task_selector()
    split = get_current_split(corpus)
    if task is Task.DETECTION and (split is None or split.is_automatic):
        st.caption("Training will set about a fifth of the sounds aside for the test.")
    elif split:
        st.caption(escape_markdown(f"Split: {split.name}."))
    else:
        st.caption("There is no split yet, so training will make one that keeps groups apart.")
    if task is Task.DETECTION:
        _render_training_tab(task)
        return
    excluded_labels = list_untrainable_labels(corpus.list_labeled_clips())
    render_diagnostics(diagnose_untrainable_labels(excluded_labels))
    render_tabs(
        "train tabs",
        {
            "One method": partial(_render_training_tab, task),
            "Try everything": partial(render_search_tab, _render_training_result),
            "Sweep a setting": render_sweep_tab,
        },
    )


def _render_training_tab(task: Task) -> None:
    with render_card("Choose a method"):
        recipe = create_recipe(DEFAULT_METHOD) if task is Task.DETECTION else render_recipe_form()
        _render_training_form(task, recipe)
    with st.container():
        render_job_progress(
            JobKind.TRAIN, render_partial=_render_live_curve, format_stopped=format_stopped_repeats
        )
        job = get_jobs().get_job(JobKind.TRAIN)
        if job and not job.is_running:  # Repeats that finished before a stop or an error are stored too.
            _render_training_result([run.id for run in job.result or job.partial_results])
    if task is not Task.DETECTION:
        with render_card("What this method hears", help="Its features."):
            render_feature_preview(recipe)


def _render_training_form(task: Task, recipe: Recipe) -> None:
    corpus = get_corpus()
    detector = None if task is Task.CLASSIFICATION else render_detector_form()
    noise, is_ready = (None, True) if task is Task.DETECTION else render_training_noise_form()
    with st.container(horizontal=True, vertical_alignment="center"):
        is_disabled = not is_ready or is_job_running(JobKind.TRAIN)
        is_clicked = st.button("Train", type="primary", icon=":material/play_arrow:", disabled=is_disabled)
        with st.popover("Repeats"):
            repeat_count = st.number_input(
                "Train this many times",
                min_value=1,
                max_value=20,
                **bind_choice("repeat count", 1),
                help="Each time with the next seed, to see how much is luck.",
            )
            first_seed = st.number_input(
                "First seed",
                min_value=0,
                max_value=10**6,
                **bind_choice("first seed", 0),
            )
        if repeat_count > 1:
            st.caption(f"{repeat_count} times")

    def run_training(job: Job[list[Run | DetectorRun]]) -> list[Run | DetectorRun]:
        seeds = range(first_seed, first_seed + repeat_count)
        return train_repeats(
            corpus,
            recipe,
            detector,
            seeds=seeds,
            task=task,
            noise=noise,
            callback=job,
            on_run=job.partial_results.append,
        )

    if is_clicked:
        title = "training a detector" if task is Task.DETECTION else f"training {recipe.name}"
        start_job_and_rerun(JobKind.TRAIN, title, run_training)


def _render_live_curve(job: Job[Any]) -> None:
    if not job.learning_curve:
        return
    if st.button("Stop here and keep it", help="Ends the learning now, and scores the model as it is."):
        job.early_stop_requested = True
    render_learning_curves({"training clips": list(job.learning_curve)}, "live")


def _render_training_result(run_ids: list[int]) -> None:
    # The runs are reloaded, since they may have been erased or the positive label changed after the job.
    corpus = get_corpus()
    stored_ids = [run_id for run_id in run_ids if run_id in list_run_ids(corpus)]
    if not stored_ids:
        return
    detector_runs = load_detector_runs(corpus, stored_ids)
    for detector_run in detector_runs:
        with render_card(detector_run.title):
            render_detector_summary(detector_run)
    if runs := load_runs(corpus, stored_ids):
        _render_classifier_result(runs)
    render_page_link("Compare", "Next: see its mistakes, and compare it with others")
    if detector_runs:
        render_page_link("Use", "Or scan a recording with it")
        render_demo_download(detector_runs[-1])


def _render_classifier_result(runs: list[Run]) -> None:
    last_run = runs[-1]
    with render_card("Result"):
        _render_scores(runs)
        render_run_diagnostics(last_run)
        if binary_scores := format_binary_scores(last_run):
            st.markdown(escape_markdown(binary_scores))
        st.markdown(escape_markdown(format_coverage_summary(last_run)))
        if last_run.learning_curve:
            render_learning_curves({run.title: run.learning_curve for run in runs}, "final")
        if can_resume(last_run):
            _render_resume_form(last_run)


def _render_scores(runs: list[Run]) -> None:
    for run in runs:
        st.subheader(
            escape_markdown(f"{run.title}: {run.score.value:.1%} {run.score_name} on cut clips"), anchor=False
        )
        st.caption(
            escape_markdown(
                f"95% interval {run.score.low:.1%} to {run.score.high:.1%}, on "
                f"{format_count(run.test.clip_count, 'test clip')}; {run.split_name}."
            )
        )
    if len(runs) > 1:
        scores = [run.score.value for run in runs]
        st.markdown(
            f"Over {len(scores)} seeds: mean {fmean(scores):.1%}, from {min(scores):.1%} to {max(scores):.1%}."
        )


def _render_resume_form(run: Run) -> None:
    corpus = get_corpus()
    weights_directory = get_session().weights_directory
    with st.container(horizontal=True, vertical_alignment="bottom"):
        epoch_count = st.number_input("More epochs", min_value=1, max_value=100_000, value=100, width=160)
        if st.button("Continue learning"):
            start_job_and_rerun(
                JobKind.TRAIN,
                f"training {run.method}",
                lambda job: [resume_run(corpus, run, epoch_count, job, weights_directory=weights_directory)],
            )
