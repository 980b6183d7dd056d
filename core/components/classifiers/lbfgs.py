"""L-BFGS for convex losses. Importing `scipy.optimize` takes longer than the fits of a typical training."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_HISTORY_LENGTH = 10
_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant.
_MAX_HALVING_COUNT = 30


class _Correction(NamedTuple):
    step: np.ndarray
    gradient_change: np.ndarray
    curvature: float  # The inner product of the two.


def _apply_inverse_hessian(gradient: np.ndarray, history: deque[_Correction]) -> np.ndarray:
    """Return the product of the estimated inverse Hessian and `gradient`, by the two-loop recursion."""
    if not history:
        return gradient / np.linalg.norm(gradient)
    direction = gradient.copy()
    coefficients = []
    for step, gradient_change, curvature in reversed(history):
        coefficients.append(np.vdot(step, direction) / curvature)
        direction -= coefficients[-1] * gradient_change
    latest = history[-1]
    direction *= latest.curvature / np.vdot(latest.gradient_change, latest.gradient_change)
    for (step, gradient_change, curvature), coefficient in zip(history, reversed(coefficients), strict=True):
        direction += (coefficient - np.vdot(gradient_change, direction) / curvature) * step
    return direction


def iterate_lbfgs(
    compute_loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]],
    point: np.ndarray,
    gradient_tolerance: float,
) -> Iterator[np.ndarray]:
    """Yield the point after each iteration, starting from `point`, which may have any shape.

    It ends once no element of the gradient exceeds `gradient_tolerance`, or rounding prevents any decrease.
    """
    history: deque[_Correction] = deque(maxlen=_HISTORY_LENGTH)
    loss, gradient = compute_loss_and_gradient(point)
    while np.abs(gradient).max() > gradient_tolerance:
        step = -_apply_inverse_hessian(gradient, history)
        for _ in range(_MAX_HALVING_COUNT):
            new_loss, new_gradient = compute_loss_and_gradient(point + step)
            if new_loss < loss + _SUFFICIENT_DECREASE * np.vdot(gradient, step):
                break
            step /= 2
        else:
            return
        gradient_change = new_gradient - gradient
        curvature = float(np.vdot(step, gradient_change))
        if curvature > 0:
            history.append(_Correction(step, gradient_change, curvature))
        point = point + step
        loss = new_loss
        gradient = new_gradient
        yield point
