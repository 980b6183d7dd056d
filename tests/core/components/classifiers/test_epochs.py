"""The epoch loop that the iterative classifiers share."""

import numpy as np
import pytest

from earmark.core.components.classifiers.epochs import (
    compute_epoch_metrics,
    create_epoch_sampler,
    iterate_epoch_ranges,
    iterate_epochs,
    validate_convergence,
)
from earmark.core.components.training_data import FitContext
from earmark.core.errors import EarmarkError
from earmark.core.progress import ProgressCallback


class CurveRecorder(ProgressCallback):
    def __init__(self, stop_epoch=None):
        self.epochs = []
        self.stop_epoch = stop_epoch

    def on_epoch(self, metrics):
        self.epochs.append(metrics.epoch)

    def should_stop_early(self):
        return self.stop_epoch in self.epochs


def compute_outputs():
    return [(np.array([[0.5, 0.5]]), np.array([0]))]


def test_iterate_epochs_resumes_after_completed_count():
    assert list(iterate_epochs(FitContext(), 5, compute_outputs, completed_count=3)) == [4, 5]


def test_iterate_epochs_stops_early():
    context = FitContext(callback=CurveRecorder(stop_epoch=2))

    assert list(iterate_epochs(context, 5, compute_outputs)) == [1, 2]


def test_iterate_epochs_subsamples_curve():
    recorder = CurveRecorder()

    list(iterate_epochs(FitContext(callback=recorder), 10, compute_outputs, point_count=3))

    assert recorder.epochs == [1, 3, 6, 9, 10]


def test_iterate_epoch_ranges_ends_at_curve_points_and_max_length():
    recorder = CurveRecorder(stop_epoch=10)

    ranges = iterate_epoch_ranges(
        FitContext(callback=recorder), 500, compute_outputs, completed_count=2, max_length=4
    )

    assert list(ranges) == [range(3, 6), range(6, 10), range(10, 11)]
    assert recorder.epochs == [5, 10]


def test_compute_epoch_metrics_matches_seemann_error():
    error, _ = compute_epoch_metrics(np.array([[0.5, 0.5]]), np.array([0]))

    assert error == pytest.approx(np.sqrt(0.5 / 4))


@pytest.mark.parametrize("row_count", [1, 7, 4096])
def test_epoch_sampler_matches_numpy_choice(row_count):
    row_weights = np.random.default_rng(row_count).lognormal(0, 3, row_count)
    row_weights /= row_weights.mean()
    rngs = [np.random.default_rng([5, epoch]) for epoch in (2, 3)]
    expected = np.concatenate([rng.choice(row_count, row_count, p=row_weights / row_count) for rng in rngs])

    np.testing.assert_array_equal(create_epoch_sampler(row_weights, seed=5)(2, 3), expected)


@pytest.mark.parametrize("weight", [np.nan, -1e9])
def test_validate_convergence_rejects_diverged_weight(weight):
    with pytest.raises(EarmarkError, match=r"rate of 0\.25"):
        validate_convergence(np.array([0, weight]), 0.25)
