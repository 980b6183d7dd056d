"""The Compare page: which run to use, and the evidence for it."""

from functools import partial

import streamlit as st

from earmark.core.training.ranking import ComparisonGroup
from earmark.core.training.run import Run
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_comparison_groups, load_detector_runs, load_runs
from earmark.pages.cache import cache_page_value
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_config, get_corpus
from earmark.pages.widgets.confidence_views import (
    render_confidence_view,
    render_learning_view,
    render_roc_view,
    render_threshold_view,
)
from earmark.pages.widgets.dashboard import get_classifier_verdict, render_verdict
from earmark.pages.widgets.detector_comparison import render_detector_comparison
from earmark.pages.widgets.display import render_table, render_tabs, render_views
from earmark.pages.widgets.empty_states import render_if_no_runs
from earmark.pages.widgets.job_progress import is_job_running, render_job_progress
from earmark.pages.widgets.mistake_views import render_label_view, render_pairwise_view, render_subgroup_view
from earmark.pages.widgets.noise import render_noise_test
from earmark.pages.widgets.report_export import render_report_export
from earmark.pages.widgets.run_editor import render_run_details, render_run_selector, render_test_set_selector
from earmark.pages.widgets.side_by_side import render_classifier_panels
from earmark.pages.widgets.target_input import get_selected_target
from earmark.pages.widgets.task_selector import TASK_TITLES
from earmark.reporting.summaries import format_ranking_basis
from earmark.reporting.tables import TableRows, build_provenance_table, build_ranking_table
from earmark.services.jobs import JobKind


def render_compare_page() -> None:
    """Render the comparison of classifiers or of detectors."""
    corpus = get_corpus()
    # Always present, so that its contents don't shift and rebuild the figures.
    header = st.container()
    with header:
        for kind in (JobKind.TRAIN, JobKind.SEARCH):
            if is_job_running(kind) and not get_config().is_read_only:
                render_job_progress(kind)
        if render_if_no_runs():
            return
        selectors = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    with selectors:
        task = _render_task_selector(corpus)
    if task is Task.DETECTION:
        render_detector_comparison(selectors)
        return
    groups = load_comparison_groups(corpus)
    with selectors:
        group_index = render_test_set_selector([group.runs for group in groups])
    _render_classifier_comparison(corpus, group_index)


def _render_task_selector(corpus: CorpusStore) -> Task:
    """Offer a choice if there are runs of both kinds. A new run selects the detectors if it has one."""
    detector_runs = load_detector_runs(corpus)
    classifier_runs = load_runs(corpus)
    if not (detector_runs and classifier_runs):
        return Task.DETECTION if detector_runs else Task.CLASSIFICATION
    newest_id = max(detector_runs[-1].id, classifier_runs[-1].id)
    default_task = Task.DETECTION if detector_runs[-1].id == newest_id else Task.CLASSIFICATION
    return st.radio(
        "Show how well they",
        [Task.CLASSIFICATION, Task.DETECTION],
        format_func=TASK_TITLES.__getitem__,
        **bind_choice(f"compared task {newest_id}", default_task),
        horizontal=True,
        help="Classification, or sound event detection. Their scores can't be compared with each other.",
    )


def _render_classifier_comparison(corpus: CorpusStore, group_index: int) -> None:
    group = load_comparison_groups(corpus)[group_index]
    target = get_selected_target(group.best_run)
    render_verdict(corpus, get_classifier_verdict(corpus, group_index, *target))
    runs = render_run_selector(group.runs, "runs")
    render_tabs(
        "compare tabs",
        {
            "Side by side": partial(render_classifier_panels, runs, group.best_run),
            "Mistakes": partial(_render_mistakes_tab, group, runs),
            "More checks": partial(_render_checks_tab, runs),
            "All runs": partial(_render_runs_tab, group),
            "Share": partial(
                render_report_export, [run.id for run in group.runs], target, [run.id for run in runs]
            ),
        },
    )


def _render_mistakes_tab(group: ComparisonGroup, runs: list[Run]) -> None:
    views = {
        "By label": partial(render_label_view, group.runs),
        "By group": partial(render_subgroup_view, runs),
        "Head to head": partial(render_pairwise_view, group.runs),
    }
    render_views("mistake views", views)


def _render_checks_tab(runs: list[Run]) -> None:
    views = {
        "Confidence": render_confidence_view,
        "Saved thresholds": render_threshold_view,
        "One label": render_roc_view,
        "Learning": render_learning_view,
        "Test in noise": render_noise_test,
    }
    render_views("check views", {title: partial(render_view, runs) for title, render_view in views.items()})


@cache_page_value
def _build_ranking_table(corpus: CorpusStore, group: ComparisonGroup) -> TableRows:
    return build_ranking_table(corpus, group)


def _render_runs_tab(group: ComparisonGroup) -> None:
    st.caption(f"{format_ranking_basis(group)} Brackets hold 95% intervals.")
    render_table(_build_ranking_table(get_corpus(), group), "ranking")
    render_run_details(group.runs, build_provenance_table)
