"""A cellular neural network: a grid of cells, each coupled to its eight neighbors."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.ndimage import correlate

# A cloning template: the 3×3 feedback kernel A row by row, then the control kernel B, then the bias z.
type Template = tuple[float, ...]

_EULER_STEP = 0.5
_MAX_STEP_COUNT = 200


def build_template(*, center: float = 0, ring: float = 0, bias: float = 0) -> Template:
    """Return a template whose control kernel has the weight `center`, surrounded by eight of `ring`.

    The self-feedback is 2, so every cell saturates at ±1.
    """
    feedback_kernel = (0, 0, 0, 0, 2, 0, 0, 0, 0)
    control_kernel = (ring, ring, ring, ring, center, ring, ring, ring, ring)
    return (*feedback_kernel, *control_kernel, bias)


HOLD_TEMPLATE = build_template()
OR_TEMPLATE = build_template(center=1, bias=1)


def run_to_equilibrium(
    template: Template, state: np.ndarray, inputs: np.ndarray, bias: float = 0
) -> np.ndarray:
    """Integrate x′ = −x + A∗y + B∗u + z by Euler's method, and return the output y = clip(x, −1, 1).

    Args:
        state: The initial x, (n_images, height, width).
        inputs: The input u, of the same shape.
        bias: An offset that is added to the template's z.
    """
    feedback_kernel = template[:9]
    control_kernel = template[9:18]
    drive = _apply_kernel(control_kernel, inputs.astype(np.float32)) + np.float32(template[18] + bias)
    state = state.astype(np.float32)
    outputs = np.empty(state.shape, np.float32)
    active_indices = np.arange(len(state))
    for _ in range(_MAX_STEP_COUNT):
        active_outputs = np.clip(state, -1, 1)
        outputs[active_indices] = active_outputs
        target_state = _apply_kernel(feedback_kernel, active_outputs) + drive
        # An image has converged when every cell is saturated, and its target is saturated with the same sign.
        is_active = ((np.abs(active_outputs) < 1) | (target_state * active_outputs < 1)).any(axis=(1, 2))
        state = (state + _EULER_STEP * (target_state - state))[is_active]
        drive = drive[is_active]
        active_indices = active_indices[is_active]
        if not len(active_indices):
            break
    return outputs


def reduce_images(template: Template, images: np.ndarray) -> np.ndarray:
    """Reduce (n_images, height, width) to (height, width), pairwise: one image is the state, one the input."""
    while len(images) > 1:
        paired_count = 2 * (len(images) // 2)
        combined = run_to_equilibrium(template, images[:paired_count:2], images[1:paired_count:2])
        images = np.concatenate([combined, images[paired_count:]])
    return images[0]


def _apply_kernel(kernel: Sequence[float], images: np.ndarray) -> np.ndarray:
    """Return the weighted sum over each cell's neighborhood. Cells outside the border have the value -1."""
    if not any(kernel[:4]) and not any(kernel[5:]):
        return np.float32(kernel[4]) * images
    return correlate(images, np.reshape(kernel, (1, 3, 3)), mode="constant", cval=-1)
