"""Rybin's normal-transform classifier, the first stage of the cascade."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState, compute_class_means
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.rybin_metrics import compute_transform_coefficients
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet


@register
@dataclass(frozen=True, kw_only=True)
class NormalTransformClassifier(Classifier):
    """The label whose mean points most nearly the same way as the clip: Rybin's quick test."""

    name: ClassVar[str] = "normal-transform"

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        rows, targets, _ = training_set.stack_rows()
        return {"means": compute_class_means(rows, targets, training_set.class_count)}

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        return -np.log(compute_transform_coefficients(rows, state["means"]) + 1e-3)
