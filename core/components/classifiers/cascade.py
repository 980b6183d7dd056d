"""Rybin's cascade of the normal-transform and correlation classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState, compute_class_means
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.correlation import CorrelationClassifier
from earmark.core.components.classifiers.normal_transform import NormalTransformClassifier
from earmark.core.components.classifiers.rybin_metrics import (
    DEFER_ZONE,
    REJECT_ZONE,
    assign_zones,
    compute_transform_coefficients,
    split_true_and_rival_coefficients,
)
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import (
    FitContext,
    TrainingSet,
    compute_variant_means,
    iterate_variant_means,
)

_FOLD_COUNT = 10


def _assign_folds(training_set: TrainingSet) -> np.ndarray:
    """Return a fold for each clip: by cluster if every class then spans two folds, and otherwise by clip."""
    targets = training_set.targets
    fold_ids = np.unique(training_set.cluster_ids, return_inverse=True)[1] % _FOLD_COUNT
    if all(len(set(fold_ids[targets == target])) >= 2 for target in set(targets)):
        return fold_ids
    return np.argsort(np.argsort(targets, kind="stable")) % _FOLD_COUNT


def _compute_held_out_coefficients(training_set: TrainingSet, rows: np.ndarray) -> np.ndarray:
    """Return the transform coefficients (n_clips, n_labels) of `rows` against the other folds' class means."""
    fold_ids = _assign_folds(training_set)
    coefficients = np.zeros((len(training_set), training_set.class_count))
    for fold_id in np.unique(fold_ids):
        is_held_out = fold_ids == fold_id
        means = compute_class_means(
            rows[~is_held_out], training_set.targets[~is_held_out], training_set.class_count
        )
        coefficients[is_held_out] = compute_transform_coefficients(rows[is_held_out], means)
    return coefficients


def _compute_zones(state: FittedState, rows: np.ndarray) -> np.ndarray:
    coefficients = compute_transform_coefficients(rows, state["means"])
    return assign_zones(coefficients.min(axis=1), *state["limits"])


@register
@dataclass(frozen=True, kw_only=True)
class CascadeClassifier(Classifier):
    """Rybin's three zones: the quick test accepts or rejects the clear cases, and the slow test decides the rest."""

    name: ClassVar[str] = "cascade"
    tolerance: Annotated[
        float,
        Param(
            min=0,
            max=0.5,
            sweep=(0.01, 0.03, 0.1),
            help="Share of held-out clips that each threshold may get wrong.",
        ),
    ] = 0.02

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        rows = compute_variant_means(training_set.features)
        coefficients = _compute_held_out_coefficients(training_set, rows)
        true_coefficients, rival_coefficients = split_true_and_rival_coefficients(
            coefficients, training_set.targets
        )
        limits = np.sort(
            [
                np.quantile(rival_coefficients, self.tolerance),
                np.quantile(true_coefficients, 1 - self.tolerance),
            ]
        )
        state = CorrelationClassifier().fit(training_set, context)
        # The shift aligns the scores of the two stages, so that one novelty limit applies to both.
        first_stage_maxima = NormalTransformClassifier().score_rows(state, rows).max(axis=1)
        second_stage_maxima = CorrelationClassifier().score_rows(state, rows).max(axis=1)
        shift = np.median(first_stage_maxima - second_stage_maxima)
        return state | {"limits": limits, "shift": np.array(shift)}

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        scores = NormalTransformClassifier().score_rows(state, rows)
        is_deferred = _compute_zones(state, rows) == DEFER_ZONE
        scores[is_deferred] = CorrelationClassifier().score_rows(state, rows[is_deferred]) + state["shift"]
        return scores

    @override
    def compute_rejection_mask(self, state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
        zones = np.concatenate([_compute_zones(state, rows) for rows in iterate_variant_means(features)])
        return zones == REJECT_ZONE

    @override
    def compute_artifacts(
        self, state: FittedState, features: Sequence[np.ndarray], targets: np.ndarray
    ) -> FittedState:
        coefficients = np.concatenate(
            [compute_transform_coefficients(rows, state["means"]) for rows in iterate_variant_means(features)]
        )
        true_coefficients, rival_coefficients = split_true_and_rival_coefficients(coefficients, targets)
        return {
            "own": true_coefficients,
            "other": rival_coefficients,
            "zone": assign_zones(coefficients.min(axis=1), *state["limits"]),
            "limits": state["limits"][None],
        }

    @override
    def summarize_artifacts(self, artifacts: FittedState) -> dict[str, float]:
        if "zone" not in artifacts:
            return {}
        return {"deferred": float(np.mean(artifacts["zone"] == DEFER_ZONE))}
