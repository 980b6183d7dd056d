"""The actions that a simulated person needs to annotate a task with Propose, against drawing every box.

The person knows the reference events, and goes through the recordings in order, one view at a time. A proposal
with the right label and an intersection over union of at least `MIN_IOU` is accepted as it is. Every key press,
click and drag is one action; a label without a key costs `SEARCH_ACTIONS`. Scrolling is counted on both sides.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from event_tasks import read_events
from scipy.optimize import linear_sum_assignment
from tasks import CORPORA

from earmark.core.annotation import AnnotationStatus, Box
from earmark.core.audio.decoding import decode_audio
from earmark.core.proposals.frames import ReviewedSource, count_chunks
from earmark.core.proposals.learner import FrameLearner
from earmark.core.proposals.search import search_chunk
from earmark.data.labels import LABEL_KEYS

MIN_IOU = 0.5
SEARCH_ACTIONS = 3  # Open the search, type, confirm.
VIEW_S = 5.0
REFIT_GROWTH = 2  # Propose is pressed whenever the number of boxes has grown by this factor.
DIRECTORY_BY_TASK = frozendict(finch="finch", birds="nips4b")


class Simulation(NamedTuple):
    """`median_iou` is that of the accepted proposals with their reference events."""

    box_count: int
    unassisted_actions: Counter[str]
    assisted_actions: Counter[str]
    median_iou: float
    fit_times_s: list[float]


def load_source(path: Path) -> ReviewedSource:
    waveform = decode_audio(path)
    samples = waveform.samples.astype(np.float16)
    return ReviewedSource(
        read_samples=lambda start, end: samples[start:end],
        sample_count=len(samples),
        rate_hz=waveform.rate_hz,
        cluster=None,
        boxes=(),
        complete_intervals=(),
    )


def match_proposals(proposals: Sequence[Box], references: Sequence[Box]) -> dict[int, tuple[int, float]]:
    """Return the reference index and the intersection over union of each proposal that overlaps one."""
    if not proposals or not references:
        return {}
    first = np.array([box[:2] for box in proposals])[:, None]
    second = np.array([box[:2] for box in references])[None]
    intersections = np.minimum(first[..., 1], second[..., 1]) - np.maximum(first[..., 0], second[..., 0])
    unions = np.maximum(first[..., 1], second[..., 1]) - np.minimum(first[..., 0], second[..., 0])
    ious = np.maximum(intersections / unions, 0)
    pairs = zip(*linear_sum_assignment(ious, maximize=True), strict=True)
    return {row: (column, ious[row, column]) for row, column in pairs if ious[row, column] > 0}


class Person:
    """Counts actions by kind."""

    def __init__(self) -> None:
        self.actions: Counter[str] = Counter()
        self.ious: list[float] = []
        self._known_labels: list[str] = []
        self._current_label = ""

    def set_label(self, label: str) -> None:
        has_key = label in self._known_labels[: len(LABEL_KEYS)]
        self.actions["label"] += 1 if has_key else SEARCH_ACTIONS
        self._current_label = label
        if label not in self._known_labels:
            self._known_labels.append(label)

    def draw_box(self, box: Box) -> None:
        self.actions["draw"] += 1
        if box.label != self._current_label:
            self.set_label(box.label)

    def review_view(self, proposals: Sequence[Box], references: Sequence[Box]) -> tuple[list[Box], list[Box]]:
        """Return the references that are still to be drawn, and the rejected proposals."""
        matches = {
            row: pair for row, pair in match_proposals(proposals, references).items() if pair[1] >= MIN_IOU
        }
        correct_rows = [
            row for row, (column, _) in matches.items() if proposals[row].label == references[column].label
        ]
        wrong_rows = [row for row in range(len(proposals)) if row not in matches]
        for row, (column, iou) in matches.items():
            self.ious.append(iou)
            if row not in correct_rows:
                self.set_label(references[column].label)
        # Either one key for each proposal in turn, or a click and a key for each exception and one key for the rest.
        relabel_count = len(matches) - len(correct_rows)
        exception_count = min(len(correct_rows), len(wrong_rows))
        if proposals:
            self.actions["review"] += min(
                len(proposals) - relabel_count, relabel_count + 2 * exception_count + 1
            )
        matched_columns = {column for column, _ in matches.values()}
        missed = [box for column, box in enumerate(references) if column not in matched_columns]
        return missed, [proposals[row]._replace(status=AnnotationStatus.REJECTED) for row in wrong_rows]

    def annotate_recording(
        self, source: ReviewedSource, proposals: Sequence[Box], references: Sequence[Box]
    ) -> ReviewedSource:
        """Return `source` with every reference, and marked complete."""
        matches = match_proposals(proposals, references)
        view_count = math.ceil(source.duration_s / VIEW_S - 0.01)
        proposals_by_view = defaultdict(list)
        for row, box in enumerate(proposals):
            anchor = references[matches[row][0]] if row in matches else box
            proposals_by_view[min(int(anchor.start / VIEW_S), view_count - 1)].append(box)
        rejections = []
        for view in range(view_count):
            visible = [box for box in references if min(int(box.start / VIEW_S), view_count - 1) == view]
            missed, rejected = self.review_view(proposals_by_view[view], visible)
            rejections += rejected
            for box in missed:
                self.draw_box(box)
            # The review of a view's last proposal scrolls to the next one.
            self.actions["scroll"] += view > 0 and not (
                proposals_by_view[view] and proposals_by_view[view - 1]
            )
        self.actions["complete"] += 1  # It also opens the next recording.
        boxes = sorted([*references, *rejections], key=lambda box: box.start)
        return replace(source, boxes=boxes, complete_intervals=[(0.0, source.duration_s)])


def simulate_task(task: str) -> Simulation:
    """Return the action counts of `task`, with and without proposals."""
    directory = CORPORA / DIRECTORY_BY_TASK[task]
    references = defaultdict(list)
    for event in read_events(directory / "events.csv"):
        if event.label not in ("Unknown", "Human"):
            references[event.file].append(Box(event.start, event.end, event.label))
    assisted = Person()
    unassisted = Person()
    finished: list[ReviewedSource] = []
    learner = None
    box_count = 0
    fitted_box_count = 0
    fit_times_s = []
    for path in sorted(directory.glob("*.ogg")):
        if box_count and box_count >= REFIT_GROWTH * fitted_box_count:
            start_s = time.process_time()
            learner = FrameLearner.fit(finished)
            fit_times_s.append(time.process_time() - start_s)
            fitted_box_count = box_count
            assisted.actions["propose"] += 1
        source = load_source(path)
        proposals = []
        if learner:
            indices = range(count_chunks(source, learner.settings))
            proposals = [item.box for index in indices for item in search_chunk(learner, source, index)]
        finished.append(assisted.annotate_recording(source, proposals, references[path.name]))
        unassisted.annotate_recording(source, [], references[path.name])
        box_count += len(references[path.name])
    return Simulation(
        box_count, unassisted.actions, assisted.actions, float(np.median(assisted.ious)), fit_times_s
    )
