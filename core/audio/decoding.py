"""Decoding of audio files, at once, in blocks or by interval."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from earmark.core.audio.blocks import regroup_blocks, unify_rate
from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.frames import CONTAINER_ERRORS, UNREADABLE_REASON
from earmark.core.audio.legacy_decoding import iterate_legacy_blocks
from earmark.core.audio.segments import decode_segments
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import DEFAULT_DECODING, LEGACY_DECODER_VERSION, Decoding
from earmark.core.errors import DecodeError

MAX_DURATION_S = 24 * 3600
MAX_CLIP_SAMPLES = 200_000_000  # 800 MB; an hour at 48 kHz fits.
SILENCE_REASON = "it is pure silence; check the microphone"
AUDIO_SUFFIXES = frozenset(
    [
        ".wav",
        ".wave",
        ".w64",
        ".flac",
        ".ogg",
        ".oga",
        ".opus",
        ".mp3",
        ".m4a",
        ".mp4",
        ".mov",
        ".3gp",
        ".webm",
        ".mkv",
        ".mka",
        ".aif",
        ".aiff",
        ".aifc",
        ".amr",
        ".aac",
        ".caf",
        ".au",
        ".wma",
        ".sph",
    ]
)


def is_over_clip_limit(start_s: float, end_s: float, rate_hz: int) -> bool:
    """Return whether an interval has more than `MAX_CLIP_SAMPLES` samples."""
    return round(end_s * rate_hz) - round(start_s * rate_hz) > MAX_CLIP_SAMPLES


def format_clip_limit(rate_hz: int) -> str:
    """Return the predicate of a clause that says that audio at `rate_hz` exceeds `MAX_CLIP_SAMPLES`."""
    return (
        f"is too long to be one clip (over {MAX_CLIP_SAMPLES:,} samples, which is "
        f"{MAX_CLIP_SAMPLES / rate_hz / 60:,.0f} minutes at {rate_hz:,} Hz)"
    )


def decode_audio(source: Path | bytes, decoding: Decoding = DEFAULT_DECODING) -> Waveform:
    """Decode an entire file, given as its path or its contents. Raise `DecodeError` if it is unusable."""
    return next(decode_intervals(source, [(0.0, float(MAX_DURATION_S))], decoding))


def decode_intervals(
    source: Path | bytes, intervals: Iterable[tuple[float, float]], decoding: Decoding = DEFAULT_DECODING
) -> Iterator[Waveform]:
    """Yield the waveform of each interval, in one pass that buffers only the blocks that are still required.

    Args:
        source: The path or the contents of an audio file.
        intervals: Start and end times in seconds, sorted by start. They are truncated to the file's duration.
    """
    blocks = stream_audio(source, decoding)
    first_block = next(blocks)
    rate_hz = first_block.rate_hz
    buffer = deque([(0, first_block.samples)])  # Blocks, each with the index of its first sample.
    decoded_count = len(first_block.samples)
    for start_s, end_s in intervals:
        start_sample = round(start_s * rate_hz)
        stop_sample = round(end_s * rate_hz)
        while True:
            while len(buffer) > 1 and buffer[1][0] <= start_sample:
                buffer.popleft()
            if min(decoded_count, stop_sample) - start_sample > MAX_CLIP_SAMPLES:
                raise DecodeError(f"it {format_clip_limit(rate_hz)}; cut it into shorter clips")
            if decoded_count >= stop_sample or (block := next(blocks, None)) is None:
                break
            buffer.append((decoded_count, block.samples))
            decoded_count += len(block.samples)
        slices = [
            samples[max(start_sample - offset, 0) : max(stop_sample - offset, 0)]
            for offset, samples in buffer
        ]
        yield Waveform(np.concatenate(slices), rate_hz)  # A copy, which does not retain the blocks.


def stream_audio(
    source: Path | bytes, decoding: Decoding = DEFAULT_DECODING, report: DecodeReport | None = None
) -> Iterator[Waveform]:
    """Yield a file as one or more mono blocks of up to `BLOCK_SAMPLES`, all at one sample rate.

    The format is detected from the contents alone. The index of a sample gives its presentation time.

    Args:
        report: Receives the damage that is found, and is complete once the iterator is exhausted.
    """
    report = report or DecodeReport()
    duration_s = 0.0
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        if not file.read(1):
            raise DecodeError("it is empty and holds no sound")
        file.seek(0)
        if decoding.version == LEGACY_DECODER_VERSION:
            blocks = iterate_legacy_blocks(file)
        else:
            blocks = unify_rate(_decode_channel(ByteSource(file), decoding, report), report=report)
        try:
            for block in regroup_blocks(blocks):
                duration_s += block.duration_s
                if duration_s > MAX_DURATION_S:
                    raise DecodeError(f"it is longer than the limit of {MAX_DURATION_S // 3600} hours")
                yield block
        except CONTAINER_ERRORS as error:
            raise DecodeError(UNREADABLE_REASON) from error
    if not duration_s:
        raise DecodeError("it holds no sound")


def _decode_channel(source: ByteSource, decoding: Decoding, report: DecodeReport) -> Iterator[Waveform]:
    yield from decode_segments(source, decoding.channel, report)
    # The channel count can rise in mid-file, so it is known only at the end.
    if decoding.channel is not None and decoding.channel >= report.channel_count > 0:
        raise DecodeError(
            f"it has no channel {decoding.channel + 1}; its channel count is {report.channel_count}"
        )


def matches_default_decoding(path: Path, decoding: Decoding) -> bool:
    """Return whether `decoding` gives the same audio as a new import of the file at `path` would."""
    if decoding == DEFAULT_DECODING:
        return True
    block_pairs = zip_longest(stream_audio(path, decoding), stream_audio(path))
    try:
        return all(
            first
            and second
            and first.rate_hz == second.rate_hz
            and np.array_equal(first.samples, second.samples)
            for first, second in block_pairs
        )
    except DecodeError:
        return False
