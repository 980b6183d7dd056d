"""Batches of network inputs and targets."""

from typing import NamedTuple

import numpy as np

from earmark.core.frame_detection.features import compute_features
from earmark.core.frame_detection.mixer import SceneMixer
from earmark.core.frame_detection.network import FRAME_STRIDE
from earmark.core.frame_detection.targets import compute_frame_targets

BATCH_SIZE = 8
CROP_FRAMES = 256
MAX_MASKED_BANDS = 3
FLOOR_JITTER = 0.15
CONTRAST_JITTER = 0.15


class Batch(NamedTuple):
    """Features (batch, n_frames, n_bands, 2), targets (batch, n_outputs, 2, n_labels), mask (batch, n_outputs)."""

    features: np.ndarray
    targets: np.ndarray
    mask: np.ndarray


def draw_batch(mixer: SceneMixer, label_count: int, rng: np.random.Generator) -> Batch:
    """Return BATCH_SIZE fresh scenes, with their floors, contrast and bands perturbed."""
    features = []
    targets = []
    masks = []
    for _ in range(BATCH_SIZE):
        scene = mixer.draw_scene(CROP_FRAMES)
        floor = scene.floor * np.float32(np.exp(FLOOR_JITTER * rng.uniform(-1, 2)))
        inputs = compute_features(scene.power, floor)
        inputs *= 1 + CONTRAST_JITTER * rng.uniform(-1, 1)
        inputs[~scene.is_valid] = 0
        band = rng.integers(inputs.shape[1])
        inputs[:, band : band + rng.integers(MAX_MASKED_BANDS + 1)] = 0
        events = np.array(scene.events).reshape(-1, 3) / (FRAME_STRIDE, FRAME_STRIDE, 1)
        features.append(inputs)
        targets.append(compute_frame_targets(events, CROP_FRAMES // FRAME_STRIDE, label_count))
        masks.append(scene.is_valid[::FRAME_STRIDE])
    return Batch(np.stack(features), np.stack(targets), np.stack(masks))
