"""95% confidence intervals and paired tests whose independent observations are clusters, not clips."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import bdtr, betaincinv, stdtr, stdtrit

# If one cluster holds this fraction of the rows, the others are too small to show between-cluster variance.
_DOMINANT_FRACTION = 0.8
_MIN_RELATIVE_CLUSTER_SIZE = 0.25  # Relative to the size-weighted mean cluster size.
_SIGN_FLIP_COUNT = 2000


@dataclass(frozen=True)
class Estimate:
    """A rate in [0, 1] with the bounds of its 95% confidence interval. `value` is NaN if it is undefined."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "–"
        return f"{self.value:.1%} ({100 * self.low:.1f}–{100 * self.high:.1f})"


UNDEFINED_ESTIMATE = Estimate(math.nan, 0.0, 1.0)


def estimate_from_jackknife(value: float, jackknife_values: np.ndarray, clip_count: float) -> Estimate:
    """Return the Korn-Graubard interval of a rate.

    The jackknife variance gives an effective sample size, which is capped at `clip_count` and reduced further
    when clusters are few. It enters the Clopper-Pearson interval, so a rate of 0 or 1 also has a width.

    Args:
        value: The rate, in [0, 1].
        jackknife_values: (n_clusters,), the rate with each cluster left out; NaN where undefined.
        clip_count: The sample size if all clips were independent.
    """
    if math.isnan(value) or clip_count <= 0:
        return UNDEFINED_ESTIMATE
    replicates = jackknife_values[~np.isnan(jackknife_values)]
    effective_count = float(clip_count)
    if len(replicates) > 1:
        variance = (len(replicates) - 1) * replicates.var()
        if variance > 1e-15 and 0 < value < 1:
            effective_count = min(effective_count, value * (1 - value) / variance)
        t_ratio = stdtrit(max(clip_count - 1, 1), 0.975) / stdtrit(len(replicates) - 1, 0.975)
        effective_count *= min(1.0, t_ratio**2)
        effective_count = max(effective_count, min(len(replicates), clip_count))
    success_count = value * effective_count
    failure_count = (1 - value) * effective_count
    low = betaincinv(success_count, failure_count + 1, 0.025) if success_count > 0 else 0.0
    high = betaincinv(success_count + 1, failure_count, 0.975) if failure_count > 0 else 1.0
    return Estimate(float(value), float(low), float(high))


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the elementwise quotient, with NaN where the non-negative `denominator` is zero."""
    quotient = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=quotient, where=np.asarray(denominator) > 1e-9)


def estimate_proportion(is_success: np.ndarray, cluster_ids: np.ndarray, clip_ids: np.ndarray) -> Estimate:
    """Return the mean of `is_success`. All arrays are (n_rows,); repeated clips don't narrow the interval."""
    if len(is_success) == 0:
        return UNDEFINED_ESTIMATE
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
    success_counts = np.bincount(cluster_indices, is_success)
    sizes = np.bincount(cluster_indices)
    jackknife_values = divide_or_nan(success_counts.sum() - success_counts, sizes.sum() - sizes)
    return estimate_from_jackknife(float(np.mean(is_success)), jackknife_values, len(np.unique(clip_ids)))


def is_single_cluster(cluster_ids: np.ndarray) -> bool:
    """Return whether one cluster holds at least 80% of the rows."""
    if len(cluster_ids) == 0:
        return False
    sizes = np.unique(cluster_ids, return_counts=True)[1]
    return bool(sizes.max() >= _DOMINANT_FRACTION * len(cluster_ids))


def compute_cluster_half_width(is_success: np.ndarray, cluster_ids: np.ndarray) -> float | None:
    """Return the half-width of a 95% range for one cluster's rate; None without two large enough clusters."""
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
    sizes = np.bincount(cluster_indices)
    if len(sizes) < 2:
        return None
    # The rate of a single clip is 0 or 1, which would overstate the variance between whole clusters.
    is_large = sizes >= _MIN_RELATIVE_CLUSTER_SIZE * sizes[cluster_indices].mean()
    rates = (np.bincount(cluster_indices, is_success) / sizes)[is_large]
    return float(stdtrit(len(rates) - 1, 0.975) * rates.std(ddof=1)) if len(rates) > 1 else None


def average_estimates(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """Return the weighted mean. Averaging the bounds allows for any correlation between the estimates."""
    if len(estimates) == 1:
        return estimates[0]
    rows = [(estimate.value, estimate.low, estimate.high) for estimate in estimates]
    return Estimate(*np.average(rows, axis=0, weights=weights).tolist())


def add_between_cluster_variance(estimate: Estimate, half_width: float) -> Estimate:
    """Return `estimate` with an interval of at least `half_width` on either side, clipped to [0, 1]."""
    low = max(0.0, min(estimate.low, estimate.value - half_width))
    high = min(1.0, max(estimate.high, estimate.value + half_width))
    return Estimate(estimate.value, low, high)


def _compute_sign_flip_p_value(differences: np.ndarray) -> float:
    """Return the two-sided p-value of non-zero `differences`: exact if their magnitudes are equal."""
    if np.ptp(np.abs(differences)) < 1e-9:
        minority_count = min((differences > 0).sum(), (differences < 0).sum())
        return min(1.0, 2 * float(bdtr(minority_count, len(differences), 0.5)))
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (_SIGN_FLIP_COUNT, len(differences)))
    extreme_count = (np.abs(signs @ differences) >= abs(differences.sum()) - 1e-9).sum()
    return float((1 + extreme_count) / (1 + _SIGN_FLIP_COUNT))


def compute_paired_p_value(differences: np.ndarray, cluster_ids: np.ndarray) -> float:
    """Return the two-sided p-value for the null hypothesis that `differences` has mean zero.

    It is the larger of a sign-flip test over clips (McNemar's, for differences of ±1) and a jackknife t-test
    over clusters.

    Args:
        differences: (n_clips,), one run's score on each clip minus the other's.
        cluster_ids: (n_clips,).
    """
    nonzero_differences = differences[np.abs(differences) > 1e-12]
    if len(nonzero_differences) == 0:
        return 1.0
    clip_p_value = _compute_sign_flip_p_value(nonzero_differences)
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
    if cluster_indices.max() == 0:
        return clip_p_value
    sums = np.bincount(cluster_indices, differences)
    sizes = np.bincount(cluster_indices)
    degrees_of_freedom = len(sums) - 1
    standard_error = np.sqrt(degrees_of_freedom * np.var((sums.sum() - sums) / (sizes.sum() - sizes)))
    if standard_error == 0:
        return clip_p_value
    return max(clip_p_value, 2 * float(stdtr(degrees_of_freedom, -abs(differences.mean()) / standard_error)))
