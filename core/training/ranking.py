"""Ranking of comparable runs, and paired significance tests between them."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
lazy from scipy.special import stdtr

from earmark.core.arrays import compute_balanced_weights
from earmark.core.evaluation.confidence_intervals import Estimate, compute_paired_p_value, is_single_cluster
from earmark.core.evaluation.metrics import (
    compute_balanced_accuracy,
    compute_selection_score,
    estimate_overall_accuracy,
)
from earmark.core.evaluation.predictions import FINAL_FOLD, PredictionSet
from earmark.core.frame_detection.operating_points import score_candidates
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True)
class PairedComparison:
    """Result of a paired significance test between two runs on the same test set.

    Attributes:
        score_difference: Score of the first run minus score of the second, in [-1, 1].
        p_value: Two-sided p-value for the null hypothesis `score_difference == 0`.
        is_single_cluster: Whether the test set is one cluster, to which the result is then limited.
        first_only_correct_ids: IDs of the clips that only the first run classified correctly.
        second_only_correct_ids: IDs of the clips that only the second run classified correctly.
        different_error_ids: IDs of the clips that both runs misclassified, with different labels.
    """

    first_run: Run
    second_run: Run
    score_difference: float
    p_value: float
    is_single_cluster: bool
    first_only_correct_ids: list[int]
    second_only_correct_ids: list[int]
    different_error_ids: list[int]

    @property
    def is_significant(self) -> bool:
        """Whether `p_value` is below `SIGNIFICANCE_LEVEL`."""
        return self.p_value < SIGNIFICANCE_LEVEL


def _compute_clip_accuracies(predictions: PredictionSet) -> np.ndarray:
    """Return the fraction of repeats in which each clip was classified correctly, sorted by clip ID."""
    clip_indices = np.unique(predictions.clip_ids, return_inverse=True)[1]
    return np.bincount(clip_indices, predictions.is_correct) / np.bincount(clip_indices)


def compare_runs(first_run: Run, second_run: Run) -> PairedComparison:
    """Compare two runs with the same `test_key`. The lists of clip IDs refer to the first repeat."""
    if first_run.test_key != second_run.test_key:
        raise ValueError(
            f"Runs {first_run.id} and {second_run.id} must have the same test_key to be compared."
        )
    first = first_run.test.select_first_rows()
    second = second_run.test.select_first_rows()
    differences = _compute_clip_accuracies(first_run.test) - _compute_clip_accuracies(second_run.test)
    if first_run.is_imbalanced:
        differences *= compute_balanced_weights(first.targets)
    is_disagreement = first.predicted_classes != second.predicted_classes
    return PairedComparison(
        first_run=first_run,
        second_run=second_run,
        score_difference=float(differences.mean()),
        p_value=compute_paired_p_value(differences, first.cluster_ids),
        is_single_cluster=is_single_cluster(first.cluster_ids),
        first_only_correct_ids=first.clip_ids[first.is_correct & ~second.is_correct].tolist(),
        second_only_correct_ids=first.clip_ids[second.is_correct & ~first.is_correct].tolist(),
        different_error_ids=first.clip_ids[~first.is_correct & ~second.is_correct & is_disagreement].tolist(),
    )


def _count_detector_outcomes(run: DetectorRun) -> np.ndarray:
    """Return the numerator and the denominator of the event F1 of each test recording, (2, n_recordings)."""
    counts = np.zeros((2, len(run.test.recordings)))
    for index, recording in enumerate(run.test.recordings):
        confidences, is_match = score_candidates([recording.references], [recording.candidates])
        is_detection = confidences >= run.test.threshold
        counts[:, index] = 2 * (is_match & is_detection).sum(), len(recording.references) + is_detection.sum()
    return counts


def compute_detector_p_value(first_run: DetectorRun, second_run: DetectorRun) -> float:
    """Return the two-sided p-value for equal event F1 of two runs with the same `test_key`.

    It is a jackknife t-test over clusters, bounded below by a sign test over them. One cluster gives 1.
    """
    cluster_ids = [recording.cluster_id for recording in first_run.test.recordings]
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
    cluster_count = len(set(cluster_ids))
    if cluster_count < 2:
        return 1.0
    scores = []
    for run in (first_run, second_run):
        counts = np.array([np.bincount(cluster_indices, row) for row in _count_detector_outcomes(run)])
        # The first column leaves out nothing, and each other column one cluster.
        numerators, denominators = counts.sum(axis=1, keepdims=True) - np.pad(counts, ((0, 0), (1, 0)))
        scores.append(numerators / np.maximum(denominators, 1))
    difference, *replicates = scores[0] - scores[1]
    standard_error = np.sqrt((cluster_count - 1) * np.var(replicates))
    p_value = 2 * stdtr(cluster_count - 1, -abs(difference) / max(standard_error, 1e-12))
    return max(float(p_value), 2.0 ** (1 - cluster_count))


def _score_on_common_clips(runs: Sequence[Run], fold_id: int) -> list[Estimate]:
    """Return each run's selection score inside a fold, on the clips that all of them held out there."""
    held_out_sets = [run.held_out.select_fold(fold_id) for run in runs]
    common_ids = reduce(np.intersect1d, [held_out.clip_ids for held_out in held_out_sets])
    return [
        compute_selection_score(held_out.select_rows(np.isin(held_out.clip_ids, common_ids)))
        for held_out in held_out_sets
    ]


def _estimate_nested_score(runs: Sequence[Run]) -> Estimate | None:
    """Return the test score of selecting among `runs` inside each fold; None if their folds differ."""
    selected_sets = []
    for fold_id in reduce(np.intersect1d, [run.test.fold_ids for run in runs]):
        test_sets = [run.test.select_fold(fold_id) for run in runs]
        if not all(np.array_equal(test.clip_ids, test_sets[0].clip_ids) for test in test_sets):
            return None
        scores = np.nan_to_num([score.value for score in _score_on_common_clips(runs, fold_id)])
        selected_sets.append(test_sets[scores.argmax()])
    metric = compute_balanced_accuracy if runs[0].is_imbalanced else estimate_overall_accuracy
    return metric(PredictionSet.concatenate(selected_sets))


@dataclass(frozen=True, eq=False, kw_only=True)
class ComparisonGroup:
    """Runs on the same test clips and labels, ranked by cross-validation inside the training clips.

    That score compares only runs with one `selection_key`, so runs with another key than the best come last.

    Attributes:
        runs: In ranking order.
        ranking_scores: By run ID, on the held-out clips common to the runs with that run's key.
        candidate_runs: Every stored run with the key of the best, whether in `runs` or not, oldest first.
    """

    runs: list[Run]
    ranking_scores: dict[int, Estimate]
    candidate_runs: list[Run]

    @property
    def best_run(self) -> Run:
        """The recommended run."""
        return self.runs[0]

    @property
    def candidate_count(self) -> int:
        """The number of recipes that the best was selected from, including those that searches discarded."""
        return sum(run.candidate_count for run in self.candidate_runs)

    @property
    def has_selection_bias(self) -> bool:
        """Whether the test clips contributed to selecting the best run, as they do in cross-validation."""
        return len(self.candidate_runs) > 1 and self.best_run.uses_folds

    @cached_property
    def nested_score(self) -> Estimate | None:
        """The test score without selection bias; None if there is no bias, or the runs' folds differ."""
        return _estimate_nested_score(self.candidate_runs) if self.has_selection_bias else None

    def is_comparable(self, run: Run) -> bool:
        """Return whether `run` was ranked against the best run by its score."""
        return run.selection_key == self.best_run.selection_key

    def with_target_error(self, target_error: float | None, per_label: bool | None = None) -> ComparisonGroup:
        """Return a copy with `Run.with_target_error` applied to each of `runs`."""
        return replace(self, runs=[run.with_target_error(target_error, per_label) for run in self.runs])


def _build_comparison_group(comparable_sets: Iterable[list[Run]], all_runs: Sequence[Run]) -> ComparisonGroup:
    scores: dict[int, Estimate] = {}
    ranked_runs = []
    for runs in comparable_sets:
        scores.update(zip((run.id for run in runs), _score_on_common_clips(runs, FINAL_FOLD), strict=True))
        ranked_runs += sorted(runs, key=lambda run: -np.nan_to_num(scores[run.id].value))
    best_run = ranked_runs[0]
    candidate_runs = [
        run
        for run in all_runs
        if run.test_key == best_run.test_key and run.selection_key == best_run.selection_key
    ]
    return ComparisonGroup(runs=ranked_runs, ranking_scores=scores, candidate_runs=candidate_runs)


def rank_runs(
    runs: Sequence[Run], all_runs: Sequence[Run], stale_ids: Container[int]
) -> list[ComparisonGroup]:
    """Group `runs` by test set and rank each group. Groups with a current run come first, newest first.

    Args:
        all_runs: Every stored run, oldest first; omitted runs also count as candidates.
        stale_ids: IDs of the runs whose clips have changed since training.
    """
    runs_by_key: dict[str, dict[Hashable, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: (run.id in stale_ids, -run.id)):
        runs_by_key[run.test_key][run.selection_key].append(run)
    return [
        _build_comparison_group(runs_by_selection_key.values(), all_runs)
        for runs_by_selection_key in runs_by_key.values()
    ]
