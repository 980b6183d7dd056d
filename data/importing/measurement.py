"""Decoding of recordings, and the signal statistics and fingerprints of their clips."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earmark.core.audio.blocks import BLOCK_SAMPLES, join_arrays
from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.decoding import (
    SILENCE_REASON,
    decode_intervals,
    format_clip_limit,
    is_over_clip_limit,
    stream_audio,
)
from earmark.core.audio.waveform import Waveform
from earmark.core.batching import batch_by_size
from earmark.core.clip import DECODER_VERSION, Decoding
from earmark.core.dsp.fingerprint import compute_fingerprints, shift_fingerprint
from earmark.core.dsp.signal_statistics import SignalStatistics, compute_batch_statistics
from earmark.core.errors import DecodeError
from earmark.data.cache.waveforms import MAX_CACHED_DURATION_S

# Increment when the statistics or fingerprints change, so that stored clips are analyzed again.
ANALYSIS_VERSION = 2
MIN_CLIP_DURATION_S = 0.002
_MAX_PREFIX_SAMPLES = 16 * BLOCK_SAMPLES
_MAX_SILENT_PEAK = 1e-7


class MeasurementRequest(NamedTuple):
    """A recording, and its intervals in seconds. None stands for the start or the end of the recording.

    Attributes:
        channels: The zero-based channel of each interval, or None for the mix. If empty, all use the mix.
    """

    audio: Path | bytes
    intervals: Sequence[tuple[float | None, float | None]]
    channels: Sequence[int | None] = ()
    decoder_version: int = DECODER_VERSION


@dataclass(kw_only=True)
class MeasuredClip:
    """The analysis of `intervals[interval_index]` of a request. `start` and `end` are in seconds."""

    interval_index: int
    start: float
    end: float
    decoding: Decoding
    statistics: SignalStatistics
    fingerprint: bytes

    def to_columns(self) -> dict[str, Any]:
        """Return the values of the clip columns that depend on the audio alone."""
        statistics = self.statistics
        return {
            "channel": self.decoding.channel,
            "decoder_version": self.decoding.version,
            "rate_hz": statistics.rate_hz,
            "bandwidth_hz": statistics.bandwidth_hz,
            "active_s": statistics.active_s,
            "peak": statistics.peak,
            "clipped": statistics.clipped_fraction,
            "cutoff_hz": statistics.cutoff_hz,
            "noise_floor_db": statistics.noise_floor_db,
            "unpadded_s": statistics.unpadded_s,
            "low_edge_hz": statistics.low_edge_hz,
            "digest": statistics.digest,
            "fingerprint": base64.b64encode(self.fingerprint).decode(),
            "analysis_version": ANALYSIS_VERSION,
            "copies_checked": False,
        }


@dataclass(kw_only=True)
class MeasuredRecording:
    """The result of one `MeasurementRequest`.

    Attributes:
        clips: The usable intervals, sorted by start and end.
        errors: Why the recording or an interval can't be used, as lower-case clauses.
        notes: The damage that decoding found and worked around, as lower-case clauses.
        waveforms: The whole recording in each decoding that has clips, if it is short enough to cache.
    """

    duration_s: float = 0.0
    clips: list[MeasuredClip] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    waveforms: dict[Decoding, Waveform] = field(default_factory=dict)


class _Prefix(NamedTuple):
    """The start of a recording, after `offset_s` of digital silence. It covers all of a typical clip."""

    waveform: Waveform
    offset_s: float
    recording_duration_s: float
    decoding: Decoding
    report: DecodeReport

    @property
    def is_complete(self) -> bool:
        return self.waveform.duration_s == self.recording_duration_s


class _DecodedClip(NamedTuple):
    """An interval of `recording` that awaits measurement. Its `waveform` begins `delay_s` after its start."""

    recording: MeasuredRecording
    interval_index: int
    interval: tuple[float, float]
    decoding: Decoding
    waveform: Waveform
    delay_s: float
    cacheable_waveform: Waveform | None  # The whole recording, if it is short.


def _is_constant(samples: np.ndarray) -> bool:
    return bool(samples[0] == samples[len(samples) // 2] and not np.ptp(samples))


def _decode_prefix(audio: Path | bytes, decoding: Decoding) -> _Prefix:
    """Decode all of `audio` to find its duration, and retain a bounded prefix."""
    blocks: list[np.ndarray] = []
    sample_count = 0
    rate_hz = 1
    offset_s = 0.0
    report = DecodeReport()
    for block in stream_audio(audio, decoding, report):
        sample_count += len(block.samples)
        rate_hz = block.rate_hz
        if sum(map(len, blocks)) < _MAX_PREFIX_SAMPLES and (blocks or not _is_constant(block.samples)):
            blocks.append(block.samples)
        elif not blocks:
            offset_s = sample_count / rate_hz
    if report.channel_count == 1:  # Raven names channel 1 of a mono file, which is the mix.
        decoding = decoding._replace(channel=None)
    if not blocks:
        channel = decoding.channel
        raise DecodeError(SILENCE_REASON if channel is None else f"its channel {channel + 1} is pure silence")
    return _Prefix(Waveform(join_arrays(blocks), rate_hz), offset_s, sample_count / rate_hz, decoding, report)


def _resolve_intervals(
    request: MeasurementRequest, interval_indices: Sequence[int], prefix: _Prefix, errors: list[str]
) -> dict[int, tuple[float, float]]:
    """Return the valid intervals by index, clamped to the recording and sorted. Add the others to `errors`."""
    duration_s = prefix.recording_duration_s
    rate_hz = prefix.waveform.rate_hz
    intervals = {}
    for index in interval_indices:
        requested_start_s, requested_end_s = request.intervals[index]
        start_s = requested_start_s or 0.0
        end_s = duration_s if requested_end_s is None else min(requested_end_s, duration_s)
        if start_s >= duration_s:
            errors.append(f"a span starts at {start_s:g} s, after its end at {duration_s:.2f} s")
        elif end_s - start_s < MIN_CLIP_DURATION_S:
            errors.append(f"the span from {start_s:g} to {end_s:g} s has no length")
        elif is_over_clip_limit(start_s, end_s, rate_hz):
            subject = "it" if end_s - start_s == duration_s else f"the span from {start_s:g} to {end_s:g} s"
            errors.append(
                f"{subject} {format_clip_limit(rate_hz)}; import it with an annotation file that marks shorter "
                "clips, such as one from `earmark segment`, or add it on the Annotate page"
            )
        else:
            intervals[index] = (start_s, end_s)
    return dict(sorted(intervals.items(), key=lambda item: item[1]))


def _format_silence_error(start_s: float, end_s: float) -> str:
    return f"the span from {start_s:g} to {end_s:g} s is pure silence"


def _decode_channel_clips(
    request: MeasurementRequest,
    channel: int | None,
    interval_indices: Sequence[int],
    recording: MeasuredRecording,
) -> Iterator[_DecodedClip]:
    """Yield the usable intervals of one channel, and add the duration, errors and notes to `recording`."""
    prefix = _decode_prefix(request.audio, Decoding(request.decoder_version, channel))
    duration_s = prefix.recording_duration_s
    recording.duration_s = max(recording.duration_s, duration_s)
    recording.notes += [note for note in prefix.report.format_notes() if note not in recording.notes]
    intervals_by_index = _resolve_intervals(request, interval_indices, prefix, recording.errors)
    intervals = list(intervals_by_index.values())
    delay_s = 0.0
    waveforms: Iterable[Waveform]
    if prefix.is_complete:
        waveforms = (prefix.waveform.slice_interval(*interval) for interval in intervals)
    elif intervals == [(0, duration_s)]:  # The prefix represents a long recording, which bounds the memory.
        waveforms = [prefix.waveform]
        delay_s = prefix.offset_s
    else:
        waveforms = decode_intervals(request.audio, intervals, prefix.decoding)
    is_cached = prefix.is_complete and duration_s <= MAX_CACHED_DURATION_S
    for (index, interval), waveform in zip(intervals_by_index.items(), waveforms, strict=True):
        if not len(waveform.samples):
            recording.errors.append(_format_silence_error(*interval))
            continue
        if not is_cached:  # A view in a batch would retain the whole prefix.
            waveform = Waveform(np.require(waveform.samples, requirements="O"), waveform.rate_hz)
        yield _DecodedClip(
            recording=recording,
            interval_index=index,
            interval=interval,
            decoding=prefix.decoding,
            waveform=waveform,
            delay_s=delay_s,
            cacheable_waveform=prefix.waveform if is_cached else None,
        )


def _group_intervals_by_channel(request: MeasurementRequest) -> dict[int | None, list[int]]:
    if not request.channels:
        return {None: list(range(len(request.intervals)))}
    indices_by_channel = defaultdict(list)
    for index, channel in enumerate(request.channels):
        indices_by_channel[channel].append(index)
    return indices_by_channel


def _decode_clips(request: MeasurementRequest, recording: MeasuredRecording) -> Iterator[_DecodedClip]:
    for channel, interval_indices in _group_intervals_by_channel(request).items():
        try:
            yield from _decode_channel_clips(request, channel, interval_indices, recording)
        except DecodeError as error:
            if error.reason not in recording.errors:  # Every channel of a damaged file has the same one.
                recording.errors.append(error.reason)


def _measure_clips(clips: Sequence[_DecodedClip]) -> None:
    """Add each of `clips` to its recording, or an error if it is silent."""
    waveforms = [clip.waveform for clip in clips]
    results = zip(clips, compute_batch_statistics(waveforms), compute_fingerprints(waveforms), strict=True)
    for clip, statistics, fingerprint in results:
        if statistics.peak <= _MAX_SILENT_PEAK:
            clip.recording.errors.append(_format_silence_error(*clip.interval))
            continue
        start_s, end_s = clip.interval
        clip.recording.clips.append(
            MeasuredClip(
                interval_index=clip.interval_index,
                start=start_s,
                end=end_s,
                decoding=clip.decoding,
                statistics=statistics,
                fingerprint=shift_fingerprint(fingerprint, clip.delay_s) if clip.delay_s else fingerprint,
            )
        )
        if clip.cacheable_waveform:
            clip.recording.waveforms[clip.decoding] = clip.cacheable_waveform


def measure_recordings(requests: Sequence[MeasurementRequest]) -> list[MeasuredRecording]:
    """Return a result for each request, in order. Undecodable audio gives a result with an error."""
    recordings = [MeasuredRecording() for _ in requests]
    clips = chain.from_iterable(map(_decode_clips, requests, recordings, strict=True))
    for batch in batch_by_size(clips, lambda clip: len(clip.waveform.samples), BLOCK_SAMPLES):
        _measure_clips(batch)
    for recording in recordings:
        recording.clips.sort(key=lambda clip: (clip.start, clip.end))
    return recordings


def compute_task_size(recording_count: int) -> int:
    """Return the number of recordings to measure in one parallel task: about 32 tasks, of at most 128 each."""
    return min(128, 1 + recording_count // 32)
