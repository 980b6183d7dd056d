"""The `clips` table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from earmark.core.clip import Clip
from earmark.data.sql import (
    IN_ID_LIST,
    Database,
    bind_list,
    fetch_column,
    format_columns,
    insert_rows,
    update_rows,
)

# The stored column of each `Clip` field. Column names are part of the corpus format.
COLUMN_BY_FIELD = frozendict(
    id="id",
    name="name",
    path="path",
    recording_sha256="recording",
    source_recording_sha256="take",
    start="start",
    end="end",
    label="label",
    group="group",
    confirmed="confirmed",
    duplicate_group_id="family",
    synthetic="synthetic",
    rate_hz="rate_hz",
    bandwidth_hz="bandwidth_hz",
    active_s="active_s",
    peak="peak",
    clipped_fraction="clipped",
    metadata_json="metadata_json",
    cutoff_hz="cutoff_hz",
    noise_floor_db="noise_floor_db",
    unpadded_s="unpadded_s",
    low_edge_hz="low_edge_hz",
    channel="channel",
    decoder_version="decoder_version",
    labels_json="labels_json",
)
_SELECT_CLIPS = f"SELECT {format_columns(COLUMN_BY_FIELD[field] for field in Clip._fields)} FROM clips"


def read_clips(db: Database) -> list[Clip]:
    """Return the clips that are not deleted, sorted by ID, with their groups as stored."""
    rows = db.execute(f"{_SELECT_CLIPS} WHERE NOT deleted ORDER BY id").fetchall()
    return list(map(Clip._make, rows))


def read_all_clips(db: Database) -> list[Clip]:
    """Return every clip, deleted ones included, sorted by recording and start."""
    rows = db.execute(f"{_SELECT_CLIPS} ORDER BY recording, start").fetchall()
    return list(map(Clip._make, rows))


def read_clip_ids(db: Database) -> set[int]:
    """Return the IDs of all clips, deleted ones included."""
    return set(fetch_column(db, "SELECT id FROM clips"))


def read_source_clip_ids(db: Database, source_recording_sha256: str) -> set[int]:
    """Return the IDs of the clips that were cut from one source recording, deleted ones included."""
    return set(fetch_column(db, "SELECT id FROM clips WHERE take = ?", [source_recording_sha256]))


def read_clip_columns(
    db: Database, clip_ids: Iterable[int], column_names: Sequence[str]
) -> dict[int, dict[str, Any]]:
    """Return the values of `column_names` for each of `clip_ids` that exists."""
    sql = f"SELECT id, {format_columns(column_names)} FROM clips WHERE id {IN_ID_LIST}"
    rows = db.execute(sql, [bind_list(clip_ids)]).fetchall()
    return {row[0]: dict(zip(column_names, row[1:], strict=True)) for row in rows}


def insert_clip_rows(db: Database, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, which map column names to values."""
    insert_rows(db, "clips", rows)


def update_clip_columns(db: Database, values_by_clip_id: Mapping[int, Mapping[str, Any]]) -> None:
    """Set columns of clips. Every clip must name the same columns."""
    update_rows(db, "clips", [{"id": clip_id, **values} for clip_id, values in values_by_clip_id.items()])


def delete_clip_rows(db: Database, clip_ids: Iterable[int]) -> None:
    """Remove the rows of `clip_ids` permanently. `edits.delete_clips` is the undoable operation."""
    db.execute(f"DELETE FROM clips WHERE id {IN_ID_LIST}", [bind_list(clip_ids)])
