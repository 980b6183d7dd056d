"""The test scores that a saved model carries, in the wording of its run."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.inference.model import AnyModel, Model
from earmark.core.inference.score_summary import ScoreSummary
from earmark.core.training.detector_run import DetectorRun
from earmark.data.corpus import CorpusStore
from earmark.data.runs import is_run_stale, load_comparison_groups, load_detector_run
from earmark.reporting.detection.summaries import (
    diagnose_detector,
    format_event_counts,
    format_expected_scores,
)
from earmark.reporting.summaries import CLIP_SCOPE_TEXT, diagnose_comparison

# These concern the corpus and not the score. They can quote paths, and labels that the model does not have.
_OMITTED_CODES = frozenset(
    {"recommendation", "excluded_labels", "method_omitted", "no_classifier", "no_detector", "split_repaired"}
)


def attach_score_summaries(corpus: CorpusStore, run_id: int, model: AnyModel) -> AnyModel:
    """Return `model`, which belongs to run `run_id`, with the run's test scores at the model's thresholds."""
    summaries = []
    if isinstance(model, Model):
        summaries.append(_summarize_classifier(corpus, run_id, model))
    if model.detector and (detector_run := load_detector_run(corpus, run_id)):
        summaries.append(_summarize_detector(corpus, detector_run, model.detector.threshold))
    return replace(model, score_summaries=tuple(summaries))


def find_score_summary(model: AnyModel, role: Literal["classifier", "detector"]) -> ScoreSummary | None:
    """Return the summary for `role`, or None if there is none or the thresholds have changed since."""
    if role == "detector":
        thresholds: tuple[float, ...] = (model.require_detector().threshold,)
    else:
        thresholds = model.require_classifier().thresholds.by_label
    summaries = (item for item in model.score_summaries if item.role == role)
    return next((item for item in summaries if item.thresholds == thresholds), None)


def _create_summary(
    role: Literal["classifier", "detector"],
    thresholds: tuple[float, ...],
    *,
    metric_name: str,
    score: Estimate,
    test_count: int,
    diagnostics: Iterable[Diagnostic],
) -> ScoreSummary:
    return ScoreSummary(
        role=role,
        thresholds=thresholds,
        metric_name=metric_name,
        score=None if math.isnan(score.value) else float(score.value),
        interval=(float(score.low), float(score.high)),
        test_count=int(test_count),
        diagnostics=tuple(item for item in diagnostics if item.message and item.code not in _OMITTED_CODES),
    )


def _summarize_classifier(corpus: CorpusStore, run_id: int, model: Model) -> ScoreSummary:
    (group,) = load_comparison_groups(corpus, [run_id])
    is_stale = is_run_stale(corpus, group.best_run)
    group = group.with_target_error(model.thresholds.target_error, model.thresholds.per_label)
    run = group.best_run
    # The nested score is that of choosing the best candidate, so it would flatter any other.
    if group.nested_score and group.nested_score.value > run.score.value:
        group = replace(group, candidate_runs=[run])
    return _create_summary(
        "classifier",
        model.thresholds.by_label,
        metric_name=f"test {run.score_name}",
        score=group.nested_score or run.score,
        test_count=run.test.clip_count,
        diagnostics=[
            *diagnose_comparison(group, is_stale),
            Diagnostic("clip_scope", Severity.NOTE, CLIP_SCOPE_TEXT),
        ],
    )


def _summarize_detector(corpus: CorpusStore, run: DetectorRun, threshold: float) -> ScoreSummary:
    run_at_threshold = replace(run, test=replace(run.test, threshold=threshold))
    return _create_summary(
        "detector",
        (threshold,),
        metric_name="simulated event F1" if run.test.is_simulated else "test event F1",
        score=run_at_threshold.scores.event_f1,
        test_count=run_at_threshold.scores.reference_count,
        diagnostics=[
            Diagnostic("event_counts", Severity.INFO, format_event_counts(run_at_threshold)),
            Diagnostic("expected_scores", Severity.INFO, format_expected_scores(run_at_threshold)),
            *diagnose_detector(corpus, run),
        ],
    )
