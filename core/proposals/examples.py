"""Frame targets from partial annotations, in which an unmarked frame may or may not hold an event."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import AnnotationStatus, Box, is_background_label
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.progress import ProgressCallback
from earmark.core.proposals.frames import (
    Chunk,
    ReviewedSource,
    convert_rows,
    count_chunks,
    find_chunk_index,
    load_chunk,
    locate_rows,
)

# Targets other than the index of a label.
ONSET = -1  # The first frame of an event, which separates repetitions that have no gap.
BACKGROUND = -2
REJECTED = -3
UNKNOWN = -4
IGNORED = -5
_EDGE_FRAMES = 2
_MIN_ONSET_EVENT_FRAMES = 3
_MAX_CHUNK_COUNT = 200
_MAX_FRAME_COUNT = 150_000


class ChunkTargets(NamedTuple):
    """A chunk, and the target of each of its rows, (n_frames,)."""

    chunk: Chunk
    targets: np.ndarray


def is_event(box: Box) -> bool:
    """Return whether a person has stated that `box` holds an event with a label."""
    return box.status == AnnotationStatus.ACCEPTED and bool(box.label) and not is_background_label(box.label)


def compute_targets(
    source: ReviewedSource, chunk: Chunk, settings: FrameSettings, labels: Sequence[str]
) -> np.ndarray:
    """Return the target of each row of `chunk`. Where boxes overlap, the shortest gives the label.

    Complete intervals are background, as are the frames next to a box, and a gap between two boxes that is too
    short to hold another.
    """
    targets = np.full(len(chunk.levels), UNKNOWN)

    def set_target(start_s: float, end_s: float, target: int) -> None:
        targets[locate_rows(chunk, settings, start_s, end_s)] = target

    start_s, end_s = convert_rows(chunk, settings, 0, len(targets))
    boxes = [box for box in source.boxes if box.end > start_s and box.start < end_s]
    events = list(filter(is_event, boxes))
    edge_s = _EDGE_FRAMES * settings.hop_s
    min_duration_s = min((box.end - box.start for box in source.boxes), default=0)
    for interval in source.complete_intervals:
        set_target(*interval, BACKGROUND)
    for box in events:
        set_target(box.start - edge_s, box.end + edge_s, BACKGROUND)
    for first, second in pairwise(events):
        if 0 < second.start - first.end < min_duration_s + 2 * edge_s:
            set_target(first.end, second.start, BACKGROUND)
    for box in boxes:
        if not is_event(box):
            set_target(box.start, box.end, REJECTED if box.label else IGNORED)
    for box in sorted(events, key=lambda box: box.start - box.end):
        set_target(box.start, box.end, labels.index(box.label))
        if box.end - box.start >= _MIN_ONSET_EVENT_FRAMES * settings.hop_s:
            set_target(box.start, box.start, ONSET)
    targets[: chunk.owned_rows.start] = IGNORED
    targets[chunk.owned_rows.stop :] = IGNORED
    return targets


def _select_chunks(
    sources: Sequence[ReviewedSource], settings: FrameSettings, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Return the (source index, chunk index) pairs to learn from. Rare labels and rejections come first."""
    kinds_by_chunk: dict[tuple[int, int], set[str | None]] = {}
    for source_index, source in enumerate(sources):
        last_index = count_chunks(source, settings) - 1
        for start_s, end_s in source.complete_intervals:
            for time_s in np.linspace(start_s, end_s, 5)[:-1].tolist():
                index = min(find_chunk_index(time_s, settings), last_index)
                kinds_by_chunk.setdefault((source_index, index), set())
        for box in source.boxes:
            for time_s in (box.start, box.end):
                key = (source_index, min(find_chunk_index(time_s, settings), last_index))
                kinds_by_chunk.setdefault(key, set()).add(box.label if is_event(box) else None)
    keys = list(kinds_by_chunk)
    seen_counts: Counter[str | None] = Counter()
    priorities = {}
    for position in rng.permutation(len(keys)).tolist():
        kinds = kinds_by_chunk[keys[position]] or {""}
        priorities[keys[position]] = min(seen_counts[kind] for kind in kinds)
        seen_counts.update(kinds)
    return sorted(priorities, key=priorities.__getitem__)[:_MAX_CHUNK_COUNT]


def load_targets(
    sources: Sequence[ReviewedSource],
    settings: FrameSettings,
    labels: Sequence[str],
    rng: np.random.Generator,
    callback: ProgressCallback,
) -> list[ChunkTargets]:
    """Return a bounded number of the chunks that a person has said anything about, with their targets."""
    keys = _select_chunks(sources, settings, rng)
    results = []
    frame_count = 0
    for position, (source_index, chunk_index) in enumerate(keys):
        callback.report_progress("Reading your annotations", position, len(keys))
        chunk = load_chunk(sources[source_index], settings, chunk_index)
        results.append(ChunkTargets(chunk, compute_targets(sources[source_index], chunk, settings, labels)))
        frame_count += len(chunk.levels)
        if frame_count > _MAX_FRAME_COUNT:
            break
    return results
