"""Blocked Cholesky routines in single precision.

`numpy.linalg` computes in double precision and has no triangular solver. `scipy.linalg` is slow to import, and
its BLAS threads contend with those of NumPy. These routines spend nearly all their time in matrix products.
"""

from collections.abc import Iterable

import numpy as np

PANEL_ROW_COUNT = 128
_MAX_UNBLOCKED_SIZE = 32


def compute_whitening(covariances: np.ndarray) -> np.ndarray:
    """Return upper triangular matrices `w` for which `w.mT @ covariances @ w` is the identity.

    Args:
        covariances: Symmetric and positive definite, (..., size, size).
    """
    size = covariances.shape[-1]
    if size <= _MAX_UNBLOCKED_SIZE:
        return np.linalg.inv(np.linalg.cholesky(covariances, upper=True))
    first = slice(size // 2)
    second = slice(size // 2, size)
    first_whitening = compute_whitening(covariances[..., first, first])
    coupling = first_whitening.mT @ covariances[..., first, second]
    second_whitening = compute_whitening(covariances[..., second, second] - coupling.mT @ coupling)
    whitening = np.zeros_like(covariances)
    whitening[..., first, first] = first_whitening
    whitening[..., first, second] = -first_whitening @ coupling @ second_whitening
    whitening[..., second, second] = second_whitening
    return whitening


def list_panel_rows(size: int) -> list[slice]:
    """Return the rows of each panel of a matrix with `size` rows."""
    return [slice(start, min(start + PANEL_ROW_COUNT, size)) for start in range(0, size, PANEL_ROW_COUNT)]


def solve_panels(panels: Iterable[np.ndarray], shape: tuple[int, int], diagonal_offset: float) -> np.ndarray:
    """Return the solution `x` of `(a + diagonal_offset · identity) @ x = b`, for a positive semidefinite `a`.

    Args:
        panels: The upper triangle of the augmented matrix `[a, b]`: its part `[rows, rows.start:]` for each
            of `list_panel_rows`. They are overwritten.
        shape: The shape of `b` and of `x`.
    """
    size, column_count = shape
    # The columns of `b` are factorized along with `a`, which performs the forward substitution.
    factor = np.empty((size, size + column_count), np.float32)
    panel_rows = list_panel_rows(size)
    inverse_blocks = []
    for rows, panel in zip(panel_rows, panels, strict=True):
        panel -= factor[: rows.start, rows].T @ factor[: rows.start, rows.start :]
        diagonal_block = panel[:, : len(panel)] + diagonal_offset * np.eye(len(panel), dtype=np.float32)
        inverse_blocks.append(compute_whitening(diagonal_block))
        np.matmul(inverse_blocks[-1].T, panel[:, len(panel) :], out=factor[rows, rows.stop :])
    solution = np.empty(shape, np.float32)
    for rows, inverse_block in zip(panel_rows[::-1], inverse_blocks[::-1], strict=True):
        residuals = factor[rows, size:] - factor[rows, rows.stop : size] @ solution[rows.stop :]
        solution[rows] = inverse_block @ residuals
    return solution
