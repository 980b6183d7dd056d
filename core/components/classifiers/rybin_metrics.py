"""Rybin's two dissimilarities between a vector and a class, and the three decision zones."""

import numpy as np

# Runs store these values.
ACCEPT_ZONE = 0
DEFER_ZONE = 1
REJECT_ZONE = 2
NO_MATCH_COEFFICIENT = 1e3


def compute_transform_coefficients(rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return Rybin's K, (n_rows, n_labels): the tangent of the angle between each row and each class mean.

    K is capped at `NO_MATCH_COEFFICIENT`, which is also its value for an angle of 90° or more.
    """
    rows = rows.astype(float)
    directions = means / (np.linalg.norm(means, axis=1, keepdims=True) + 1e-30)
    projections = rows @ directions.T
    squared_norms = np.einsum("ij,ij->i", rows, rows)[:, None]
    residual_norms = np.sqrt(np.maximum(squared_norms - projections**2, 0))
    coefficients = np.full_like(projections, NO_MATCH_COEFFICIENT)
    np.divide(residual_norms, projections, out=coefficients, where=projections > 0)
    return np.minimum(coefficients, NO_MATCH_COEFFICIENT)


def compute_covariance_factor(rows: np.ndarray) -> np.ndarray:
    """Return F, (min(n_rows, n_features), n_features), such that FᵀF is the covariance of `rows`.

    F is much smaller than the covariance when there are fewer rows than features.
    """
    _, singular_values, directions = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return singular_values[:, None] * directions / np.sqrt(len(rows))


def compute_discriminant(rows: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Return δ = ‖ddᵀ − FᵀF‖, (n_rows,), for d = row − `mean` and F = `factor`, without forming either matrix."""
    offsets = (rows - mean).astype(float)
    factor = factor.astype(float)
    squared_norms = (
        (offsets**2).sum(axis=1) ** 2
        - 2 * ((offsets @ factor.T) ** 2).sum(axis=1)
        + ((factor**2).sum(axis=1) ** 2).sum()
    )
    return np.sqrt(np.maximum(squared_norms, 0))


def assign_zones(
    coefficients: np.ndarray, lower_limit: float | np.ndarray, upper_limit: float | np.ndarray
) -> np.ndarray:
    """Return the zone of each coefficient: accept below `lower_limit`, reject above `upper_limit`, else defer."""
    return np.select(
        [coefficients < lower_limit, coefficients > upper_limit], [ACCEPT_ZONE, REJECT_ZONE], DEFER_ZONE
    )


def split_true_and_rival_coefficients(
    coefficients: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's coefficient for its true class, and its lowest for any other class. Both are (n_rows,)."""
    is_true_class = targets[:, None] == np.arange(coefficients.shape[1])
    true_coefficients = np.where(is_true_class, coefficients, NO_MATCH_COEFFICIENT).min(axis=1)
    rival_coefficients = np.where(is_true_class, NO_MATCH_COEFFICIENT, coefficients).min(axis=1)
    return true_coefficients, rival_coefficients
