"""Plain-language summaries of runs and comparisons."""

from collections.abc import Iterator, Sequence

import numpy as np

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_acceptance_metrics, compute_recall
from earmark.core.inference.thresholds import format_target_error
from earmark.core.text import format_count
from earmark.core.training.ranking import ComparisonGroup, PairedComparison, compare_runs
from earmark.core.training.run import Run

STALE_DIAGNOSTIC = Diagnostic(
    "stale", Severity.WARNING, "Its clips have changed since it was trained. Train again for a current score."
)
SYNTHETIC_DIAGNOSTIC = Diagnostic(
    "synthetic_clips",
    Severity.NOTE,
    "Some of the clips are synthetic demo sounds; the score says nothing about real ones.",
)
CLIP_SCOPE_TEXT = (
    "These scores are for cut clips. They don't say how many sounds a scan of a long recording misses, or how "
    "many false alarms it raises."
)


def format_comparison(paired: PairedComparison) -> str:
    """Return a sentence that names the better run, or states that the difference is not significant."""
    if not paired.is_significant:
        return (
            f"{paired.first_run.title} and {paired.second_run.title} are too close to tell with these clips."
        )
    runs = (paired.first_run, paired.second_run)
    winner, loser = runs if paired.score_difference > 0 else runs[::-1]
    text = f"{winner.title} is better than {loser.title}, by {100 * abs(paired.score_difference):.1f} points."
    if paired.is_single_cluster:
        return f"On the one group or take tested, {text} Others may disagree."
    return text


def format_ranking_basis(group: ComparisonGroup) -> str:
    """Return a statement of the score that orders `group`, and whether test clips contributed to it."""
    if group.best_run.uses_folds:
        return (
            "In order of their score in cross-validation. With folds, that uses the same clips as the test."
        )
    return "In order of their score inside the training clips. The test clips took no part in the choice."


def format_binary_scores(run: Run) -> str:
    """Return the scores of the positive label, or each recall for two labels without one; otherwise ""."""
    if scores := run.binary_scores:
        return (
            f"With “{run.positive_label}” as the positive label and no threshold: sensitivity "
            f"{scores.sensitivity}, specificity {scores.specificity}, area under the ROC curve {scores.auc}."
        )
    if len(run.labels) != 2:
        return ""
    recalls = (f"“{label}” {compute_recall(run.test, index)}" for index, label in enumerate(run.labels))
    return f"Share of each label that is found (recall): {', '.join(recalls)}."


def format_coverage_summary(run: Run) -> str:
    """Return the coverage and the selective error of the run's thresholds on its test predictions."""
    thresholds = run.select_thresholds()
    metrics = compute_acceptance_metrics(run.test, run.compute_acceptance_mask())
    target_text = f"Aiming for {format_target_error(thresholds.target_error)}"
    if metrics.correct_count + metrics.error_count == 0:
        return f"{target_text}, it would answer “not sure” to every test clip. {thresholds.note}".strip()
    miss_text = ", which misses the aim" if metrics.error.value > thresholds.target_error else ""
    sentences = [
        f"{target_text}, it answers {metrics.coverage.value:.1%} of the test clips and holds back on the "
        f"rest; {metrics.error.value:.1%} of its answers are wrong ({metrics.error.low:.1%} to "
        f"{metrics.error.high:.1%}){miss_text}."
    ]
    if run.uses_folds:
        sentences.append(
            "That is the saved threshold applied to each fold's answers. It was set on other answers to the "
            "same clips, so the error on new ones may be a little higher."
        )
    return " ".join([*sentences, thresholds.note]).strip()


def format_sample_size_summary(points: Sequence[tuple[int, Estimate]]) -> str:
    """Return whether more clips would help, given (clip count, score) pairs whose counts double."""
    if len(points) < 2:
        return "There are too few clips to tell, which itself says that more would help."
    previous_score = points[-2][1].value
    gain = points[-1][1].value - previous_score
    if gain > max(0.005, 0.1 * (1 - previous_score)):
        return f"Yes, probably: the last doubling of the clips added {100 * gain:.1f} points."
    return (
        "Not much: the last doubling of the clips changed little. New speakers or sources, or another "
        "method, may do more."
    )


def diagnose_comparison(group: ComparisonGroup, is_stale: bool = False) -> list[Diagnostic]:
    """Return the recommendation, followed by its expected performance and every qualification of it.

    Args:
        is_stale: Whether the clips of the best run have changed since it was trained.
    """
    best_run = group.best_run
    diagnostics = [Diagnostic("recommendation", Severity.INFO, _format_recommendation(group))]
    if is_stale:
        diagnostics.append(STALE_DIAGNOSTIC)
    diagnostics.append(Diagnostic("score", Severity.INFO, _format_score(best_run)))
    diagnostics += _diagnose_selection_bias(group)
    if binary_text := format_binary_scores(best_run):
        diagnostics.append(Diagnostic("binary_scores", Severity.INFO, binary_text))
    diagnostics += best_run.diagnostics
    if len(group.runs) > 1:
        paired = compare_runs(best_run, group.runs[1])
        diagnostics.append(Diagnostic("paired_comparison", Severity.INFO, format_comparison(paired)))
    diagnostics += _diagnose_ranking(group)
    diagnostics.append(Diagnostic("coverage", Severity.INFO, format_coverage_summary(best_run)))
    diagnostics += _diagnose_provenance(best_run)
    return diagnostics


def _format_recommendation(group: ComparisonGroup) -> str:
    best_run = group.best_run
    if group.candidate_count > 1:
        basis = "in cross-validation" if best_run.uses_folds else "in trials that left out the test clips"
        return f"Use {best_run.title}. It did best of the {group.candidate_count} tried, {basis}."
    scope = "training clips and inner folds" if len(group.runs) > 1 else "test clips"
    return f"{best_run.title} is the only run on these {scope} so far."


def compute_baseline(run: Run) -> float:
    """Return the `run.score` of always predicting the most frequent test label."""
    return 1 / len(np.unique(run.test.targets)) if run.is_imbalanced else run.baseline


def _format_score(run: Run) -> str:
    text = (
        f"On {format_count(run.test.clip_count, 'test clip')} its {run.score_name} is {run.score.value:.1%}; on "
        f"more clips like them, expect {run.score.low:.0%} to {run.score.high:.0%}. Always guessing the commonest "
        f"label would score {compute_baseline(run):.0%}."
    )
    if run.is_imbalanced:
        text += " Balanced accuracy counts every label equally, since some have far fewer clips."
    return text


def _format_run_ids(runs: Sequence[Run]) -> str:
    noun = "runs" if len(runs) > 1 else "run"
    return f"{noun} {', '.join(str(run.id) for run in runs)}"


def _diagnose_selection_bias(group: ComparisonGroup) -> Iterator[Diagnostic]:
    if not group.has_selection_bias:
        return
    cause = (
        f"With folds the same clips both choose and test, which favours the best of {group.candidate_count}."
    )
    if group.nested_score:
        message = (
            f"{cause} Choosing again for each fold, without its test clips, gives "
            f"{group.best_run.score_name} {group.nested_score}: that is the figure to quote."
        )
        yield Diagnostic("nested_score", Severity.NOTE, message)
    else:
        message = f"{cause} “Try everything” makes the choice inside each fold, and avoids that."
        yield Diagnostic("selection_bias", Severity.NOTE, message)


def _diagnose_ranking(group: ComparisonGroup) -> Iterator[Diagnostic]:
    held_out_counts = {len(run.final_held_out) for run in group.runs if group.is_comparable(run)}
    if len(held_out_counts) > 1:
        message = (
            f"The ranking uses only the {min(held_out_counts):,} training clips that every run held out, each "
            "after learning from the same other clips."
        )
        yield Diagnostic("ranked_on_common_clips", Severity.NOTE, message)
    training_key = group.best_run.training_key
    incomparable_runs = [run for run in group.runs if not group.is_comparable(run)]
    if runs := [run for run in incomparable_runs if run.training_key != training_key]:
        message = f"Ranked last, for having learnt from other clips or labels: {_format_run_ids(runs)}."
        yield Diagnostic("other_training_clips", Severity.NOTE, message)
    if runs := [run for run in incomparable_runs if run.training_key == training_key]:
        message = (
            f"Listed last, not ranked, for having been scored on other inner folds: {_format_run_ids(runs)}. "
            "Train those methods again to rank them."
        )
        yield Diagnostic("other_inner_folds", Severity.NOTE, message)


def _diagnose_provenance(run: Run) -> Iterator[Diagnostic]:
    fold_methods = sorted(set(run.fold_methods))
    if len(fold_methods) > 1:
        message = (
            f"The search was repeated for each fold, and chose {' or '.join(fold_methods)}. "
            f"The score is that of searching; the saved model is {run.method}."
        )
        yield Diagnostic("nested_search", Severity.NOTE, message)
    if run.test.repeat_count > 1:
        message = f"Each clip was tested {run.test.repeat_count} times, and tables count every answer."
        yield Diagnostic("repeated_folds", Severity.INFO, message)
    if run.unconfirmed_count and not run.uses_folds:
        message = (
            f"Training included {format_count(run.unconfirmed_count, 'unconfirmed suggestion')}. If accepted "
            "before this split was made, the model that suggested them may have learnt from its test clips."
        )
        yield Diagnostic("unconfirmed_training_labels", Severity.NOTE, message)
    if run.synthetic:
        yield SYNTHETIC_DIAGNOSTIC
