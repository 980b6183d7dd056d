"""A frame classifier that is fitted in seconds, on however few boxes there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy
lazy from sklearn.neural_network import MLPClassifier

from earmark.core.annotation import AnnotationStatus, Box
from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.proposals.examples import BACKGROUND, ONSET, REJECTED, UNKNOWN, is_event, load_targets
from earmark.core.proposals.frames import Chunk, Proposal, ReviewedSource, convert_rows, select_frame_settings

MIN_SCORE = 0.5
# The offset and the width, in frames, of each mean that describes a frame's surroundings.
_CONTEXT = ((0, 1), (1, 1), (-1, 1), (3, 3), (-3, 3), (6, 3), (-6, 3), (11, 7), (-11, 7))
_CONTEXT_FRAMES = 16
_HIDDEN_UNIT_COUNT = 96
_EPOCH_COUNT = 10
_EPOCH_FRAMES = 6144
_MAX_COMPARED_FRAMES = 4000
_MIN_DURATION_RATIO = 0.5
_MIN_ONSET_PROBABILITY = 0.3


class _Frames:
    """The levels of several chunks, from which input rows are gathered without storing every context."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        levels = np.concatenate(
            [np.pad(chunk.levels, ((_CONTEXT_FRAMES,) * 2, (0, 0)), "edge") for chunk in chunks]
        )
        widths = {width for _, width in _CONTEXT}
        self._means = {width: scipy.ndimage.uniform_filter1d(levels, width, axis=0) for width in widths}
        chunk_indices = np.repeat(np.arange(len(chunks)), [len(chunk.levels) for chunk in chunks])
        self._positions = np.arange(len(chunk_indices)) + (2 * chunk_indices + 1) * _CONTEXT_FRAMES

    def gather_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return the surroundings of `rows`, which count through all chunks, as (n_rows, n_offsets, n_bands)."""
        positions = self._positions[rows]
        return np.stack([self._means[width][positions + offset] for offset, width in _CONTEXT], axis=1)


def _flatten_inputs(inputs: np.ndarray) -> np.ndarray:
    return inputs.reshape(len(inputs), -1) - np.float32(0.5)


def _augment_inputs(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `inputs` with random changes of loudness, pitch and noise."""
    shifts = rng.uniform(-0.7, 0.7, (len(inputs), 1, 1)).astype(np.float32)
    slopes = np.gradient(inputs, axis=2)
    gains = rng.uniform(0.75, 1.25, (len(inputs), 1, 1)).astype(np.float32)
    noise = rng.random(inputs.shape, np.float32) - np.float32(0.5)
    augmented_inputs: np.ndarray = (inputs + shifts * slopes) * gains + np.float32(0.3) * noise
    return augmented_inputs


def _select_unlike_rows(frames: _Frames, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the half of a sample of the unmarked rows that is least like any event, to serve as background."""
    unknown_rows = rng.permutation(np.flatnonzero(targets == UNKNOWN))[:_MAX_COMPARED_FRAMES]
    if len(unknown_rows) < 2:
        return unknown_rows[:0]
    event_rows = rng.permutation(np.flatnonzero(targets >= 0))[:_MAX_COMPARED_FRAMES]
    unknown = frames.gather_inputs(unknown_rows)[:, :3].reshape(len(unknown_rows), -1)
    events = frames.gather_inputs(event_rows)[:, :3].reshape(len(event_rows), -1)
    distances = (np.square(events).sum(axis=1) - 2 * unknown @ events.T).min(axis=1) + np.square(unknown).sum(
        axis=1
    )
    return unknown_rows[np.argsort(distances)[len(unknown_rows) // 2 :]]


def _compute_sampling_weights(targets: np.ndarray) -> np.ndarray:
    """Return each row's probability of being drawn: half goes to events, and rare targets get more than their share."""
    counts = np.bincount(targets - targets.min())[targets - targets.min()]
    weights = np.where(targets >= REJECTED, counts**-0.5, 0)
    for is_member in (targets >= ONSET, targets < ONSET):
        weights[is_member] /= weights[is_member].sum() or 1
    normalized_weights: np.ndarray = weights / weights.sum()
    return normalized_weights


class _LabelShape(NamedTuple):
    """The typical extent of a label's boxes. The frequencies are None if most boxes have none."""

    min_frame_count: float
    low_hz: float | None
    high_hz: float | None


def _measure_shape(boxes: Sequence[Box], settings: FrameSettings) -> _LabelShape:
    frame_count = float(np.quantile([box.end - box.start for box in boxes], 0.1)) / settings.hop_s
    bands = [box.band for box in boxes if None not in box.band]
    band = np.median(np.array(bands), axis=0).tolist() if 2 * len(bands) >= len(boxes) else (None, None)
    return _LabelShape(max(_MIN_DURATION_RATIO * frame_count, 2), *band)


@dataclass(frozen=True, kw_only=True)
class FrameLearner:
    """A `Proposer` whose score is the mean probability of the label over the event's frames."""

    settings: FrameSettings
    labels: Sequence[str]
    shapes: Sequence[_LabelShape]
    classifier: MLPClassifier

    @classmethod
    def fit(cls, sources: Sequence[ReviewedSource], callback: ProgressCallback = NULL_CALLBACK) -> Self:
        """Learn from the boxes and complete intervals of `sources`. Rejected boxes are background."""
        events = [box for source in sources for box in source.boxes if is_event(box)]
        if not events:
            raise EarmarkError("Proposing requires at least one box with a label. Draw a few first.")
        rng = np.random.default_rng(0)
        rate_hz = max(source.rate_hz for source in sources if any(map(is_event, source.boxes)))
        settings = select_frame_settings(events, rate_hz)
        labels = sorted({box.label for box in events})
        examples = load_targets(sources, settings, labels, rng, callback)
        frames = _Frames([example.chunk for example in examples])
        targets = np.concatenate([example.targets for example in examples])
        targets[_select_unlike_rows(frames, targets, rng)] = BACKGROUND
        weights = _compute_sampling_weights(targets)
        classifier = MLPClassifier((_HIDDEN_UNIT_COUNT,), batch_size=128, random_state=0)
        for epoch in range(_EPOCH_COUNT):
            callback.report_progress("Learning", epoch, _EPOCH_COUNT)
            rows = rng.choice(len(targets), _EPOCH_FRAMES, p=weights)
            inputs = _flatten_inputs(_augment_inputs(frames.gather_inputs(rows), rng))
            classifier.partial_fit(
                inputs, np.maximum(targets[rows], BACKGROUND), classes=np.arange(BACKGROUND, len(labels))
            )
        shapes = [_measure_shape([box for box in events if box.label == label], settings) for label in labels]
        return cls(settings=settings, labels=labels, shapes=shapes, classifier=classifier)

    def _split_run(self, probabilities: np.ndarray, is_onset: np.ndarray) -> list[int]:
        """Return the boundaries of the events in a run of active frames: its ends, onsets and changes of label."""
        best_labels = scipy.ndimage.uniform_filter1d(probabilities, 5, axis=0).argmax(axis=1)
        edges = [0, *(np.flatnonzero(np.diff(best_labels)) + 1).tolist(), len(best_labels)]
        lasting_parts = [
            (start, best_labels[start])
            for start, stop in pairwise(edges)
            if stop - start >= 1.5 * self.shapes[best_labels[start]].min_frame_count
        ]
        starts = [start for (_, previous), (start, label) in pairwise(lasting_parts) if label != previous]
        boundaries = [0]
        for start in sorted({*starts, *np.flatnonzero(is_onset).tolist()}):
            is_after_event = (
                start - boundaries[-1] >= self.shapes[best_labels[max(start - 2, 0)]].min_frame_count
            )
            if is_after_event and len(best_labels) - start >= self.shapes[best_labels[start]].min_frame_count:
                boundaries.append(start)
        return [*boundaries, len(best_labels)]

    def detect_events(self, chunk: Chunk) -> list[Proposal]:
        """Return the runs of frames that are probably no background, each with its most probable label."""
        inputs = _flatten_inputs(_Frames([chunk]).gather_inputs(np.arange(len(chunk.levels))))
        outputs = self.classifier.predict_proba(inputs)
        is_active = outputs[:, 0] < 0.5
        is_onset = outputs[:, 1] >= np.maximum(
            scipy.ndimage.maximum_filter1d(outputs[:, 1], 5), _MIN_ONSET_PROBABILITY
        )
        probabilities = outputs[:, 2:]
        proposals = []
        for first, last in (
            np.flatnonzero(np.diff(is_active, prepend=False, append=False)).reshape(-1, 2).tolist()
        ):
            offsets = self._split_run(probabilities[first:last], is_onset[first:last])
            for start, stop in pairwise(first + offset for offset in offsets):
                scores = probabilities[start:stop].sum(axis=0) / ((1 - outputs[start:stop, 1]).sum() + 1e-6)
                index = int(scores.argmax())
                min_frame_count, low_hz, high_hz = self.shapes[index]
                if (
                    start in chunk.owned_rows
                    and stop - start >= min_frame_count
                    and scores[index] >= MIN_SCORE
                ):
                    interval = convert_rows(chunk, self.settings, start, stop)
                    box = Box(
                        *interval, self.labels[index], low_hz, high_hz, status=AnnotationStatus.PROPOSED
                    )
                    proposals.append(Proposal(box, float(scores[index])))
        return proposals
