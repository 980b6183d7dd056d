"""The blocked Cholesky routines, against `numpy.linalg` in double precision."""

import numpy as np
import pytest

from earmark.core.cholesky import PANEL_ROW_COUNT, compute_whitening, list_panel_rows, solve_panels


@pytest.mark.parametrize("size", [1, 32, 33, 127])
def test_compute_whitening_inverts_cholesky_factor(size):
    rows = np.random.default_rng(size).normal(size=(3, 2 * size + 5, size))
    covariances = rows.mT @ rows / rows.shape[1]
    expected = np.linalg.inv(np.linalg.cholesky(covariances)).mT

    np.testing.assert_allclose(compute_whitening(covariances.astype(np.float32)), expected, atol=1e-4)


@pytest.mark.parametrize("size", [1, PANEL_ROW_COUNT, PANEL_ROW_COUNT + 1, 3 * PANEL_ROW_COUNT - 7])
def test_solve_panels_matches_dense_solution_of_singular_matrix(size):
    rng = np.random.default_rng(size)
    rows = rng.normal(size=(size // 2, size))
    right_hand_side = rng.normal(size=(size, 3))
    system = np.hstack([rows.T @ rows, right_hand_side]).astype(np.float32)
    panels = [system[panel_rows, panel_rows.start :] for panel_rows in list_panel_rows(size)]
    expected = np.linalg.solve(rows.T @ rows + 2 * np.eye(size), right_hand_side)

    np.testing.assert_allclose(solve_panels(panels, (size, 3), 2), expected, atol=2e-4)
