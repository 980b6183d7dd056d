"""A detector's test events, arranged by confusion matrix cell and by excerpt of a recording."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from earmark.core.evaluation.detection_result import DetectionResult, EventConfusion, EventPair

_PLAYBACK_MARGIN_S = 0.25
_EVENT_DURATIONS_PER_EXCERPT = 30
_MIN_EXCERPT_S = 2.0
_MAX_EXCERPT_S = 30.0

type CellKey = tuple[str | None, str | None]


@dataclass(frozen=True, kw_only=True)
class ConfusionMatrix:
    """The cells of `DetectionResult.compute_confusion`, with matrix indices.

    Attributes:
        labels: The label of each row and column. The last is None: the row of false alarms, the column of misses.
        cells: The non-empty cells, errors first, each kind in order of decreasing size.
    """

    labels: list[str | None]
    cells: EventConfusion

    def get_key(self, row: int, column: int) -> CellKey:
        """Return the true and the detected label of a cell."""
        return self.labels[row], self.labels[column]

    def get_indices(self, key: CellKey) -> tuple[int, int]:
        """Return the row and the column of a cell."""
        return self.labels.index(key[0]), self.labels.index(key[1])

    def compute_counts(self) -> np.ndarray:
        """Return the number of entries in each cell, (n_labels + 1, n_labels + 1)."""
        counts = np.zeros((len(self.labels), len(self.labels)), int)
        for key, pairs in self.cells.items():
            counts[self.get_indices(key)] = len(pairs)
        return counts

    def format_cell(self, key: CellKey) -> str:
        """Return the size and the meaning of a cell, as plain text."""
        true_label, detected_label = key
        count = len(self.cells.get(key, ()))
        if true_label is None and detected_label is None:
            return "Silence is not counted"
        if true_label is None:
            return f"{count:,} × false alarm of “{detected_label}”"
        if detected_label is None:
            return f"{count:,} × “{true_label}” missed"
        if true_label == detected_label:
            return f"{count:,} × “{true_label}” found"
        return f"{count:,} × “{true_label}” heard as “{detected_label}”"


def build_confusion_matrix(result: DetectionResult) -> ConfusionMatrix:
    """Return the matrix at the saved threshold, over the labels that have a reference or a detection."""
    cells = result.compute_confusion()
    labels = sorted({label for key in cells for label in key if label is not None})
    keys = sorted(cells, key=lambda key: (key[0] == key[1], -len(cells[key])))
    return ConfusionMatrix(labels=[*labels, None], cells={key: cells[key] for key in keys})


def is_correct(pair: EventPair) -> bool:
    """Return whether `pair` is a reference and a detection with the same label."""
    return bool(pair.reference and pair.detection and pair.reference.label == pair.detection.label)


def get_interval(pair: EventPair) -> tuple[float, float]:
    """Return the interval in seconds that covers the reference and the detection."""
    events = [event for event in (pair.reference, pair.detection) if event]
    return min(event.start for event in events), max(event.end for event in events)


def get_playback_interval(pair: EventPair, max_duration_s: float) -> tuple[float, float]:
    """Return the interval of `pair` in seconds, with some context, cut to `max_duration_s`."""
    start_s, end_s = get_interval(pair)
    start_s = max(0.0, start_s - _PLAYBACK_MARGIN_S)
    return start_s, min(end_s + _PLAYBACK_MARGIN_S, start_s + max_duration_s)


def format_pair(pair: EventPair) -> str:
    """Return the time of `pair` and the confidence of its detection."""
    start_s, end_s = get_interval(pair)
    text = f"{start_s:.2f} to {end_s:.2f} s"
    return f"{text}, {pair.detection.confidence:.0%} sure" if pair.detection else text


class Excerpt(NamedTuple):
    """An interval of a test recording, in seconds, and every pair that overlaps it."""

    recording_index: int
    start_s: float
    end_s: float
    pairs: list[EventPair]

    @property
    def error_count(self) -> int:
        """The number of misses, false alarms and wrong labels."""
        return sum(not is_correct(pair) for pair in self.pairs)


def _split_recording(pairs: list[EventPair], duration_s: float) -> list[Excerpt]:
    excerpts: list[Excerpt] = []
    for pair in sorted(pairs, key=get_interval):
        start_s, end_s = get_playback_interval(pair, duration_s)
        if excerpts and end_s <= excerpts[-1].start_s + duration_s:
            excerpts[-1] = excerpts[-1]._replace(end_s=max(end_s, excerpts[-1].end_s))
        else:
            excerpts.append(Excerpt(pair.recording_index, start_s, end_s, []))
    starts_s, ends_s = np.array(list(map(get_interval, pairs))).T
    for excerpt in excerpts:
        indices = np.flatnonzero((starts_s < excerpt.end_s) & (ends_s > excerpt.start_s))
        excerpt.pairs.extend(pairs[index] for index in indices)
    return excerpts


def list_excerpts(matrix: ConfusionMatrix) -> list[Excerpt]:
    """Return excerpts that together hold every pair, in order. Their length follows that of the events."""
    pairs = [*cell for cell in matrix.cells.values()]
    if not pairs:
        return []
    event_duration_s = median(end_s - start_s for start_s, end_s in map(get_interval, pairs))
    duration_s = min(max(_EVENT_DURATIONS_PER_EXCERPT * event_duration_s, _MIN_EXCERPT_S), _MAX_EXCERPT_S)
    pairs_by_recording = defaultdict(list)
    for pair in pairs:
        pairs_by_recording[pair.recording_index].append(pair)
    return [*_split_recording(pairs_by_recording[index], duration_s) for index in sorted(pairs_by_recording)]
