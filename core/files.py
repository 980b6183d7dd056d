"""Crash-safe file writes, and advisory locks that show whether a temporary file has a live owner."""

import contextlib
import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, BinaryIO

from earmark.core.errors import EarmarkError

if sys.platform != "win32":
    import fcntl

PARTIAL_FILE_PATTERN = ".*.partial"
_GLOBAL_SYNC_MIN_FILE_COUNT = 1000


def lock_file(file: IO[bytes]) -> None:
    """Mark `file` as in use until it is closed or the process dies. On Windows, being open suffices."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)


def is_file_locked(path: Path) -> bool:
    """Return whether a live process holds `path` through `lock_file`."""
    try:
        if sys.platform == "win32":
            path.rename(path)
        else:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def fsync_directory(directory: Path) -> None:
    """Make the renames and deletions in `directory` durable, where the file system supports that."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def fsync_file(path: str | Path) -> None:
    """Make the contents of `path` durable."""
    descriptor = os.open(path, os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def fsync_files(paths: Sequence[str | Path]) -> None:
    """Make the contents of all `paths` durable."""
    if len(paths) > _GLOBAL_SYNC_MIN_FILE_COUNT and sys.platform == "linux":
        os.sync()  # One global sync is faster than this many fsync calls.
    else:
        with ThreadPoolExecutor(16) as pool:  # The journal commits concurrent fsync calls together.
            list(pool.map(fsync_file, paths))


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` when the block ends. A crash leaves the old or the new contents."""
    if not path.parent.is_dir() or path.is_dir():
        raise EarmarkError(f"{path} can't be written: name a file in a directory that exists.")
    if path.exists() and not path.is_file():  # A pipe or a device, which a rename would destroy.
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()  # Write through a symbolic link.
    partial_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial_path.open("wb") as file:
            lock_file(file)
            with contextlib.suppress(OSError):  # A private file stays private.
                shutil.copymode(path, partial_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # Windows can't rename an open file.
                file.close()
            partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)
    fsync_directory(path.parent)


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file, which identifies a recording."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
