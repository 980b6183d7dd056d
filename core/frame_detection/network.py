"""The network: convolutions over time and frequency, then dilated residual convolutions over time.

Weights are a dict of float32 arrays: `NAME.weight` with shape (taps, n_inputs, n_outputs), and `NAME.bias`.
"""

import math
from itertools import pairwise

import numpy as np

from earmark.core.frame_detection.features import BAND_COUNT
from earmark.core.frame_detection.layers import (
    accumulate_weight_gradient,
    compute_input_gradient,
    convolve_time,
    extract_patches,
    fold_band_patches,
)
from earmark.core.tracing.dispatch import Array, get_namespace

FRAME_STRIDE = 2  # Feature frames in each output frame.
STEM_KERNEL = (4, 6)
CHANNEL_COUNTS = (16, 24, 32)
WIDTH = 96
DILATIONS = (1, 2, 5, 12)
CONTEXT_FRAMES = 48  # Feature frames on either side that can affect an output, rounded up.

type Weights = dict[str, np.ndarray]


def initialize_weights(label_count: int, rng: np.random.Generator) -> Weights:
    """Return He-initialized weights, with small residual branches and a low prior probability."""
    layers = {"stem": ((1, 2 * STEM_KERNEL[0] * STEM_KERNEL[1], CHANNEL_COUNTS[0]), 1.0)}
    for index, (input_count, output_count) in enumerate(pairwise(CHANNEL_COUNTS)):
        layers[f"spectral{index}"] = ((3, 4 * input_count, output_count), 1.0)
    layers["projection"] = ((1, CHANNEL_COUNTS[-1] * (BAND_COUNT >> len(CHANNEL_COUNTS)), WIDTH), 1.0)
    for index in range(len(DILATIONS)):
        layers[f"temporal{index}"] = ((3, WIDTH, WIDTH), 0.3)
    layers["expansion"] = ((1, WIDTH, 2 * WIDTH), 1.0)
    layers["output"] = ((1, 2 * WIDTH, 2 * label_count), 0.1)
    weights = {}
    for name, (shape, gain) in layers.items():
        weights[f"{name}.weight"] = rng.normal(0, gain * (2 / shape[0] / shape[1]) ** 0.5, shape).astype(
            np.float32
        )
        weights[f"{name}.bias"] = np.zeros(shape[2], np.float32)
    weights["output.bias"] -= 2 + np.log(label_count)
    return weights


def compute_sigmoid(logits: Array) -> Array:
    """Return the logistic function of `logits`, in a form that can't overflow."""
    return 0.5 * get_namespace(logits).tanh(0.5 * logits) + 0.5


class NetworkPass:
    """One forward pass over a sequence. With `is_training`, it keeps its activations for backpropagation."""

    def __init__(self, weights: Weights, is_training: bool = False) -> None:
        self._weights = weights
        self._is_training = is_training
        self._activations: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def compute_logits(self, features: Array) -> Array:
        """Map features (n_frames, n_bands, 2) to logits (n_frames // FRAME_STRIDE, 2, n_labels)."""
        hidden = self._apply_layer("stem", extract_patches(features, STEM_KERNEL, (FRAME_STRIDE, 2)))
        for index in range(len(CHANNEL_COUNTS) - 1):
            hidden = self._apply_layer(f"spectral{index}", extract_patches(hidden, (1, 4), (1, 2)))
        hidden = self._apply_layer("projection", hidden.reshape(-1, math.prod(hidden.shape[1:])))
        for index, dilation in enumerate(DILATIONS):
            hidden = hidden + self._apply_layer(f"temporal{index}", hidden, dilation)
        hidden = self._apply_layer("expansion", hidden)
        logits = self._apply_layer("output", hidden)
        return logits.reshape(-1, 2, logits.shape[1] // 2)

    def accumulate_gradients(self, totals: Weights, logit_gradient: np.ndarray) -> None:
        """Add the gradient of each weight to `totals`, given the gradient of the logits."""
        frame_count = len(logit_gradient)
        gradient = self._backpropagate_layer("output", totals, logit_gradient.reshape(frame_count, -1))
        gradient = self._backpropagate_layer("expansion", totals, gradient)
        for index, dilation in reversed(list(enumerate(DILATIONS))):
            gradient += self._backpropagate_layer(f"temporal{index}", totals, gradient, dilation)
        gradient = self._backpropagate_layer("projection", totals, gradient)
        gradient = gradient.reshape(frame_count, -1, CHANNEL_COUNTS[-1])
        for index in reversed(range(len(CHANNEL_COUNTS) - 1)):
            gradient = fold_band_patches(self._backpropagate_layer(f"spectral{index}", totals, gradient))
        self._backpropagate_layer("stem", totals, gradient)

    def _apply_layer(self, name: str, inputs: Array, dilation: int = 1) -> Array:
        outputs = convolve_time(inputs, self._weights[f"{name}.weight"], dilation)
        # Broadcasting along whole frames is several times faster than along a short channel axis.
        frames = outputs.reshape(-1, math.prod(outputs.shape[1:]))
        bias = self._weights[f"{name}.bias"]
        frames += bias[None].repeat(frames.shape[1] // len(bias), axis=0).ravel()
        if name != "output":
            frames = get_namespace(frames).maximum(
                frames, np.zeros(frames.shape[1], frames.dtype), out=frames
            )
        outputs = frames.reshape(-1, *outputs.shape[1:])
        if self._is_training:
            self._activations[name] = (inputs, outputs)
        return outputs

    def _backpropagate_layer(
        self, name: str, totals: Weights, gradient: np.ndarray, dilation: int = 1
    ) -> np.ndarray:
        inputs, outputs = self._activations[name]
        if name != "output":
            gradient = gradient * (outputs > 0)
        rows = gradient.reshape(-1, gradient.shape[-1])
        totals[f"{name}.bias"] += np.ones(len(rows), rows.dtype) @ rows
        accumulate_weight_gradient(totals[f"{name}.weight"], inputs, gradient, dilation)
        if name == "stem":
            return gradient  # The features need no gradient.
        return compute_input_gradient(gradient, self._weights[f"{name}.weight"], dilation)
