"""Subgroup scores of a run, and findings that each suggest a next step."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark.core.clip import Clip
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import (
    compute_accuracy,
    compute_confusion_matrix,
    compute_group_vote_accuracy,
)
from earmark.core.text import format_quoted_list
from earmark.core.training.run import Run

MIN_TRAINING_CLIP_COUNT = 10
GROUP_COLUMN = "group"
DURATION_COLUMN = "duration"
SAMPLE_RATE_COLUMN = "sample rate"
_UNITS_BY_COLUMN = frozendict({DURATION_COLUMN: " s", SAMPLE_RATE_COLUMN: " Hz"})
_SUBGROUP_BIN_COUNT = 5
_MAX_GENERALIZATION_GAP = 0.15  # Training accuracy minus test accuracy.
_MIN_METADATA_GAIN = 0.5  # Fraction of the distance from chance to a perfect balanced accuracy.


@dataclass(frozen=True, kw_only=True)
class Finding:
    """An observation about a run, with a stable snake_case `code` and a recommended action."""

    code: str
    text: str
    next_step: str


class SubgroupScore(NamedTuple):
    """The test accuracy on the clips that have one value, or range of values, in a metadata column."""

    name: str
    clip_count: int
    accuracy: Estimate


def collect_metadata_columns(clips: Sequence[Clip]) -> dict[str, list[str]]:
    """Return the non-constant metadata columns, including group, duration and sample rate; "" if missing."""
    rows = [clip.metadata for clip in clips]
    columns = {
        DURATION_COLUMN: [f"{clip.unpadded_s or clip.duration:.3f}" for clip in clips],
        SAMPLE_RATE_COLUMN: [str(clip.rate_hz) for clip in clips],
        GROUP_COLUMN: [clip.group or "" for clip in clips],
    }
    for name in dict.fromkeys(name for row in rows for name in row):
        columns[name] = [row.get(name, "") for row in rows]
    return {name: values for name, values in columns.items() if len(set(values)) > 1}


def bin_numeric_values(values: list[str], bin_count: int) -> list[str]:
    """Return each value's quantile range, or `values` unless they are over `2 * bin_count` distinct numbers."""
    try:
        numbers = np.array([float(value.replace(",", ".") or "nan") for value in values])
    except ValueError:
        return values
    if len(set(values)) <= 2 * bin_count or not np.isfinite(numbers).any():
        return values
    edges = np.unique(np.quantile(numbers[np.isfinite(numbers)], np.linspace(0, 1, bin_count + 1)))
    upper_indices = np.clip(np.searchsorted(edges, numbers, side="right"), 1, len(edges) - 1)
    return [
        f"{edges[index - 1]:.4g} to {edges[index]:.4g}" if value else ""
        for index, value in zip(upper_indices, values, strict=True)
    ]


def _get_categories(column: str, values: list[str], bin_count: int) -> list[str]:
    # Numeric group names are identifiers, so they are never binned.
    return values if column == GROUP_COLUMN else bin_numeric_values(values, bin_count)


def compute_subgroup_scores(run: Run, column: str, clips_by_id: Mapping[int, Clip]) -> list[SubgroupScore]:
    """Return the test accuracy for each value of a metadata column, omitting clips that have been deleted."""
    predictions = run.test.select_rows(np.isin(run.test.clip_ids, list(clips_by_id)))
    columns = collect_metadata_columns([clips_by_id[clip_id] for clip_id in predictions.clip_ids])
    values = columns.get(column, [""] * len(predictions))
    categories = np.array(_get_categories(column, values, _SUBGROUP_BIN_COUNT))
    scores = []
    for category in np.unique(categories):
        subgroup = predictions.select_rows(categories == category)
        name = f"{category}{_UNITS_BY_COLUMN.get(column, '')}" if category else "(none)"
        scores.append(SubgroupScore(name, subgroup.clip_count, compute_accuracy(subgroup)))
    return scores


def compute_run_group_vote(run: Run, clips_by_id: Mapping[int, Clip]) -> Estimate | None:
    """Return `compute_group_vote_accuracy` for the test clips, with their current groups."""
    groups = [(clip and clip.group) or "" for clip in map(clips_by_id.get, run.test.clip_ids)]
    return compute_group_vote_accuracy(run.test, np.array(groups))


def _score_category_classifier(categories: Sequence[str], targets: np.ndarray) -> float:
    """Return the leave-one-out balanced accuracy of a class-weighted vote among the clips of each category."""
    class_weights = 1 / np.bincount(targets).clip(1)
    counts_by_category: dict[str, Counter[int]] = defaultdict(Counter)
    for category, target in zip(categories, targets.tolist(), strict=True):
        counts_by_category[category][target] += 1
    recall_sum = 0.0
    for class_counts in counts_by_category.values():
        votes = sorted(
            (count * class_weights[target] for target, count in class_counts.items()), reverse=True
        )
        votes.append(0.0)
        for target, count in class_counts.items():
            vote = count * class_weights[target]
            best_other_vote = votes[1] if vote == votes[0] else votes[0]
            if (count - 1) * class_weights[target] > best_other_vote:
                recall_sum += vote
    return recall_sum / len(np.unique(targets))


def _get_metadata_advice(run: Run, column: str) -> str:
    if column != GROUP_COLUMN:
        return (
            f"The model may be hearing the {column}. Add clips so that all labels cover the same range of it."
        )
    if run.overlap_counts["group"]:
        return "The model may only recognise who or what it is. Use a split that keeps groups apart."
    return "The split keeps groups apart, so the score holds; but more groups will help, not more clips of these."


def _find_predictive_metadata(run: Run, clips_by_id: Mapping[int, Clip]) -> Iterator[Finding]:
    is_present = np.isin(run.clip_arrays["id"], list(clips_by_id))
    targets = run.clip_arrays["truth"][is_present]
    class_count = len(np.unique(targets))
    if class_count < 2:
        return
    chance = 1 / class_count
    # These are already reported with the score.
    confounder_names = {confounder.name for confounder in run.confounders or ()}
    clips = [clips_by_id[clip_id] for clip_id in run.clip_arrays["id"][is_present]]
    for column, values in collect_metadata_columns(clips).items():
        if column in confounder_names:
            continue
        accuracy = _score_category_classifier(_get_categories(column, values, max(4, class_count)), targets)
        if accuracy >= chance + _MIN_METADATA_GAIN * (1 - chance):
            yield Finding(
                code="predictive_group" if column == GROUP_COLUMN else "predictive_metadata",
                text=f"The {column} alone predicts the label {accuracy:.0%} of the time, without listening.",
                next_step=_get_metadata_advice(run, column),
            )


def _find_underrepresented_labels(run: Run) -> Iterator[Finding]:
    labels = np.array(run.labels)
    training_counts = np.bincount(run.clip_arrays["truth"][run.clip_arrays["learnt"]], minlength=len(labels))
    test_counts = np.bincount(run.test.targets, minlength=len(labels))
    if untrained_labels := labels[(training_counts == 0) & (test_counts > 0)].tolist():
        yield Finding(
            code="no_training_clips",
            text=f"No training clip is {format_quoted_list(untrained_labels, 6)}, so it is never the answer.",
            next_step="Add clips of it, or make a new split.",
        )
    if untested_labels := labels[(test_counts == 0) & (training_counts > 0)].tolist():
        yield Finding(
            code="no_test_clips",
            text=f"No test clip is {format_quoted_list(untested_labels, 6)}, so the score says nothing about it.",
            next_step="Add clips of it from another speaker or source, then make a new split.",
        )
    if scarce_labels := labels[(training_counts > 0) & (training_counts < MIN_TRAINING_CLIP_COUNT)].tolist():
        yield Finding(
            code="few_training_clips",
            text=f"There are fewer than {MIN_TRAINING_CLIP_COUNT} training clips of "
            f"{format_quoted_list(scarce_labels, 6)}.",
            next_step="Record more of these first.",
        )


def _find_most_confused_pair(run: Run) -> Iterator[Finding]:
    confusion_matrix = compute_confusion_matrix(run.test)
    pair_counts = np.triu(confusion_matrix + confusion_matrix.T, 1)
    if pair_counts.max() >= 2 * run.test.repeat_count:
        first_class, second_class = np.unravel_index(pair_counts.argmax(), pair_counts.shape)
        yield Finding(
            code="confused_labels",
            text=f"“{run.labels[first_class]}” and “{run.labels[second_class]}” are confused most: "
            f"{pair_counts.max() / pair_counts.sum():.0%} of the mistakes.",
            next_step="Listen to those clips. Add more of both, or merge the labels if they really sound alike.",
        )


def _find_overfitting(run: Run) -> Iterator[Finding]:
    if run.train_accuracy - run.accuracy.value > _MAX_GENERALIZATION_GAP:
        yield Finding(
            code="overfitting",
            text=f"It gets {run.train_accuracy:.0%} of its training clips right but {run.accuracy.value:.0%} of "
            "the test clips: it has learnt details that don't carry over (overfitting).",
            next_step="Add clips from more speakers or sources, or try another method.",
        )


def list_findings(run: Run, clips_by_id: Mapping[int, Clip]) -> list[Finding]:
    """Return the findings about `run`, given the current clips of its corpus."""
    return [
        *_find_underrepresented_labels(run),
        *_find_most_confused_pair(run),
        *_find_overfitting(run),
        *_find_predictive_metadata(run, clips_by_id),
    ]
