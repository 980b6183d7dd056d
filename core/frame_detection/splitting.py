"""The choice of the segments that are kept in memory, and of those held out for calibration."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from earmark.core.frame_detection.examples import Segment, get_segment_labels
from earmark.core.frame_detection.operating_points import Split


def limit_segments(
    segments: Sequence[Segment], max_duration_s: float, rng: np.random.Generator
) -> list[Segment]:
    """Return at most about `max_duration_s` of the segments, in their original order.

    Each label, and the absence of labels, gets an equal share of the duration until its segments run out.
    """
    durations_s = np.array([segment.end_s - segment.start_s for segment in segments])
    totals_s: dict[str | None, float] = defaultdict(float)
    priorities = np.zeros(len(segments))
    for index in rng.permutation(len(segments)):
        labels: list[str | None] = [*get_segment_labels(segments[index])] or [None]
        priorities[index] = min(totals_s[label] for label in labels)
        for label in labels:
            totals_s[label] += durations_s[index]
    order = np.argsort(priorities, kind="stable")
    is_kept = np.cumsum(durations_s[order]) - durations_s[order] < max_duration_s
    return [segments[index] for index in np.sort(order[is_kept])]


def split_segments(
    segments: Sequence[Segment], fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, Split]:
    """Return a mask of the held-out segments, and the level that was held out.

    Whole clusters are held out if that yields any event; otherwise single segments; otherwise nothing.
    """
    clusters: dict[Split, Sequence[Hashable]] = {
        "cluster": [segment.source.cluster for segment in segments],
        "segment": range(len(segments)),
    }
    strata: list[Sequence[Hashable]] = [
        sorted(get_segment_labels(segment)) or [segment.role] for segment in segments
    ]
    for split, keys in clusters.items():
        is_held_out = select_held_out_clusters(strata, keys, fraction, rng)
        if any(get_segment_labels(segments[index]) for index in np.flatnonzero(is_held_out)):
            return is_held_out, split
    return np.zeros(len(segments), bool), "none"


def select_held_out_clusters(
    segment_strata: Sequence[Sequence[Hashable]],
    keys: Sequence[Hashable],
    fraction: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a mask of about `fraction` of the segments of each stratum, never its last. Equal `keys` stay together."""
    strata_by_cluster: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    totals: Counter[Hashable] = Counter()
    for key, strata in zip(keys, segment_strata, strict=True):
        strata_by_cluster[key].update(strata)
        totals.update(strata)
    held_out_counts: Counter[Hashable] = Counter()
    held_out_keys = set()
    clusters = list(strata_by_cluster.items())
    for index in rng.permutation(len(clusters)):
        key, counts = clusters[index]
        deficit = sum((fraction - held_out_counts[s] / totals[s]) * count for s, count in counts.items())
        if deficit > 1e-9 and all(held_out_counts[s] + count < totals[s] for s, count in counts.items()):
            held_out_counts.update(counts)
            held_out_keys.add(key)
    return np.array([key in held_out_keys for key in keys])
