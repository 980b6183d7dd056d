"""The frames that proposers see: band levels above the noise, in chunks that are computed independently."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from earmark.core.annotation import AnnotationStatus, Box
from earmark.core.frame_detection.features import (
    MIN_POWER,
    FrameSettings,
    compute_band_power,
    compute_mean_level,
)
from earmark.core.frame_detection.sources import AudioSource
from earmark.core.intervals import Interval

FRAMES_PER_BOX = 10
CHUNK_FRAMES = 2048
MARGIN_FRAMES = 256  # On each side of a chunk, so that an event that starts in it is seen to its end.
_MIN_HOP_SAMPLES = 16
_MAX_HOP_SAMPLES = 8192  # Bounds the memory of a chunk.
_FLOOR_QUANTILE = 0.15
_BAND_MARGIN = 1.25


@dataclass(frozen=True, kw_only=True)
class ReviewedSource(AudioSource):
    """A recording with what a person has said about it.

    Attributes:
        boxes: Accepted and rejected boxes, sorted by start.
        complete_intervals: Where every event is among the accepted boxes.
    """

    boxes: Sequence[Box]
    complete_intervals: Sequence[Interval]

    def list_boxes(self, status: AnnotationStatus) -> list[Box]:
        """Return the boxes that have `status`."""
        return [box for box in self.boxes if box.status == status]


class Chunk(NamedTuple):
    """Consecutive frames of a recording.

    Attributes:
        levels: Shape (n_frames, n_bands); 0 in silence, and about 1 at 17 dB above the noise.
        first_frame: The index of `levels[0]` in the recording.
        owned_rows: The rows of `levels` that are no margin.
    """

    levels: np.ndarray
    first_frame: int
    owned_rows: range


class Proposal(NamedTuple):
    """A proposed box and its score in [0, 1]."""

    box: Box
    score: float


class Proposer(Protocol):
    """Finds events in frames that were computed with `settings`."""

    @property
    def settings(self) -> FrameSettings:
        """The time and frequency grid."""

    def detect_events(self, chunk: Chunk) -> list[Proposal]:
        """Return the events that start in the owned rows of `chunk`."""


def select_frame_settings(boxes: Sequence[Box], rate_hz: int) -> FrameSettings:
    """Return a hop that suits the median of `boxes`, and a frequency range that holds all of them."""
    hop_s = float(np.median([box.end - box.start for box in boxes])) / FRAMES_PER_BOX
    nyquist_hz = rate_hz / 2
    high_hz = min(_BAND_MARGIN * max(box.high_hz or nyquist_hz for box in boxes), nyquist_hz)
    low_hz = min(min(box.low_hz or 0 for box in boxes), high_hz) / _BAND_MARGIN
    # A frame must hold a few periods of the highest frequency, or the bands are all the same.
    min_hop_s = max(_MIN_HOP_SAMPLES / rate_hz, 2 / high_hz)
    hop_s = min(max(hop_s, min_hop_s), _MAX_HOP_SAMPLES / rate_hz)
    return FrameSettings(hop_s=hop_s, low_hz=low_hz, high_hz=high_hz)


def count_chunks(source: AudioSource, settings: FrameSettings) -> int:
    """Return the number of chunks that cover `source`."""
    return math.ceil(settings.count_frames(source.sample_count, source.rate_hz) / CHUNK_FRAMES)


def find_chunk_index(time_s: float, settings: FrameSettings) -> int:
    """Return the index of the chunk that owns `time_s`."""
    return int(time_s / settings.hop_s) // CHUNK_FRAMES


def load_chunk(source: AudioSource, settings: FrameSettings, index: int) -> Chunk:
    """Return chunk `index` of `source`. Its levels don't depend on the gain of the recording."""
    frame_count = settings.count_frames(source.sample_count, source.rate_hz)
    owned_frames = range(index * CHUNK_FRAMES, min((index + 1) * CHUNK_FRAMES, frame_count))
    frames = range(
        max(owned_frames.start - MARGIN_FRAMES, 0), min(owned_frames.stop + MARGIN_FRAMES, frame_count)
    )
    first_sample = max(int(settings.get_window_start(frames.start, source.rate_hz)), 0)
    end_s = (frames.stop + 2) * settings.hop_s
    samples = source.read_interval(first_sample / source.rate_hz, end_s)
    power = compute_band_power(samples, source.rate_hz, settings, frames, first_sample)
    audible_power = power[power.any(axis=1)]
    floor = np.full(power.shape[1], MIN_POWER, np.float32)
    if len(audible_power):
        floor += np.quantile(audible_power, _FLOOR_QUANTILE, axis=0)
    # Half of each band's floor, in decibels, is removed, so a sound that fills the chunk remains visible.
    reference = np.sqrt(floor) * np.sqrt(compute_mean_level(floor))
    levels = np.log1p(power / reference) / 4
    owned_rows = range(owned_frames.start - frames.start, owned_frames.stop - frames.start)
    return Chunk(levels.astype(np.float32), frames.start, owned_rows)


def locate_rows(chunk: Chunk, settings: FrameSettings, start_s: float, end_s: float) -> slice:
    """Return the rows of `chunk` whose centers lie in an interval; at least one if the chunk holds it."""
    start = round(start_s / settings.hop_s)
    stop = max(round(end_s / settings.hop_s), start + 1)
    return slice(max(start - chunk.first_frame, 0), max(stop - chunk.first_frame, 0))


def convert_rows(chunk: Chunk, settings: FrameSettings, start: int, stop: int) -> Interval:
    """Return the interval, in seconds, of the rows [start, stop) of `chunk`."""
    start_s = float(chunk.first_frame + start) * settings.hop_s
    end_s = float(chunk.first_frame + stop) * settings.hop_s
    return round(start_s, 6), round(end_s, 6)
