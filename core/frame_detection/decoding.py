"""From frame probabilities to candidate events with a confidence.

Candidates do not depend on the confidence threshold, so raising that threshold only removes events.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from earmark.core.annotation import Event

MAX_RUN_FRAMES = 1024
EXTENT_RATIO = 0.4  # An event is trimmed to the frames above this fraction of its peak.
PROBABILITY_STEPS = 2**14


@dataclass(frozen=True, kw_only=True)
class DecoderSettings:
    """Parameters of the decoder. Sequences have one value for each label, in frames.

    Attributes:
        hop_s: Duration of a frame of probabilities.
        activity_threshold: A run is a span of smoothed activity above this probability.
        onset_threshold: A run is split at each peak of the onset probability above this fraction of its activity.
        smoothing_radii: Half-width of the moving average of the activity.
        max_gaps: Runs at most this far apart are joined.
        min_durations: Shorter events have their confidence reduced in proportion.
    """

    labels: Sequence[str]
    hop_s: float
    activity_threshold: float
    onset_threshold: float
    smoothing_radii: Sequence[int]
    max_gaps: Sequence[int]
    min_durations: Sequence[float]

    @cached_property
    def lookahead_frames(self) -> np.ndarray:
        """For each label, the number of frames after a run that can still change it."""
        return np.add(self.smoothing_radii, self.max_gaps) + 1

    def to_metadata(self) -> dict[str, Any]:
        """Return the settings and constants of the decoder, by their keys in an exported graph."""
        return {
            "hop_s": self.hop_s,
            "activity_threshold": self.activity_threshold,
            "onset_threshold": self.onset_threshold,
            "smoothing_radius_frames": list(self.smoothing_radii),
            "max_gap_frames": list(self.max_gaps),
            "min_duration_frames": list(self.min_durations),
            "max_run_frames": MAX_RUN_FRAMES,
            "extent_ratio": EXTENT_RATIO,
            "probability_steps": PROBABILITY_STEPS,
        }


def decode_events(
    probabilities: np.ndarray, settings: DecoderSettings, first_frame: int = 0, run_ends: Sequence[range] = ()
) -> list[Event]:
    """Return the candidate events, in the order in which they become final in a stream.

    Args:
        probabilities: Activity and onset probabilities, with shape (n_frames, 2, n_labels).
        first_frame: The absolute index of `probabilities[0]`.
        run_ends: If given, decodes only the runs whose absolute end frame is in their label's range.
    """
    rows = []
    # A run has activity shortly before its end, so a stream skips the labels that were only active earlier.
    first_end = min((ends.start - first_frame for ends in run_ends), default=0)
    peaks = probabilities[max(0, first_end - settings.lookahead_frames.max()) :, 0].max(axis=0, initial=0)
    for index in np.flatnonzero(peaks > settings.activity_threshold - 1 / PROBABILITY_STEPS).tolist():
        activity = _smooth_activity(probabilities[:, 0, index], settings.smoothing_radii[index])
        is_active = activity > settings.activity_threshold
        for start, end in _find_runs(is_active, settings.max_gaps[index], first_frame, first_end):
            if run_ends and first_frame + end not in run_ends[index]:
                continue
            final_frame = end + int(settings.lookahead_frames[index])
            onsets = probabilities[start:end, 1, index]
            for first, last, confidence in _split_run(activity[start:end], onsets, settings, index):
                start_s = (first_frame + start + first) * settings.hop_s
                end_s = (first_frame + start + last) * settings.hop_s
                rows.append((final_frame, start_s, end_s, settings.labels[index], confidence))
    return [
        Event(start=start_s, end=end_s, label=label, confidence=confidence, accepted=True, familiar=True)
        for _, start_s, end_s, label, confidence in sorted(rows)
    ]


def _smooth_activity(activity: np.ndarray, radius: int) -> np.ndarray:
    # Sums of integers are exact, so the result does not depend on where the array starts.
    sums = np.zeros(len(activity) + 2 * radius + 1)
    sums[radius + 1 : radius + 1 + len(activity)] = np.rint(activity.astype(np.float64) * PROBABILITY_STEPS)
    sums = sums.cumsum()
    width = 2 * radius + 1
    return (sums[width:] - sums[:-width]) / (width * PROBABILITY_STEPS)


def _find_runs(
    is_active: np.ndarray, max_gap: int, first_frame: int, min_end: int
) -> Iterator[tuple[int, int]]:
    """Yield (start, end) of each run that reaches `min_end`.

    Long runs are cut on an absolute grid, which bounds a stream's memory.
    """
    frames = np.flatnonzero(is_active)
    if not len(frames):
        return
    breaks = np.flatnonzero(np.diff(frames) > max_gap + 1)
    starts = [int(frames[0]), *frames[breaks + 1].tolist()]
    ends = [*(frames[breaks] + 1).tolist(), int(frames[-1]) + 1]
    skipped_count = bisect_left(ends, min_end)
    for start, end in zip(starts[skipped_count:], ends[skipped_count:], strict=True):
        first_cut = start + MAX_RUN_FRAMES + -(first_frame + start) % MAX_RUN_FRAMES
        yield from pairwise([start, *range(first_cut, end, MAX_RUN_FRAMES), end])


def _split_run(
    activity: np.ndarray, onsets: np.ndarray, settings: DecoderSettings, label_index: int
) -> Iterator[tuple[int, int, float]]:
    """Yield (start, end, confidence) of each event in a run."""
    min_duration = settings.min_durations[label_index]
    cuts = [0]
    inner = onsets[1:-1]
    is_peak = (
        (inner > settings.onset_threshold * activity.max()) & (inner > onsets[:-2]) & (inner >= onsets[2:])
    )
    for frame in (np.flatnonzero(is_peak) + 1).tolist():
        if min(frame - cuts[-1], len(activity) - frame) >= max(2, min_duration):
            cuts.append(frame)
    for start, end in pairwise([*cuts, len(activity)]):
        event_activity = activity[start:end]
        peak = float(event_activity.max())
        frames = np.flatnonzero(event_activity >= EXTENT_RATIO * peak)
        first = int(frames[0])
        last = int(frames[-1]) + 1
        confidence = (peak + float(event_activity[first:last].mean())) / 2
        yield start + first, start + last, confidence * min(1.0, (last - first) / max(1.0, min_duration))
