"""Temporary directories that are locked while the process that owns them is alive."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earmark.core.files import is_file_locked, lock_file

_LOCK_FILE_NAME = ".owner"


def _list_contents(directory: Path) -> list[Path]:
    return [path for path in directory.glob("*") if path.name != _LOCK_FILE_NAME]


@contextmanager
def create_staging_directory(parent: Path, prefix: str) -> Iterator[Path]:
    """Create a directory in `parent` that is locked for the duration of the block, and then removed."""
    directory = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        with (directory / _LOCK_FILE_NAME).open("wb") as file:
            lock_file(file)
            try:
                yield directory
            finally:
                # The contents are removed while the lock is held, so that they never appear abandoned.
                for path in _list_contents(directory):
                    remove_path(path, ignore_errors=True)
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def is_staging_directory_in_use(directory: Path) -> bool:
    """Return whether the process that created staging `directory` is alive."""
    return is_file_locked(directory / _LOCK_FILE_NAME)


def is_abandoned(directory: Path) -> bool:
    """Return whether staging `directory` holds data and the process that created it has exited.

    A directory without data is not reported, since its owner may be about to lock it or to remove it.
    """
    return not is_staging_directory_in_use(directory) and bool(_list_contents(directory))


def remove_path(path: Path, *, ignore_errors: bool = False) -> None:
    """Remove a file or a directory tree, if it exists. A symbolic link is removed, not followed."""
    try:
        if path.is_dir(follow_symlinks=False):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    except OSError:
        if not ignore_errors:
            raise
