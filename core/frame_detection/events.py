"""One-to-one matching of detections with reference events."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from earmark.core.annotation import Annotation, Event

MIN_IOU = 0.3


def find_reference_indices(
    reference: Sequence[Annotation], detections: Sequence[Event], min_iou: float = MIN_IOU
) -> np.ndarray:
    """Return, for each detection, the index of its reference event in the same recording, or -1.

    The matching is one-to-one between events with equal labels and an intersection over union of at least
    `min_iou`. Detections are added in order of decreasing confidence, so the number of matches among the
    detections above any confidence threshold is the maximum possible for those detections.
    """
    neighbors = _find_neighbors(reference, detections, min_iou)
    matches = np.full(len(detections), -1)
    owners: dict[int, int] = {}
    for index in sorted(neighbors, key=lambda index: (-detections[index].confidence, index)):
        _augment_matching(index, neighbors, matches, owners)
    return matches


def _find_neighbors(
    reference: Sequence[Annotation], detections: Sequence[Event], min_iou: float
) -> dict[int, list[int]]:
    """Map each detection index to the reference indices that it may match, by decreasing IoU."""
    by_label = defaultdict(list)
    for index, (start_s, end_s, label) in enumerate(reference):
        by_label[label].append((start_s, end_s, index))
    tables = {label: np.array(sorted(rows)).T.copy() for label, rows in by_label.items()}
    neighbors = {}
    for index, event in enumerate(detections):
        start_s = event.start
        end_s = event.end
        label = event.label
        if label not in tables or end_s <= start_s:
            continue
        # A reference event that starts before this window is too long to reach min_iou.
        window = np.searchsorted(tables[label][0], (start_s - (end_s - start_s) / min_iou, end_s))
        scored = []
        for other_start_s, other_end_s, other_index in tables[label][:, slice(*window)].T.tolist():
            intersection = min(end_s, other_end_s) - max(start_s, other_start_s)
            union = max(end_s, other_end_s) - min(start_s, other_start_s)
            if intersection >= min_iou * union:
                scored.append((-intersection / union, int(other_index)))
        if scored:
            neighbors[index] = [other_index for _, other_index in sorted(scored)]
    return neighbors


def _augment_matching(
    root: int, neighbors: dict[int, list[int]], matches: np.ndarray, owners: dict[int, int]
) -> None:
    """Match detection `root` along an augmenting path, if breadth-first search finds one."""
    parents: dict[int, int] = {}
    queue = [root]
    for detection in queue:
        for target in neighbors[detection]:
            if target in parents:
                continue
            parents[target] = detection
            if target in owners:
                queue.append(owners[target])
                continue
            while target >= 0:
                owner = parents[target]
                previous_target = int(matches[owner])
                matches[owner] = target
                owners[target] = owner
                target = previous_target
            return
