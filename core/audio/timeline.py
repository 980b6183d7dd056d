"""Decoding of one audio track, with its samples placed at their presentation times.

Frames are joined without a seam unless their timestamps depart from the sample count and stay apart. The
timestamps of a browser's recording jitter by tens of milliseconds around audio that is continuous.
"""

from collections import deque
from collections.abc import Iterator

import av

from earmark.core.audio.blocks import (
    BLOCK_SAMPLES,
    generate_silence,
    is_plausible_gap,
    select_channel,
    validate_rate,
)
from earmark.core.audio.decode_report import DecodeReport, Fault
from earmark.core.audio.frames import drain_fifo
from earmark.core.audio.packets import FrameReader, TimedFrame
from earmark.core.audio.waveform import Waveform

# The largest drift that is not corrected, by demuxer. The times of any other are exact.
_DRIFT_TOLERANCES_S = frozendict(ogg=0.04, mov=0.04, matroska=0.04, asf=0.04)
_EXACT_TOLERANCE_S = 0.002
_FINAL_TOLERANCE_S = 0.15  # Near the end, too few frames remain to tell a small gap from jitter.
_LOOKAHEAD_S = 1.0
_MIN_LOOKAHEAD_FRAMES = 3
_MAX_LOOKAHEAD_FRAMES = 64
_MAX_OVERLAP_S = 10.0
_MAX_RESTART_TIME_S = 0.1


class TrackDecoder:
    """Decodes `channel` of one audio stream, or its mix if that is None.

    Args:
        origin_s: The timestamp of the container's start, or None if it starts with this track.
    """

    def __init__(
        self,
        reader: FrameReader,
        *,
        origin_s: float | None,
        channel: int | None,
        report: DecodeReport,
    ) -> None:
        self._container_origin_s = origin_s
        self._origin_s = 0.0  # The timestamp that corresponds to position 0.
        self._channel = channel
        self._report = report
        self._tolerance_s = _DRIFT_TOLERANCES_S.get(reader.demuxer_name, _EXACT_TOLERANCE_S)
        self._reader = reader
        self._frames = self._reader.iterate_frames()
        self._lookahead: deque[TimedFrame] = deque()
        self._fifo = av.AudioFifo()
        self._position_s = 0.0  # Where the next frame is placed.
        self._surplus_s = 0.0  # The duration of overlapping audio that is still to be dropped.

    def _measure_lasting_drift(self, drift_s: float, expected_time_s: float, tolerance_s: float) -> float:
        """Return the part of `drift_s` that the following frames share. They should begin at `expected_time_s`."""
        sign = 1 if drift_s > 0 else -1
        magnitude_s = abs(drift_s)
        elapsed_s = 0.0
        for index in range(_MAX_LOOKAHEAD_FRAMES):
            if index == len(self._lookahead):
                if (next_frame := next(self._frames, None)) is None:
                    is_certain = tolerance_s == _EXACT_TOLERANCE_S or magnitude_s > _FINAL_TOLERANCE_S
                    return sign * magnitude_s if is_certain and index >= _MIN_LOOKAHEAD_FRAMES else 0.0
                self._lookahead.append(next_frame)
            _, time_s, duration_s, _ = self._lookahead[index]
            if time_s is not None:
                magnitude_s = min(magnitude_s, sign * (time_s - expected_time_s - elapsed_s))
            if magnitude_s <= tolerance_s:
                return 0.0
            elapsed_s += duration_s
            if elapsed_s >= _LOOKAHEAD_S and index >= _MIN_LOOKAHEAD_FRAMES:
                break
        return sign * magnitude_s

    def _anchor_origin(self, first_time_s: float) -> None:
        """Set the origin, given the first timestamp of the track."""
        origin_s = self._container_origin_s
        if origin_s is None:
            origin_s = self._reader.skipped_start_s
        track_start_s = first_time_s - self._position_s
        # An initial offset within the tolerance is the codec's delay, and not a late start.
        if origin_s is None or track_start_s - origin_s <= self._tolerance_s:
            origin_s = track_start_s
        self._origin_s = origin_s

    def _align_frame(self, item: TimedFrame, drift_s: float) -> Iterator[Waveform]:
        """Insert silence or drop audio before `item`, whose timestamp is `drift_s` after the position."""
        frame, _, duration_s, follows_damage = item
        position_s = self._position_s
        tolerance_s = _EXACT_TOLERANCE_S if follows_damage else self._tolerance_s
        if abs(drift_s) > tolerance_s:
            drift_s = self._measure_lasting_drift(
                drift_s, self._origin_s + position_s + duration_s, tolerance_s
            )
        if abs(drift_s) <= tolerance_s:
            if follows_damage:
                self._report.add_fault(Fault.DAMAGE, position_s)
            return
        yield from self._flush_fifo()
        rate_hz = frame.sample_rate
        validate_rate(rate_hz)
        if drift_s > 0 and is_plausible_gap(drift_s, position_s, rate_hz, self._report):
            is_damage = follows_damage or self._reader.demuxer_name in {"flac", "ogg"}
            self._report.add_fault(Fault.DAMAGE if is_damage else Fault.GAP, position_s, drift_s)
            yield from generate_silence(drift_s, rate_hz, self._report)
            self._position_s += drift_s
        elif -_MAX_OVERLAP_S <= drift_s < 0 and position_s + drift_s > _MAX_RESTART_TIME_S:
            self._report.add_fault(Fault.OVERLAP, position_s, -drift_s)
            self._surplus_s -= drift_s
            self._position_s += drift_s
        else:
            self._report.add_fault(Fault.DISCONTINUITY, position_s)
            self._origin_s += drift_s

    def _flush_fifo(self) -> Iterator[Waveform]:
        if not self._fifo.samples:
            return
        rate_hz = self._fifo.sample_rate
        channels = drain_fifo(self._fifo)
        self._report.channel_count = max(self._report.channel_count, len(channels))
        dropped_count = min(round(self._surplus_s * rate_hz), channels.shape[1])
        self._surplus_s = max(self._surplus_s - dropped_count / rate_hz, 0)
        if dropped_count < channels.shape[1]:
            yield Waveform(select_channel(channels[:, dropped_count:], self._channel), rate_hz)

    def iterate_blocks(self) -> Iterator[Waveform]:
        """Yield the track as non-empty blocks, each at the sample rate that it was stored with."""
        is_anchored = False
        while item := self._lookahead.popleft() if self._lookahead else next(self._frames, None):
            frame, time_s, duration_s, follows_damage = item
            if time_s is not None:
                if not is_anchored:
                    self._anchor_origin(time_s)
                    is_anchored = True
                drift_s = time_s - self._origin_s - self._position_s
                if follows_damage or abs(drift_s) > self._tolerance_s:
                    yield from self._align_frame(item, drift_s)
            frame.pts = None
            try:
                self._fifo.write(frame)
            except ValueError:  # The sample rate, channel layout or sample format has changed.
                yield from self._flush_fifo()
                self._fifo = av.AudioFifo()
                self._fifo.write(frame)
            if self._fifo.samples >= BLOCK_SAMPLES:
                yield from self._flush_fifo()
            self._position_s += duration_s
        yield from self._flush_fifo()
        if self._reader.is_end_damaged:
            self._report.add_fault(Fault.DAMAGED_END, self._position_s)
