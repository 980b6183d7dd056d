"""Array operations shared by components and evaluation."""

import numpy as np

type FittedState = dict[str, np.ndarray]  # Everything that a fitted component has learned, by name.


def compute_class_means(rows: np.ndarray, targets: np.ndarray, class_count: int) -> np.ndarray:
    """Return the mean of each class's `rows` (n, d) as (class_count, d). An empty class has mean 0."""
    one_hot_targets = np.eye(class_count)[targets]
    return one_hot_targets.T @ rows / np.maximum(one_hot_targets.sum(axis=0), 1)[:, None]


def compute_balanced_weights(targets: np.ndarray) -> np.ndarray:
    """Return a weight for each sample, with mean 1, such that every class has the same total weight."""
    weights = 1 / np.bincount(targets)[targets]
    return weights / weights.mean()
