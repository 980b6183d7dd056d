"""The units of audio that a detector is trained and tested on."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.clip import Decoding
from earmark.core.evaluation.clusters import find_connected_components
from earmark.core.intervals import Interval, subtract_intervals

# Strictest first. Each level also keeps together whatever the later ones do.
DEPENDENCY_LEVELS = ("group", "recording", "copy")


@dataclass(frozen=True, kw_only=True)
class DetectionItem:
    """An annotated recording, a part of one, or an isolated clip. Times are seconds in the recording.

    Attributes:
        ids: Its keys in a split's assignments: clip IDs, and the ID of a recording without events.
        rate_hz: None if the corpus does not store it, as for a recording without clips.
        labels: The sounds in an isolated clip; none for background. None for an annotated recording.
        rejected_intervals: The rejected proposals of the whole recording. They are trained on, and never scored.
    """

    ids: tuple[int, ...]
    sha256: str
    name: str
    start: float
    end: float
    rate_hz: int | None
    decoding: Decoding
    groups: tuple[str, ...]
    source_recording_hashes: tuple[str, ...]
    duplicate_group_ids: tuple[int, ...]
    synthetic: bool
    labels: tuple[str, ...] | None = None
    events: tuple[Annotation, ...] = ()
    annotated_intervals: tuple[Interval, ...] = ()
    rejected_intervals: tuple[Interval, ...] = ()

    @property
    def is_isolated(self) -> bool:
        """Whether this is a clip, in which the times of the sounds are not annotated."""
        return self.labels is not None

    @property
    def event_labels(self) -> tuple[str, ...]:
        """The label of each event, with repetitions."""
        return self.labels or tuple(event.label for event in self.events)

    def list_dependency_keys(self, level: str) -> Sequence[str | int]:
        """Return the keys that it shares with the items that depend on it at exactly `level`."""
        if level == "group":
            return self.groups
        if level == "recording":
            return (self.sha256, *self.source_recording_hashes)
        return self.duplicate_group_ids


class ItemReader(Protocol):
    """The audio of items."""

    def get_rate(self, item: DetectionItem) -> int:
        """Return the sample rate in hertz."""

    def read_samples(self, item: DetectionItem, start: int, end: int) -> np.ndarray:
        """Return the mono samples in [start, end), counted from the start of `item`."""


def compute_item_clusters(items: Sequence[DetectionItem], levels: Sequence[str]) -> np.ndarray:
    """Return consecutive IDs (n_items,), equal for items that are transitively dependent at any of `levels`."""
    keys: list[tuple[str, str | int] | None] = [None] * len(items)
    item_indices = list(range(len(items)))
    for index, item in enumerate(items):
        item_keys = [(level, key) for level in levels for key in item.list_dependency_keys(level)]
        keys += item_keys
        item_indices += [index for _ in item_keys]
    return find_connected_components([item_indices, keys], len(keys))[: len(items)]


def list_negative_items(
    items: Sequence[DetectionItem], test_items: Sequence[DetectionItem]
) -> dict[int, DetectionItem]:
    """Return an event-free item for the rejections that go with each of `items`, by the index of that item.

    A part of a recording takes the rejections within it. The first clip of a recording takes all, unless the
    recording also has one of `test_items`.
    """
    used_hashes = {item.sha256 for item in test_items}
    negative_items = {}
    for index, item in enumerate(items):
        if not item.rejected_intervals or (item.is_isolated and item.sha256 in used_hashes):
            continue
        used_hashes.add(item.sha256)
        excluded = (
            [] if item.is_isolated else [(-np.inf, item.start), *item.annotated_intervals, (item.end, np.inf)]
        )
        if intervals := subtract_intervals(item.rejected_intervals, excluded):
            negative_items[index] = replace(
                item,
                start=intervals[0][0],
                end=intervals[-1][1],
                labels=None,
                events=(),
                annotated_intervals=tuple(intervals),
            )
    return negative_items


def compute_annotation_hash(items: Iterable[DetectionItem], used_ids: set[int]) -> str:
    """Return a hash that changes with the labels, groups, events or complete intervals of the used items."""
    rows = sorted(
        json.dumps(
            (
                item.sha256,
                item.start,
                item.end,
                item.groups,
                item.labels,
                item.events,
                item.annotated_intervals,
                *item.rejected_intervals,
            )
        )
        for item in items
        if not used_ids.isdisjoint(item.ids)
    )
    return hashlib.sha256("".join(rows).encode()).hexdigest()
