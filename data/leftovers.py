"""Files that a killed process left in a corpus. They may hold audio or names that no row refers to."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from earmark.core.files import PARTIAL_FILE_PATTERN, is_file_locked
from earmark.data.corpus import CorpusStore
from earmark.data.pending_recordings import find_pending_leftovers
from earmark.data.recordings import read_recording_hashes
from earmark.data.runs import get_model_path, list_run_ids, read_next_run_id
from earmark.data.scans import read_upload_hashes
from earmark.data.staging_directories import create_staging_directory, is_abandoned, remove_path

IMPORT_PREFIX = ".incoming-"
RESTORE_PREFIX = ".restoring-"
DATABASE_COPY_NAME = ".fresh.duckdb"
ERASURE_MARKER_NAME = ".erasing"  # An empty file, so that it does not retain the name.
_AUDIO_NAME_PATTERN = re.compile(r"[0-9a-f]{64}")
_MODEL_NAME_PATTERN = re.compile(r"\d+\.earmark")


def _is_abandoned_partial_file(path: Path) -> bool:
    # An empty file may be about to be locked by its owner.
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size > 0 and not is_file_locked(path) and path.exists()
    return False


def list_staging_directories(corpus: CorpusStore) -> list[Path]:
    """Return the staging directories of imports and restores, whether live or abandoned."""
    return [*corpus.audio_directory.glob(f"{IMPORT_PREFIX}*"), *corpus.directory.glob(f"{RESTORE_PREFIX}*")]


def _find_temporary_files(corpus: CorpusStore) -> list[Path]:
    """Return the abandoned files that were never the only copy of acknowledged data. Requires the corpus lock."""
    paths = list(filter(is_abandoned, list_staging_directories(corpus)))
    directories = (corpus.directory, *corpus.content_directories)
    partial_files = [*directory.glob(PARTIAL_FILE_PATTERN) for directory in directories]
    partial_files += corpus.cache_directory.rglob(PARTIAL_FILE_PATTERN)
    paths += filter(_is_abandoned_partial_file, partial_files)
    return paths + list(corpus.directory.glob(f"{DATABASE_COPY_NAME}*"))


def _find_orphan_files(corpus: CorpusStore) -> list[Path]:
    """Return the audio and models that no row refers to. Requires the corpus lock."""
    with corpus.open_database() as db:
        audio_names = {*read_recording_hashes(db), *read_upload_hashes(db)}
        model_names = {get_model_path(corpus, run_id).name for run_id in list_run_ids(corpus)}
    return [
        path
        for directory, pattern, referenced_names in (
            (corpus.audio_directory, _AUDIO_NAME_PATTERN, audio_names),
            (corpus.model_directory, _MODEL_NAME_PATTERN, model_names),
        )
        for path in directory.iterdir()
        if path.name not in referenced_names and pattern.fullmatch(path.name)
    ]


def find_leftovers(corpus: CorpusStore) -> list[Path]:
    """Return the files and directories that belong to no row and to no live process."""
    with corpus.acquire_lock():
        return sorted(
            [*_find_temporary_files(corpus), *_find_orphan_files(corpus), *find_pending_leftovers(corpus)]
        )


def has_unfinished_erasure(corpus: CorpusStore) -> bool:
    """Return whether an erasure was interrupted."""
    with corpus.acquire_lock():
        return (corpus.directory / ERASURE_MARKER_NAME).exists()


def remove_temporary_files(corpus: CorpusStore) -> None:
    """Remove abandoned temporary files.

    Orphan audio is retained. It is the only copy if the database was lost, so only `purge_leftovers` removes it.
    """
    with corpus.acquire_lock():
        paths = _find_temporary_files(corpus)
        # A training that was killed before its commit leaves a model under the next run ID.
        paths.append(get_model_path(corpus, read_next_run_id(corpus)))
        for path in paths:
            remove_path(path, ignore_errors=True)


@contextlib.contextmanager
def create_import_staging_directory(corpus: CorpusStore) -> Iterator[Path]:
    """Create the staging directory of an import, after removing those of killed imports."""
    remove_temporary_files(corpus)
    with create_staging_directory(corpus.audio_directory, IMPORT_PREFIX) as directory:
        yield directory
