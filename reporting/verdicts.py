"""What to say first about a set of ranked runs. The Overview, Compare and the report share it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_acceptance_metrics
from earmark.core.inference.thresholds import format_target_error
from earmark.core.text import format_count, format_duration
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.ranking import (
    SIGNIFICANCE_LEVEL,
    ComparisonGroup,
    compare_runs,
    compute_detector_p_value,
)
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.runs import is_detector_run_stale, is_run_stale, load_runs
from earmark.reporting.detection.summaries import (
    RANKING_BASIS_TEXT,
    diagnose_detector,
    format_event_counts,
    format_expected_scores,
)
from earmark.reporting.summaries import (
    CLIP_SCOPE_TEXT,
    compute_baseline,
    diagnose_comparison,
    format_ranking_basis,
)

MIN_TEST_GROUP_COUNT = 4  # With fewer, even a large difference is rarely significant.
_MAX_NAMED_TIE_COUNT = 2


class KeyFigure(NamedTuple):
    """A number for large type, with a short `caption` below it and the technical term in `tooltip`."""

    title: str
    value: str
    caption: str
    tooltip: str


class RankedRun(NamedTuple):
    """One run in the plots of all runs.

    Attributes:
        score: On the test set.
        held_out_score: What the run was ranked by; NaN if there is none.
        training_s: The time for features and learning.
        is_time_complete: False if cached features make `training_s` a lower bound.
        is_tied: Whether a paired test fails to show it worse than the first run, which is not tied with itself.
        has_warning: Whether a leak or a change of its clips qualifies the score.
    """

    id: int
    title: str
    score: Estimate
    held_out_score: float
    training_s: float
    is_time_complete: bool
    is_tied: bool
    has_warning: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Verdict:
    """The recommendation among runs with one test set. All text is plain and unescaped.

    Attributes:
        reason: How the run was chosen, and which others can't be told apart from it.
        score: The test score to quote, which is corrected for selection bias where that is possible.
        baseline: The score of guessing, or None if there is none.
        warnings: Reasons why `score` may be too high; they must stay visible.
        notes: All other qualifications.
        runs: In ranking order.
    """

    headline: str
    reason: str
    metric_name: str
    score: Estimate
    baseline: float | None
    key_figures: list[KeyFigure]
    warnings: list[Diagnostic]
    notes: list[str]
    runs: list[RankedRun]


def _format_percent(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.1%}"


def _build_estimate_figure(title: str, estimate: Estimate, tooltip: str) -> KeyFigure:
    interval_text = f"95% interval {estimate.low:.1%} to {estimate.high:.1%}"
    caption = "" if math.isnan(estimate.value) else interval_text
    return KeyFigure(title, _format_percent(estimate.value), caption, tooltip)


def _format_ties(runs: Sequence[RankedRun], better_titles: Sequence[str]) -> str:
    """Return how the first of `runs` compares with the others on the test set."""
    if better_titles:
        return f"On the test, though, {better_titles[0]} did clearly better."
    tied_titles = [run.title for run in runs if run.is_tied]
    if len(tied_titles) > _MAX_NAMED_TIE_COUNT:
        return f"The test can't tell it apart from {len(tied_titles)} of the others."
    if tied_titles:
        return f"The test can't tell it apart from {' or '.join(tied_titles)}."
    return "Its lead on the test is clear." if len(runs) > 1 else ""


def _format_headline(runs: Sequence[RankedRun], *, has_close_result: bool) -> str:
    if len(runs) == 1:
        return f"{runs[0].title} is the only run on this test so far."
    return (
        f"Use {runs[0].title}, though its lead is unproven." if has_close_result else f"Use {runs[0].title}."
    )


def _get_feature_key(run: Run) -> str:
    components = [run.recipe_json.get(role) for role in ("preparation", "extractor", "views")]
    return repr([len(run.clip_arrays["id"]), components])


def _estimate_training_times(corpus: CorpusStore, runs: Sequence[Run]) -> list[tuple[float, bool]]:
    """Return each run's seconds, and whether they include computing its features.

    A run that read its features from the cache is charged the time of the run that computed them.
    """
    timings_by_key = defaultdict(list)
    for run in [*load_runs(corpus), *runs]:
        timings_by_key[_get_feature_key(run)].append(run.timings)
    times = []
    for run in runs:
        source = max(
            timings_by_key[_get_feature_key(run)], key=lambda timings: timings.get("clips_extracted", 0)
        )
        is_complete = 2 * source.get("clips_extracted", math.inf) >= len(run.clip_arrays["id"])
        times.append((source["features"] + run.timings["learning"], is_complete))
    return times


def _build_coverage_figure(run: Run) -> KeyFigure:
    metrics = compute_acceptance_metrics(run.test, run.compute_acceptance_mask())
    caption = "“not sure” about every clip"
    if metrics.coverage.value:
        miss_text = ", above the aim" if metrics.error.value > run.target_error else ""
        caption = f"{metrics.error.value:.1%} of those wrong{miss_text}"
    tooltip = f"Coverage of the test clips, when aiming for {format_target_error(run.target_error)}."
    return KeyFigure("Sure enough to answer", _format_percent(metrics.coverage.value), caption, tooltip)


def _build_classifier_figures(group: ComparisonGroup, ranked_run: RankedRun) -> list[KeyFigure]:
    run = group.best_run
    title = f"Test {run.score_name}"
    tooltip = f"On {format_count(run.test.clip_count, 'test clip')}."
    if group.nested_score:
        title += ", allowing for the choice" if group.nested_score.value != run.score.value else ""
        tooltip += " Nested cross-validation: the run is chosen again for each fold, without its test clips."
    time_caption = (
        "features and learning" if ranked_run.is_time_complete else "at least: features were cached"
    )
    return [
        _build_estimate_figure(title, group.nested_score or run.score, tooltip),
        KeyFigure(
            "Guessing would score",
            f"{compute_baseline(run):.1%}",
            f"{format_count(len(run.labels), 'label')}, {format_count(run.test.clip_count, 'test clip')}",
            "The baseline: always answering with the commonest label.",
        ),
        _build_coverage_figure(run),
        KeyFigure("Time to train", format_duration(ranked_run.training_s), time_caption, "Wall-clock time."),
    ]


def _format_classifier_basis(group: ComparisonGroup) -> str:
    if group.candidate_count == 1:
        if len(group.runs) == 1:
            return "Train another method on the same split to compare with it."
        return (
            "It is the newest; the others learnt from other clips or folds, so they aren't ranked against it."
        )
    basis = "in cross-validation" if group.best_run.uses_folds else "on held-out training clips"
    ranked_count = sum(map(group.is_comparable, group.runs))
    if ranked_count < len(group.candidate_runs):
        return f"It ranks first of the {ranked_count} shown, {basis}; {group.candidate_count} were tried."
    return f"It did best of the {group.candidate_count} tried, {basis}."


def build_classifier_verdict(
    corpus: CorpusStore, group: ComparisonGroup, target: tuple[float, bool] | None = None
) -> Verdict:
    """Return the verdict on `group`, whose order comes from held-out training clips and is never changed.

    Args:
        target: The arguments of `Run.with_target_error` for the best run; None keeps its own.
    """
    if target:
        group = replace(group, runs=[group.best_run.with_target_error(*target), *group.runs[1:]])
    best_run = group.best_run
    pairs = {run.id: compare_runs(best_run, run) for run in group.runs[1:]}
    runs = [
        RankedRun(
            id=run.id,
            title=run.title,
            score=run.score,
            held_out_score=group.ranking_scores[run.id].value if group.is_comparable(run) else math.nan,
            training_s=training_s,
            is_time_complete=is_time_complete,
            is_tied=run.id in pairs
            and not (pairs[run.id].is_significant and pairs[run.id].score_difference > 0),
            has_warning=bool(run.caveat) or is_run_stale(corpus, run),
        )
        for run, (training_s, is_time_complete) in zip(
            group.runs, _estimate_training_times(corpus, group.runs), strict=True
        )
    ]
    better_titles = [
        pair.second_run.title for pair in pairs.values() if pair.is_significant and pair.score_difference < 0
    ]
    score = group.nested_score or best_run.score
    baseline = compute_baseline(best_run)
    headline = _format_headline(runs, has_close_result=any(run.is_tied for run in runs))
    if score.low <= baseline:
        headline = f"Don't rely on {best_run.title} yet: it isn't clearly better than guessing."
    sentences = [_format_classifier_basis(group), _format_ties(runs, better_titles)]
    cluster_count = best_run.test.cluster_count
    if (
        1 < cluster_count < MIN_TEST_GROUP_COUNT
        and not best_run.uses_folds
        and any(run.is_tied for run in runs)
    ):
        sentences.append(
            f"With only {cluster_count} groups or takes, it has little evidence: folds test them all."
        )
    elif any(pair.is_single_cluster for pair in pairs.values()):
        sentences.append("Only one group or take was tested; others may disagree.")
    if group.has_selection_bias and not group.nested_score:
        sentences.append("The same clips chose and tested it, so its score may be too high.")
    diagnostics = diagnose_comparison(group, is_run_stale(corpus, best_run))[1:]
    notes = [item.message for item in diagnostics if item.severity is not Severity.WARNING]
    return Verdict(
        headline=headline,
        reason=" ".join(filter(None, sentences)),
        metric_name=f"test {best_run.score_name}",
        score=score,
        baseline=baseline,
        key_figures=_build_classifier_figures(group, runs[0]),
        warnings=[item for item in diagnostics if item.severity is Severity.WARNING],
        notes=[*notes, format_ranking_basis(group), CLIP_SCOPE_TEXT],
        runs=runs,
    )


def build_detector_figures(run: DetectorRun) -> list[KeyFigure]:
    """Return the event scores of `run` with their intervals; nothing if it had no test audio."""
    if not run.test.duration_s:
        return []
    scores = run.scores
    rate = scores.false_alarms_per_hour
    f1_tooltip = "Event F1. A detection is right if it has an annotation's label and overlaps it (IoU ≥ 0.3)."
    suffix = ", simulated" if run.test.is_simulated else ""
    return [
        _build_estimate_figure(f"Overall score{suffix}", scores.event_f1, f1_tooltip),
        _build_estimate_figure("Sounds found", scores.recall, "Recall."),
        _build_estimate_figure("Detections that are right", scores.precision, "Precision."),
        KeyFigure(
            "False alarms per hour",
            f"{rate.value:,.1f}",
            f"95% interval {rate.low:,.1f} to {rate.high:,.1f}",
            "False positives, of all labels.",
        ),
    ]


def build_detector_verdict(corpus: CorpusStore, detector_runs: Sequence[DetectorRun]) -> Verdict:
    """Return the verdict on one group of `load_detector_groups`."""
    best_run = detector_runs[0]
    runs = []
    better_titles = []
    for run in detector_runs:
        is_different = run is not best_run and compute_detector_p_value(best_run, run) < SIGNIFICANCE_LEVEL
        is_worse = run.scores.event_f1.value < best_run.scores.event_f1.value
        if is_different and not is_worse:
            better_titles.append(run.title)
        ranked_run = RankedRun(
            id=run.id,
            title=run.title,
            score=run.scores.event_f1,
            held_out_score=math.nan if run.held_out_f1 is None else run.held_out_f1,
            training_s=run.timings["learning"],
            is_time_complete=True,
            is_tied=run is not best_run and not (is_different and is_worse),
            has_warning=bool(run.caveat) or is_detector_run_stale(corpus, run),
        )
        runs.append(ranked_run)
    headline = _format_headline(runs, has_close_result=any(run.is_tied for run in runs))
    if not best_run.scores.match_count:
        headline = f"Don't rely on {best_run.title} yet: it found no test sound."
    sentences = [format_event_counts(best_run)]
    if len(runs) > 1:
        sentences = [
            f"It ranks first of {len(runs)} on held-out training audio.",
            _format_ties(runs, better_titles),
        ]
    if best_run.test.is_simulated:
        sentences.append("These are simulated scores, from clips mixed over backgrounds.")
    diagnostics = diagnose_detector(corpus, best_run)
    notes = [item.message for item in diagnostics if item.severity is not Severity.WARNING]
    notes = [format_event_counts(best_run), format_expected_scores(best_run), *notes, RANKING_BASIS_TEXT]
    return Verdict(
        headline=headline,
        reason=" ".join(sentences),
        metric_name="simulated event F1" if best_run.test.is_simulated else "test event F1",
        score=best_run.scores.event_f1,
        baseline=None,
        key_figures=build_detector_figures(best_run),
        warnings=[item for item in diagnostics if item.severity is Severity.WARNING],
        notes=list(filter(None, notes)),
        runs=runs,
    )
