"""Causal segmentation of a stream, from a file or a microphone.

The stream is analyzed in steps. Each step sees only the frames up to its own, and determines the frame of the next
step. The segments therefore depend neither on block boundaries nor on whether later audio is already available.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.core.detection.segment_settings import SegmentSettings
from earmark.core.dsp.background import BACKGROUND_CONTEXT_S, BACKGROUND_HOP_S, NoiseEstimate, estimate_noise
from earmark.core.dsp.interval_splitting import FLOOR_RADIUS_FRAMES, Run, find_loud_frames, split_runs
from earmark.core.dsp.segmentation import LEVEL_BAND_COUNT, LevelMeter, find_active_runs, has_onset

_MIN_STREAM_DURATION_S = 0.2
_MIN_FRAME_COUNT = 3
_CONFIRMATION_FRAMES = 3  # The length from which a sound that ends a pause is detected.
_MIN_SEPARATION_S = 0.02  # Between different sounds; the windows of one sound touch.
_LOOKBACK_S = 1.0  # How long a faint start can precede the onset that reveals it.
_SETTLING_S = 5.0  # A sound at the start of a stream may be the background estimate for this long.
_CONTEXT_S = 2.0  # The audio before the cursor that a step analyzes.
_ESTIMATE_AGE_FRACTION = 0.1  # The age at which the background is estimated again, relative to the stream's.
_MAX_ESTIMATE_AGE_S = 300.0


@dataclass(frozen=True)
class Segment:
    """An interval of a stream in seconds, and its audio, which includes a margin at each end."""

    start: float
    end: float
    waveform: Waveform


class StreamSegmenter:
    """Splits a stream into segments about as long as a training clip, and emits each as soon as it has ended.

    A long sound can itself be the background. For such sounds, the gaps between active intervals are segments too.

    Args:
        typical_duration_s: The typical duration of a training clip.
        min_peak: The amplitude that a segment in a gap must exceed.

    Attributes:
        cursor_s: No later segment starts before this time.
    """

    def __init__(self, rate_hz: int, typical_duration_s: float, min_peak: float = 0.0) -> None:
        self.cursor_s = 0.0
        self._rate_hz = rate_hz
        self._min_peak = min_peak
        self._settings = SegmentSettings.from_typical_duration(typical_duration_s)
        self._meter = LevelMeter(rate_hz)
        self._delay_frames = self._count_frames(self._settings.pause_s) + _CONFIRMATION_FRAMES
        self._pending_blocks: list[np.ndarray] = []
        self._sample_count = 0
        # Each offset is the index in the stream of its buffer's first element.
        self._samples = np.zeros(0, np.float32)
        self._sample_offset = 0
        self._band_powers = np.zeros((0, LEVEL_BAND_COUNT), np.float32)
        self._frame_offset = 0
        # The next step sees the frames before this one.
        self._step_frame = max(self._delay_frames, self._count_frames(self._settings.first_step_s))
        self._noise = NoiseEstimate(np.zeros(LEVEL_BAND_COUNT, np.float32), 0.0)
        self._noise_frame = 0  # The step at which `_noise` was estimated.
        self._noise_expiry_frame = 0

    def push_samples(self, samples: np.ndarray) -> list[Segment]:
        """Append mono float32 `samples`, which must not change afterwards, and return the completed segments."""
        self._pending_blocks.append(samples)
        self._sample_count += len(samples)
        if self._sample_count < self._meter.count_samples(self._step_frame):
            return []
        frame_count = self._measure_pending_blocks()
        segments = []
        while self._step_frame <= frame_count:
            segments += self._run_step(is_last=False)
        self._trim_buffers()
        return segments

    def finish_stream(self) -> list[Segment]:
        """End the stream, and return the remaining segments."""
        self._step_frame = self._measure_pending_blocks()
        return self._run_step(is_last=True) if self._step_frame >= _MIN_FRAME_COUNT else []

    def _count_frames(self, duration_s: float) -> int:
        return round(duration_s / self._meter.hop_s)

    def _select_frames(self, start_frame: int) -> np.ndarray:
        """Return the band powers from `start_frame`, or from the stream's start, to the current step."""
        start_index = max(0, start_frame) - self._frame_offset
        return self._band_powers[start_index : self._step_frame - self._frame_offset]

    def _measure_pending_blocks(self) -> int:
        """Move the pending blocks into the buffers, and return the stream's number of frames."""
        measured_count = len(self._samples)
        self._samples = np.concatenate([self._samples, *self._pending_blocks])
        self._pending_blocks.clear()
        band_powers = self._meter.process_block(self._samples[measured_count:])
        self._band_powers = np.concatenate([self._band_powers, band_powers])
        return self._frame_offset + len(self._band_powers)

    def _run_step(self, *, is_last: bool) -> list[Segment]:
        """Return the segments that are complete at the current step, and schedule the next step."""
        settings = self._settings
        hop_s = self._meter.hop_s
        now_s = self._sample_count / self._rate_hz if is_last else self._step_frame * hop_s
        segments = []
        open_run = None
        for run in self._find_new_runs(is_last):
            start_s = max((run[0] + 0.5) * hop_s, self.cursor_s)
            end_s = (run[1] + 0.5) * hop_s
            has_ended = is_last or run[1] + self._delay_frames <= self._step_frame
            # The end of an emitted interval can move slightly when the background is estimated again.
            if start_s > self.cursor_s or end_s - start_s > settings.min_remainder_s:
                segments += self._segment_gap(start_s, has_ended=True)
                segments += self._segment_interval(start_s, end_s, has_ended=has_ended)
            if not has_ended:
                open_run = run
                break
        if open_run is None:
            segments += self._segment_gap(now_s, has_ended=is_last)
        elif settings.has_long_sounds:
            self._retain_noise()
        # The earliest start and stop of a sound that has not been emitted.
        start_frame, stop_frame = open_run or (self._step_frame, self._step_frame)
        if not settings.has_long_sounds and now_s > _SETTLING_S:
            self.cursor_s = max(self.cursor_s, start_frame * hop_s - _LOOKBACK_S)
        min_step_frames = max(1, self._count_frames(settings.min_step_s))
        self._step_frame = max(stop_frame + self._delay_frames, self._step_frame + min_step_frames)
        return segments

    def _find_new_runs(self, is_last: bool) -> list[Run]:
        """Return the start and stop frame in the stream of each active run that ends after the cursor."""
        self._update_noise()
        cursor_frame = math.floor(self.cursor_s / self._meter.hop_s)
        new_powers = self._select_frames(cursor_frame)
        if not has_onset(new_powers, self._noise.compute_background()):
            return []
        first_frame = max(0, cursor_frame - self._count_frames(_CONTEXT_S))
        band_powers = self._select_frames(first_frame)
        self._noise = self._noise.with_peak(new_powers)
        background = self._noise.compute_background()
        pause_s = self._settings.pause_s
        runs = find_active_runs(band_powers / background, self._meter.hop_s, pause_s)
        runs = [run for run in runs if first_frame + run[1] > cursor_frame]
        if not self._settings.has_long_sounds:
            runs = self._split_runs(runs, band_powers, background, cursor_frame - first_frame, is_last)
        return [
            (first_frame + start, first_frame + stop)
            for start, stop in runs
            if first_frame + stop > cursor_frame
        ]

    def _split_runs(
        self,
        runs: list[Run],
        band_powers: np.ndarray,
        background: np.ndarray,
        cursor_index: int,
        is_last: bool,
    ) -> list[Run]:
        """Divide `runs` at filled pauses. That is costly, and is skipped unless one has a long, weak stretch."""
        undivided_runs = []
        for start, stop in runs:
            loud_indices = start + find_loud_frames(band_powers[start:stop])
            edges = np.maximum(np.concatenate([[start], loud_indices, [stop]]), cursor_index)
            if (edges[1:] - edges[:-1]).max() >= self._delay_frames:
                first_index = max(0, runs[0][0] - FLOOR_RADIUS_FRAMES)
                parts = split_runs(
                    [(start - first_index, stop - first_index) for start, stop in runs],
                    band_powers[first_index:],
                    background,
                    self._settings.pause_s / self._meter.hop_s,
                )
                return [(first_index + start, first_index + stop) for start, stop in parts]
            # The sound in a run that still grows may have ended with its last loud frame.
            is_growing = stop == len(band_powers) and not is_last
            undivided_runs.append((start, int(loud_indices[-1]) + 1 if is_growing else stop))
        return undivided_runs

    def _update_noise(self) -> None:
        if self._step_frame < self._noise_expiry_frame:
            return
        start_frame = self._step_frame - self._count_frames(BACKGROUND_CONTEXT_S)
        self._noise = estimate_noise(self._select_frames(start_frame))
        self._noise_frame = self._step_frame
        is_settled = self._step_frame > self._count_frames(_SETTLING_S)
        lifetime_frames = round(_ESTIMATE_AGE_FRACTION * self._step_frame) if is_settled else 0
        self._noise_expiry_frame = self._step_frame + min(
            lifetime_frames, self._count_frames(BACKGROUND_HOP_S)
        )

    def _retain_noise(self) -> None:
        """Postpone the next estimate, which would take the long sound in progress for the background."""
        if self._step_frame - self._noise_frame < self._count_frames(_MAX_ESTIMATE_AGE_S):
            self._noise_expiry_frame = self._step_frame + self._count_frames(BACKGROUND_HOP_S)

    def _segment_interval(self, start_s: float, end_s: float, *, has_ended: bool) -> list[Segment]:
        """Return an interval as one segment, or a long one as windows, and advance the cursor past them."""
        window_s = self._settings.window_s
        duration_s = end_s - start_s
        if duration_s <= self._settings.max_segment_s:
            boundaries_s = [start_s, end_s] if has_ended else []
        elif has_ended:
            boundaries_s = np.linspace(start_s, end_s, max(1, round(duration_s / window_s)) + 1).tolist()
        else:
            # Half a window is withheld, so that the last window is never much shorter than the others.
            boundaries_s = np.arange(start_s, end_s - window_s / 2, window_s).tolist()
        if len(boundaries_s) > 1:
            self.cursor_s = boundaries_s[-1] + (_MIN_SEPARATION_S if has_ended else 0)
        return [self._extract_segment(left_s, right_s) for left_s, right_s in pairwise(boundaries_s)]

    def _segment_gap(self, end_s: float, *, has_ended: bool) -> list[Segment]:
        """For long sounds, return the segments from the cursor to `end_s` whose amplitude exceeds `min_peak`."""
        settings = self._settings
        if not settings.has_long_sounds:
            return []
        start_s = self.cursor_s
        is_entire_stream = has_ended and not start_s and end_s >= self._sample_count / self._rate_hz
        min_duration_s = _MIN_STREAM_DURATION_S if is_entire_stream else settings.window_s / 2
        if end_s - start_s < min_duration_s:
            return []
        if start_s:
            start_s += settings.margin_s
        segments = self._segment_interval(start_s, end_s - settings.margin_s, has_ended=has_ended)
        return [segment for segment in segments if np.ptp(segment.waveform.samples) / 2 > self._min_peak]

    def _extract_segment(self, start_s: float, end_s: float) -> Segment:
        start_index = self._get_buffer_index(start_s - self._settings.margin_s)
        # The buffer can hold samples that follow the current step.
        step_s = self._meter.count_samples(self._step_frame) / self._rate_hz
        stop_index = self._get_buffer_index(min(end_s + self._settings.margin_s, step_s))
        return Segment(start_s, end_s, Waveform(self._samples[start_index:stop_index].copy(), self._rate_hz))

    def _get_buffer_index(self, time_s: float) -> int:
        return max(0, round(time_s * self._rate_hz) - self._sample_offset)

    def _trim_buffers(self) -> None:
        """Discard the samples and frames that no later step needs."""
        expired_sample_count = self._get_buffer_index(self.cursor_s - self._settings.margin_s)
        self._samples = self._samples[expired_sample_count:]
        self._sample_offset += expired_sample_count
        first_frame = self._count_frames(self.cursor_s - BACKGROUND_CONTEXT_S - _CONTEXT_S)
        expired_frame_count = max(0, first_frame - self._frame_offset)
        self._band_powers = self._band_powers[expired_frame_count:]
        self._frame_offset += expired_frame_count


def iterate_segments(
    blocks: Iterable[Waveform], typical_duration_s: float, min_peak: float = 0.0
) -> Iterator[list[Segment]]:
    """Yield the segments that each of `blocks` completes, and then those that the end of the stream completes."""
    segmenter = None
    for block in blocks:
        segmenter = segmenter or StreamSegmenter(block.rate_hz, typical_duration_s, min_peak)
        yield segmenter.push_samples(block.samples)
    if segmenter:
        yield segmenter.finish_stream()
