"""The `recordings` table: one row for each audio file, which is stored under its SHA-256."""

from collections.abc import Iterable
from dataclasses import dataclass

from earmark.data.sql import IN_TEXT_LIST, Database, bind_list, fetch_column, insert_rows

# The stored column of each `Recording` field. Column names are part of the corpus format.
_COLUMN_BY_FIELD = frozendict(sha256="sha256", name="name", size_bytes="size", duration_s="seconds")


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A stored audio file."""

    sha256: str
    name: str
    size_bytes: int
    duration_s: float


def insert_recordings(db: Database, recordings: Iterable[Recording]) -> None:
    """Insert a row for each recording whose hash is new. Of several with one hash, the first is stored.

    A stored recording takes the new duration, which differs if an earlier decoder version measured it.
    """
    recording_by_hash: dict[str, Recording] = {}
    for recording in recordings:
        recording_by_hash.setdefault(recording.sha256, recording)
    sql = f"SELECT sha256, seconds FROM recordings WHERE sha256 {IN_TEXT_LIST}"
    stored_durations_s = dict(db.execute(sql, [bind_list(recording_by_hash)]).fetchall())
    for sha256, stored_duration_s in stored_durations_s.items():
        if (duration_s := recording_by_hash[sha256].duration_s) != stored_duration_s:
            db.execute("UPDATE recordings SET seconds = ? WHERE sha256 = ?", [duration_s, sha256])
    rows = [
        {column: getattr(recording, field) for field, column in _COLUMN_BY_FIELD.items()}
        for sha256, recording in recording_by_hash.items()
        if sha256 not in stored_durations_s
    ]
    insert_rows(db, "recordings", rows)


def read_recording_hashes(db: Database) -> list[str]:
    """Return the SHA-256 of every recording."""
    return fetch_column(db, "SELECT sha256 FROM recordings")


def read_recording_durations(db: Database) -> dict[str, float]:
    """Return the duration of every recording in seconds, by SHA-256."""
    return dict(db.execute("SELECT sha256, seconds FROM recordings").fetchall())


def has_recordings(db: Database) -> bool:
    """Return whether any recording is stored."""
    return bool(fetch_column(db, "SELECT 1 FROM recordings LIMIT 1"))


def rename_recording(db: Database, sha256: str, name: str) -> None:
    """Replace the original file name of a recording."""
    db.execute("UPDATE recordings SET name = ? WHERE sha256 = ?", [name, sha256])


def delete_unused_recordings(db: Database) -> None:
    """Delete the rows that no clip refers to. Their files remain until `purge_leftovers` runs."""
    db.execute(
        "DELETE FROM recordings WHERE sha256 NOT IN "
        "(SELECT recording FROM clips UNION SELECT recording FROM event_free_recordings)"
    )
