"""L-BFGS, against the closed-form minimum of a quadratic."""

import numpy as np

from earmark.core.components.classifiers.lbfgs import iterate_lbfgs


def test_iterate_lbfgs_minimizes_ill_conditioned_quadratic():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(60, 20)) * np.geomspace(1, 30, 20)
    responses = rng.normal(size=(60, 2))

    def compute_loss_and_gradient(weights):
        residuals = design @ weights - responses
        return np.square(residuals).sum() / 2, design.T @ residuals

    points = list(iterate_lbfgs(compute_loss_and_gradient, np.zeros((20, 2)), 0))

    np.testing.assert_allclose(points[-1], np.linalg.lstsq(design, responses)[0], atol=1e-6)


def test_iterate_lbfgs_yields_nothing_at_minimum():
    assert list(iterate_lbfgs(lambda point: (point @ point, 2 * point), np.zeros(3), 1e-9)) == []
