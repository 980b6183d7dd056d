"""Gradient descent on fresh scenes."""

from collections.abc import Callable

import numpy as np

from earmark.core.frame_detection.batches import Batch, draw_batch
from earmark.core.frame_detection.mixer import SceneMixer
from earmark.core.frame_detection.network import NetworkPass, Weights, compute_sigmoid, initialize_weights
from earmark.core.frame_detection.optimizer import Optimizer
from earmark.core.tracing.primitives import compute_softmax

WARMUP_FRACTION = 0.05
DECAY_FRACTION = 0.7
AVERAGED_FRACTION = 0.04
ONSET_LOSS_WEIGHT = 0.5
LABEL_LOSS_WEIGHT_PER_LABEL = 0.4
MAX_LABEL_LOSS_WEIGHT = 5.0
DURATION_EXPONENT = 0.8
LABEL_WEIGHT_RANGE = (0.05, 3.0)
MAX_POSITIVE_WEIGHT = 30.0
MAX_LOGIT = 25.0  # Keeps gradients away from denormal floats, which are slow.


class NetworkFitter:
    """Fits a network in one or more stages of a single learning rate schedule.

    Args:
        durations: Median event duration of each label, in any unit.

    Attributes:
        averaged_weights: Exponential moving average of `weights`, which is usable before the rate has decayed.
    """

    def __init__(self, durations: np.ndarray, step_count: int, rng: np.random.Generator) -> None:
        label_count = len(durations)
        self._label_count = label_count
        # Every event counts once in the score, so a label with long events gets less weight in each frame.
        self._label_weights = np.clip(
            (np.median(durations) / durations) ** DURATION_EXPONENT, *LABEL_WEIGHT_RANGE
        ).astype(np.float32)
        # The softmax term speeds up learning many labels, but makes overlapping events compete.
        self._label_loss_weight = min(MAX_LABEL_LOSS_WEIGHT, LABEL_LOSS_WEIGHT_PER_LABEL * label_count)
        self._step_count = step_count
        self._rng = rng
        self._step = 0
        self._positive_rates = np.zeros(2)
        self.weights = initialize_weights(label_count, rng)
        self.averaged_weights = {name: weight.copy() for name, weight in self.weights.items()}
        self._optimizer = Optimizer(self.weights)

    def fit_until(self, end_step: int, mixer: SceneMixer, report_progress: Callable[[float], None]) -> None:
        """Take steps up to `end_step`, reporting the fraction of the whole schedule before each."""
        average_rate = min(1.0, 1 / (AVERAGED_FRACTION * self._step_count))
        while self._step < end_step:
            report_progress(self._step / self._step_count)
            decay = (1 - self._step / self._step_count) / DECAY_FRACTION
            self._step += 1
            warmup = self._step / self._step_count / WARMUP_FRACTION
            gradients = self._compute_gradients(draw_batch(mixer, self._label_count, self._rng))
            self._optimizer.apply_gradients(gradients, min(warmup, 1.0, decay))
            for name, average in self.averaged_weights.items():
                average += average_rate * (self.weights[name] - average)

    def _compute_gradients(self, batch: Batch) -> Weights:
        """Return the gradients of the loss, averaged over frames.

        The loss is a weighted binary cross-entropy of each output, plus a softmax cross-entropy between the labels
        in active frames. Without the second term, detecting any event dominates and labels are learned slowly.
        """
        self._positive_rates += (batch.targets.mean(axis=(0, 1, 3)) - self._positive_rates) / self._step
        positive_weights = np.clip((self._positive_rates + 1e-6) ** -0.5 / 2, 1, MAX_POSITIVE_WEIGHT)
        extra_weights = (positive_weights[:, None] - 1).astype(np.float32)
        head_weights = np.array([[1], [ONSET_LOSS_WEIGHT]], np.float32) / batch.mask.size
        gradients = {name: np.zeros_like(weight) for name, weight in self.weights.items()}
        # One sequence at a time keeps the activations in the processor's cache.
        for features, targets, mask in zip(*batch, strict=True):
            network = NetworkPass(self.weights, is_training=True)
            logits = np.clip(network.compute_logits(features), -MAX_LOGIT, MAX_LOGIT)
            errors = (compute_sigmoid(logits) - targets) * (1 + extra_weights * targets)
            errors[:, 0] *= self._label_weights
            activity = targets[:, 0] * self._label_weights
            label_errors = (
                compute_softmax(logits[:, 0], axis=1) * activity.sum(axis=1, keepdims=True) - activity
            )
            errors[:, 0] += self._label_loss_weight * label_errors
            errors *= head_weights * mask[:, None, None]
            network.accumulate_gradients(gradients, errors)
        return gradients
