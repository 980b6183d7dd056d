"""The compiled per-sample loop, against a NumPy statement of its update rule."""

import numpy as np
import pytest
from scipy.special import softmax

from earmark.core.networks.perceptron import PerceptronTrainer


@pytest.mark.parametrize("uses_softmax", [False, True])
@pytest.mark.parametrize(("feature_count", "class_count"), [(1, 2), (31, 10), (20, 8), (8, 9), (7, 35)])
def test_run_epoch_matches_update_rule(feature_count, class_count, uses_softmax):
    rng = np.random.default_rng(class_count)
    rows = rng.normal(size=(40, feature_count)).astype(np.float32)
    rows[rng.random(rows.shape) < 2 * rng.random((40, 1))] = 0
    targets = rng.integers(class_count, size=40)
    expected = rng.normal(size=(feature_count + 1, class_count))
    trainer = PerceptronTrainer(rows, targets, expected, uses_softmax=uses_softmax)

    for row_indices in rng.integers(40, size=(3, 50)):
        trainer.run_epoch(row_indices, 0.02)
        for index in row_indices:
            inputs = np.r_[rows[index], 1].astype(float)
            outputs = softmax(inputs @ expected) if uses_softmax else inputs @ expected
            expected += 0.02 * np.outer(inputs, np.eye(class_count)[targets[index]] - outputs)

    np.testing.assert_allclose(trainer.get_weights(), expected, atol=1e-5)


def test_run_epoch_does_not_overflow_on_large_net_inputs():
    trainer = PerceptronTrainer(
        np.ones((1, 1)), np.array([1]), np.array([[900.0, 0], [0, 0]]), uses_softmax=True
    )

    trainer.run_epoch(np.array([0]), 1)

    assert trainer.get_weights().tolist() == [[899, 1], [-1, 1]]


@pytest.mark.parametrize("row_index", [-1, 1])
def test_run_epoch_rejects_row_index_out_of_range(row_index):
    trainer = PerceptronTrainer(np.ones((1, 1)), np.array([0]), np.zeros((2, 2)), uses_softmax=True)

    with pytest.raises(ValueError, match="row_indices"):
        trainer.run_epoch(np.array([row_index]), 1)
