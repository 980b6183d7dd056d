"""Diagnostics of a test set whose composition limits what its score shows."""

from collections.abc import Iterator, Sequence

import numpy as np

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.confidence_intervals import is_single_cluster
from earmark.core.evaluation.metrics import find_rare_labels
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.text import format_quoted_list


def _list_untrained_classes(predictions: PredictionSet) -> set[int]:
    """Return the classes that were tested in a fold whose model lacked them, and so gave them probability 0."""
    classes = set()
    for fold in map(predictions.select_fold, np.unique(predictions.fold_ids)):
        classes |= {target for target in np.unique(fold.targets) if not fold.probabilities[:, target].any()}
    return classes


def diagnose_test_set(predictions: PredictionSet, labels: Sequence[str]) -> Iterator[Diagnostic]:
    """Yield notes on untrained labels, rare labels, and a test set that is a single cluster."""
    if untrained_labels := sorted(labels[target] for target in _list_untrained_classes(predictions)):
        message = (
            f"{format_quoted_list(untrained_labels, 8)} had no training clip when tested, which lowers the "
            "score. Add clips from another source."
        )
        yield Diagnostic("unlearnt_labels", Severity.NOTE, message)
    is_rare = find_rare_labels(predictions)
    if rare_labels := [labels[target] for target in np.flatnonzero(is_rare)]:
        message = (
            f"Very few test clips are {format_quoted_list(rare_labels, 8)}, so the score says little about "
            "those. Add more clips of them."
        )
        yield Diagnostic("rare_labels", Severity.NOTE, message)
    if is_single_cluster(predictions.cluster_ids[~is_rare[predictions.targets]]):
        quantifier = "All" if predictions.cluster_count == 1 else "Most"
        message = f"{quantifier} test clips come from one group or take, so the range is rough. Folds would tell more."
        yield Diagnostic("single_test_cluster", Severity.NOTE, message)
