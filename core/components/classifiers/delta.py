"""A linear classifier fitted by the delta rule."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.epochs import Epochs
from earmark.core.components.classifiers.linear_base import LinearClassifier
from earmark.core.components.classifiers.scaling import Scaling
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet


@register
@dataclass(frozen=True, kw_only=True)
class DeltaClassifier(LinearClassifier):
    """A linear perceptron that learns by the delta (least mean squares) rule."""

    name: ClassVar[str] = "delta"
    uses_softmax: ClassVar[bool] = False
    scaling: Scaling = "range"
    rate: Annotated[
        float,
        Param(
            min=1e-6, max=10, sweep=(0.001, 0.003, 0.01), help="Step size. Too high, and learning diverges."
        ),
    ] = 0.01
    epochs: Epochs = 500

    @property
    @override
    def is_resumable(self) -> bool:
        return True

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        return self.fit_sgd(training_set, context, self.rate, self.epochs)

    @override
    def compute_outputs(self, scores: np.ndarray) -> np.ndarray:
        return scores
