"""A multilayer perceptron in NumPy, whose training can be resumed exactly from its stored state."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, override

import numpy as np
lazy from scipy.special import expit, softmax

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.epochs import (
    create_epoch_sampler,
    iterate_epochs,
    validate_convergence,
)
from earmark.core.components.classifiers.scaling import Scaling, apply_scaling, fit_scaling
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet


@register
@dataclass(frozen=True, kw_only=True)
class MlpClassifier(Classifier):
    """A network with hidden layers, trained by backpropagation with momentum."""

    name: ClassVar[str] = "mlp"
    hidden: Annotated[
        tuple[int, ...],
        Param(
            min=1, max=2048, sweep=(3, 5, 10, 20, 35, 70), help="Units in each hidden layer, such as 40, 20."
        ),
    ] = (40,)
    epochs: Annotated[
        int,
        Param(min=1, max=100_000, sweep=(10, 100, 500, 2000, 10_000), help="Passes over the training clips."),
    ] = 200
    activation: Annotated[
        Literal["tanh", "sigmoid"],
        Param(advanced=True, help="Of the hidden units."),
    ] = "tanh"
    rate: Annotated[
        float, Param(min=1e-5, max=10, advanced=True, sweep=(0.005, 0.02, 0.1), help="Step size.")
    ] = 0.02
    momentum: Annotated[
        float, Param(min=0, max=0.99, advanced=True, help="How much of the last step carries on.")
    ] = 0.9
    batch: Annotated[int, Param(min=1, max=1024, advanced=True, help="Clips for each step.")] = 32
    scaling: Scaling = "standard"

    @property
    @override
    def is_resumable(self) -> bool:
        return True

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        initial_state = context.resume_state or self._initialize_state(training_set, context.seed)
        state = {name: array.copy() for name, array in initial_state.items()}
        rows, targets, row_weights = training_set.stack_rows()
        rows = apply_scaling(state, rows)
        one_hot_targets = np.eye(training_set.class_count, dtype=np.float32)[targets]
        layers = self._get_layer_arrays(state, "layer")
        velocities = self._get_layer_arrays(state, "velocity")
        batch_count = math.ceil(len(rows) / self.batch)
        sample_rows = create_epoch_sampler(row_weights, context.seed)
        compute_outputs = partial(self.compute_curve_outputs, state, training_set, context)
        for epoch in iterate_epochs(
            context, self.epochs, compute_outputs, completed_count=int(state["epochs"])
        ):
            for indices in np.array_split(sample_rows(epoch), batch_count):
                gradients = self.compute_gradients(layers, rows[indices], one_hot_targets[indices])
                for layer, velocity, gradient in zip(layers, velocities, gradients, strict=True):
                    velocity *= self.momentum
                    velocity -= self.rate * gradient
                    layer += velocity
            validate_convergence(layers[-1], self.rate)
            state["epochs"] = np.array(epoch)
        return state

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        return self.compute_activations(self._get_layer_arrays(state, "layer"), apply_scaling(state, rows))[
            -1
        ]

    def compute_activations(self, layers: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
        """Return `rows`, each hidden layer's output and the logits. A layer is (n_inputs + 1, n_units), bias last."""
        activate = np.tanh if self.activation == "tanh" else expit
        activations = [rows]
        for layer in layers:
            net_inputs = activations[-1] @ layer[:-1] + layer[-1]
            activations.append(net_inputs if layer is layers[-1] else activate(net_inputs))
        return activations

    def compute_gradients(
        self, layers: list[np.ndarray], rows: np.ndarray, one_hot_targets: np.ndarray
    ) -> list[np.ndarray]:
        """Return the gradient of the mean cross-entropy with respect to each of `layers`."""
        *layer_inputs, logits = self.compute_activations(layers, rows)
        output_gradient = (softmax(logits, axis=-1) - one_hot_targets) / len(rows)
        gradients = []
        for layer, inputs in zip(layers[::-1], layer_inputs[::-1], strict=True):
            gradients.append(np.vstack([inputs.T @ output_gradient, output_gradient.sum(axis=0)]))
            if inputs is not rows:
                derivative = 1 - inputs**2 if self.activation == "tanh" else inputs * (1 - inputs)
                output_gradient = output_gradient @ layer[:-1].T * derivative
        return gradients[::-1]

    def _get_layer_arrays(self, state: FittedState, key_prefix: str) -> list[np.ndarray]:
        return [state[f"{key_prefix}{index}"] for index in range(len(self.hidden) + 1)]

    def _initialize_state(self, training_set: TrainingSet, seed: int) -> FittedState:
        state = fit_scaling(self.scaling, training_set) | {"epochs": np.array(0)}
        rng = np.random.default_rng(seed)
        layer_sizes = [training_set.features[0].shape[1], *self.hidden, training_set.class_count]
        for index, (input_count, unit_count) in enumerate(pairwise(layer_sizes)):
            layer = rng.normal(0, input_count**-0.5, (input_count + 1, unit_count)).astype(np.float32)
            state[f"layer{index}"] = layer
            state[f"velocity{index}"] = np.zeros_like(layer)
        return state
