"""The clips behind accepted boxes: what a new one inherits, and what keeps a recording without any."""

import json
from collections.abc import Mapping
from typing import Any

from earmark.core.annotation import Box
from earmark.data.annotated_recordings import EventFreeRecording, insert_event_free_recordings
from earmark.data.annotations import IS_TIMED_CLIP
from earmark.data.clips import insert_clip_rows
from earmark.data.sql import Database, allocate_ids, fetch_column

_MAX_COMPARED_METADATA_COUNT = 50
# The clips of one recording, and the row that stores it without a clip, which covers all of it.
_MEMBERS = (
    '(SELECT id, path, take, "group", synthetic, metadata_json, decoder_version, deleted, start, "end" '
    "FROM clips WHERE recording = $recording UNION ALL "
    "SELECT id, path, take, \"group\", synthetic, metadata_json, decoder_version, false, 0, 'inf'::DOUBLE "
    "FROM event_free_recordings WHERE recording = $recording)"
)
_UNLABELED_WHOLE_CLIPS = (
    "SELECT id FROM clips JOIN recordings ON recording = sha256 "
    f"WHERE recording = ? AND label IS NULL AND labels_json IS NULL AND NOT {IS_TIMED_CLIP} "
    "AND id NOT IN (SELECT clip FROM opinions)"
)


def read_decoder_version(db: Database, recording_sha256: str) -> int | None:
    """Return the decoder version that defines a recording's times, or None if nothing uses the recording."""
    sql = f"SELECT max(decoder_version) FROM {_MEMBERS} WHERE NOT deleted"
    version: int | None = db.execute(sql, {"recording": recording_sha256}).fetchall()[0][0]
    return version


def _read_inherited_fields(db: Database, recording_sha256: str, time_s: float) -> EventFreeRecording:
    """Return the fields, and the ID, of the member of a recording that is nearest to `time_s`.

    A group is inherited if that member covers `time_s` or all members agree; a metadata cell, if all agree.
    """
    sql = (
        'SELECT id, path, take, decoder_version, "group", bool_or(synthetic) OVER (), '
        'greatest(start - $time, $time - "end", 0) AS distance, count(DISTINCT "group") OVER () '
        f'FROM {_MEMBERS} QUALIFY NOT deleted OR bool_and(deleted) OVER () ORDER BY distance, "end" - start LIMIT 1'
    )
    row = db.execute(sql, {"recording": recording_sha256, "time": time_s}).fetchall()[0]
    member_id, path, source_sha256, decoder_version, group, is_synthetic, distance_s, group_count = row
    sql = f"SELECT DISTINCT metadata_json FROM {_MEMBERS} LIMIT {_MAX_COMPARED_METADATA_COUNT}"
    rows = db.execute(sql, {"recording": recording_sha256}).fetchall()
    first, *others = (json.loads(metadata_json or "{}") for (metadata_json,) in rows)
    metadata = {name: cell for name, cell in first.items() if all(row.get(name) == cell for row in others)}
    return EventFreeRecording(
        recording_sha256=recording_sha256,
        path=path,
        source_recording_sha256=source_sha256,
        decoder_version=decoder_version,
        group=group if distance_s == 0 or group_count == 1 else None,
        synthetic=is_synthetic,
        metadata_json=json.dumps(metadata),
        id=member_id,
    )


def find_span_clip(db: Database, recording_sha256: str, box: Box, decoder_version: int) -> int | None:
    """Return the ID of the clip that has the span of `box` to the millisecond. A deleted clip is the last choice."""
    sql = (
        "SELECT id FROM clips WHERE recording = ? AND round_even(start * 1000, 0) = ? "
        'AND round_even("end" * 1000, 0) = ? AND channel IS NOT DISTINCT FROM ? AND decoder_version = ? '
        "ORDER BY deleted, id LIMIT 1"
    )
    milliseconds = (round(box.start * 1000), round(box.end * 1000))
    clip_ids = fetch_column(db, sql, [recording_sha256, *milliseconds, box.channel, decoder_version])
    return clip_ids[0] if clip_ids else None


def insert_span_clip(db: Database, recording_sha256: str, box: Box, measurements: Mapping[str, Any]) -> int:
    """Insert an unlabeled clip with the span of `box`, and return its ID.

    It joins its nearest neighbor in every imported split. A generated split assigns it when it is next used.
    """
    neighbor = _read_inherited_fields(db, recording_sha256, (box.start + box.end) / 2)
    clip_id = allocate_ids(db, "clip")[0]
    row = {
        "id": clip_id,
        "name": fetch_column(db, "SELECT name FROM recordings WHERE sha256 = ?", [recording_sha256])[0],
        "path": neighbor.path,
        "recording": recording_sha256,
        "take": neighbor.source_recording_sha256,
        "start": box.start,
        "end": box.end,
        "group": neighbor.group,
        "confirmed": True,
        "family": clip_id,
        "synthetic": neighbor.synthetic,
        "metadata_json": neighbor.metadata_json,
    }
    insert_clip_rows(db, [{**row, **measurements}])
    db.execute(
        "INSERT INTO assignments (split, repeat, clip, part) SELECT split, repeat, ?, part FROM assignments "
        "WHERE clip = ? AND split IN (SELECT id FROM splits WHERE plan IS NULL)",
        [clip_id, neighbor.id],
    )
    return clip_id


def update_placeholder(db: Database, recording_sha256: str) -> None:
    """Keep a recording in the corpus by its boxes, or else by a placeholder.

    The unlabeled clip that covers a whole recording is withdrawn by the first box, and returns after the last.
    """
    placeholder = f"id IN ({_UNLABELED_WHOLE_CLIPS})"
    sql = f"SELECT 1 FROM clips WHERE recording = ? AND NOT deleted AND NOT {placeholder} LIMIT 1"
    if fetch_column(db, sql, [recording_sha256, recording_sha256]):
        sql = f"UPDATE clips SET deleted = true, withdrawn = true WHERE NOT deleted AND {placeholder}"
        db.execute(sql, [recording_sha256])
        return
    sql = f"UPDATE clips SET deleted = false, withdrawn = false WHERE withdrawn AND {placeholder}"
    db.execute(sql, [recording_sha256])
    if read_decoder_version(db, recording_sha256) is None:
        insert_event_free_recordings(db, [_read_inherited_fields(db, recording_sha256, 0.0)])
