"""Muon (orthogonalized momentum) for the weight matrices, and Adam for the biases."""

import numpy as np

MUON_LEARNING_RATE = 0.02
MUON_MOMENTUM = 0.9
MUON_WEIGHT_DECAY = 0.15
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
ADAM_LEARNING_RATE = 0.003
ADAM_BETAS = (0.9, 0.99)
MAX_GRADIENT_NORM = 1.0
OUTPUT_RATE_FACTOR = 3


def orthogonalize_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` with its singular values moved close to 1 by Newton-Schulz iteration."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (float(np.linalg.norm(matrix)) + 1e-12)
    identity = np.eye(matrix.shape[1], dtype=matrix.dtype)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix.T @ matrix
        matrix = matrix @ (linear * identity + cubic * gram + quintic * (gram @ gram))
    return matrix


class Optimizer:
    """Updates a network's weights in place."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights
        self._momenta = {name: np.zeros_like(weight) for name, weight in weights.items()}
        self._variances = {
            name: np.zeros_like(weight) for name, weight in weights.items() if weight.ndim == 1
        }
        self._step_count = 0

    def apply_gradients(self, gradients: dict[str, np.ndarray], rate_factor: float) -> None:
        """Take one step, with the learning rates multiplied by `rate_factor`."""
        self._step_count += 1
        norm = sum(float(np.vdot(gradient, gradient)) for gradient in gradients.values()) ** 0.5
        for name, weight in self._weights.items():
            # The offset keeps the moments of inactive units from decaying to denormal floats, which are slow.
            gradient = gradients[name] * (MAX_GRADIENT_NORM / max(MAX_GRADIENT_NORM, norm)) + 1e-15
            compute_step = self._compute_adam_step if name in self._variances else self._compute_muon_step
            weight -= rate_factor * compute_step(name, gradient)

    def _compute_muon_step(self, name: str, gradient: np.ndarray) -> np.ndarray:
        momentum = self._momenta[name]
        momentum += (1 - MUON_MOMENTUM) * (gradient - momentum)
        direction = gradient + MUON_MOMENTUM * (momentum - gradient)
        direction = orthogonalize_matrix(direction.reshape(-1, direction.shape[-1])).reshape(direction.shape)
        if name.startswith("output"):
            direction *= OUTPUT_RATE_FACTOR
        return MUON_LEARNING_RATE * (direction + MUON_WEIGHT_DECAY * self._weights[name])

    def _compute_adam_step(self, name: str, gradient: np.ndarray) -> np.ndarray:
        momentum = self._momenta[name]
        variance = self._variances[name]
        momentum += (1 - ADAM_BETAS[0]) * (gradient - momentum)
        variance += (1 - ADAM_BETAS[1]) * (np.square(gradient) - variance)
        deviation = np.sqrt(variance / (1 - ADAM_BETAS[1] ** self._step_count))
        return ADAM_LEARNING_RATE / (1 - ADAM_BETAS[0] ** self._step_count) * momentum / (deviation + 1e-8)
