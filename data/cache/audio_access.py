"""Random access to the decoded audio of a file of any length, in bounded memory.

Uncompressed WAV and FLAC are read in place. In other formats only decoding from the start gives the times that
clips have, so they are decoded once, as far as they are read, and the blocks are cached on disk.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import override

import numpy as np
import xxhash

from earmark.core.audio.blocks import regroup_blocks
from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.random_access import (
    count_flac_samples,
    find_pcm_layout,
    read_flac_samples,
    read_pcm_samples,
)
from earmark.core.audio.wav import WavLayout
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import DEFAULT_DECODING, LEGACY_DECODER_VERSION, Decoding
from earmark.data.cache.blobs import BlobCache
from earmark.data.corpus import CorpusStore

_BLOCK_SAMPLES = 1 << 18
_QUICK_SAMPLES = 1 << 21
_MAX_CACHE_BYTES = 4 << 30
_OPEN_FILE_COUNT = 8


class AudioFile(ABC):
    """The mono audio of one file in one decoding. Threads may share it.

    Attributes:
        key: Changes with the file and with the decoding.
    """

    key: str
    rate_hz: int
    channel_count: int

    @abstractmethod
    def _read_range(self, start: int, end: int) -> np.ndarray:
        """Return the samples in [start, end), with 0 <= start < end, or those of them that the file has."""

    def count_quick_samples(self) -> int:
        """Return the number of samples, from the start, that can be read without a noticeable delay."""
        return len(self._read_range(0, _QUICK_SAMPLES))

    def read_samples(self, start: int, end: int) -> np.ndarray:
        """Return the float32 samples in [start, end), or those of them that the file has."""
        start = max(start, 0)
        return self._read_range(start, end) if start < end else np.zeros(0, np.float32)

    def read_interval(self, start_s: float, end_s: float) -> Waveform:
        """Return the audio from `start_s` to `end_s`, truncated to the file's duration."""
        samples = self.read_samples(round(start_s * self.rate_hz), round(end_s * self.rate_hz))
        return Waveform(samples, self.rate_hz)


class _PcmFile(AudioFile):
    def __init__(self, key: str, path: Path, layout: WavLayout, channel: int | None) -> None:
        self.key = key
        self.rate_hz = layout.rate_hz
        self.channel_count = layout.channel_count
        self._path = path
        self._layout = layout
        self._channel = channel

    @override
    def count_quick_samples(self) -> int:
        return len(self._layout.data) * self.rate_hz // self._layout.bytes_per_s

    @override
    def _read_range(self, start: int, end: int) -> np.ndarray:
        with self._path.open("rb") as file:
            return read_pcm_samples(ByteSource(file), self._layout, self._channel, range(start, end))


class _DecodedFile(AudioFile):
    def __init__(self, key: str, path: Path, decoding: Decoding, cache_directory: Path) -> None:
        self.key = key
        self._path = path
        self._decoding = decoding
        self._cache = BlobCache(cache_directory / "blocks", _MAX_CACHE_BYTES)
        self._lock = threading.Lock()
        self._block_count: int | None = None  # Known once the decoder has reached the end.
        self._restart_stream()

    def _restart_stream(self) -> None:
        report = DecodeReport()
        self._stream: Iterator[Waveform] = regroup_blocks(
            stream_audio(self._path, self._decoding, report), _BLOCK_SAMPLES
        )
        block = next(self._stream)
        self.rate_hz = block.rate_hz
        self.channel_count = max(report.channel_count, 1)
        self._position = 0
        self._samples = block.samples.copy()  # The block at `_position`.

    def _advance_stream(self, index: int) -> np.ndarray | None:
        """Decode at most one block towards block `index`, and return that block once it is reached."""
        if self._block_count is not None and index >= self._block_count:
            return np.zeros(0, np.float32)
        if index < self._position:
            self._restart_stream()
        elif index > self._position:
            self._cache.save(f"{self.key}-{self._position}", self._samples.tobytes())
            try:
                block = next(self._stream, None)
            except BaseException:
                self._restart_stream()  # A generator that has raised would appear to be at its end.
                raise
            if block is None:
                self._block_count = self._position + 1
                return None
            self._position += 1
            self._samples = block.samples
        return self._samples if index == self._position else None

    def _read_block(self, index: int) -> np.ndarray:
        # The lock is released after each block, so a request for a nearer one does not wait for a farther one.
        while (content := self._cache.load(f"{self.key}-{index}")) is None:
            with self._lock:
                if index < self._position and self._cache.load(f"{self.key}-{index}") is not None:
                    continue
                if (samples := self._advance_stream(index)) is not None:
                    return samples
        return np.frombuffer(content, np.float32)

    @override
    def _read_range(self, start: int, end: int) -> np.ndarray:
        parts = []
        for index in range(start // _BLOCK_SAMPLES, (end - 1) // _BLOCK_SAMPLES + 1):
            offset = index * _BLOCK_SAMPLES
            block = self._read_block(index)
            parts.append(block[max(start - offset, 0) : end - offset])
            if len(block) < _BLOCK_SAMPLES:
                break
        return np.concatenate(parts)


class _FlacFile(_DecodedFile):
    """Seeks, and decodes from the start only to get through damage."""

    def __init__(
        self, key: str, path: Path, decoding: Decoding, cache_directory: Path, sample_count: int
    ) -> None:
        super().__init__(key, path, decoding, cache_directory)
        self._sample_count = sample_count

    @override
    def count_quick_samples(self) -> int:
        return self._sample_count

    @override
    def _read_range(self, start: int, end: int) -> np.ndarray:
        indices = range(start, min(end, self._sample_count))
        if not indices:
            return np.zeros(0, np.float32)
        samples = read_flac_samples(self._path, self._decoding.channel, indices)
        return super()._read_range(start, end) if samples is None else samples


@lru_cache(_OPEN_FILE_COUNT)
def _open_file(key: str, path: Path, decoding: Decoding, cache_directory: Path) -> AudioFile:
    if decoding.version != LEGACY_DECODER_VERSION:
        with path.open("rb") as file:
            layout = find_pcm_layout(ByteSource(file))
        if layout:
            return _PcmFile(key, path, layout, decoding.channel)
        if sample_count := count_flac_samples(path):
            return _FlacFile(key, path, decoding, cache_directory, sample_count)
    return _DecodedFile(key, path, decoding, cache_directory)


def open_audio(corpus: CorpusStore, path: Path, decoding: Decoding = DEFAULT_DECODING) -> AudioFile:
    """Return the audio of the file at `path`, which may lie outside `corpus`.

    Raises:
        DecodeError: If the file can't be decoded.
        OSError: If it can't be read.
    """
    status = path.stat()
    identity = repr((str(path), status.st_size, status.st_mtime_ns, *decoding))
    return _open_file(xxhash.xxh3_128_hexdigest(identity.encode()), path, decoding, corpus.cache_directory)
