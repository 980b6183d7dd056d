"""Decoder version 1, which defines the audio of the clips that a format-1 corpus stored.

It reads the first track and ignores timestamps. Its output must never change.
"""

from collections.abc import Iterator
from typing import BinaryIO

import av

from earmark.core.audio.frames import NO_TRACK_REASON, drain_fifo, open_container
from earmark.core.audio.waveform import Waveform, convert_to_mono
from earmark.core.errors import DecodeError

_MIN_BLOCK_SAMPLES = 1 << 20  # The polarity of each channel in the mix is chosen once for each block.


def _iterate_frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    stream.codec_context.thread_count = 1
    has_invalid_packet = False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            has_invalid_packet = True
            continue
        # A truncated file may end in a partial packet, but a gap in the middle would shift all later times.
        if has_invalid_packet and frames:
            raise DecodeError("it is damaged part of the way through")
        yield from frames


def iterate_legacy_blocks(file: BinaryIO) -> Iterator[Waveform]:
    """Yield the first audio stream of `file` as mono blocks."""
    with open_container(file) as container:
        if not container.streams.audio:
            raise DecodeError(NO_TRACK_REASON)
        fifo = av.AudioFifo()
        for frame in _iterate_frames(container):
            frame.pts = None
            fifo.write(frame)
            if fifo.samples >= _MIN_BLOCK_SAMPLES:
                yield Waveform(convert_to_mono(drain_fifo(fifo)), fifo.sample_rate)
        if fifo.samples:
            yield Waveform(convert_to_mono(drain_fifo(fifo)), fifo.sample_rate)
