"""Classification and calibration metrics of a `PredictionSet`, with cluster-aware confidence intervals.

The confusion matrix, F1 score and reliability curve are computed here, and tested against scikit-learn,
because `sklearn.metrics` is slow to import and the intervals need counts for each cluster.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from sklearn.metrics import roc_curve

from earmark.core.evaluation.clusters import MAX_RARE_CLIP_COUNT
from earmark.core.evaluation.confidence_intervals import (
    UNDEFINED_ESTIMATE,
    Estimate,
    add_between_cluster_variance,
    average_estimates,
    compute_cluster_half_width,
    divide_or_nan,
    estimate_from_jackknife,
    estimate_proportion,
    is_single_cluster,
)
from earmark.core.evaluation.predictions import PredictionSet

IMBALANCE_RATIO = 2  # Largest over smallest class size, from which balanced accuracy is the primary score.

# From the counts of true positives, targets and predictions to a score for each class.
type _ClassScore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
# From predictions and a mask (n_classes,) to a score over the masked classes.
type _MaskedMetric = Callable[[PredictionSet, np.ndarray], Estimate]


def _estimate_row_mean(predictions: PredictionSet, is_success: np.ndarray) -> Estimate:
    return estimate_proportion(is_success, predictions.cluster_ids, predictions.clip_ids)


def _count_targets(predictions: PredictionSet) -> np.ndarray:
    return np.bincount(predictions.targets, minlength=predictions.class_count)


def compute_confusion_matrix(predictions: PredictionSet) -> np.ndarray:
    """Return the counts, (n_classes, n_classes), with targets in rows and predicted classes in columns."""
    class_count = predictions.class_count
    cell_indices = predictions.targets * class_count + predictions.predicted_classes
    return np.bincount(cell_indices, minlength=class_count**2).reshape(class_count, class_count)


def compute_accuracy(predictions: PredictionSet) -> Estimate:
    """Return the accuracy of any subset of rows. For a whole test set, use `estimate_overall_accuracy`."""
    return _estimate_row_mean(predictions, predictions.is_correct)


def compute_recall(
    predictions: PredictionSet, target: int, is_accepted: np.ndarray | None = None
) -> Estimate:
    """Return the recall of class `target`. Rows that are false in `is_accepted`, (n_rows,), count as misses."""
    rows = predictions.targets == target
    is_hit = predictions.is_correct if is_accepted is None else predictions.is_correct & is_accepted
    return estimate_proportion(is_hit[rows], predictions.cluster_ids[rows], predictions.clip_ids[rows])


def compute_precision(predictions: PredictionSet, target: int) -> Estimate:
    """Return the precision of class `target`."""
    return compute_accuracy(predictions.select_rows(predictions.predicted_classes == target))


def is_imbalanced(targets: np.ndarray) -> bool:
    """Return whether the largest class is at least `IMBALANCE_RATIO` times the size of the smallest."""
    counts = np.unique(targets, return_counts=True)[1]
    return bool(counts.max() >= IMBALANCE_RATIO * counts.min())


def find_rare_labels(predictions: PredictionSet) -> np.ndarray:
    """Return a mask (n_classes,) of the tested classes with very few clips, and far fewer than another."""
    counts = _count_targets(predictions.select_first_rows())
    return (counts > 0) & (counts <= MAX_RARE_CLIP_COUNT) & (IMBALANCE_RATIO * counts <= counts.max())


def _estimate_masked_accuracy(predictions: PredictionSet, class_mask: np.ndarray) -> Estimate:
    return compute_accuracy(predictions.select_rows(class_mask[predictions.targets]))


def _compute_class_recalls(hit_counts: np.ndarray, target_counts: np.ndarray, _: np.ndarray) -> np.ndarray:
    return divide_or_nan(hit_counts, target_counts)


def _compute_class_f1_scores(
    hit_counts: np.ndarray, target_counts: np.ndarray, predicted_counts: np.ndarray
) -> np.ndarray:
    return divide_or_nan(2 * hit_counts, target_counts + predicted_counts)


def _estimate_macro_average(
    compute_scores: _ClassScore, predictions: PredictionSet, class_mask: np.ndarray
) -> Estimate:
    """Return the unweighted mean of `compute_scores` over the classes in `class_mask`."""
    cluster_indices = np.unique(predictions.cluster_ids, return_inverse=True)[1]
    counts = np.zeros((3, cluster_indices.max() + 1, predictions.class_count), np.float32)
    np.add.at(counts[0], (cluster_indices, predictions.targets), predictions.is_correct)
    np.add.at(counts[1], (cluster_indices, predictions.targets), 1)
    np.add.at(counts[2], (cluster_indices, predictions.predicted_classes), 1)
    counts = counts[:, :, class_mask]
    totals = counts.sum(axis=1, dtype=float)
    scores = compute_scores(*totals)
    jackknife_scores = compute_scores(*(totals[:, None] - counts[:, counts[1].any(axis=1)]))
    jackknife_scores = np.where(np.isnan(jackknife_scores), scores, jackknife_scores)
    # Small classes have the same weight as large ones, so the effective sample size is below the clip count.
    effective_count = (
        class_mask.sum() ** 2 / (1 / totals[1]).sum() * predictions.clip_count / len(predictions)
    )
    return estimate_from_jackknife(float(scores.mean()), jackknife_scores.mean(axis=1), effective_count)


def _estimate_for_new_clusters(
    metric: _MaskedMetric, predictions: PredictionSet, class_mask: np.ndarray, held_out: PredictionSet | None
) -> Estimate:
    """Return `metric` over `class_mask`. For a single cluster, `held_out` gives the between-cluster variance."""
    if held_out is not None and is_single_cluster(predictions.cluster_ids[class_mask[predictions.targets]]):
        held_out = held_out.select_rows(class_mask[held_out.targets])
        half_width = compute_cluster_half_width(held_out.is_correct, held_out.cluster_ids)
        if half_width is not None:
            pooled = replace(predictions, cluster_ids=np.zeros_like(predictions.cluster_ids))
            return add_between_cluster_variance(metric(pooled, class_mask), half_width)
    return metric(predictions, class_mask)


def _estimate_by_stratum(
    metric: _MaskedMetric,
    predictions: PredictionSet,
    class_weights: np.ndarray,
    held_out: PredictionSet | None,
) -> Estimate:
    """Estimate rare and other classes separately, so that a rare one widens the interval only by its weight."""
    is_rare = find_rare_labels(predictions)
    is_common = (class_weights > 0) & ~is_rare
    estimates = [_estimate_for_new_clusters(metric, predictions, is_common, held_out)]
    if is_rare.any():
        estimates.append(metric(predictions, is_rare))
    return average_estimates(estimates, [class_weights[is_common].sum(), class_weights[is_rare].sum()])


def estimate_overall_accuracy(predictions: PredictionSet, held_out: PredictionSet | None = None) -> Estimate:
    """Return the accuracy of a whole test set.

    Args:
        held_out: Predictions on held-out training clips. If the test set is a single cluster, the variance
            between their clusters widens the interval.
    """
    return _estimate_by_stratum(_estimate_masked_accuracy, predictions, _count_targets(predictions), held_out)


def compute_balanced_accuracy(predictions: PredictionSet, held_out: PredictionSet | None = None) -> Estimate:
    """Return the mean recall of the tested classes. For `held_out`, see `estimate_overall_accuracy`."""
    metric = partial(_estimate_macro_average, _compute_class_recalls)
    return _estimate_by_stratum(metric, predictions, _count_targets(predictions) > 0, held_out)


def compute_macro_f1(predictions: PredictionSet, held_out: PredictionSet | None = None) -> Estimate:
    """Return the mean F1 score of the tested classes. For `held_out`, see `estimate_overall_accuracy`."""
    metric = partial(_estimate_macro_average, _compute_class_f1_scores)
    return _estimate_by_stratum(metric, predictions, _count_targets(predictions) > 0, held_out)


def compute_selection_score(held_out: PredictionSet) -> Estimate:
    """Return the model selection criterion: balanced accuracy on held-out training clips, if there are any."""
    return compute_balanced_accuracy(held_out) if len(held_out) else UNDEFINED_ESTIMATE


def compute_roc(predictions: PredictionSet, positive_class: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and true positive rates of `positive_class` against the rest."""
    false_positive_rates, true_positive_rates, _ = roc_curve(
        predictions.targets == positive_class, predictions.probabilities[:, positive_class]
    )
    return false_positive_rates, true_positive_rates


def estimate_auc(predictions: PredictionSet, positive_class: int) -> Estimate:
    """Return the area under the ROC curve of `positive_class` against the rest. Both must have rows."""
    scores = predictions.probabilities[:, positive_class]
    is_positive = predictions.targets == positive_class
    # DeLong's placement values: the fraction of the opposite class that each row is correctly ordered against.
    placements = np.zeros(len(scores))
    for mask in (is_positive, ~is_positive):
        opposite_scores = np.sort(scores[~mask])
        lower_ranks = np.searchsorted(opposite_scores, scores[mask], "left")
        upper_ranks = np.searchsorted(opposite_scores, scores[mask], "right")
        placements[mask] = (lower_ranks + upper_ranks) / (2 * len(opposite_scores))
    placements[~is_positive] = 1 - placements[~is_positive]
    auc = float(placements[is_positive].mean())
    influences = (placements - auc) / np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    cluster_influences = np.bincount(np.unique(predictions.cluster_ids, return_inverse=True)[1], influences)
    cluster_count = len(cluster_influences)
    jackknife_values = auc - cluster_influences * cluster_count / max(cluster_count - 1, 1)
    minority_count = min(len(np.unique(predictions.clip_ids[mask])) for mask in (is_positive, ~is_positive))
    return estimate_from_jackknife(auc, jackknife_values, 2 * minority_count)


@dataclass(frozen=True, kw_only=True)
class BinaryScores:
    """Scores of one class against the rest, from the most probable class and before any threshold."""

    sensitivity: Estimate
    specificity: Estimate
    auc: Estimate


def compute_binary_scores(predictions: PredictionSet, positive_class: int) -> BinaryScores | None:
    """Return the scores of `positive_class`; None unless it and another class were both tested."""
    is_positive = predictions.targets == positive_class
    if is_positive.all() or not is_positive.any():
        return None
    negatives = predictions.select_rows(~is_positive)
    return BinaryScores(
        sensitivity=compute_recall(predictions, positive_class),
        specificity=_estimate_row_mean(negatives, negatives.predicted_classes != positive_class),
        auc=estimate_auc(predictions, positive_class),
    )


def compute_group_vote_accuracy(predictions: PredictionSet, groups: np.ndarray) -> Estimate | None:
    """Return the accuracy over groups, each predicted by the sum of its probabilities.

    Args:
        groups: (n_rows,), group names; "" for none. The result is None unless every row has a group, there
            are at least two groups, and each has a single class.
    """
    group_names, group_indices = np.unique(groups, return_inverse=True)
    group_ids = np.arange(len(group_names))
    group_targets = [np.unique(predictions.targets[group_indices == group_id]) for group_id in group_ids]
    if "" in group_names or len(group_names) < 2 or any(len(targets) > 1 for targets in group_targets):
        return None
    votes = np.zeros((len(group_names), predictions.class_count))
    np.add.at(votes, group_indices, predictions.probabilities)
    return estimate_proportion(votes.argmax(axis=1) == np.concatenate(group_targets), group_ids, group_ids)


@dataclass(frozen=True, kw_only=True)
class AcceptanceMetrics:
    """The effect of an acceptance rule. `error`, `correct_count` and `error_count` cover accepted rows only."""

    coverage: Estimate
    error: Estimate
    correct_count: int
    error_count: int
    rejected_count: int


def compute_acceptance_metrics(predictions: PredictionSet, is_accepted: np.ndarray) -> AcceptanceMetrics:
    """Return the coverage and selective error of the mask `is_accepted`, (n_rows,)."""
    accepted = predictions.select_rows(is_accepted)
    return AcceptanceMetrics(
        coverage=_estimate_row_mean(predictions, is_accepted),
        error=_estimate_row_mean(accepted, ~accepted.is_correct),
        correct_count=int(accepted.is_correct.sum()),
        error_count=int((~accepted.is_correct).sum()),
        rejected_count=int((~is_accepted).sum()),
    )


def compute_dispersion_statistics(values: np.ndarray) -> dict[str, float]:
    """Return the statistics that Seemann's thesis tabulates, by display name; only the count if it is 0."""
    if len(values) == 0:
        return {"count": 0}
    quantile_names = ("minimum", "lower quartile", "median", "upper quartile", "maximum")
    quantiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
    return {
        "count": len(values),
        "mean": float(values.mean()),
        "deviation": float(values.std(ddof=1)) if len(values) > 1 else 0.0,
        **dict(zip(quantile_names, quantiles, strict=True)),
    }


class ReliabilityCurve(NamedTuple):
    """Statistics of the non-empty confidence bins. All arrays are (n_bins,)."""

    mean_confidences: np.ndarray
    accuracies: np.ndarray
    counts: np.ndarray


def compute_reliability_curve(
    confidence: np.ndarray, is_correct: np.ndarray, bin_count: int = 10
) -> ReliabilityCurve:
    """Return accuracy against confidence in bins of equal width. Both arrays are (n_rows,)."""
    bin_indices = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    counts = np.bincount(bin_indices, minlength=bin_count)
    is_occupied = counts > 0
    counts = counts[is_occupied]
    return ReliabilityCurve(
        mean_confidences=np.bincount(bin_indices, confidence, bin_count)[is_occupied] / counts,
        accuracies=np.bincount(bin_indices, is_correct, bin_count)[is_occupied] / counts,
        counts=counts,
    )


def compute_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error over ten bins, in [0, 1]. Both arrays are (n_rows,)."""
    curve = compute_reliability_curve(confidence, is_correct)
    return float(np.abs(curve.mean_confidences - curve.accuracies) @ curve.counts / curve.counts.sum())
