"""The classifier role."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.base import Component
from earmark.core.components.classifiers.epochs import CurveOutputs
from earmark.core.components.extractors.base import FeatureKind
from earmark.core.components.training_data import FitContext, TrainingSet, iterate_variant_means
from earmark.core.tracing.dispatch import get_namespace
from earmark.core.tracing.primitives import compute_softmax


@dataclass(frozen=True, kw_only=True)
class Classifier(Component, ABC):
    """Fits a state of plain arrays, and scores features with it. The state's keys are stored in model files."""

    role: ClassVar[str] = "classifier"
    input_kind: ClassVar[FeatureKind] = "vector"

    @property
    def is_slow(self) -> bool:
        """Whether a fit takes minutes, so that calibration holds out a quarter of the clips instead of each fold."""
        return False

    @property
    def is_resumable(self) -> bool:
        """Whether `fit` can continue from `FitContext.resume_state` to a larger number of `epochs`."""
        return False

    @property
    def releases_gil(self) -> bool:
        """Whether fitting and scoring mostly run without the GIL, so that inner folds are faster in threads."""
        return False

    @abstractmethod
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        """Return the state fitted to `training_set`."""

    @abstractmethod
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        """Return uncalibrated scores (n_rows, n_labels). A higher score means a more probable class."""

    def score_clips(self, state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
        """Return scores (n_clips, n_labels). Variants are averaged before scoring if vectors, otherwise after."""
        xp = get_namespace(features[0])
        if self.input_kind == "vector":
            return xp.concat([self.score_rows(state, rows) for rows in iterate_variant_means(features)])
        return xp.stack([self.score_rows(state, rows).mean(axis=0) for rows in features])

    def fit_with_held_out(
        self, training_set: TrainingSet, fold_ids: np.ndarray, context: FitContext
    ) -> tuple[FittedState, np.ndarray] | None:
        """Return the state fitted to all clips, and the out-of-fold scores (n_clips, n_labels).

        A classifier overrides this if it can do so faster than by one fit per fold; otherwise it returns None.
        Clips whose entry in `fold_ids` is -1 are never held out.
        """
        return None

    def compute_rejection_mask(self, state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
        """Return which clips, (n_clips,), a rule specific to this classifier rejects."""
        return np.zeros(len(features), bool)

    def compute_artifacts(
        self, state: FittedState, features: Sequence[np.ndarray], targets: np.ndarray
    ) -> FittedState:
        """Return diagnostic arrays about the test clips, for a figure specific to this classifier."""
        return {}

    def stores_training_examples(self) -> bool:
        """Return whether the fitted state contains features of individual training clips."""
        return False

    def with_completed_epochs(self, state: FittedState) -> Self:
        """Return a copy whose settings reproduce `state`, even if its fit was stopped early."""
        return self.with_settings(epochs=int(state["epochs"])) if "epochs" in state else self

    def compute_outputs(self, scores: np.ndarray) -> np.ndarray:
        """Convert `scores` (n_clips, n_labels) to the outputs that the learning curve compares with targets."""
        return compute_softmax(scores)

    def compute_curve_outputs(
        self, state: FittedState, training_set: TrainingSet, context: FitContext
    ) -> CurveOutputs:
        """Return the outputs and targets of `training_set`, then those of any validation set."""
        return [
            (self.compute_outputs(self.score_clips(state, subset.features)), subset.targets)
            for subset in (training_set, context.validation)
            if subset
        ]
