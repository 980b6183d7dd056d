"""A linear classifier with softmax outputs, fitted by SGD, L-BFGS or ridge regression."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.epochs import Epochs, report_epoch
from earmark.core.components.classifiers.lbfgs import iterate_lbfgs
from earmark.core.components.classifiers.linear_base import LinearClassifier
from earmark.core.components.classifiers.ridge_solver import fit_ridge
from earmark.core.components.classifiers.scaling import apply_scaling, fit_scaling
from earmark.core.components.classifiers.subspaces import compute_subspace_scores
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.tracing.primitives import compute_softmax
from earmark.core.tracing.support import traceable

_GRADIENT_TOLERANCE = 3e-4
_BLOCK_FOLD_COUNT = 4


def _assign_block_folds(training_set: TrainingSet) -> np.ndarray:
    """Return a fold ID for each clip, (n_clips,). Clusters stay whole if there is one for every fold."""
    cluster_ids, cluster_ranks = np.unique(training_set.cluster_ids, return_inverse=True)
    ranks = (
        cluster_ranks
        if len(cluster_ids) >= _BLOCK_FOLD_COUNT
        else np.argsort(np.argsort(training_set.targets))
    )
    return ranks % _BLOCK_FOLD_COUNT


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class SoftmaxClassifier(LinearClassifier):
    """One layer of weights whose outputs add up to 1."""

    name: ClassVar[str] = "softmax"
    solver: Annotated[
        Literal["sgd", "lbfgs", "ridge"],
        Param(
            help="sgd learns clip by clip, as in Seemann's thesis. lbfgs finds the best fit. ridge is "
            "instant."
        ),
    ] = "ridge"
    rate: Annotated[float, Param(min=1e-5, max=10, advanced=True, help="Step size of sgd.")] = 0.25
    epochs: Epochs = 500
    penalty: Annotated[
        float,
        Param(
            min=1e-6,
            max=1000,
            advanced=True,
            sweep=(0.003, 0.01, 0.03, 0.1, 0.3, 1),
            help="How strongly lbfgs and ridge prefer small weights. Higher guards against overfitting.",
        ),
    ] = 0.1
    subspace_weight: Annotated[
        float,
        Param(
            min=0,
            max=5,
            advanced=True,
            legacy=0.0,
            sweep=(0, 0.2, 0.35, 0.6, 1),
            help="How much ridge also counts the ways in which each label varies. 0 keeps it linear.",
        ),
    ] = 0.0

    @property
    @override
    def is_resumable(self) -> bool:
        return self.solver == "sgd"

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        if self.solver == "sgd":
            return self.fit_sgd(training_set, context, self.rate, self.epochs)
        if self.solver == "lbfgs":
            return self._fit_lbfgs(training_set, context)
        # The weights of blocks are fitted to held-out scores, so they need folds even if the caller has none.
        fold_ids = (
            _assign_block_folds(training_set) if training_set.blocks else np.full(len(training_set), -1)
        )
        return self._fit_ridge(training_set, fold_ids, context)[0]

    @override
    def fit_with_held_out(
        self, training_set: TrainingSet, fold_ids: np.ndarray, context: FitContext
    ) -> tuple[FittedState, np.ndarray] | None:
        if self.solver != "ridge":
            return None
        return self._fit_ridge(training_set, fold_ids, context)

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        scores = super().score_rows(state, rows)
        if "class_bases" in state:
            scores += compute_subspace_scores(state, apply_scaling(state, rows))
        return scores

    def _fit_ridge(
        self, training_set: TrainingSet, fold_ids: np.ndarray, context: FitContext
    ) -> tuple[FittedState, np.ndarray]:
        return fit_ridge(
            training_set, self.scaling, self.penalty, fold_ids, context.callback, self.subspace_weight
        )

    def _fit_lbfgs(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        """Minimize the class-balanced cross-entropy plus an L2 penalty on all weights except the bias."""
        scaling_state = fit_scaling(self.scaling, training_set)
        rows, targets, row_weights = training_set.stack_rows()
        rows = np.c_[apply_scaling(scaling_state, rows), np.ones(len(rows), np.float32)]
        row_weights = row_weights / len(rows)
        target_cells = (targets, np.arange(len(rows)))
        l2_penalties = np.r_[np.full(rows.shape[1] - 1, self.penalty / len(training_set)), 0][:, None]

        def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            # The outputs are (n_labels, n_rows), because NumPy reduces a short last axis slowly.
            outputs = compute_softmax((weights.T.astype(np.float32) @ rows.T).astype(float), axis=0)
            cross_entropy = -row_weights @ np.log(outputs[target_cells] + 1e-300)
            outputs[target_cells] -= 1
            gradient = ((outputs * row_weights).astype(np.float32) @ rows).T + l2_penalties * weights
            return cross_entropy + 0.5 * np.sum(l2_penalties * weights**2), gradient

        initial_weights = np.zeros((rows.shape[1], training_set.class_count))
        state = scaling_state | {"weights": initial_weights.astype(np.float32)}
        compute_outputs = partial(self.compute_curve_outputs, state, training_set, context)
        iterates = iterate_lbfgs(compute_loss_and_gradient, initial_weights, _GRADIENT_TOLERANCE)
        for iteration, weights in enumerate(islice(iterates, self.epochs), start=1):
            state["weights"] = weights.astype(np.float32)
            report_epoch(context, iteration, self.epochs, compute_outputs)
            if context.callback.should_stop_early():
                state["epochs"] = np.array(iteration)
                break
        return state
