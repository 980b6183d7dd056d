"""Permanent erasure of a group.

Rows are deleted in one transaction. Every file that no row refers to is then purged. Purging needs no group
name, so any later erasure completes an interrupted one.
"""

import hashlib

from earmark.core.audio.encoding import encode_float_wav
from earmark.core.clip import DECODER_VERSION, Clip, group_by_recording
from earmark.core.errors import EarmarkError
from earmark.core.files import PARTIAL_FILE_PATTERN, fsync_directory, fsync_file, write_atomically
from earmark.data.annotation_redaction import redact_annotations
from earmark.data.annotations import move_annotations
from earmark.data.clips import delete_clip_rows, update_clip_columns
from earmark.data.contributors import erase_contributors
from earmark.data.corpus import DATABASE_NAME, CorpusStore
from earmark.data.erasure_plan import ErasurePlan, plan_erasure
from earmark.data.invitations import erase_invitations
from earmark.data.leftovers import (
    DATABASE_COPY_NAME,
    ERASURE_MARKER_NAME,
    find_leftovers,
    list_staging_directories,
)
from earmark.data.pending_recordings import discard_pending_recording
from earmark.data.permissions import authorize_write
from earmark.data.recordings import Recording, delete_unused_recordings, insert_recordings, rename_recording
from earmark.data.redaction import ERASED_NAME, GroupMatcher, redact_group_name
from earmark.data.scan_erasure import erase_scanned_files
from earmark.data.sql import IN_ID_LIST, IN_TEXT_LIST, Database, bind_list, fetch_column
from earmark.data.staging_directories import remove_path


def _validate_plan(plan: ErasurePlan, group: str) -> None:
    if plan.is_empty:
        raise EarmarkError(f"No clip has the group “{group}”.")


def _format_anonymous_name(clip: Clip) -> str:
    return f"clip {clip.id}.wav"


def _extract_clips(corpus: CorpusStore, db: Database, clips: list[Clip]) -> None:
    """Give each of `clips`, which share a recording, a separate audio file."""
    for clip, waveform in zip(clips, corpus.iterate_waveforms(clips), strict=True):
        content = encode_float_wav(waveform)
        sha256 = hashlib.sha256(content).hexdigest()
        with write_atomically(corpus.audio_directory / sha256) as file:
            file.write(content)
        name = _format_anonymous_name(clip)
        recording = Recording(
            sha256=sha256, name=name, size_bytes=len(content), duration_s=waveform.duration_s
        )
        insert_recordings(db, [recording])
        rename_recording(db, sha256, name)  # An identical file may already be stored under the group's name.
        location = {"recording": sha256, "start": 0.0, "end": waveform.duration_s}
        update_clip_columns(db, {clip.id: {**location, "channel": None, "decoder_version": DECODER_VERSION}})


def _extract_retained_clips(corpus: CorpusStore, db: Database, retained_clips: list[Clip]) -> None:
    """Separate other groups' clips from the recordings that are about to be erased."""
    for sha256, clips in group_by_recording(retained_clips).items():
        try:
            _extract_clips(corpus, db, clips)
        except EarmarkError:  # Damage must not block an erasure; `check` lists the clips left without audio.
            rename_recording(db, sha256, ERASED_NAME)
            (corpus.audio_directory / sha256).unlink(missing_ok=True)
    move_annotations(db, [clip.id for clip in retained_clips])
    # The recording may have been named after the group.
    names = {clip.id: _format_anonymous_name(clip) for clip in retained_clips}
    update_clip_columns(db, {clip_id: {"name": name, "path": name} for clip_id, name in names.items()})


def _delete_rows(db: Database, plan: ErasurePlan) -> None:
    # An event-free recording has an ID from the same sequence, by which splits refer to it.
    clip_ids = [clip.id for clip in plan.erased_clips] + [row.id for row in plan.event_free_recordings]
    delete_clip_rows(db, clip_ids)
    # Querying the catalog also covers the tables of later migrations.
    for table in fetch_column(db, "SELECT table_name FROM duckdb_columns() WHERE column_name = 'clip'"):
        db.execute(f'DELETE FROM "{table}" WHERE clip {IN_ID_LIST}', [bind_list(clip_ids)])
    hashes = bind_list(plan.recording_hashes)
    db.execute(f"DELETE FROM annotations WHERE clip IS NULL AND recording {IN_TEXT_LIST}", [hashes])
    for table in ("annotated_intervals", "event_free_recordings"):
        db.execute(f"DELETE FROM {table} WHERE recording {IN_TEXT_LIST}", [hashes])
    # A deleted run retains its predictions, which the plan does not see.
    db.execute(f"DELETE FROM runs WHERE deleted OR id {IN_ID_LIST}", [bind_list(plan.run_ids)])
    erase_scanned_files(db, plan.scanned_files)
    delete_unused_recordings(db)
    for spelling in plan.spellings:
        db.execute("DELETE FROM label_history WHERE ? IN (before->>'group', after->>'group')", [spelling])


def _rewrite_database(corpus: CorpusStore) -> None:
    """Replace the database with a copy, since deleted and uncommitted rows remain in its free blocks."""
    copy_path = corpus.directory / DATABASE_COPY_NAME
    quoted_path = str(copy_path).replace("'", "''")
    with corpus.open_database() as db:
        db.execute("CHECKPOINT")
        db.execute(f"ATTACH '{quoted_path}' AS fresh; COPY FROM DATABASE corpus TO fresh")
        db.execute("CHECKPOINT fresh; DETACH fresh")
    fsync_file(copy_path)
    for suffix in ("wal", "tmp"):  # Both are obsolete after the checkpoint.
        for path in corpus.directory.glob(f"{DATABASE_NAME}.{suffix}*"):
            remove_path(path)
    copy_path.replace(corpus.directory / DATABASE_NAME)


def purge_leftovers(corpus: CorpusStore) -> None:
    """Remove the cache, all leftovers and the database's free blocks, which completes an interrupted erasure."""
    authorize_write(corpus.directory)
    with corpus.acquire_lock():
        for path in (corpus.cache_directory, *find_leftovers(corpus)):
            remove_path(path)
        _rewrite_database(corpus)
        for directory in (*corpus.content_directories, corpus.directory):
            fsync_directory(directory)
        (corpus.directory / ERASURE_MARKER_NAME).unlink(missing_ok=True)
        corpus.run_cache.clear()


def _execute_plan(corpus: CorpusStore, plan: ErasurePlan, group: str) -> None:
    (corpus.directory / ERASURE_MARKER_NAME).touch()
    fsync_directory(corpus.directory)
    # Some pending recordings are matched by the hashes in the rows, so they are deleted first.
    for recording in plan.pending_recordings:
        discard_pending_recording(recording)
    with corpus.open_transaction() as db:
        _extract_retained_clips(corpus, db, plan.retained_clips)
        _delete_rows(db, plan)
        matcher = GroupMatcher(group)
        erase_contributors(db, matcher)
        erase_invitations(corpus, db, matcher)
        redact_annotations(db, matcher, plan.annotator_spellings)
        redact_group_name(db, matcher, plan.folds)
    # An import or a backup in progress may hold the group's audio, so files that are in use are removed too.
    for path in (*list_staging_directories(corpus), *corpus.directory.glob(PARTIAL_FILE_PATTERN)):
        remove_path(path, ignore_errors=True)


def prepare_erasure(corpus: CorpusStore, group: str, *, include_ungrouped: bool = False) -> ErasurePlan:
    """Return what `execute_erasure` would remove, given the same arguments, and raise as it would."""
    plan = plan_erasure(corpus, group, include_ungrouped=include_ungrouped)
    _validate_plan(plan, group)
    return plan


def execute_erasure(corpus: CorpusStore, group: str, *, include_ungrouped: bool = False) -> ErasurePlan:
    """Erase `group`, in any letter case and spacing, and return what was removed.

    Near-duplicates must have been linked beforehand, or they are not erased.

    Args:
        include_ungrouped: Whether to also erase the pending recordings and scanned uploads that have no group.

    Raises:
        EarmarkError: If nothing matches `group` and the corpus has no leftovers.
    """
    authorize_write(corpus.directory)  # Files are removed before the transaction.
    with corpus.acquire_lock():
        plan = plan_erasure(corpus, group, include_ungrouped=include_ungrouped)
        if not plan.is_empty:
            _execute_plan(corpus, plan, group)
        # Even without a match: a cancelled import leaves audio in the cache that no row refers to.
        purge_leftovers(corpus)
    _validate_plan(plan, group)
    return plan
