"""The SQL that only the import uses. A clip's duplicate group is stored in the column `family`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from earmark.core.box_assignment import SpanKey, compute_span_key
from earmark.data.annotations import IS_PARTIAL_SPAN
from earmark.data.implicit_opinions import AUTHOR
from earmark.data.importing.clip_identity import IDENTITY_COLUMNS
from earmark.data.sql import IN_ID_LIST, IN_TEXT_LIST, Database, bind_list, fetch_column, format_columns

IMPORT_EDIT_DESCRIPTION = "fill in from an import"  # Stored, and tells an import's edits from a person's.
_EXISTING_CLIP_COLUMNS = (
    *IDENTITY_COLUMNS,
    *("id", "path", "take", "family", "deleted"),
    *("label", "labels_json", "confirmed", "group", "synthetic", "metadata_json"),
)


class RecordingPath(NamedTuple):
    """A stored recording, its path within the source that it came from, and whether a clip covers all of it."""

    sha256: str
    path: str
    size_bytes: int
    has_whole_clip: bool


class DuplicateGroupMember(NamedTuple):
    """A clip whose duplicate group has other members."""

    duplicate_group_id: int
    is_added: bool
    name: str
    path: str
    label: str | None
    recording_sha256: str
    start: float
    end: float

    def overlaps(self, other: DuplicateGroupMember) -> bool:
        """Return whether the two clips share part of one recording."""
        is_same_recording = self.recording_sha256 == other.recording_sha256
        return is_same_recording and self.start < other.end and other.start < self.end


def read_recording_clip_rows(db: Database, recording_hashes: Iterable[str]) -> list[dict[str, Any]]:
    """Return the identity and labels of the clips of the given recordings, deleted ones included."""
    sql = f"SELECT {format_columns(_EXISTING_CLIP_COLUMNS)} FROM clips WHERE recording {IN_TEXT_LIST}"
    rows = db.execute(sql, [bind_list(recording_hashes)]).fetchall()
    return [dict(zip(_EXISTING_CLIP_COLUMNS, row, strict=True)) for row in rows]


def read_recording_authors(
    db: Database, recording_hashes: Collection[str]
) -> list[tuple[str, str | None, bool]]:
    """Return (recording hash, author, whether it is of a row of `opinions`) for the labels of the recordings."""
    sql = (
        "SELECT DISTINCT * FROM (SELECT recording, annotator, true FROM opinions JOIN clips ON clip = clips.id "
        f"UNION ALL SELECT recording, {AUTHOR}, false FROM annotations WHERE status = 'accepted') "
        f"WHERE recording {IN_TEXT_LIST}"
    )
    return db.execute(sql, [bind_list(recording_hashes)]).fetchall() if recording_hashes else []


def read_annotation_authors(
    db: Database, recording_hashes: Iterable[str]
) -> set[tuple[int, str | None, str]]:
    """Return (clip ID, annotator, label) for every label that the recordings' clips were ever given."""
    sql = f"SELECT clip, annotator, label FROM annotations WHERE recording {IN_TEXT_LIST}"
    return set(db.execute(sql, [bind_list(recording_hashes)]).fetchall())


def read_span_clip_ids(db: Database, recording_hashes: Iterable[str]) -> dict[tuple[str, SpanKey], int]:
    """Return the clip IDs by recording hash and span. A deleted clip is the last choice."""
    sql = (
        f'SELECT id, recording, start, "end", channel FROM clips WHERE recording {IN_TEXT_LIST} '
        "ORDER BY deleted DESC, id DESC"
    )
    rows = db.execute(sql, [bind_list(recording_hashes)]).fetchall()
    return {(sha256, compute_span_key(*span)): clip_id for clip_id, sha256, *span in rows}


def read_group_spellings(db: Database) -> list[str]:
    """Return each stored spelling of a group, in order of first use."""
    return fetch_column(
        db,
        'SELECT "group" FROM clips WHERE NOT deleted AND "group" IS NOT NULL GROUP BY "group" ORDER BY min(id)',
    )


def read_duplicate_group_members(db: Database, added_ids: Iterable[int]) -> list[DuplicateGroupMember]:
    """Return the clips that have near-duplicates, sorted by duplicate group, with `added_ids` last in each."""
    sql = (
        f'SELECT family, id {IN_ID_LIST} AS is_added, name, path, label, recording, start, "end" FROM clips '
        "WHERE NOT deleted AND family IN (SELECT family FROM clips WHERE family != id) ORDER BY family, is_added, id"
    )
    return list(map(DuplicateGroupMember._make, db.execute(sql, [bind_list(added_ids)]).fetchall()))


def read_recording_paths(db: Database) -> list[RecordingPath]:
    """Return each recording that has a clip or is event-free, with the path of its first import."""
    sql = (
        "SELECT sha256, arg_min(path, id), any_value(size), bool_or(is_whole) FROM ("
        f"SELECT sha256, path, id, size, NOT {IS_PARTIAL_SPAN} AS is_whole "
        "FROM clips JOIN recordings ON recording = sha256 WHERE NOT deleted UNION ALL "
        "SELECT sha256, path, id, size, false FROM event_free_recordings JOIN recordings ON recording = sha256"
        ") GROUP BY sha256 ORDER BY min(id)"
    )
    return list(map(RecordingPath._make, db.execute(sql).fetchall()))


def read_placeholder_ids(db: Database, clip_ids: Iterable[int]) -> set[int]:
    """Return those of `clip_ids` that cover a whole recording because no times were given for them."""
    sql = (
        f"SELECT id FROM clips JOIN recordings ON recording = sha256 WHERE id {IN_ID_LIST} "
        f"AND NOT {IS_PARTIAL_SPAN} AND id NOT IN (SELECT clip FROM annotations WHERE has_times AND clip > 0)"
    )
    return set(fetch_column(db, sql, [bind_list(clip_ids)]))


def read_edited_labels(db: Database, clip_ids: Iterable[int]) -> dict[int, set[str | None]]:
    """Return the earlier labels of each of `clip_ids` whose label was edited other than by an import."""
    sql = (
        "SELECT clip, list(json_extract_string(before, 'label')) FROM label_history JOIN edits ON edit = id "
        f"WHERE clip {IN_ID_LIST} AND NOT undone AND NOT starts_with(description, ?) "
        "AND list_has_any(json_keys(after), ['label', 'confirmed']) GROUP BY clip"
    )
    rows = db.execute(sql, [bind_list(clip_ids), IMPORT_EDIT_DESCRIPTION]).fetchall()
    return {clip_id: set(labels) for clip_id, labels in rows}


def copy_assignments(db: Database, source_id_by_new_id: Mapping[int, int]) -> None:
    """Give each new clip the subset that its source has in every split, unless it has one there."""
    if not source_id_by_new_id:
        return
    db.execute(
        "INSERT INTO assignments (split, repeat, clip, part) SELECT split, repeat, new_id, part "
        "FROM assignments JOIN (SELECT unnest(from_json(?, '[\"INTEGER\"]')) AS new_id, "
        "unnest(from_json(?, '[\"INTEGER\"]')) AS source_id) ON clip = source_id "
        "WHERE (split, new_id) NOT IN (SELECT (split, clip) FROM assignments)",
        [bind_list(source_id_by_new_id), bind_list(source_id_by_new_id.values())],
    )
