"""Storage of contributors' uploads. Concurrent uploads share one transaction (group commit)."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from earmark.core.errors import EarmarkError
from earmark.data.contributors import Contribution, Contributor, Roster, insert_contributions, read_roster
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import wrap_bytes
from earmark.data.importing.insertion import insert_staged_files
from earmark.data.importing.planner import PlannedFile
from earmark.data.importing.staging import StagedFile, commit_staged_files, measure_staged_files, stage_file
from earmark.data.leftovers import IMPORT_PREFIX
from earmark.data.permissions import Action, declare_action, require_permission
from earmark.data.recording_plan import RecordingPlan
from earmark.data.sql import Database
from earmark.data.staging_directories import create_staging_directory


class StorageError(Exception):
    """A batch could not be committed. Its uploads are not at fault, and should be repeated."""


@dataclass(frozen=True, kw_only=True)
class Upload:
    """One WAV file for the prompt `prompt_label`, from the contributor of `token`."""

    token: str
    upload_id: str
    prompt_label: str
    content: bytes


type UploadResult = tuple[RecordingPlan, Contributor]


class _QueueEntry(NamedTuple):
    upload: Upload
    file: StagedFile
    future: Future[UploadResult]


def _stage_upload(upload: Upload, directory: Path) -> StagedFile:
    # The file name reveals neither the person nor, to a blind annotator, the label.
    name = f"contribution {hashlib.sha256(upload.content).hexdigest()[:10]}.wav"
    file = stage_file(PlannedFile(wrap_bytes(name, upload.content), [ClipSpec()]), str(directory / name))
    # Not the corpus's cache, where the waveform could outlast a concurrent withdrawal.
    measure_staged_files([file], directory)
    if not file.is_usable:
        raise EarmarkError(f"The recording can't be used: {file.errors[0]}.")
    return file


def _insert_upload_files(
    corpus: CorpusStore, db: Database, roster: Roster, entries: Sequence[_QueueEntry]
) -> None:
    contributors = [roster.require_contributor(entry.upload.token) for entry in entries]
    files = [
        replace(entry.file, clip_specs=[[ClipSpec(label=entry.upload.prompt_label, group=contributor.group)]])
        for entry, contributor in zip(entries, contributors, strict=True)
    ]
    with commit_staged_files(files, corpus.audio_directory):
        clip_specs = insert_staged_files(db, files).clip_specs
        contributions = [
            (contributor.id, Contribution(entry.upload.upload_id, entry.upload.prompt_label, clip_id))
            for entry, contributor, (clip_id, _) in zip(entries, contributors, clip_specs, strict=True)
        ]
        insert_contributions(db, contributions)


def _insert_uploads(
    corpus: CorpusStore, db: Database, entries: Sequence[_QueueEntry]
) -> list[UploadResult | EarmarkError]:
    """Store the uploads that are new and valid, and return the outcome of each."""
    roster = read_roster(db, [entry.upload.token for entry in entries])
    updated_contributors: dict[str, Contributor] = {}
    outcomes: list[UploadResult | EarmarkError] = []
    new_entries = []
    for entry in entries:
        upload = entry.upload
        try:
            contributor = updated_contributors.get(upload.token) or roster.require_contributor(upload.token)
            if all(item.upload_id != upload.upload_id for item in contributor.contributions):
                contributor = contributor.with_contribution(
                    roster.plan, Contribution(upload.upload_id, upload.prompt_label)
                )
                updated_contributors[upload.token] = contributor
                new_entries.append(entry)
            outcomes.append((roster.plan, contributor))
        except EarmarkError as error:
            outcomes.append(error)
    if new_entries:
        _insert_upload_files(corpus, db, roster, new_entries)
    return outcomes


class UploadWriter:
    """Stores the uploads of one corpus. Thread-safe.

    Near-duplicates are linked by the next `update_clip_analysis`, which precedes every split, training and erasure.
    """

    def __init__(self, corpus: CorpusStore) -> None:
        self._corpus = corpus
        self._queue: list[_QueueEntry] = []
        self._queue_lock = threading.Lock()
        self._commit_lock = threading.Lock()

    def store_upload(self, upload: Upload) -> UploadResult:
        """Return the plan and the contributor, once `upload` is durable. Repeating an upload changes nothing."""
        require_permission(Action.CONTRIBUTE)  # Another user's thread may commit it.
        future: Future[UploadResult] = Future()
        try:
            with create_staging_directory(self._corpus.audio_directory, IMPORT_PREFIX) as directory:
                entry = _QueueEntry(upload, _stage_upload(upload, directory), future)
                with self._queue_lock:
                    self._queue.append(entry)
                with self._commit_lock:
                    if not future.done():
                        self._commit_queue()
        except OSError as error:  # A full disk, or an erasure that removed the staging directory.
            raise StorageError(error) from error
        return future.result()

    def _pop_queue(self) -> list[_QueueEntry]:
        with self._queue_lock:
            entries = self._queue
            self._queue = []
        return entries

    @declare_action(Action.CONTRIBUTE)
    def _commit_queue(self) -> None:
        entries = []
        try:
            with self._corpus.open_transaction() as db:
                entries = self._pop_queue()  # After the wait for the lock, during which the batch has grown.
                outcomes = _insert_uploads(self._corpus, db, entries)
        except Exception as error:  # Raised in the thread of each upload.
            for entry in entries or self._pop_queue():
                entry.future.set_exception(StorageError(error))
            return
        for entry, outcome in zip(entries, outcomes, strict=True):
            if isinstance(outcome, EarmarkError):
                entry.future.set_exception(outcome)
            else:
                entry.future.set_result(outcome)
