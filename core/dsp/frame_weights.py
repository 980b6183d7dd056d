"""Weights that emphasize the loud frames of a sequence, and divide it into stages of equal weight."""

import numpy as np

from earmark.core.tracing.dispatch import Array, get_namespace

_MIN_RELATIVE_WEIGHT = 1e-3


def compute_emphasis_weights(sequences: Array, emphasis: int) -> Array:
    """Return weights (n_sequences, 1, n_frames) that sum to 1, and rise with the first feature of a frame.

    Args:
        sequences: (n_sequences, n_frames, n_features).
        emphasis: The exponent of the first feature, after scaling its range to [0, 1].
    """
    levels = sequences[:, None, :, 0]
    weights = levels - levels.min(axis=2, keepdims=True)
    weights /= weights.max(axis=2, keepdims=True) + 1e-9
    if emphasis != 1:
        weights = weights**emphasis
    weights += _MIN_RELATIVE_WEIGHT
    return weights / weights.sum(axis=2, keepdims=True)


def compute_stage_weights(weights: Array, stage_count: int) -> Array:
    """Return triangular averaging weights (n_sequences, stage_count, n_frames), whose rows sum to 1.

    The stages are evenly spaced in the cumulative sum of `weights` (n_sequences, 1, n_frames).
    """
    xp = get_namespace(weights)
    positions = (xp.cumulative_sum(weights, axis=2) - weights / 2) * stage_count
    centers = np.arange(0.5, stage_count, dtype=np.float32)[:, None]
    stage_weights = xp.maximum(1 - abs(positions - centers), _MIN_RELATIVE_WEIGHT)
    stage_weights *= weights
    stage_weights /= stage_weights.sum(axis=2, keepdims=True)
    return stage_weights
