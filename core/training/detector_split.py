"""The division of a detector's audio into a training part and one test part."""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.clip import Clip
from earmark.core.defaults import DEFAULT_TEST_FRACTION
from earmark.core.evaluation.splitting import Subset
from earmark.core.frame_detection.splitting import select_held_out_clusters
from earmark.core.intervals import merge_intervals, subtract_intervals
from earmark.core.training.detection_data import DEPENDENCY_LEVELS, DetectionItem, compute_item_clusters

_ATTEMPT_COUNT = 8
_PART_COUNT = 10
_MAX_TEST_FRACTION = 0.6


@dataclass(frozen=True, kw_only=True)
class DetectorSplit:
    """Training and test items.

    Attributes:
        is_automatic: Whether nobody chose the test items, so that training may finish on them after scoring.
    """

    name: str
    train: list[DetectionItem]
    test: list[DetectionItem]
    is_automatic: bool


def has_events(items: Sequence[DetectionItem]) -> bool:
    """Return whether any item holds an event."""
    return any(item.event_labels for item in items)


def _list_gap_times(item: DetectionItem) -> list[float]:
    """Return the midpoints of the gaps between the events of a recording, where a cut divides no event."""
    spans = merge_intervals((event.start, event.end) for event in item.events)
    return [(earlier[1] + later[0]) / 2 for earlier, later in pairwise(spans)]


def _cut_recording(item: DetectionItem, times_s: Sequence[float]) -> list[DetectionItem]:
    """Return the parts between the sorted `times_s`, each with the IDs of the whole recording."""
    events_by_part: list[list[Annotation]] = [[] for _ in range(len(times_s) + 1)]
    for event in item.events:
        events_by_part[bisect(times_s, event.start)].append(event)
    return [
        replace(
            item,
            start=start_s,
            end=end_s,
            events=tuple(events),
            annotated_intervals=tuple(
                subtract_intervals(item.annotated_intervals, [(-np.inf, start_s), (end_s, np.inf)])
            ),
        )
        for (start_s, end_s), events in zip(
            pairwise([item.start, *times_s, item.end]), events_by_part, strict=True
        )
    ]


def _cut_evenly(item: DetectionItem) -> list[DetectionItem]:
    times_s = _list_gap_times(item)
    step = max(1, (len(times_s) + 1) // _PART_COUNT)
    return _cut_recording(item, times_s[step - 1 :: step])


def _select_test_clusters(items: Sequence[DetectionItem], cluster_ids: Sequence[int]) -> np.ndarray | None:
    """Return a mask of whole clusters that hold about a fifth of the events, or None if there is none.

    Every label keeps training audio. Background clips and recordings without events are each a stratum.
    """
    if not has_events(items):
        return None
    strata: list[Sequence[Hashable]] = [sorted({*item.event_labels}) or [item.is_isolated] for item in items]
    event_counts = np.array([len(item.event_labels) for item in items])
    is_annotated = np.array([bool(item.events) for item in items])
    rng = np.random.default_rng(0)  # Runs with different seeds share their test audio.
    candidates = []
    for _ in range(_ATTEMPT_COUNT):
        is_test = select_held_out_clusters(strata, cluster_ids, DEFAULT_TEST_FRACTION, rng)
        fraction = event_counts[is_test].sum() / event_counts.sum()
        if 0 < fraction <= _MAX_TEST_FRACTION:
            # Real recordings give better scores than simulated scenes.
            cost = (not is_annotated[is_test].any()) + abs(fraction - DEFAULT_TEST_FRACTION)
            candidates.append((cost, is_test))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def select_separable_clusters(items: Sequence[DetectionItem]) -> list[int]:
    """Return each item's cluster at the strictest level that lets events be held out; else its recording's."""
    for levels in (DEPENDENCY_LEVELS, DEPENDENCY_LEVELS[1:], ("recording",)):
        cluster_ids: list[int] = compute_item_clusters(items, levels).tolist()
        if _select_test_clusters(items, cluster_ids) is not None:
            break
    return cluster_ids


def split_automatically(items: Sequence[DetectionItem]) -> DetectorSplit:
    """Hold out whole groups if possible, or else whole recordings, or else parts of recordings, or else nothing."""
    parts = [part for item in items for part in ([item] if item.is_isolated else _cut_evenly(item))]
    attempts = (
        (items, DEPENDENCY_LEVELS),
        (items, DEPENDENCY_LEVELS[1:]),
        (items, DEPENDENCY_LEVELS[2:]),
        (items, ()),
        (parts, ()),
    )
    for candidate_items, levels in attempts:
        is_test = _select_test_clusters(
            candidate_items, compute_item_clusters(candidate_items, levels).tolist()
        )
        if is_test is not None:
            test = list(compress(candidate_items, is_test))
            fraction = sum(len(item.event_labels) for item in test) / sum(len(i.event_labels) for i in items)
            name = f"{fraction:.0%} of the events held out"
            return DetectorSplit(
                name=name, train=list(compress(candidate_items, ~is_test)), test=test, is_automatic=True
            )
    return DetectorSplit(name="nothing held out", train=list(items), test=[], is_automatic=True)


def _cut_between_subsets(
    item: DetectionItem, test_ids: Collection[int], clips_by_id: Mapping[int, Clip]
) -> list[DetectionItem]:
    """Return the stretches of a recording that hold test clips and those that hold none, each with its own IDs."""
    times_s = _list_gap_times(item)
    clips = [clips_by_id[clip_id] for clip_id in item.ids if clip_id in clips_by_id]
    if not times_s or not clips:
        return [item]
    is_test = np.zeros(len(times_s) + 1, bool)
    for clip in clips:
        if clip.id in test_ids:
            first_index, last_index = np.searchsorted(times_s, (clip.start, clip.end))
            is_test[first_index : last_index + 1] = True
    times_s = list(compress(times_s, np.diff(is_test)))
    ids_by_part: list[list[int]] = [[] for _ in range(len(times_s) + 1)]
    for clip in clips:
        for index in range(bisect(times_s, clip.start), bisect(times_s, clip.end) + 1):
            ids_by_part[index].append(clip.id)
    parts = _cut_recording(item, times_s)
    return [replace(part, ids=tuple(ids)) for part, ids in zip(parts, ids_by_part, strict=True)]


def _assign_items(
    items: Sequence[DetectionItem], subset_by_id: Mapping[int, str], test_ids: set[int], test_fraction: float
) -> tuple[list[DetectionItem], list[DetectionItem]]:
    """Return the training and the test items. One that the split does not assign follows its cluster."""
    cluster_ids = compute_item_clusters(items, DEPENDENCY_LEVELS)
    subsets = [{subset_by_id[item_id] for item_id in item.ids if item_id in subset_by_id} for item in items]
    is_assigned = np.array([bool(names) for names in subsets])
    is_unused = np.array([names == {Subset.UNUSED} for names in subsets])
    is_test = np.array([not test_ids.isdisjoint(item.ids) for item in items])
    is_test |= ~is_assigned & np.isin(cluster_ids, cluster_ids[is_test]) & bool(test_fraction)
    is_unused |= ~is_assigned & ~is_test & np.isin(cluster_ids, cluster_ids[is_test])
    free_cluster_ids = np.random.default_rng(0).permutation(
        np.setdiff1d(cluster_ids, cluster_ids[is_assigned])
    )
    is_test |= np.isin(cluster_ids, free_cluster_ids[: round(test_fraction * len(free_cluster_ids))])
    return list(compress(items, ~is_test & ~is_unused)), list(compress(items, is_test))


def split_by_assignment(
    items: Sequence[DetectionItem],
    subset_by_id: Mapping[int, str],
    clips_by_id: Mapping[int, Clip],
    *,
    name: str,
    test_subset: str,
    test_fraction: float,
) -> DetectorSplit:
    """Follow a stored split. A recording with any test clip is tested whole, unless that leaves no training events.

    Args:
        test_subset: The subset or fold to test on.
        test_fraction: The fraction of the unassigned clusters to test on; 0 keeps the test set exactly as given.
    """
    test_ids = {item_id for item_id, subset in subset_by_id.items() if subset == test_subset}
    train, test = _assign_items(items, subset_by_id, test_ids, test_fraction)
    if not has_events(train):
        parts = [part for item in items for part in _cut_between_subsets(item, test_ids, clips_by_id)]
        train, test = _assign_items(parts, subset_by_id, test_ids, test_fraction)
    return DetectorSplit(name=name, train=train, test=test, is_automatic=False)


def count_shared_items(split: DetectorSplit) -> Counter[str]:
    """Return the number of test items that depend on a training item, for each of `DEPENDENCY_LEVELS`."""
    counts: Counter[str] = Counter()
    for level in DEPENDENCY_LEVELS:
        train_keys = {key for item in split.train for key in item.list_dependency_keys(level)}
        counts[level] = sum(
            not train_keys.isdisjoint(item.list_dependency_keys(level)) for item in split.test
        )
    return counts
