"""Verification of a corpus's database, audio and models."""

from pathlib import Path
from typing import TypedDict

from earmark.core.errors import EarmarkError
from earmark.core.files import compute_sha256
from earmark.core.inference.model import deserialize_model
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.annotated_recordings import read_event_free_recordings
from earmark.data.corpus import DATABASE_NAME, CorpusStore, diagnose_clip_size
from earmark.data.leftovers import find_leftovers, has_unfinished_erasure
from earmark.data.recordings import read_recording_hashes
from earmark.data.runs import get_model_path, list_run_ids
from earmark.data.scans import read_scanned_files
from earmark.data.sql import fetch_column

AUDIO_REMEDY = "Import the original file again, or restore an earlier backup."
MODEL_REMEDY = "Train again."
_LEFTOVER_MESSAGE = (
    "Left over from an interrupted command; it may hold personal data. "
    "Remove it with `earmark check --remove-leftovers`, or on the Corpus page."
)


class Problem(TypedDict):
    """A file's display name, and its fault with the remedy. The keys are documented JSON keys."""

    file: str
    problem: str


def verify_database(corpus: CorpusStore) -> None:
    """Raise `EarmarkError` if the database is damaged."""
    with corpus.open_database() as db:
        # Reading every column makes DuckDB verify the checksum of every block.
        for table in fetch_column(db, "SELECT table_name FROM duckdb_tables()"):
            db.execute(f'SELECT max(hash(table_row)) FROM "{table}" table_row').fetchall()


def list_stored_files(corpus: CorpusStore) -> dict[Path, str | None]:
    """Map each audio and model file to its display name, or to None if only deleted clips use it."""
    with corpus.open_database() as db:
        name_by_hash = {row.recording_sha256: row.path for row in read_event_free_recordings(db)}
        name_by_hash |= {clip.recording_sha256: clip.name for clip in corpus.list_clips()}
        uploads = read_scanned_files(db, "path IS NULL AND sha256 IS NOT NULL")
        upload_names = {str(file.sha256): f"{file.name} (scan {scan_id})" for scan_id, file in uploads}
        name_by_hash = upload_names | name_by_hash
        recording_hashes = [*read_recording_hashes(db), *upload_names]
        model_paths = [get_model_path(corpus, run_id) for run_id in list_run_ids(corpus)]
    audio_files = {corpus.audio_directory / sha256: name_by_hash.get(sha256) for sha256 in recording_hashes}
    return audio_files | {path: f"models/{path.name}" for path in model_paths}


def diagnose_file(path: Path) -> str | None:
    """Return the fault of a stored audio or model file, or None if it is intact."""
    is_audio = path.parent.name == "audio"
    try:
        if not is_audio:
            deserialize_model(path.read_bytes())
        elif compute_sha256(path) != path.name:
            return f"Its stored audio is damaged. {AUDIO_REMEDY}"
    except OSError as error:
        fault = "is missing" if isinstance(error, FileNotFoundError) else f"can't be read ({error.strerror})"
        return f"Its stored audio {fault}. {AUDIO_REMEDY}" if is_audio else f"It {fault}. {MODEL_REMEDY}"
    except EarmarkError as error:
        return str(error)
    return None


def check_leftovers(corpus: CorpusStore) -> list[Problem]:
    """Return a problem for each leftover file, and one for an interrupted erasure."""
    with corpus.acquire_lock():
        problems = [
            Problem(file=path.relative_to(corpus.directory).as_posix(), problem=_LEFTOVER_MESSAGE)
            for path in find_leftovers(corpus)
        ]
        if has_unfinished_erasure(corpus):
            message = "An erasure was interrupted, and left data behind. Erase that person again."
            problems.append(Problem(file=DATABASE_NAME, problem=message))
    return problems


def check_integrity(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> list[Problem]:
    """Return every damaged, missing or leftover file, and every oversized clip. Nothing is changed."""
    with corpus.open_database():
        verify_database(corpus)
        files = {path: name for path, name in list_stored_files(corpus).items() if name}
    problems = []
    for index, (path, name) in enumerate(files.items()):
        callback.report_progress("Checking the audio", index, len(files))
        if fault := diagnose_file(path):
            problems.append(Problem(file=name, problem=fault))
    for clip in corpus.list_clips():
        if size_problem := diagnose_clip_size(clip):
            problems.append(Problem(file=clip.name, problem=f"It {size_problem}"))
    return problems + check_leftovers(corpus)
