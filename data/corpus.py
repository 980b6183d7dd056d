"""A corpus directory: its layout, lock, transactions and revision cache."""

import hashlib
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

import duckdb
from filelock import FileLock, Timeout
lazy from platformdirs import user_data_path

from earmark.core.audio.decoding import (
    decode_intervals,
    format_clip_limit,
    is_over_clip_limit,
    matches_default_decoding,
)
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip, unify_group_spellings
from earmark.core.errors import DecodeError, EarmarkError
from earmark.data.clips import read_clips
from earmark.data.connection import commit_durably, connect_database
from earmark.data.permissions import authorize_write
from earmark.data.schema import migrate_schema
from earmark.data.sql import Database
lazy from earmark.core.training.run import Run

DATABASE_NAME = "corpus.duckdb"
_DATABASE_ERRORS = (
    duckdb.IOException,
    duckdb.TransactionException,
    duckdb.FatalException,
    duckdb.SerializationException,
)
_LOCK_TIMEOUT_S = 120


def get_corpora_directory() -> Path:
    """Return the directory that holds the user's corpora."""
    return user_data_path("earmark", appauthor=False)


def get_default_directory() -> Path:
    """Return the directory of the corpus that is used if none is named."""
    return get_corpora_directory() / "default"


def cache_per_revision[**Arguments, Result](
    function: Callable[Concatenate[CorpusStore, Arguments], Result],
) -> Callable[Concatenate[CorpusStore, Arguments], Result]:
    """Cache the results of `function(corpus, *args)` in `corpus` until any process writes to it.

    The arguments must be hashable. Callers share a result, and must not mutate it.
    """

    @wraps(function)
    def get_result(corpus: CorpusStore, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        cache = corpus._get_revision_cache()
        key = (function, args, frozendict(kwargs))
        if key not in cache:
            cache[key] = function(corpus, *args, **kwargs)
        result: Result = cache[key]
        return result

    return get_result


@contextmanager
def translate_audio_errors(clip_name: str) -> Iterator[None]:
    """Re-raise a failure to read stored audio as an `EarmarkError` that names the clip and the remedy."""
    try:
        yield
    except (DecodeError, FileNotFoundError) as error:
        reason = error.reason if isinstance(error, DecodeError) else "it is missing"
        raise EarmarkError(
            f"The stored audio of {clip_name} can't be used: {reason}. Run `earmark check`."
        ) from None


def diagnose_clip_size(clip: Clip) -> str | None:
    """Return a predicate and a remedy if `clip` is too long to decode, as a format-1 corpus can hold."""
    if not is_over_clip_limit(clip.start, clip.end, clip.rate_hz):
        return None
    return (
        f"{format_clip_limit(clip.rate_hz)}. Delete it on the Clips page, and import its recording again with "
        "an annotation file, such as one from `earmark segment`."
    )


def validate_clip_sizes(clips: Iterable[Clip]) -> None:
    """Raise `EarmarkError`, with the remedy, for the first of `clips` that is too long to decode."""
    for clip in clips:
        if problem := diagnose_clip_size(clip):
            raise EarmarkError(f"Clip {clip.id}, {clip.name}, {problem}")


class CorpusStore:
    """The database and the files of one corpus. The directory is created if it does not exist.

    DuckDB admits one process at a time, so each operation opens the database and closes it again.

    Attributes:
        content_directories: The directories of the files that, unlike the cache, can't be recomputed.
        directory_hash: Identifies the corpus in URLs without revealing its path.
        is_read_only: Set by a read-only server. Transactions raise, and features are not cached on disk.
        run_cache: Deserialized runs by token. Runs are immutable, so entries outlive a revision.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory).expanduser().resolve()
        self.audio_directory = self.directory / "audio"
        self.model_directory = self.directory / "models"
        self.cache_directory = self.directory / "cache"
        self.pending_directory = self.directory / "takes"
        self.content_directories = (self.audio_directory, self.model_directory, self.pending_directory)
        try:
            self.audio_directory.mkdir(parents=True, exist_ok=True)
            self.model_directory.mkdir(exist_ok=True)
        except OSError as error:
            raise EarmarkError(
                f"{self.directory} can't be used as a corpus directory: {error.strerror}."
            ) from None
        self.directory_hash = hashlib.sha256(bytes(self.directory)).hexdigest()[:16]
        self.is_read_only = False
        self.run_cache: dict[str, Run] = {}
        self._revision_path = self.directory / ".revision"
        self._thread_lock = threading.RLock()
        self._file_lock = FileLock(self.directory / ".lock", timeout=_LOCK_TIMEOUT_S)
        self._is_migrated = False
        # One attribute, so that another thread never pairs a revision with the entries of another.
        self._revision_cache: tuple[str, dict[Hashable, Any]] = ("", {})

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other threads and processes from the corpus. The lock is reentrant."""
        with self._thread_lock:
            try:
                self._file_lock.acquire()
            except Timeout:
                raise EarmarkError(
                    f"Another Earmark is busy with this corpus: its lock was held for {_LOCK_TIMEOUT_S} s. "
                    "Try again in a moment."
                ) from None
            except OSError as error:
                raise EarmarkError(f"{self.directory} can't be locked: {error.strerror}.") from None
            try:
                yield
            finally:
                self._file_lock.release()

    @contextmanager
    def open_database(self) -> Iterator[Database]:
        """Connect to the database for reading, under the lock. The first connection migrates the schema.

        Opening the file costs a few milliseconds, which nested calls save, so wrap a sequence of reads in one call.
        """
        path = self.directory / DATABASE_NAME
        try:
            with self.acquire_lock(), connect_database(path) as db:
                if not self._is_migrated:
                    migrate_schema(db)
                    self._is_migrated = True
                yield db
        except _DATABASE_ERRORS as error:
            reason = str(error).splitlines()[0]
            raise EarmarkError(
                f"The corpus database could not be used, and was left as it was. {reason}"
            ) from None

    @contextmanager
    def open_transaction(self) -> Iterator[Database]:
        """Connect to the database for writing. The block commits atomically, unless it raises.

        Raises:
            PermissionDeniedError: Unless the current user is an owner, or may perform the declared action.
        """
        if self.is_read_only:
            raise EarmarkError("This server is read-only, so the corpus can't be changed.")
        authorize_write(self.directory)
        with self.open_database() as db:
            self.bump_revision()
            db.begin()
            yield db
            commit_durably(db, self.directory / DATABASE_NAME)

    def fetch_rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """Run one query on a new connection, and return its rows."""
        with self.open_database() as db:
            return db.execute(sql, parameters).fetchall()

    def bump_revision(self, revision: str = "") -> None:
        """Invalidate the revision cache of every process. `revision`, if given, must be unique."""
        try:
            self._revision_path.write_text(revision or uuid.uuid4().hex)
        except OSError as error:
            raise EarmarkError(f"{self.directory} can't be written to: {error.strerror}.") from None

    def get_revision(self) -> str:
        """Return a token that changes whenever any process writes. It is empty before the first write."""
        return self._revision_path.read_text() if self._revision_path.exists() else ""

    def _get_revision_cache(self) -> dict[Hashable, Any]:
        revision = self.get_revision()
        cached_revision, entries = self._revision_cache
        if not revision or revision != cached_revision:
            entries = {}
            self._revision_cache = (revision, entries)
        return entries

    @cache_per_revision
    def list_clips(self) -> list[Clip]:
        """Return the clips that are not deleted, sorted by ID, with one spelling for each group."""
        with self.open_database() as db:
            clips = read_clips(db)
        return unify_group_spellings(clips)

    @cache_per_revision
    def get_clips_by_id(self) -> dict[int, Clip]:
        """Return the clips that are not deleted, by ID."""
        return {clip.id: clip for clip in self.list_clips()}

    @cache_per_revision
    def list_labeled_clips(self) -> list[Clip]:
        """Return the clips that have a label, confirmed or not."""
        return [clip for clip in self.list_clips() if clip.label is not None]

    @cache_per_revision
    def list_labels(self) -> list[str]:
        """Return the distinct labels, sorted."""
        return sorted({clip.label for clip in self.list_clips() if clip.label})

    @cache_per_revision
    def list_groups(self) -> list[str]:
        """Return the distinct groups, sorted."""
        return sorted({clip.group for clip in self.list_clips() if clip.group})

    def iterate_waveforms(self, clips: Sequence[Clip]) -> Iterator[Waveform]:
        """Decode `clips`, in one pass for each channel. They must share a recording and be sorted by start."""
        path = self.audio_directory / clips[0].recording_sha256
        intervals_by_decoding = defaultdict(list)
        for clip in clips:
            intervals_by_decoding[clip.decoding].append((clip.start, clip.end))
        waveforms_by_decoding = {
            decoding: decode_intervals(path, intervals, decoding)
            for decoding, intervals in intervals_by_decoding.items()
        }
        with translate_audio_errors(clips[0].name):
            for clip in clips:
                validate_clip_sizes([clip])
                yield next(waveforms_by_decoding[clip.decoding])

    def is_whole_recording(self, clip: Clip, recording_duration_s: float) -> bool:
        """Return whether a new import of the stored file of `clip` would give exactly its audio."""
        if clip.start > 0 or clip.end != recording_duration_s or clip.channel is not None:
            return False
        return matches_default_decoding(self.audio_directory / clip.recording_sha256, clip.decoding)

    def load_waveform(self, clip: Clip, max_duration_s: float | None = None) -> Waveform:
        """Decode `clip`, or only its first `max_duration_s` seconds."""
        if max_duration_s is not None:
            clip = clip._replace(end=min(clip.end, clip.start + max_duration_s))
        return next(self.iterate_waveforms([clip]))
