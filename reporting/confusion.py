"""Confusion matrices at a threshold, on rows and columns that several runs share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.evaluation.detection_result import EventPair
from earmark.core.evaluation.metrics import compute_confusion_matrix
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run

MAX_LABEL_COUNT = 12

type Cell = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class ConfusionView[Item]:
    """A confusion matrix over `labels`, which may be a subset of a run's labels.

    After the labels come a column for other labels, if any were omitted, and one for rejections or misses.
    A detector has a last row of false alarms.

    Attributes:
        cells: The clip IDs or event pairs of each non-empty (row, column).
    """

    labels: Sequence[str]
    has_other_column: bool
    is_detection: bool
    repeat_count: int
    cells: dict[Cell, list[Item]]

    @property
    def row_names(self) -> list[str]:
        """The name of each row."""
        return [*self.labels, *(["(false alarm)"] if self.is_detection else [])]

    @property
    def column_names(self) -> list[str]:
        """The name of each column."""
        other_names = ["(other)"] if self.has_other_column else []
        return [*self.labels, *other_names, "(missed)" if self.is_detection else "not sure"]

    def compute_counts(self) -> np.ndarray:
        """Return the size of each cell, (n_rows, n_columns)."""
        counts = np.zeros((len(self.row_names), len(self.column_names)), int)
        for cell, items in self.cells.items():
            counts[cell] = len(items)
        return counts

    def format_cell(self, row: int, column: int) -> str:
        """Return the size and the meaning of a cell, as plain text."""
        label_count = len(self.labels)
        count = len(self.cells.get((row, column), ()))
        is_last_column = column == label_count + self.has_other_column
        answer = f"“{self.labels[column]}”" if column < label_count else "another label"
        if row == label_count:
            return "Silence is not counted" if is_last_column else f"{count:,} × false alarm of {answer}"
        if is_last_column:
            outcome = "missed" if self.is_detection else "answered with “not sure”"
        else:
            outcome = "found" if self.is_detection and row == column else f"heard as {answer}"
        return f"{count:,} × “{self.labels[row]}” {outcome}"


def select_confused_labels(runs: Sequence[Run]) -> list[str]:
    """Return the labels of `runs` or, if they are too many, those of the most often confused pairs."""
    labels = runs[0].labels
    if len(labels) <= MAX_LABEL_COUNT:
        return labels
    counts = np.sum([compute_confusion_matrix(run.test) for run in runs], axis=0)
    pair_counts = np.triu(counts + counts.T, 1)
    pairs = np.unravel_index(np.argsort(-pair_counts, axis=None, kind="stable"), counts.shape)
    targets = list(dict.fromkeys(np.column_stack(pairs).ravel().tolist()))
    return [labels[target] for target in targets[:MAX_LABEL_COUNT]]


def select_detector_labels(runs: Sequence[DetectorRun]) -> list[str]:
    """Return the labels of `runs` or, if they are too many, those with the most misses and false alarms."""
    error_counts = dict.fromkeys(sorted({*run.test.labels for run in runs}), 0)
    if len(error_counts) > MAX_LABEL_COUNT:
        for run in runs:
            for label, scores in run.test.compute_label_scores().items():
                error_counts[label] += (
                    scores.reference_count + scores.detection_count - 2 * scores.match_count
                )
    return sorted(error_counts, key=lambda label: -error_counts[label])[:MAX_LABEL_COUNT]


def build_clip_confusion(run: Run, labels: Sequence[str], is_accepted: np.ndarray) -> ConfusionView[int]:
    """Return the test clips whose target is in `labels`, given the acceptance mask (n_rows,)."""
    has_other_column = len(labels) < len(run.labels)
    indices = np.full(len(run.labels), len(labels))
    indices[[run.labels.index(label) for label in labels]] = np.arange(len(labels))
    rows = indices[run.test.targets]
    columns = np.where(is_accepted, indices[run.test.predicted_classes], len(labels) + has_other_column)
    cells = defaultdict(list)
    for row, column, clip_id in np.c_[rows, columns, run.test.clip_ids][rows < len(labels)].tolist():
        cells[row, column].append(clip_id)
    return ConfusionView(
        labels=labels,
        has_other_column=has_other_column,
        is_detection=False,
        repeat_count=run.test.repeat_count,
        cells=dict(cells),
    )


def build_event_confusion(
    run: DetectorRun, labels: Sequence[str], threshold: float
) -> ConfusionView[EventPair]:
    """Return the test events at `threshold`, without the annotations whose label is not in `labels`."""
    has_other_column = len(labels) == MAX_LABEL_COUNT or not set(run.test.labels) <= set(labels)
    indices: dict[str | None, int] = {label: index for index, label in enumerate(labels)}
    row_indices = indices | {None: len(labels)}
    column_indices = indices | {None: len(labels) + has_other_column}
    cells: dict[Cell, list[EventPair]] = defaultdict(list)
    for (true_label, detected_label), pairs in run.test.compute_confusion(threshold).items():
        if true_label in row_indices:
            cells[row_indices[true_label], column_indices.get(detected_label, len(labels))] += pairs
    return ConfusionView(
        labels=labels, has_other_column=has_other_column, is_detection=True, repeat_count=1, cells=dict(cells)
    )
