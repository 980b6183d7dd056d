"""Backup and restore of a corpus."""

import contextlib
import re
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import IO, NamedTuple

from earmark.core.errors import EarmarkError, ParseError
from earmark.core.files import compute_sha256, fsync_directory, fsync_files
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import DATABASE_NAME, CorpusStore
from earmark.data.formats.sources import MAX_PACKING_RATIO, open_zip
from earmark.data.integrity import (
    AUDIO_REMEDY,
    MODEL_REMEDY,
    Problem,
    diagnose_file,
    list_stored_files,
    verify_database,
)
from earmark.data.invitations import invalidate_access_index
from earmark.data.leftovers import RESTORE_PREFIX, remove_temporary_files
from earmark.data.pending_recordings import list_pending_recordings
from earmark.data.permissions import authorize_write
from earmark.data.recordings import has_recordings
from earmark.data.scans import list_scans
from earmark.data.staging_directories import create_staging_directory

_PENDING_MEMBER_PATTERN = re.compile(r"takes/[\w-]+\.(audio|json)")
_BACKUP_MEMBER_PATTERN = re.compile(
    rf"{re.escape(DATABASE_NAME)}|audio/[0-9a-f]{{64}}|models/\d+\.earmark|{_PENDING_MEMBER_PATTERN.pattern}"
)
_SMALL_ARCHIVE_BYTES = 1 << 30  # Up to this unpacked size, the compression ratio is not limited.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class RestoreResult(NamedTuple):
    """The restored corpus, and the files that could not be restored."""

    corpus: CorpusStore
    problems: list[Problem]


def _write_pending_recordings(corpus: CorpusStore, archive: zipfile.ZipFile) -> None:
    for recording in list_pending_recordings(corpus):
        with contextlib.suppress(FileNotFoundError):  # Discarded concurrently, or still being uploaded.
            for path in (recording.path, recording.sidecar_path):
                member = path.relative_to(corpus.directory).as_posix()
                if _PENDING_MEMBER_PATTERN.fullmatch(member):
                    archive.write(path, member)


def write_backup(
    corpus: CorpusStore, output_file: IO[bytes], callback: ProgressCallback = NULL_CALLBACK
) -> list[Problem]:
    """Write everything but the cache to `output_file` as a zip, and return the files that are not intact.

    A damaged file is included as it is, since part of it may be recoverable by other means.
    """
    problems = []
    with zipfile.ZipFile(output_file, "w", strict_timestamps=False) as archive:
        # Audio and models never change once stored, so the lock is released before they are copied.
        with corpus.acquire_lock():
            verify_database(corpus)
            files = list_stored_files(corpus)
            corpus.fetch_rows("CHECKPOINT")
            archive.write(corpus.directory / DATABASE_NAME, DATABASE_NAME, zipfile.ZIP_DEFLATED)
            # Under the lock, so that none is imported after the database was copied.
            _write_pending_recordings(corpus, archive)
        for index, (path, name) in enumerate(files.items()):
            callback.report_progress("Backing up", index, len(files))
            fault = diagnose_file(path)
            if fault and name:
                problems.append(Problem(file=name, problem=fault))
            if not fault or _is_readable(path):
                archive.write(path, path.relative_to(corpus.directory))
    return problems


def _is_readable(path: Path) -> bool:
    try:
        compute_sha256(path)
    except OSError:
        return False
    return True


def _extract_member(archive: zipfile.ZipFile, name: str, directory: Path) -> bool:
    """Extract one member, and return whether it exists and has a valid CRC."""
    try:
        with archive.open(name) as source, (directory / name).open("wb") as destination:
            shutil.copyfileobj(source, destination)
    except (KeyError, *_ZIP_ERRORS):
        return False
    return True


def _is_foreign_member(archive: zipfile.ZipFile, name: str) -> bool:
    """Return whether `name` does not belong in a backup, as opposed to a name that was corrupted in the index."""
    if _BACKUP_MEMBER_PATTERN.fullmatch(name):
        return False
    try:
        archive.open(name).close()
    except zipfile.BadZipFile, ValueError:
        return False
    except RuntimeError:  # Encrypted, or compressed by an unsupported method.
        pass
    return True


def _open_local_zip(path: Path) -> zipfile.ZipFile:
    """Open a zip without the import limits on size and member count, which a large corpus exceeds."""
    try:
        archive = zipfile.ZipFile(path)
    except _ZIP_ERRORS:
        raise ParseError("it is not a zip archive, or it is damaged") from None
    unpacked_size = sum(member.file_size for member in archive.infolist())
    if unpacked_size > max(_SMALL_ARCHIVE_BYTES, MAX_PACKING_RATIO * path.stat().st_size):
        archive.close()
        raise ParseError(f"it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size")
    return archive


def _open_backup(backup: Path | IO[bytes]) -> zipfile.ZipFile:
    try:
        archive = _open_local_zip(backup) if isinstance(backup, Path) else open_zip(backup)
    except ParseError as error:
        raise EarmarkError(f"The backup can't be used: {error.reason}.") from None
    names = archive.namelist()
    if DATABASE_NAME not in names or any(_is_foreign_member(archive, name) for name in names):
        archive.close()
        raise EarmarkError("That is not an Earmark backup. To add the sounds in a zip, import it.")
    return archive


def _unpack_backup(
    archive: zipfile.ZipFile, directory: Path, callback: ProgressCallback
) -> tuple[list[Path], list[Problem]]:
    """Unpack into `directory`. Return the intact files other than the database, and the problems of the rest."""
    staged_corpus = CorpusStore(directory)
    if not _extract_member(archive, DATABASE_NAME, directory):
        raise EarmarkError(
            f"The backup's {DATABASE_NAME} is damaged, and nothing was restored. Its audio/ directory can still be "
            "unzipped."
        )
    verify_database(staged_corpus)
    files = list_stored_files(staged_corpus)
    intact_paths = []
    problems = []
    for index, (path, name) in enumerate(files.items()):
        callback.report_progress("Restoring", index, len(files))
        member = path.relative_to(staged_corpus.directory).as_posix()
        is_audio = path.parent == staged_corpus.audio_directory
        # The pattern keeps a name from the database within `directory`.
        is_extracted = _BACKUP_MEMBER_PATTERN.fullmatch(member) and _extract_member(
            archive, member, directory
        )
        # A model has its own checksum, and may need a plug-in that is not installed yet.
        if is_extracted and not (is_audio and diagnose_file(path)):
            intact_paths.append(path)
            fault = None if is_audio else diagnose_file(path)
        else:
            remedy = AUDIO_REMEDY if is_audio else MODEL_REMEDY
            fault = f"It is damaged or missing in the backup. {remedy}"
        if fault and name:
            problems.append(Problem(file=name, problem=fault))
    staged_corpus.pending_directory.mkdir()
    for member in dict.fromkeys(filter(_PENDING_MEMBER_PATTERN.fullmatch, archive.namelist())):
        if _extract_member(archive, member, directory):
            intact_paths.append(directory / member)
        else:
            problems.append(Problem(file=member, problem="This pending recording is damaged in the backup."))
    fsync_files([*intact_paths, directory / DATABASE_NAME])
    return intact_paths, problems


def is_corpus_empty(corpus: CorpusStore) -> bool:
    """Return whether `corpus` has no scans or recordings, even of deleted clips, so that a restore loses nothing."""
    with corpus.open_database() as db:
        return not (has_recordings(db) or list_scans(corpus))


def _validate_restore_target(corpus: CorpusStore, revision_prefix: str) -> None:
    # A restore that was killed after it moved the database may be repeated, if nothing was written since.
    is_retry = corpus.get_revision().startswith(revision_prefix)
    if not is_retry and not is_corpus_empty(corpus):
        raise EarmarkError(
            f"{corpus.directory} already holds clips. Restore into a new corpus, so that nothing is lost."
        )


def restore_backup(
    backup: Path | IO[bytes], directory: Path, callback: ProgressCallback = NULL_CALLBACK
) -> RestoreResult:
    """Restore everything that is intact in `backup` into `directory`, which must hold no clips.

    A clip whose audio is not intact keeps its row, so importing the original file repairs it.
    """
    with _open_backup(backup) as archive:
        corpus = CorpusStore(directory)
        authorize_write(corpus.directory)
        revision_prefix = f"restoring {archive.getinfo(DATABASE_NAME).CRC:08x} "
        _validate_restore_target(corpus, revision_prefix)
        remove_temporary_files(corpus)
        with create_staging_directory(corpus.directory, RESTORE_PREFIX) as staging_directory:
            paths, problems = _unpack_backup(archive, staging_directory, callback)
            with corpus.acquire_lock():
                _validate_restore_target(corpus, revision_prefix)
                for path in paths:
                    destination = corpus.directory / path.relative_to(staging_directory)
                    destination.parent.mkdir(exist_ok=True)
                    path.replace(destination)
                for content_directory in corpus.content_directories:
                    fsync_directory(content_directory)
                invalidate_access_index(corpus)
                corpus.bump_revision(revision_prefix + uuid.uuid4().hex)
                (staging_directory / DATABASE_NAME).replace(corpus.directory / DATABASE_NAME)
                fsync_directory(corpus.directory)
    corpus.bump_revision()
    return RestoreResult(corpus, problems)


def restore_corpus(
    backup: Path | IO[bytes], directory: Path, callback: ProgressCallback = NULL_CALLBACK
) -> CorpusStore:
    """Return the corpus that `restore_backup` creates."""
    return restore_backup(backup, directory, callback).corpus
