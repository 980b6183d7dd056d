"""Stratified assignment of whole clusters to subsets.

Unlike scikit-learn's `StratifiedGroupKFold`, it supports unequal subset sizes and fixed assignments.
"""

from collections.abc import Sequence

import numpy as np

from earmark.core.evaluation.clusters import count_classes_by_cluster

UNASSIGNED = -1
_ATTEMPT_COUNT = 8
_MAX_RETRIED_CLUSTER_COUNT = 200  # With more clusters than this, the first attempt is already balanced.


def _sum_by_subset(cluster_rows: np.ndarray, assignment: np.ndarray, subset_count: int) -> np.ndarray:
    """Return the sums (n_subsets, n_classes) of `cluster_rows` (n_clusters, n_classes) in each subset."""
    return np.stack([cluster_rows[assignment == subset].sum(axis=0) for subset in range(subset_count)])


def _assign_greedily(
    class_fractions: np.ndarray,
    subset_fractions: np.ndarray,
    initial_assignment: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """Assign each cluster in `order` to the subset with the largest deficit of its classes."""
    assignment = initial_assignment.copy()
    loads = _sum_by_subset(class_fractions, assignment, len(subset_fractions)) / subset_fractions[:, None]
    self_costs = np.einsum("ij,ij->i", class_fractions, class_fractions)[:, None] / (2 * subset_fractions)
    # Ties go to the least loaded subset; otherwise every rare class would go to the first.
    tie_breakers = loads.sum(axis=1) * 1e-12
    for cluster in order:
        subset = (loads @ class_fractions[cluster] + self_costs[cluster] + tie_breakers).argmin()
        assignment[cluster] = subset
        loads[subset] += class_fractions[cluster] / subset_fractions[subset]
        tie_breakers[subset] += 1e-12 / subset_fractions[subset]
    return assignment


def _fill_missing_classes(
    assignment: np.ndarray, class_fractions: np.ndarray, subset_count: int, movable_clusters: np.ndarray
) -> None:
    """Move clusters in place to subsets that lack a class, unless the source subset would then lack one."""
    has_class = class_fractions > 0
    cluster_counts = _sum_by_subset(has_class, assignment, subset_count)
    for subset, target in np.argwhere(cluster_counts == 0):
        candidates = [
            cluster
            for cluster in movable_clusters[has_class[movable_clusters, target]]
            if (cluster_counts[assignment[cluster]][has_class[cluster]] > 1).all()
        ]
        if candidates and not cluster_counts[subset, target]:
            smallest_cluster = min(candidates, key=lambda cluster: class_fractions[cluster].sum())
            cluster_counts[assignment[smallest_cluster]] -= has_class[smallest_cluster]
            cluster_counts[subset] += has_class[smallest_cluster]
            assignment[smallest_cluster] = subset


def assign_stratified_clusters(
    cluster_ids: np.ndarray,
    targets: np.ndarray,
    fractions: Sequence[float],
    seed: int,
    fixed_subsets: np.ndarray | None = None,
) -> np.ndarray:
    """Return a subset index for each clip, (n_clips,), dividing each class approximately by `fractions`.

    Args:
        cluster_ids: (n_clips,), non-negative. The clips of a cluster go to one subset.
        targets: (n_clips,), class indices.
        fractions: The size of each subset; they sum to 1.
        fixed_subsets: (n_clips,), a subset index or `UNASSIGNED`. An assigned clip keeps its subset, and the
            unassigned clips of its cluster join it.
    """
    counts = count_classes_by_cluster(cluster_ids, targets)
    class_fractions = counts / np.maximum(counts.sum(axis=0), 1)
    subset_fractions = np.array(fractions, float)
    if fixed_subsets is None:
        fixed_subsets = np.full(len(cluster_ids), UNASSIGNED)
    is_fixed = fixed_subsets != UNASSIGNED
    initial_assignment = np.full(len(counts), UNASSIGNED)
    initial_assignment[cluster_ids[is_fixed]] = fixed_subsets[is_fixed]

    def compute_imbalance(assignment: np.ndarray) -> float:
        actual_fractions = _sum_by_subset(class_fractions, assignment, len(fractions))
        squared_error = ((actual_fractions - subset_fractions[:, None]) ** 2).sum()
        return float(np.round(squared_error + (actual_fractions == 0).sum(), 9))

    rng = np.random.default_rng(seed)
    assignments = []
    for _ in range(_ATTEMPT_COUNT if len(counts) <= _MAX_RETRIED_CLUSTER_COUNT else 1):
        order = rng.permutation(np.flatnonzero(initial_assignment == UNASSIGNED))
        assignment = _assign_greedily(class_fractions, subset_fractions, initial_assignment, order)
        _fill_missing_classes(assignment, class_fractions, len(fractions), order)
        assignments.append(assignment)
    return np.where(is_fixed, fixed_subsets, min(assignments, key=compute_imbalance)[cluster_ids])
