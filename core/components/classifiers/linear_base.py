"""The single layer of weights that the softmax and delta-rule classifiers share."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.epochs import (
    CurveOutputs,
    create_epoch_sampler,
    iterate_epoch_ranges,
    validate_convergence,
)
from earmark.core.components.classifiers.scaling import Scaling, apply_scaling, fit_scaling
from earmark.core.components.parameters import Param
from earmark.core.components.training_data import FitContext, TrainingSet, compute_variant_means
lazy from earmark.core.networks.perceptron import PerceptronTrainer

_BATCH_STEP_COUNT = 30_000  # Steps for each call of the compiled loop, which amortize the Python around it.


def compute_linear_scores(state: FittedState, rows: np.ndarray) -> np.ndarray:
    """Return the scores (n_rows, n_labels) for `state["weights"]` (n_features + 1, n_labels), bias last."""
    return apply_scaling(state, rows) @ state["weights"][:-1] + state["weights"][-1]


@dataclass(frozen=True, kw_only=True)
class LinearClassifier(Classifier):
    """A classifier whose scores are an affine function of the scaled features."""

    uses_softmax: ClassVar[bool] = True  # Whether the outputs of `fit_sgd` are normalized.
    scaling: Scaling = "standard"
    initial_spread: Annotated[
        float,
        Param(
            min=0,
            max=1,
            advanced=True,
            help="Deviation of the random weights that clip-by-clip learning starts from.",
        ),
    ] = 0.1

    @property
    @override
    def releases_gil(self) -> bool:
        return self.is_resumable  # True of `fit_sgd` alone, whose loop is compiled.

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        return compute_linear_scores(state, rows)

    def fit_sgd(
        self, training_set: TrainingSet, context: FitContext, learning_rate: float, epoch_count: int
    ) -> FittedState:
        """Fit by w += learning_rate · (target − output) · x, on single rows drawn equally from all classes."""
        state = fit_scaling(self.scaling, training_set)
        rows, targets, row_weights = training_set.stack_rows()
        if context.resume_state:
            state["weights"] = context.resume_state["weights"]
            state["epochs"] = context.resume_state["epochs"]
        else:
            shape = (rows.shape[1] + 1, training_set.class_count)
            state["weights"] = np.random.default_rng(context.seed).normal(0, self.initial_spread, shape)
            state["epochs"] = np.array(0)
        trainer = PerceptronTrainer(
            apply_scaling(state, rows), targets, state["weights"], uses_softmax=self.uses_softmax
        )
        sample_rows = create_epoch_sampler(row_weights, context.seed)

        @cache
        def get_curve_rows() -> list[tuple[np.ndarray, np.ndarray]]:
            subsets = filter(None, (training_set, context.validation))
            return [
                (apply_scaling(state, compute_variant_means(subset.features)), subset.targets)
                for subset in subsets
            ]

        def compute_outputs() -> CurveOutputs:
            weights = state["weights"].astype(np.float32)
            # The scores are column-major, because NumPy reduces a short contiguous axis slowly.
            return [
                (self.compute_outputs((weights[:-1].T @ scaled_rows.T).T + weights[-1]), curve_targets)
                for scaled_rows, curve_targets in get_curve_rows()
            ]

        for epochs in iterate_epoch_ranges(
            context,
            epoch_count,
            compute_outputs,
            completed_count=int(state["epochs"]),
            max_length=1 + _BATCH_STEP_COUNT // len(rows),
        ):
            trainer.run_epoch(sample_rows(*epochs), learning_rate)
            state["weights"] = trainer.get_weights()
            validate_convergence(state["weights"], learning_rate)
            state["epochs"] = np.array(epochs[-1])
        return state
