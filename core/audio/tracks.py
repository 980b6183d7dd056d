"""Decoding of all audio tracks of one container."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import av

from earmark.core.audio.blocks import mix_tracks
from earmark.core.audio.byte_ranges import ByteSource, RangeFile
from earmark.core.audio.decode_report import DecodeReport, Fault
from earmark.core.audio.frames import NO_TRACK_REASON, UNREADABLE_REASON, open_container
from earmark.core.audio.ogg import OGG_SIGNATURE
from earmark.core.audio.packets import FrameReader, get_demuxer_name
from earmark.core.audio.timeline import TrackDecoder
from earmark.core.audio.waveform import Waveform
from earmark.core.errors import DecodeError

_MAX_TRACK_COUNT = 64
_FORMAT_BY_SIGNATURE = frozendict({OGG_SIGNATURE: "ogg", b"fLaC": "flac"})


def _find_origin(container: av.container.InputContainer) -> float | None:
    """Return the timestamp in seconds at which the presentation starts, or None if the only track starts it."""
    # An MP4 file starts at 0, and its edit lists delay a track. A fragment of a live stream starts anywhere.
    if get_demuxer_name(container) == "mov" and container.streams.audio[0].frames:
        return 0.0
    if len(container.streams) == 1 or container.start_time is None:
        return None
    return container.start_time / av.time_base


def _select_tracks(
    container: av.container.InputContainer, channel: int | None, report: DecodeReport
) -> tuple[list[int], int | None]:
    """Return the indices of the audio streams to decode, and the index of `channel` within its stream."""
    streams = container.streams.audio
    if not streams:
        raise DecodeError(NO_TRACK_REASON)
    if len(streams) > _MAX_TRACK_COUNT:
        raise DecodeError(f"it has {len(streams)} sound tracks, over the limit of {_MAX_TRACK_COUNT}")
    indices = [index for index, stream in enumerate(streams) if stream.codec_context is not None]
    if not indices:
        raise DecodeError(UNREADABLE_REASON)
    if len(indices) < len(streams):
        report.add_fault(Fault.UNREADABLE_TRACK)
    if len(indices) == 1:
        return indices, channel
    channel_counts = [streams[index].codec_context.layout.nb_channels for index in indices]
    report.channel_count = max(report.channel_count, sum(channel_counts))
    if channel is not None:
        for index, channel_count in zip(indices, channel_counts, strict=True):
            if channel < channel_count:
                return [index], channel
            channel -= channel_count
    return indices, None


def decode_tracks(
    source: ByteSource, parts: Sequence[range | bytes], channel: int | None, report: DecodeReport
) -> Iterator[Waveform]:
    """Yield the mix of the container that `parts` form, or one `channel`, counted through its tracks in order."""
    known_format = _FORMAT_BY_SIGNATURE.get(source.read_at(0, 4))
    with ExitStack() as stack:
        container = stack.enter_context(open_container(RangeFile(source, parts), known_format))
        indices, track_channel = _select_tracks(container, channel, report)
        origin_s = _find_origin(container)
        tracks: list[Iterator[Waveform]] = []
        for index in indices:
            if tracks:  # A demuxer for each track bounds the memory, however the tracks are interleaved.
                container = stack.enter_context(open_container(RangeFile(source, parts), known_format))
            reader = FrameReader(container, container.streams.audio[index], RangeFile(source, parts))
            decoder = TrackDecoder(reader, origin_s=origin_s, channel=track_channel, report=report)
            tracks.append(decoder.iterate_blocks())
        yield from tracks[0] if len(tracks) == 1 else mix_tracks(tracks, report)
