"""The Train page's tabs that compare methods or settings inside the training clips."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from earmark.core.inference.methods import list_methods
from earmark.core.training.run import Run
from earmark.core.training.trials import Trial, rank_trials
from earmark.data.corpus import CorpusStore
from earmark.data.splits import get_current_split
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus, get_session
from earmark.pages.widgets.display import render_card, render_chart, render_table
from earmark.pages.widgets.job_progress import (
    get_jobs,
    is_job_running,
    render_job_progress,
    start_job_and_rerun,
)
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.recipe_form import format_setting_key, render_recipe_form
from earmark.reporting.figures.performance import plot_score_trend
from earmark.reporting.search_summaries import (
    format_search_outcome,
    format_search_scheme,
    format_stopped_search,
    format_stopped_sweep,
)
from earmark.services.jobs import Job, JobKind
from earmark.services.model_selection import save_best_trial, search_methods, sweep_setting

_SCORE_HEADING = "inside the training clips"


def render_search_tab(render_result: Callable[[list[int]], None]) -> None:
    """Render a search over all methods or the chosen ones. `render_result` receives the ID of its run."""
    with render_card(
        "Let Earmark choose", help="Model selection. Nothing is downloaded unless you list a method."
    ):
        _render_search_form()
    best_run = render_job_progress(
        JobKind.SEARCH,
        render_partial=_render_search_trials,
        format_stopped=lambda trials: format_stopped_search(len(trials)),
    )
    job = get_jobs().get_job(JobKind.SEARCH)
    if job is None or job.is_running:
        return
    if best_run:
        render_result([best_run.id])
        st.markdown(escape_markdown(format_search_outcome(best_run)))
    elif job.partial_results and st.button("Test the best so far"):
        start_job_and_rerun(JobKind.SEARCH, "testing the best", partial(_save_best_trial, get_corpus(), job))
    _render_search_trials(job)


def _save_best_trial(corpus: CorpusStore, stopped_job: Job[Run], job: Job[Run]) -> Run:
    job.partial_results = stopped_job.partial_results
    return save_best_trial(corpus, job.partial_results, callback=job)


def _render_search_form() -> None:
    corpus = get_corpus()
    weights_directory = get_session().weights_directory
    split = get_current_split(corpus)
    method_names = list(list_methods())
    minutes = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        methods = st.multiselect(
            "Methods",
            method_names,
            **bind_choice("search methods", [], method_names),
            placeholder="All, with several settings each",
            help="Without a list, “pretrained” is included only once it has been trained.",
        )
        if not methods:
            binding = bind_choice("search minutes", 2.0)
            minutes = st.number_input("Minutes", 0.1, 600.0, step=1.0, format="%g", width=160, **binding)
    st.caption(format_search_scheme(split is not None and split.uses_folds))

    def run_search(job: Job[Run]) -> Run:
        best_run, _ = search_methods(
            corpus,
            minutes,
            methods=methods,
            weights_directory=weights_directory,
            callback=job,
            on_trial=job.partial_results.append,
        )
        return best_run

    title = "Try these" if methods else "Try everything"
    if st.button(title, key="search", type="primary", disabled=is_job_running(JobKind.SEARCH)):
        start_job_and_rerun(JobKind.SEARCH, "trying methods", run_search)


def _render_search_trials(job: Job[Any]) -> None:
    trials: list[Trial] = rank_trials(list(job.partial_results))
    if not trials:
        return
    if job.is_running and st.button("That's enough: test the best so far"):
        job.early_stop_requested = True
    rows = [
        {"method": trial.title, _SCORE_HEADING: str(trial.score), "seconds": round(trial.elapsed_s, 1)}
        for trial in trials
    ]
    render_table(rows, "" if job.is_running else "trials")


def render_sweep_tab() -> None:
    """Render the score of a method for several values of one setting."""
    with render_card("Vary one setting"):
        _render_sweep_form()
    render_job_progress(
        JobKind.SWEEP,
        render_partial=_render_sweep_points,
        format_stopped=lambda points: format_stopped_sweep(len(points)),
    )
    job = get_jobs().get_job(JobKind.SWEEP)
    if job and not job.is_running:
        _render_sweep_points(job)


def _render_sweep_form() -> None:
    corpus = get_corpus()
    recipe = render_recipe_form()
    settings = {
        key: setting for key, (_, setting) in recipe.list_settings().items() if not setting.param.hidden
    }
    setting_keys = sorted(
        settings, key=lambda key: (not settings[key].param.sweep, settings[key].param.advanced)
    )
    setting_column, values_column = st.columns(2)
    setting_key = setting_column.selectbox(
        "Setting to vary",
        setting_keys,
        format_func=lambda key: format_setting_key(key, settings[key]),
        **bind_choice(f"sweep setting {recipe.name}", setting_keys[0], setting_keys),
    )
    default_values = " ".join(map(str, settings[setting_key].get_sweep_values()))
    values_binding = bind_choice(f"sweep values {recipe.name} {setting_key}", default_values)
    values = (
        values_column.text_input("Values, separated by spaces", **values_binding).replace(", ", " ").split()
    )

    def run_sweep(job: Job[bool]) -> bool:
        for point in sweep_setting(corpus, recipe, setting_key, values, callback=job):
            job.partial_results.append(point)
        return True

    if st.button("Sweep", type="primary", disabled=is_job_running(JobKind.SWEEP)):
        start_job_and_rerun(JobKind.SWEEP, f"{recipe.name}, {settings[setting_key].title}", run_sweep)


def _render_sweep_points(job: Job[Any]) -> None:
    points = list(job.partial_results)
    if not points:
        return
    values = [value for value, _ in points]
    scores = [trial.score for _, trial in points]
    render_chart(
        plot_score_trend(values, scores, job.title), "sweep", "The score for each value of the setting"
    )
    rows = [{job.title: str(value), _SCORE_HEADING: str(trial.score)} for value, trial in points]
    render_table(rows, "" if job.is_running else "sweep")
