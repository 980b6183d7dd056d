"""The precision of unreviewed detections, against exact intervals and simulated reviewers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom

from earmark.core.detection.review import UNREVIEWED, DetectionFilter, DetectionTable, ReviewOrder
from earmark.core.evaluation.sampled_precision import SampleCounts, estimate_remaining_precision

ALL = DetectionFilter()


class Reviewer:
    """Reviews a scan of the labels "a" and "b" without error."""

    def __init__(self, confidences, is_correct, rng):
        count = len(confidences)
        self.rng = rng
        self.is_correct = is_correct
        self.table = DetectionTable(
            labels=("a", "b", "background"),
            ids=np.arange(count),
            file_ids=np.zeros(count, int),
            starts=np.arange(count),
            ends=np.arange(count) + 0.5,
            confidences=confidences,
            label_indices=np.arange(count) % 2,
            reviewed_indices=np.full(count, UNREVIEWED),
            is_added=np.zeros(count, bool),
        )

    def review_indices(self, indices):
        reviewed_indices = self.table.reviewed_indices.copy()
        reviewed_indices[indices] = np.where(self.is_correct, self.table.label_indices, 2)[indices]
        self.table = replace(self.table, reviewed_indices=reviewed_indices)

    def review_in_order(self, count, order=ReviewOrder.LEAST_CERTAIN):
        self.review_indices(self.table.sort_indices(~self.table.is_reviewed, order)[:count])

    def review_sample(self, subset=ALL, count=20):
        sample = self.table.draw_sample(self.table.compute_mask(subset), 20, self.rng)
        self.table = replace(self.table, samples=(*self.table.samples, sample))
        self.review_indices(sample.drawn_indices[:count])

    def compute_progress(self, subset=ALL):
        return self.table.compute_progress(self.table.compute_mask(subset))


def create_reviewer(seed=0, count=400):
    rng = np.random.default_rng(seed)
    confidences = rng.uniform(0.1, 1, count)
    return Reviewer(confidences, rng.random(count) < confidences, rng)


@pytest.mark.parametrize("population_size", [23, 60, 1000])
@pytest.mark.parametrize("correct_count", [0, 1, 15, 20])
def test_estimate_remaining_precision_equals_exact_interval(population_size, correct_count):
    totals = np.arange(population_size + 1)
    is_plausible = (hypergeom.sf(correct_count - 1, population_size, totals, 20) > 0.025) & (
        hypergeom.cdf(correct_count, population_size, totals, 20) > 0.025
    )
    remaining_count = population_size - 20
    expected_bounds = (totals[is_plausible][[0, -1]] - correct_count) / remaining_count

    sample = SampleCounts(population_size, correct_count, 20, correct_count)
    estimate = estimate_remaining_precision([sample], remaining_count)

    assert estimate.value == pytest.approx(correct_count / 20)
    assert [estimate.low, estimate.high] == pytest.approx(expected_bounds)


def test_compute_progress_pools_consecutive_samples():
    reviewer = create_reviewer()
    for _ in range(3):
        reviewer.review_sample()

    progress = reviewer.compute_progress()

    assert progress.sampled_count == 60
    assert progress.remaining_precision.value == pytest.approx(progress.correct_count / 60)


def test_compute_progress_ignores_ordered_reviews_and_incomplete_samples():
    reviewer = create_reviewer()
    reviewer.review_in_order(100)
    reviewer.review_sample(count=19)

    assert np.isnan(reviewer.compute_progress().remaining_precision.value)


def test_compute_progress_does_not_extend_sample_of_one_label():
    reviewer = create_reviewer()
    reviewer.review_sample(DetectionFilter("a"))

    counts = [reviewer.compute_progress(DetectionFilter(label)).sampled_count for label in ("a", "b", None)]

    assert counts == [20, 0, 0]


@pytest.mark.parametrize("order", [ReviewOrder.LEAST_CERTAIN, ReviewOrder.MOST_CERTAIN])
@pytest.mark.parametrize(
    "steps", ["ordered sample", "sample ordered", "sample ordered sample sample ordered"]
)
def test_compute_progress_is_unbiased_by_ordered_reviews(steps, order):
    errors = []
    covered_count = 0
    for seed in range(300):
        reviewer = create_reviewer(seed)
        for step in steps.split():
            reviewer.review_sample() if step == "sample" else reviewer.review_in_order(80, order)
        expected_precision = reviewer.is_correct[~reviewer.table.is_reviewed].mean()
        estimate = reviewer.compute_progress().remaining_precision
        errors.append(estimate.value - expected_precision)
        covered_count += estimate.low <= expected_precision <= estimate.high

    assert abs(np.mean(errors)) < 0.025
    assert covered_count / 300 >= 0.94


def test_compute_progress_covers_perfect_rest_after_errors_were_removed():
    confidences = np.linspace(0, 1, 400)
    covered_count = 0
    for seed in range(200):
        reviewer = Reviewer(confidences, confidences > 0.25, np.random.default_rng(seed))
        reviewer.review_sample()
        reviewer.review_in_order(110)
        covered_count += reviewer.compute_progress().remaining_precision.high == 1

    assert covered_count / 200 >= 0.95
