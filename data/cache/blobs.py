"""A directory of checksummed byte strings, from which the least recently used are evicted."""

import os
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import xxhash

_CHECKSUM_BYTES = 8
_EVICTION_INTERVAL_FRACTION = 1 / 16  # The size is checked after writing this fraction of the limit.
_written_bytes: Counter[Path] = Counter()  # Since the last check, by directory.


class BlobCache:
    """Byte strings by name. A failed read or write is a cache miss."""

    def __init__(self, directory: Path, max_size_bytes: int) -> None:
        self._directory = directory
        self._max_size_bytes = max_size_bytes

    def load(self, name: str) -> bytes | None:
        """Return the content that is stored under `name`, or None if it is missing or damaged."""
        path = self._directory / name
        try:
            with path.open("rb") as file:
                checksum = file.read(_CHECKSUM_BYTES)
                content = file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return content if xxhash.xxh3_64_digest(content) == checksum else None

    def save(self, name: str, content: bytes) -> None:
        """Store `content` under `name`."""
        partial_path = self._directory / f"{uuid.uuid4().hex}.new"
        is_first_write = self._directory not in _written_bytes
        _written_bytes[self._directory] += len(content)
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            with partial_path.open("wb") as file:
                file.write(xxhash.xxh3_64_digest(content))
                file.write(content)
            partial_path.replace(self._directory / name)
        if (
            is_first_write
            or _written_bytes[self._directory] > _EVICTION_INTERVAL_FRACTION * self._max_size_bytes
        ):
            _written_bytes[self._directory] = 0
            with suppress(OSError):
                self._evict_blobs()

    def _evict_blobs(self) -> None:
        entries = sorted(
            os.scandir(self._directory), key=lambda entry: entry.stat().st_mtime_ns, reverse=True
        )
        size_bytes = 0
        for entry in entries:
            size_bytes += entry.stat().st_size
            if size_bytes > self._max_size_bytes:
                Path(entry.path).unlink(missing_ok=True)
