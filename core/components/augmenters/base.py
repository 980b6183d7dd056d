"""The augmenter role."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from earmark.core.arrays import FittedState
from earmark.core.components.base import Component
from earmark.core.components.extractors.base import FeatureKind
from earmark.core.components.training_data import FitContext, TrainingSet


@dataclass(frozen=True, kw_only=True)
class Augmenter(Component, ABC):
    """Generates synthetic features from the training clips of one fold."""

    role: ClassVar[str] = "augmenter"
    input_kind: ClassVar[FeatureKind] = "vector"
    is_slow: ClassVar[bool] = False  # Whether `augment` trains a network, so that folds are not repeated.

    @abstractmethod
    def augment(self, training_set: TrainingSet, context: FitContext) -> tuple[TrainingSet, FittedState]:
        """Return `training_set` with synthetic clips appended, and artifacts that illustrate them."""
