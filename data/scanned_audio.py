"""The audio of scanned files, which can be moved, replaced or deleted after their scan."""

from functools import lru_cache
from pathlib import Path

from earmark.core.files import compute_sha256
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.scans import ScannedFile, read_scanned_files

_MAX_CACHED_HASH_COUNT = 4096


@lru_cache(_MAX_CACHED_HASH_COUNT)
def _compute_version_hash(path: Path, _modified_ns: int) -> str:
    return compute_sha256(path)


def locate_audio(corpus: CorpusStore, file: ScannedFile) -> Path | None:
    """Return a file that holds exactly the audio that was scanned, or None if there is none."""
    if file.sha256 is None:
        return None
    if (stored_path := corpus.audio_directory / file.sha256).exists():
        return stored_path
    if file.path is None:
        return None
    try:
        status = file.path.stat()
        # Copying a file changes its modification time, but not its content.
        is_unchanged = status.st_size == file.size_bytes and (
            status.st_mtime_ns == file.modified_ns
            or _compute_version_hash(file.path, status.st_mtime_ns) == file.sha256
        )
    except OSError:
        return None
    return file.path if is_unchanged else None


@cache_per_revision
def _list_files_with_hash(corpus: CorpusStore, sha256: str) -> list[ScannedFile]:
    with corpus.open_database() as db:
        return [file for _, file in read_scanned_files(db, "sha256 = ?", [sha256])]


def find_scanned_audio(corpus: CorpusStore, sha256: str) -> Path | None:
    """Return the result of `locate_audio` for a file of any scan that has the hash `sha256`, or None."""
    paths = (locate_audio(corpus, file) for file in _list_files_with_hash(corpus, sha256))
    return next(filter(None, paths), None)
