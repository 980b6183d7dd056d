"""Selection of the frequency band from measurements of the training clips."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist, median

import numpy as np

from earmark.core.clip import Clip

# Few steps, so that adding clips seldom changes the rate and with it every cached feature.
RATES_HZ = (2000, 8000, 16_000, 22_050, 44_100, 96_000, 192_000, 384_000)
_RATE_PER_BANDWIDTH = 1 / 0.475  # The mel bands end at 95% of the Nyquist frequency.
_PASSBAND_FRACTION = 0.9  # Of a cutoff. Above it lies the resampler's transition band.

# A cutoff predicts the label if a label's fraction of narrower clips differs from the rest's by this much,
_DECISIVE_DIFFERENCE = 0.5
# or if it differs significantly, and by enough to add this much to the balanced accuracy of guessing.
_MIN_ACCURACY_GAIN = 0.05
_SIGNIFICANCE_LEVEL = 0.01
_MIN_SIGNIFICANT_COUNT = 3


def fit_rate_hz(clips: Sequence[Clip]) -> int:
    """Return the lowest step of `RATES_HZ` that covers every label's bandwidth, or the recorded rate if lower."""
    required_rates_hz = []
    for label_clips in _group_by_label(clips):
        bandwidth_hz = np.quantile([clip.bandwidth_hz for clip in label_clips], 0.75)
        step_hz = next(
            (rate_hz for rate_hz in RATES_HZ if rate_hz >= _RATE_PER_BANDWIDTH * bandwidth_hz), RATES_HZ[-1]
        )
        recorded_rate_hz = np.quantile([clip.rate_hz for clip in label_clips], 0.75, method="higher")
        required_rates_hz.append(min(step_hz, int(recorded_rate_hz)))
    return max(RATES_HZ[0], *required_rates_hz)


def fit_band_limit_hz(clips: Sequence[Clip]) -> int:
    """Return the frequency above which the recording chain predicts the label, or 0 if there is none."""
    clips_by_label = _group_by_label([clip for clip in clips if clip.label is not None])
    if len(clips_by_label) < 2:
        return 0
    cutoffs_by_label = [
        np.sort([clip.cutoff_hz or clip.rate_hz / 2 for clip in label_clips])
        for label_clips in clips_by_label
    ]
    cutoffs_hz = _find_confounded_cutoffs(cutoffs_by_label)
    if not len(cutoffs_hz):
        return 0
    limit_hz = _quantize_frequency(_PASSBAND_FRACTION * cutoffs_hz[0])
    # A limit below the entire signal of two labels would erase the real difference between them.
    return limit_hz if count_labels_above(clips, limit_hz) < 2 else 0


def count_labels_above(clips: Sequence[Clip], frequency_hz: float) -> int:
    """Return the number of labels whose median clip lies entirely above `frequency_hz`."""
    return sum(
        median(clip.low_edge_hz or 0 for clip in label_clips) >= frequency_hz
        for label_clips in _group_by_label(clips)
    )


def _group_by_label(clips: Sequence[Clip]) -> list[list[Clip]]:
    clips_by_label = defaultdict(list)
    for clip in clips:
        clips_by_label[clip.label].append(clip)
    return list(clips_by_label.values())


def _find_confounded_cutoffs(cutoffs_by_label: list[np.ndarray]) -> np.ndarray:
    """Return the sorted cutoffs at which the cumulative fraction of clips differs between a label and the rest.

    Each array of `cutoffs_by_label` is sorted. The test is a two-proportion z-test, Bonferroni-corrected.
    """
    cutoffs_hz = np.unique(np.concatenate(cutoffs_by_label))
    narrow_counts = np.array(
        [np.searchsorted(label_cutoffs, cutoffs_hz, side="right") for label_cutoffs in cutoffs_by_label]
    )
    clip_counts = narrow_counts[:, -1:]
    other_counts = clip_counts.sum() - clip_counts
    narrow_totals = narrow_counts.sum(axis=0)
    narrow_fractions = narrow_counts / clip_counts
    difference = np.abs(narrow_fractions - (narrow_totals - narrow_counts) / other_counts)
    pooled_fraction = narrow_totals / clip_counts.sum()
    standard_error = np.sqrt(pooled_fraction * (1 - pooled_fraction) * (1 / clip_counts + 1 / other_counts))
    critical_z = NormalDist().inv_cdf(1 - _SIGNIFICANCE_LEVEL / len(cutoffs_by_label))
    is_significant = (difference >= critical_z * standard_error).any(axis=0)
    is_significant &= narrow_totals >= _MIN_SIGNIFICANT_COUNT
    accuracy_gain = np.ptp(narrow_fractions, axis=0) / len(cutoffs_by_label)
    is_decisive = (difference >= _DECISIVE_DIFFERENCE).any(axis=0)
    return cutoffs_hz[is_decisive | (is_significant & (accuracy_gain >= _MIN_ACCURACY_GAIN))]


def _quantize_frequency(frequency_hz: float) -> int:
    """Round down to one of eight steps per octave, so that folds usually share their cached features."""
    frequency_hz = max(frequency_hz, 1000)
    step_hz: int = 125 * 2 ** math.floor(math.log2(frequency_hz / 1000))
    return int(frequency_hz // step_hz) * step_hz
