"""Rybin's correlation classifier, the second stage of the cascade."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.normal_transform import NormalTransformClassifier
from earmark.core.components.classifiers.rybin_metrics import compute_covariance_factor, compute_discriminant
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet


@register
@dataclass(frozen=True, kw_only=True)
class CorrelationClassifier(Classifier):
    """The label whose usual ways of varying best explain how the clip differs from its mean: Rybin's slow test."""

    name: ClassVar[str] = "correlation"

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        rows, targets, _ = training_set.stack_rows()
        factors = {
            f"factor{target}": compute_covariance_factor(rows[targets == target])
            for target in np.unique(targets)
        }
        return NormalTransformClassifier().fit(training_set, context) | factors

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        zero_factor = np.zeros((1, rows.shape[1]))  # For a class without training clips.
        discriminants = [
            compute_discriminant(rows, mean, state.get(f"factor{target}", zero_factor))
            for target, mean in enumerate(state["means"])
        ]
        return -0.5 * np.log(np.column_stack(discriminants) + 1e-9)
