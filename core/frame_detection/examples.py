"""Training audio as compact spectrogram segments, read one at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.frame_detection.analysis import find_active_intervals
from earmark.core.frame_detection.features import FrameSettings, compute_band_power, estimate_noise_floor
from earmark.core.frame_detection.sources import AnnotatedSource, AudioSource, IsolatedSource
from earmark.core.intervals import merge_intervals

MAX_SEGMENT_S = 60.0


class Role(Enum):
    """How a segment enters a scene."""

    RECORDING = "recording"  # Completely annotated, with its own background.
    FOREGROUND = "foreground"
    BACKGROUND = "background"


class Segment(NamedTuple):
    """An interval of a source. The events are in the source's time, and None for a clip that is not yet read."""

    source: AudioSource
    start_s: float
    end_s: float
    role: Role
    events: Sequence[Annotation] | None


@dataclass(frozen=True, kw_only=True)
class Example:
    """The spectrogram and events of a segment.

    Attributes:
        root_power: Fourth root of the band power, which fits float16; shape (n_frames, n_bands).
        floor: Noise floor of each group of frames.
        events: Rows of (start frame, end frame, label index). An event may extend beyond the segment.
        level: Mean band power during the events, or of the whole segment if it has none.
    """

    root_power: np.ndarray
    floor: np.ndarray
    events: np.ndarray
    level: float
    role: Role
    cluster: Hashable

    def get_power(self, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the band power of `frames` as float32."""
        return np.square(np.square(self.root_power[frames].astype(np.float32)))


def list_segments(source: AudioSource, max_duration_s: float = MAX_SEGMENT_S) -> Iterator[Segment]:
    """Yield the usable intervals of a source, none longer than `max_duration_s`.

    Audio outside the complete intervals and the events is left out. An event that touches no complete interval
    becomes a foreground, because its surroundings are not known to be negative.
    """
    if isinstance(source, IsolatedSource):
        role = Role.FOREGROUND if source.labels else Role.BACKGROUND
        for start_s, end_s in _divide_interval(0, source.duration_s, max_duration_s):
            yield Segment(source, start_s, end_s, role, None if source.labels else ())
    elif isinstance(source, AnnotatedSource):
        spans = np.array([event[:2] for event in source.events]).reshape(-1, 2)
        complete = np.array(source.annotated_intervals).reshape(-1, 2)
        for first_s, last_s in merge_intervals(map(tuple, np.r_[spans, complete].tolist())):
            is_complete = ((complete[:, 0] < last_s) & (complete[:, 1] > first_s)).any()
            role = Role.RECORDING if is_complete else Role.FOREGROUND
            for start_s, end_s in _divide_interval(
                max(0, first_s), min(last_s, source.duration_s), max_duration_s
            ):
                indices = np.flatnonzero((spans[:, 0] < end_s) & (spans[:, 1] > start_s))
                yield Segment(source, start_s, end_s, role, [source.events[i] for i in indices])


def _divide_interval(start_s: float, end_s: float, max_duration_s: float) -> list[tuple[float, float]]:
    part_count = max(0, int(np.ceil((end_s - start_s) / max_duration_s)))
    return list(pairwise(np.linspace(start_s, end_s, part_count + 1).tolist()))


def get_segment_labels(segment: Segment) -> set[str]:
    """Return the labels that occur in a segment, without reading it."""
    if isinstance(segment.source, IsolatedSource):
        return set(segment.source.labels)
    return {event.label for event in segment.events or ()}


def load_examples(
    segments: Sequence[Segment],
    labels: Sequence[str],
    settings: FrameSettings,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> list[Example | None]:
    """Read the segments. An empty segment, or a foreground that is digital silence, gives None."""
    label_indices = {label: index for index, label in enumerate(labels)}
    examples: list[Example | None] = []
    for index, (source, start_s, end_s, role, events) in enumerate(segments):
        report_progress(index / len(segments))
        samples = source.read_interval(start_s, end_s)
        if isinstance(source, IsolatedSource) and source.labels:
            intervals = find_active_intervals(samples, source.rate_hz)
            events = [
                Annotation(start_s + a, start_s + b, label) for a, b in intervals for label in source.labels
            ]
        if not len(samples) or (role is Role.FOREGROUND and not (events and samples.any())):
            examples.append(None)
            continue
        rows = np.array([(*event[:2], label_indices[event.label]) for event in events or ()]).reshape(-1, 3)
        rows[:, :2] = (rows[:, :2] - start_s) / settings.hop_s
        power = compute_band_power(samples, source.rate_hz, settings)
        examples.append(build_example(power, rows, role, source.cluster))
    return examples


def build_example(power: np.ndarray, events: np.ndarray, role: Role, cluster: Hashable = None) -> Example:
    """Return the example for a band power spectrogram and its (start frame, end frame, label index) rows."""
    is_active = np.full(len(power), not len(events))
    for start, end, _ in events:
        is_active[int(np.clip(start, 0, len(power) - 1)) : int(end) + 1] = True
    return Example(
        root_power=np.sqrt(np.sqrt(power)).astype(np.float16),
        floor=estimate_noise_floor(power),
        events=events,
        level=float(power[is_active].mean()) + 1e-20,
        role=role,
        cluster=cluster,
    )
