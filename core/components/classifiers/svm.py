"""One-versus-rest support vector machines, fitted by scikit-learn and stored as plain arrays."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, override

import numpy as np
lazy from sklearn.metrics.pairwise import pairwise_kernels
lazy from sklearn.svm import SVC, LinearSVC

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.scaling import Scaling, apply_scaling, fit_scaling
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet


@register
@dataclass(frozen=True, kw_only=True)
class SvmClassifier(Classifier):
    """A support vector machine for each label, against all the others."""

    name: ClassVar[str] = "svm"
    kernel: Annotated[
        Literal["linear", "sigmoid", "rbf"], Param(help="The shape that a boundary may take.")
    ] = "linear"
    cost: Annotated[
        float,
        Param(
            min=1e-4,
            max=1e4,
            sweep=(0.01, 0.1, 1, 10),
            help="C: higher fits the training clips more tightly.",
        ),
    ] = 1.0
    gamma: Annotated[
        float,
        Param(
            min=1e-3,
            max=100,
            advanced=True,
            help="Scale of the sigmoid and rbf kernels, over the feature count.",
        ),
    ] = 0.3
    scaling: Scaling = "standard"

    @override
    def stores_training_examples(self) -> bool:
        return self.kernel != "linear"

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        state = fit_scaling(self.scaling, training_set)
        rows, targets, row_weights = training_set.stack_rows()
        rows = apply_scaling(state, rows)
        row_count, feature_count = rows.shape
        is_linear = self.kernel == "linear"
        coefficients = np.zeros((feature_count if is_linear else row_count, training_set.class_count))
        biases = np.full(training_set.class_count, -1.0)
        for target in np.unique(targets):
            context.callback.report_progress("Learning", target, training_set.class_count)
            if is_linear:
                estimator = LinearSVC(C=self.cost, dual=False)
                estimator.fit(rows, targets == target, row_weights)
                coefficients[:, target] = estimator.coef_[0]
            else:
                estimator = SVC(C=self.cost, kernel=self.kernel, gamma=self.gamma / feature_count, coef0=0)
                estimator.fit(rows, targets == target, row_weights)
                coefficients[estimator.support_, target] = estimator.dual_coef_[0]
            biases[target] = estimator.intercept_[0]
        if is_linear:
            return state | {"coefficients": coefficients, "bias": biases}
        is_support = coefficients.any(axis=1)
        return state | {"coefficients": coefficients[is_support], "bias": biases, "support": rows[is_support]}

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        inputs = apply_scaling(state, rows).astype(float)
        if self.kernel != "linear":
            gamma = self.gamma / rows.shape[1]
            inputs = pairwise_kernels(
                inputs, state["support"], self.kernel, filter_params=True, gamma=gamma, coef0=0
            )
        return inputs @ state["coefficients"] + state["bias"]
