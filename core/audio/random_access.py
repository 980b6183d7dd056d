"""Reads of arbitrary sample ranges from a file: in place for WAV and FLAC, or else by decoding from the start."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.core.audio.blocks import select_channel
from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.frames import CONTAINER_ERRORS, convert_frame_to_array, open_container
from earmark.core.audio.segments import FLAC_HEADER
from earmark.core.audio.wav import WavLayout, parse_wav_layout, read_pcm_blocks
from earmark.core.clip import Decoding

_HISTORY_S = 30  # A read may go back this far without restarting the decoder.


def find_pcm_layout(source: ByteSource) -> WavLayout | None:
    """Return the layout of a file that is one uncompressed WAV segment, or None for any other file."""
    layout = parse_wav_layout(source)
    if layout is None or layout.sample_type is None or not layout.rate_hz:
        return None
    has_next_segment = parse_wav_layout(source, layout.data.stop + len(layout.data) % 2) is not None
    return None if has_next_segment else layout


def read_pcm_samples(
    source: ByteSource, layout: WavLayout, channel: int | None, indices: range
) -> np.ndarray:
    """Return the mono samples at the non-negative `indices`, or those of them that the file has."""
    frame_size = layout.bytes_per_s // layout.rate_hz
    excerpt = replace(layout, data=layout.data[indices.start * frame_size : indices.stop * frame_size])
    blocks = [block.samples for block in read_pcm_blocks(source, excerpt, channel, DecodeReport())]
    return np.concatenate(blocks) if blocks else np.zeros(0, np.float32)


def count_flac_samples(path: Path) -> int | None:
    """Return the stated length of a file that is one FLAC stream from sample 0, or None for any other file."""
    with path.open("rb") as file, suppress(StopIteration, *CONTAINER_ERRORS):
        source = ByteSource(file)
        headers = (source.read_at(offset, 8) for offset in source.find_all(b"fLaC", 1))
        if not FLAC_HEADER.match(source.read_at(0, 8)) or any(map(FLAC_HEADER.match, headers)):
            return None
        file.seek(0)
        with open_container(file, "flac") as container:
            stream = container.streams.audio[0]
            return stream.duration if next(container.decode(stream)).pts == 0 else None
    return None


def read_flac_samples(path: Path, channel: int | None, indices: range) -> np.ndarray | None:
    """Return the mono samples at `indices` by seeking, or None if any of them is damaged or missing.

    Every FLAC frame states the index of its first sample, so the result equals that of decoding from the start.
    """
    with path.open("rb") as file, suppress(*CONTAINER_ERRORS), open_container(file, "flac") as container:
        stream = container.streams.audio[0]
        container.seek(indices.start, stream=stream)
        parts = []
        position = indices.start
        for frame in container.decode(stream):
            if frame.pts is None or frame.pts > position:
                break
            parts.append(convert_frame_to_array(frame)[:, position - frame.pts : indices.stop - frame.pts])
            position += parts[-1].shape[1]
            if position == indices.stop:
                return select_channel(np.concatenate(parts, axis=1), channel)
    return None


class SampleReader:
    """Decodes one file in bounded memory. Reads in roughly ascending order take one pass."""

    def __init__(self, path: Path, decoding: Decoding) -> None:
        self._path = path
        self._decoding = decoding
        self._restart_stream()

    def _restart_stream(self) -> None:
        self._stream = stream_audio(self._path, self._decoding)
        first_block = next(self._stream)
        self.rate_hz = first_block.rate_hz
        self._blocks = deque([(0, first_block.samples)])
        self._decoded_count = len(first_block.samples)

    def read_samples(self, start: int, end: int) -> np.ndarray:
        """Return the mono samples in [start, end), or those of them that the file has."""
        if start < self._blocks[0][0]:
            self._restart_stream()
        while self._decoded_count < end and (block := next(self._stream, None)) is not None:
            self._blocks.append((self._decoded_count, block.samples))
            self._decoded_count += len(block.samples)
            while len(self._blocks) > 1 and self._blocks[1][0] <= start - _HISTORY_S * self.rate_hz:
                self._blocks.popleft()
        return np.concatenate(
            [samples[max(0, start - offset) : max(0, end - offset)] for offset, samples in self._blocks]
        )
