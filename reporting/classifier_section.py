"""The report's section on one group of comparable classifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from earmark.core.diagnostics import Diagnostic
from earmark.core.text import format_count
from earmark.core.training.diagnostics import compute_run_group_vote, list_findings
from earmark.core.training.ranking import ComparisonGroup, compare_runs
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.runs import is_run_stale
from earmark.reporting.agreement_section import add_agreement
from earmark.reporting.confusion import MAX_LABEL_COUNT, build_clip_confusion, select_confused_labels
from earmark.reporting.figures.calibration import plot_error_against_coverage, plot_reliability, plot_roc
from earmark.reporting.figures.performance import plot_confusion_matrix, plot_dispersion, plot_learning_curves
from earmark.reporting.figures.thresholds import plot_confusion_view, plot_threshold_curve
from earmark.reporting.personal_data import PersonalDataOptions, build_examples, build_subgroup_tables
from earmark.reporting.report_blocks import Block, Chart, Details, RunPanel, Section, SideBySide, Table, Text
from earmark.reporting.report_runs import (
    RunSelection,
    build_overview_charts,
    build_ranking_block,
    build_run_details,
    compute_matrix_width,
    list_warnings,
)
from earmark.reporting.summaries import STALE_DIAGNOSTIC, format_comparison, format_coverage_summary
from earmark.reporting.tables import (
    build_binary_table,
    build_dispersion_table,
    build_label_table,
    build_provenance_table,
    build_ranking_table,
    build_settings_table,
    build_threshold_table,
    select_roc_class,
)
from earmark.reporting.verdicts import build_classifier_verdict

_SLIDER_STEP_COUNT = 200
_SLIDER_CAPTION = (
    "A model answers only when it is at least this sure. The slider starts at the first run's saved threshold; "
    "a value picked to look good on these test clips will do a little worse on new ones."
)


def _list_diagnostics(corpus: CorpusStore, run: Run) -> list[Diagnostic]:
    return [*([STALE_DIAGNOSTIC] if is_run_stale(corpus, run) else []), *run.diagnostics]


def _iterate_steps(run: Run, labels: Sequence[str], thresholds: Sequence[float]) -> Iterator[dict[str, Any]]:
    test = run.test
    # With row indices in place of clip IDs, the cells give each prediction's position while it is accepted.
    indexed_run = replace(run, test=replace(test, clip_ids=np.arange(len(test))))
    view = build_clip_confusion(indexed_run, labels, np.ones(len(test), bool))
    rows_by_cell = {cell: np.array(rows) for cell, rows in view.cells.items()}
    total_counts = view.compute_counts()
    for threshold in thresholds:
        is_accepted = test.familiar & (test.confidence >= threshold)
        counts = np.zeros_like(total_counts)
        for cell, rows in rows_by_cell.items():
            counts[cell] = np.count_nonzero(is_accepted[rows])
        counts[:, -1] = total_counts.sum(axis=1) - counts.sum(axis=1)
        summary = (
            f"{(is_accepted & test.is_correct).sum():,} right, {(is_accepted & ~test.is_correct).sum():,} wrong, "
            f"{(~is_accepted).sum():,} “not sure”"
        )
        yield {"counts": counts.tolist(), "summary": summary}


def _build_panel(corpus: CorpusStore, run: Run, labels: Sequence[str], threshold: float) -> RunPanel:
    view = build_clip_confusion(run, labels, run.compute_acceptance_mask(min_confidence=threshold))
    thresholds = [*(np.arange(_SLIDER_STEP_COUNT + 1) / _SLIDER_STEP_COUNT), threshold]
    return RunPanel(
        run_id=run.id,
        title=run.title,
        score_text=f"{run.score_name} {run.score}",
        notes=run.notes,
        warnings=list_warnings(_list_diagnostics(corpus, run)),
        charts=[
            Chart(f"confusion-run-{run.id}", "What it confuses", plot_confusion_view(view)),
            Chart(f"dispersion-run-{run.id}", "How sure it is", plot_dispersion(run, threshold=threshold)),
            Chart(f"threshold-run-{run.id}", "What a threshold costs", plot_threshold_curve(run, threshold)),
        ],
        steps=list(_iterate_steps(run, labels, thresholds)),
    )


def _build_side_by_side(corpus: CorpusStore, runs: Sequence[Run]) -> SideBySide:
    labels = select_confused_labels(runs)
    threshold = runs[0].select_thresholds().slider_start
    caption = _SLIDER_CAPTION
    if threshold == 1:  # It would leave every matrix empty.
        threshold = 0
        caption = "A model answers only when it is at least this sure. The first run has no usable threshold."
    if len(labels) < len(runs[0].labels):
        caption += f" The matrices show the {len(labels)} most confused of {len(runs[0].labels)} labels."
    return SideBySide(
        caption=caption,
        initial_threshold=threshold,
        step_count=_SLIDER_STEP_COUNT,
        has_rejection_column=True,
        panels=[_build_panel(corpus, run, labels, threshold) for run in runs],
        settings=Table("settings-that-differ", "Settings that differ", build_settings_table(runs)),
    )


def _iterate_details(
    corpus: CorpusStore, group: ComparisonGroup, runs: Sequence[Run], options: PersonalDataOptions
) -> Iterator[Details]:
    best_run = group.best_run
    if comparisons := [format_comparison(compare_runs(best_run, run)) for run in runs if run is not best_run]:
        yield Details("Head to head", list(map(Text, comparisons)))
    if (roc_class := select_roc_class(best_run)) is not None:
        roc_blocks: list[Block] = [
            Table("recall", "Scores without a threshold", build_binary_table(runs)),
            Chart("roc", "ROC curve", plot_roc(runs, roc_class)),
        ]
        yield Details("One label against the rest", roc_blocks)
    reliability_caption = "On the diagonal, answers given with 80% confidence are right 80% of the time."
    coverage_caption = "Answering fewer clips, the surest first, makes fewer mistakes."
    calibration_charts = [
        Chart("reliability", "Confidence against accuracy", plot_reliability(runs), reliability_caption),
        Chart("coverage", "Mistakes against answers", plot_error_against_coverage(runs), coverage_caption),
    ]
    yield Details("Does its confidence mean what it says?", calibration_charts)
    if curves := {run.title: run.learning_curve for run in runs if run.learning_curve}:
        chart = Chart(
            "learning-curves", "Error by epoch", plot_learning_curves(curves, "error"), is_wide=True
        )
        yield Details("Learning curves", [chart])
    if examples := build_examples(corpus, best_run, options):
        yield Details(f"Examples from {best_run.title}", examples, is_printed=options.file_names)
    if tables := build_subgroup_tables(corpus, best_run, options):
        blocks = [
            Table(f"breakdown-{number}", title, rows)
            for number, (title, rows) in enumerate(tables.items(), start=1)
        ]
        yield Details(f"By group, for {best_run.title}", blocks)


def _list_run_blocks(run: Run) -> list[Block]:
    label_count = len(run.labels)
    return [
        Text(f"Its {run.score_name} is {run.score}. {format_coverage_summary(run)}"),
        Chart(
            f"full-confusion-run-{run.id}",
            "Every answer, without a threshold",
            plot_confusion_matrix(run),
            is_wide=label_count > MAX_LABEL_COUNT,
            min_width_px=compute_matrix_width(label_count),
        ),
        Table(
            f"dispersion-run-{run.id}", "Confidence when right, and when wrong", build_dispersion_table(run)
        ),
        Table(f"labels-run-{run.id}", "Each label", build_label_table(run)),
        Table(f"threshold-run-{run.id}", "Each label after its saved threshold", build_threshold_table(run)),
        Table(f"method-run-{run.id}", "How it was measured", build_provenance_table(run)),
    ]


def build_classifier_section(
    corpus: CorpusStore, group: ComparisonGroup, selection: RunSelection, options: PersonalDataOptions
) -> Section:
    """Return the section on `group`."""
    best_run = group.best_run
    clips_by_id = corpus.get_clips_by_id()
    verdict = build_classifier_verdict(corpus, group)
    if vote_accuracy := compute_run_group_vote(best_run, clips_by_id):
        note = f"When each group's clips vote together, {vote_accuracy} of the groups come out right."
        verdict = replace(verdict, notes=[*verdict.notes, note])
    panel_runs = selection.select_panel_runs(group.runs)
    detailed_runs = selection.select_detailed_runs(group.runs)
    section = Section(
        title=f"Naming cut clips · {best_run.split_name} · {format_count(len(group.runs), 'run')}",
        is_detection=False,
        verdict=verdict,
        findings=[(finding.text, finding.next_step) for finding in list_findings(best_run, clips_by_id)],
        charts=build_overview_charts(verdict),
        ranking=build_ranking_block(build_ranking_table(corpus, group), group.runs),
        side_by_side=_build_side_by_side(corpus, panel_runs),
        details=list(_iterate_details(corpus, group, panel_runs, options)),
        run_details=[
            build_run_details(
                run,
                _list_diagnostics(corpus, run),
                _list_run_blocks(run),
                is_first=run is best_run,
                is_newest=run.id == selection.newest_id,
            )
            for run in detailed_runs
        ],
        omitted_run_count=len(group.runs) - len(detailed_runs),
    )
    score_text = f"The {best_run.score_name} of {best_run.title} is {best_run.score}."
    return add_agreement(corpus, section, score_text, options)
