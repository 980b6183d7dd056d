"""Random access to the bytes of a file, and a file object that joins some of its ranges."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO

_SEARCH_CHUNK_BYTES = 1 << 20


class ByteSource:
    """A seekable file of `size` bytes that several readers share."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)

    def read_at(self, offset: int, count: int) -> bytes:
        """Return `count` bytes from `offset`, or fewer at the end of the file."""
        if offset >= self.size:
            return b""
        self._file.seek(offset)
        return self._file.read(min(count, self.size - offset))

    def find_all(self, signature: bytes, start: int = 0) -> Iterator[int]:
        """Yield the offset of each occurrence of `signature`, from `start` on."""
        for chunk_offset in range(start, self.size, _SEARCH_CHUNK_BYTES):
            chunk = self.read_at(chunk_offset, _SEARCH_CHUNK_BYTES + len(signature) - 1)
            index = -1
            while (index := chunk.find(signature, index + 1)) >= 0:
                yield chunk_offset + index


class RangeFile:
    """A read-only file for FFmpeg. Each of its `parts` is a range of offsets in `source`, or literal bytes."""

    def __init__(self, source: ByteSource, parts: Sequence[range | bytes]) -> None:
        self._source = source
        self._parts = parts
        self._part_offsets = list(accumulate(map(len, parts), initial=0))
        self._position = 0

    def read(self, count: int) -> bytes:
        """Return `count` bytes, or fewer at the end of the file."""
        chunks = []
        while count > 0 and (chunk := self._read_part(count)):
            chunks.append(chunk)
            count -= len(chunk)
        return b"".join(chunks)

    def _read_part(self, count: int) -> bytes:
        index = bisect_right(self._part_offsets, self._position) - 1
        if index == len(self._parts):
            return b""
        start = self._position - self._part_offsets[index]
        part = self._parts[index][start : start + count]
        data = part if isinstance(part, bytes) else self._source.read_at(part.start, len(part))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Return the new position, or -1 if it would be negative, as a damaged index can request."""
        position = offset + (0, self._position, self._part_offsets[-1])[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        """Return the current position."""
        return self._position
