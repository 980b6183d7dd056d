"""Division of a file into segments that are decoded separately and played in sequence."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from earmark.core.audio.blocks import generate_silence, is_plausible_gap, select_channel
from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.decode_report import DecodeReport, Fault
from earmark.core.audio.flac import decode_short_flac
from earmark.core.audio.frames import CONTAINER_ERRORS, UNREADABLE_REASON
from earmark.core.audio.ogg import OGG_SIGNATURE, OggLink, PageRun, iterate_links
from earmark.core.audio.tracks import decode_tracks
from earmark.core.audio.wav import ID3V1_BYTES, parse_id3v2_size, parse_wav_layout, read_pcm_blocks
from earmark.core.audio.waveform import Waveform
from earmark.core.errors import DecodeError

_SPHERE_HEADER_BYTES = 1024
_MPEG_SYNC_WORD = re.compile(rb"\xff[\xe0-\xff]")
FLAC_HEADER = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_OPUS_RATE_HZ = 48_000


class _Segment(NamedTuple):
    """A lazy stream of blocks, which starts at `start_s` in the file, or after the previous one if None."""

    blocks: Iterator[Waveform]
    start_s: float | None = None


def _measure_run_start(source: ByteSource, link: OggLink, run: PageRun) -> float | None:
    """Return the stream time of the first sample that `run` decodes to, or None if it is unknown."""
    with suppress(DecodeError, *CONTAINER_ERRORS):
        blocks = list(decode_tracks(source, [link.headers, run.first_pages], None, DecodeReport()))
        if blocks:
            end_s = run.granule_position / blocks[0].rate_hz
            identification = source.read_at(link.headers.start + 28, 12)
            if identification.startswith(b"OpusHead"):
                pre_skip = int.from_bytes(identification[10:], "little")
                end_s = (run.granule_position - pre_skip) / _OPUS_RATE_HZ
            return end_s - sum(block.duration_s for block in blocks)
    return None


def _iterate_ogg_segments(
    source: ByteSource, channel: int | None, report: DecodeReport
) -> Iterator[_Segment]:
    links = iterate_links(source)
    if (link := next(links, None)) is None:
        raise DecodeError(UNREADABLE_REASON)
    while link:
        is_intact = link.is_multiplexed or (len(link.runs) < 2 and not link.is_start_damaged)
        if is_intact:
            parts = [link.headers, *(run.offsets for run in link.runs)]
            yield _Segment(decode_tracks(source, parts, channel, report))
        else:
            origin_s = None if link.is_start_damaged else _measure_run_start(source, link, link.runs[0])
            offset_s = report.segment_start_s - (origin_s or 0.0)
            for index, run in enumerate(link.runs):
                blocks = decode_tracks(source, [link.headers, run.offsets], channel, report)
                if index == 0 and not link.is_start_damaged:
                    yield _Segment(blocks)
                elif (start_s := _measure_run_start(source, link, run)) is not None:
                    yield _Segment(blocks, offset_s + start_s)
                else:
                    report.add_fault(Fault.DAMAGE)
        if link.is_end_damaged:
            report.add_fault(Fault.DAMAGED_END)
        link = next(links, None)


def _list_untagged_ranges(source: ByteSource) -> list[range]:
    """Return the ranges of an MP3 or AAC file without the tags between joined files, which can resemble frames."""
    ranges = []
    start = 0
    first_tag_size = parse_id3v2_size(source.read_at(0, 10))
    for offset in source.find_all(b"ID3", first_tag_size + 1):
        tag_size = parse_id3v2_size(source.read_at(offset, 10))
        if tag_size and offset >= start and _MPEG_SYNC_WORD.match(source.read_at(offset + tag_size, 2)):
            has_id3v1 = offset >= ID3V1_BYTES and source.read_at(offset - ID3V1_BYTES, 3) == b"TAG"
            ranges.append(range(start, offset - ID3V1_BYTES if has_id3v1 else offset))
            start = offset + tag_size
    return [*ranges, range(start, source.size)]


def _iterate_wav_segments(
    source: ByteSource, channel: int | None, report: DecodeReport
) -> Iterator[_Segment]:
    layout = parse_wav_layout(source)
    if layout is None:
        yield _Segment(decode_tracks(source, [range(source.size)], channel, report))
    while layout:
        layout.report_length(report)
        if layout.sample_type:
            yield _Segment(read_pcm_blocks(source, layout, channel, report))
        else:
            yield _Segment(decode_tracks(source, layout.list_repaired_parts(), channel, report))
        layout = parse_wav_layout(source, layout.data.stop + len(layout.data) % 2)


def _iterate_flac_segments(
    source: ByteSource, channel: int | None, report: DecodeReport
) -> Iterator[_Segment]:
    starts = [offset for offset in source.find_all(b"fLaC") if FLAC_HEADER.match(source.read_at(offset, 8))]
    if len(starts) == 1 and (decoded := decode_short_flac(source)):
        channels, rate_hz = decoded
        report.channel_count = max(report.channel_count, len(channels))
        yield _Segment(iter([Waveform(select_channel(channels, channel), rate_hz)]))
        return
    for start, stop in pairwise([*starts, source.size]):
        yield _Segment(decode_tracks(source, [range(start, stop)], channel, report))


def _iterate_segments(source: ByteSource, channel: int | None, report: DecodeReport) -> Iterator[_Segment]:
    """Yield the segments of a file. Each must be consumed before the next is requested."""
    signature = source.read_at(0, 12)
    if signature.endswith(b"WAVE"):
        yield from _iterate_wav_segments(source, channel, report)
    elif signature.startswith(OGG_SIGNATURE):
        yield from _iterate_ogg_segments(source, channel, report)
    elif FLAC_HEADER.match(signature):
        yield from _iterate_flac_segments(source, channel, report)
    elif signature.startswith(b"ID3") or _MPEG_SYNC_WORD.match(signature):
        yield _Segment(decode_tracks(source, _list_untagged_ranges(source), channel, report))
    elif signature.startswith(b"NIST_1A") and b"embedded-shorten" in source.read_at(0, _SPHERE_HEADER_BYTES):
        raise DecodeError(
            "it is a NIST SPHERE file that is compressed with shorten; convert it first, with `sph2pipe -f wav`"
        )
    else:
        yield _Segment(decode_tracks(source, [range(source.size)], channel, report))


def _fill_lost_time(start_s: float, rate_hz: int, report: DecodeReport) -> Iterator[Waveform]:
    """Yield silence from the end of the previous segment to `start_s`."""
    gap_s = start_s - report.segment_start_s
    if gap_s > -0.1 and is_plausible_gap(gap_s, 0, rate_hz, report):
        gap_s = max(gap_s, 0)
        report.add_fault(Fault.DAMAGE, duration_s=gap_s)
        yield from generate_silence(gap_s, rate_hz, report)
        report.segment_start_s += gap_s
    else:
        report.add_fault(Fault.DISCONTINUITY)


def decode_segments(source: ByteSource, channel: int | None, report: DecodeReport) -> Iterator[Waveform]:
    """Yield a whole file as non-empty blocks, each at the sample rate that it was stored with."""
    for blocks, start_s in _iterate_segments(source, channel, report):
        duration_s = 0.0
        try:
            for block in blocks:
                if start_s is not None and not duration_s:
                    yield from _fill_lost_time(start_s, block.rate_hz, report)
                duration_s += block.duration_s
                yield block
        except CONTAINER_ERRORS:
            if not report.segment_start_s + duration_s:
                raise
            report.add_fault(Fault.DISCONTINUITY, duration_s)
        report.segment_start_s += duration_s
