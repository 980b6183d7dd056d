"""The precision of unreviewed detections, from random samples that a person has reviewed.

A sample is drawn from the detections that are unreviewed at that time, its population. Reviews outside a sample
can follow any rule, such as least certain first, so they are never treated as draws. They only remove detections
of known correctness from a population: the number of correct ones among the rest is then the only unknown.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.evaluation.confidence_intervals import UNDEFINED_ESTIMATE, Estimate

_TAIL_PROBABILITY = 0.025


class SampleCounts(NamedTuple):
    """A simple random sample, drawn without replacement, whose population includes every unreviewed detection.

    Attributes:
        reviewed_correct_count: The members of the population that are now reviewed and correct, drawn or not.
        correct_count: The correct ones among the `drawn_count` detections.
    """

    population_size: int
    reviewed_correct_count: int
    drawn_count: int
    correct_count: int


def _swap_outcomes(sample: SampleCounts, remaining_count: int) -> SampleCounts:
    """Return `sample` with the incorrect detections counted in place of the correct ones."""
    return sample._replace(
        reviewed_correct_count=sample.population_size - remaining_count - sample.reviewed_correct_count,
        correct_count=sample.drawn_count - sample.correct_count,
    )


def _estimate_correct_count(samples: Sequence[SampleCounts]) -> float:
    """Return the moment estimate. Its weights make consecutive samples equal to one sample of their total size."""
    sizes, reviewed_counts, drawn_counts, correct_counts = np.array(samples, float).T
    weights = 1 / (sizes - drawn_counts)
    fractions = drawn_counts / sizes
    return float(weights @ (correct_counts - fractions * reviewed_counts) / (weights @ fractions))


def _compute_lower_bound(samples: Sequence[SampleCounts], remaining_count: int) -> int:
    """Return a lower confidence bound on the number of correct detections among the unreviewed.

    The hypergeometric likelihood is weighted by 1 / (correct members of the last population). For one sample,
    its cumulative sum is the probability of at least the observed count, so the bound is the exact one.
    """
    # Negative candidates are kept: truncating at 0 would raise the bound, and lose coverage near it.
    min_count = max(sample.correct_count - sample.reviewed_correct_count for sample in samples)
    candidates = np.arange(min_count, remaining_count + 1)
    max_size = max(sample.population_size for sample in samples)
    log_factorials = np.r_[0, np.log(np.arange(1, max_size + 1)).cumsum()]
    log_weights = -np.log(np.maximum(candidates + samples[-1].reviewed_correct_count, 1e-9))
    for sample in samples:
        correct_totals = candidates + sample.reviewed_correct_count
        incorrect_totals = sample.population_size - correct_totals
        incorrect_count = sample.drawn_count - sample.correct_count
        log_weights += log_factorials[correct_totals] - log_factorials[correct_totals - sample.correct_count]
        log_weights += log_factorials[incorrect_totals] - log_factorials[incorrect_totals - incorrect_count]
    cumulative_weights = np.exp(log_weights - log_weights.max()).cumsum()
    index = np.searchsorted(cumulative_weights, _TAIL_PROBABILITY * cumulative_weights[-1], side="right")
    return max(0, int(candidates[index]))


def estimate_remaining_precision(samples: Sequence[SampleCounts], remaining_count: int) -> Estimate:
    """Return the fraction of the `remaining_count` unreviewed detections that are correct.

    Args:
        samples: Completely reviewed, oldest first. Without any, the estimate is undefined.
    """
    if not samples or remaining_count == 0:
        return UNDEFINED_ESTIMATE
    value = min(max(_estimate_correct_count(samples) / remaining_count, 0.0), 1.0)
    swapped_samples = [_swap_outcomes(sample, remaining_count) for sample in samples]
    low = _compute_lower_bound(samples, remaining_count) / remaining_count
    high = 1 - _compute_lower_bound(swapped_samples, remaining_count) / remaining_count
    return Estimate(value, min(low, value), max(high, value))
