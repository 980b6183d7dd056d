"""Operations on streams of mono blocks: validation, silence, resampling, regrouping and mixing."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, zip_longest

import numpy as np
import soxr

from earmark.core.audio.decode_report import DecodeReport, Fault
from earmark.core.audio.waveform import MAX_AMPLITUDE, MAX_RATE_HZ, Waveform, convert_to_mono
from earmark.core.errors import DecodeError

BLOCK_SAMPLES = 1 << 20
_MAX_UPSAMPLING_RATIO = 100
_RESAMPLING_CHUNK_SAMPLES = 1 << 15
# Gaps may total 30 minutes at 48 kHz, plus a multiple of the audio before them. A few bytes with a false
# timestamp could otherwise expand to gigabytes.
_BASE_SILENCE_SAMPLES = 1800 * 48_000
_MAX_GAP_S = 3600
_SILENCE_PER_AUDIO_SAMPLE = 10


def validate_rate(rate_hz: int) -> None:
    """Raise `DecodeError` unless 0 < `rate_hz` <= `MAX_RATE_HZ`."""
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise DecodeError(
            f"its sample rate of {rate_hz:,} Hz is outside the limit of 1 to {MAX_RATE_HZ:,} Hz"
        )


def validate_float_samples(samples: np.ndarray) -> None:
    """Raise `DecodeError` if a sample is NaN, or too large to be audio."""
    peak = max(samples.max(), -samples.min())
    # The negation also catches NaN. The limit is high because some editors write floats on an integer scale.
    if not peak < MAX_AMPLITUDE:
        raise DecodeError("its samples are damaged (some are not numbers)")


def select_channel(channels: np.ndarray, channel: int | None) -> np.ndarray:
    """Return one row of `channels` (n_channels, n_samples), or their mix if `channel` is None.

    Where the channel count drops in mid-file, mono audio plays on every channel, and other audio on none
    of those that it lacks.
    """
    if channel is None or len(channels) == 1:
        return convert_to_mono(channels)
    if channel >= len(channels):
        return np.zeros(channels.shape[1], np.float32)
    return channels[channel].copy()


def is_plausible_gap(gap_s: float, time_s: float, rate_hz: int, report: DecodeReport) -> bool:
    """Return whether a gap of `gap_s`, at `time_s` in the current segment, is short enough to fill."""
    audio_sample_count = max((report.segment_start_s + time_s) * rate_hz - report.silence_sample_count, 0)
    max_sample_count = _BASE_SILENCE_SAMPLES + _SILENCE_PER_AUDIO_SAMPLE * audio_sample_count
    return gap_s <= _MAX_GAP_S and report.silence_sample_count + gap_s * rate_hz <= max_sample_count


def generate_silence(duration_s: float, rate_hz: int, report: DecodeReport) -> Iterator[Waveform]:
    """Yield `duration_s` of zeros in blocks, and count them in `report`."""
    sample_count = round(duration_s * rate_hz)
    report.silence_sample_count += sample_count
    for offset in range(0, sample_count, BLOCK_SAMPLES):
        yield Waveform(np.zeros(min(BLOCK_SAMPLES, sample_count - offset), np.float32), rate_hz)


def _resample_blocks(blocks: Iterable[Waveform], input_hz: int, output_hz: int) -> Iterator[Waveform]:
    if output_hz > _MAX_UPSAMPLING_RATIO * input_hz:
        raise DecodeError(f"it mixes sample rates of {input_hz:,} and {output_hz:,} Hz, so it is damaged")
    resampler = soxr.ResampleStream(input_hz, output_hz, 1)
    for block in blocks:
        for offset in range(0, len(block.samples), _RESAMPLING_CHUNK_SAMPLES):
            chunk = np.ascontiguousarray(block.samples[offset : offset + _RESAMPLING_CHUNK_SAMPLES])
            yield Waveform(resampler.resample_chunk(chunk), output_hz)
    yield Waveform(resampler.resample_chunk(np.zeros(0, np.float32), last=True), output_hz)


def unify_rate(
    blocks: Iterable[Waveform], rate_hz: int | None = None, report: DecodeReport | None = None
) -> Iterator[Waveform]:
    """Yield `blocks` at `rate_hz`, or at the rate of the first if it is None. `report` receives each change."""
    sample_count = 0
    for input_hz, run in groupby(blocks, lambda block: block.rate_hz):
        rate_hz = rate_hz or input_hz
        if report and sample_count:
            report.add_fault(Fault.RATE_CHANGE, sample_count / rate_hz - report.segment_start_s)
        for block in run if input_hz == rate_hz else _resample_blocks(run, input_hz, rate_hz):
            sample_count += len(block.samples)
            yield block


def regroup_blocks(blocks: Iterable[Waveform], block_sample_count: int | None = None) -> Iterator[Waveform]:
    """Yield the samples of `blocks`, which share a rate, in blocks of equal length and a remainder.

    Args:
        block_sample_count: That length, or None for `BLOCK_SAMPLES`.
    """
    block_sample_count = block_sample_count or BLOCK_SAMPLES
    arrays: list[np.ndarray] = []
    sample_count = 0
    rate_hz = 0
    for block in blocks:
        samples = block.samples
        rate_hz = block.rate_hz
        while len(samples):
            arrays.append(samples[: block_sample_count - sample_count])
            samples = samples[len(arrays[-1]) :]
            sample_count += len(arrays[-1])
            if sample_count == block_sample_count:
                yield Waveform(join_arrays(arrays), rate_hz)
                arrays = []
                sample_count = 0
    if arrays:
        yield Waveform(join_arrays(arrays), rate_hz)


def join_arrays(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate `arrays`, without a copy if there is only one."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def mix_tracks(tracks: Sequence[Iterator[Waveform]], report: DecodeReport) -> Iterator[Waveform]:
    """Yield the mean of `tracks`, which start together, at the highest of their initial rates."""
    started_tracks = [(first_block, track) for track in tracks if (first_block := next(track, None))]
    if not started_tracks:
        return
    if len(started_tracks) < len(tracks):
        report.add_fault(Fault.UNREADABLE_TRACK)
    rate_hz = max(first_block.rate_hz for first_block, _ in started_tracks)
    aligned_tracks = [
        regroup_blocks(unify_rate(chain([first_block], track), rate_hz))
        for first_block, track in started_tracks
    ]
    for blocks in zip_longest(*aligned_tracks):
        rows = np.zeros((len(blocks), max(len(block.samples) for block in blocks if block)), np.float32)
        for row, block in zip(rows, blocks, strict=True):
            if block:
                row[: len(block.samples)] = block.samples
        yield Waveform(convert_to_mono(rows), rate_hz)
