"""Recordings as a detector sees them: reference events, and the intervals in which every event is annotated."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earmark.core.annotation import Annotation, is_background_label
from earmark.core.clip import Clip, compute_group_key, group_by_recording
from earmark.core.intervals import Interval, merge_intervals, subtract_intervals
from earmark.data.annotations import IS_TIMED_CLIP, AnnotationSource
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.sql import Database, allocate_ids, fetch_column, format_columns, insert_rows, update_rows

# The clips that locate an event, deleted ones included. A label for a whole recording does not.
_TIMED_CLIPS = (
    '(SELECT id, recording, start, "end", deleted, withdrawn FROM clips JOIN recordings ON recording = sha256 '
    f"WHERE {IS_TIMED_CLIP})"
)
_EVENT_FREE_COLUMNS = (
    "recording",
    "path",
    "take",
    "decoder_version",
    "group",
    "synthetic",
    "metadata_json",
    "id",
)


class AnnotatedInterval(NamedTuple):
    """An interval of a recording, in seconds, in which `annotator` has annotated every event."""

    recording_sha256: str
    start: float
    end: float
    annotator: str | None = None
    source: AnnotationSource = AnnotationSource.IMPORT


class EventFreeRecording(NamedTuple):
    """A recording that is stored without a clip. These fields are as in `Clip`.

    It was imported as having no events, or added to be annotated. Only its annotated intervals state an absence.

    Attributes:
        id: Drawn from the sequence of clip IDs, so that a split assigns it like a clip. 0 until it is stored.
    """

    recording_sha256: str
    path: str
    source_recording_sha256: str
    decoder_version: int
    group: str | None = None
    synthetic: bool = False
    metadata_json: str = "{}"
    id: int = 0

    @property
    def metadata(self) -> dict[str, str]:
        """The other columns of the table that described the recording."""
        columns: dict[str, str] = json.loads(self.metadata_json)
        return columns


@dataclass(frozen=True, kw_only=True)
class AnnotatedRecording:
    """A recording with its reference events. Times are in seconds, and every tuple is sorted.

    Attributes:
        decoder_version: The latest decoder version among its clips, which defines its audio and its times.
        clip_ids: IDs of its clips that are not deleted, labeled or not.
        event_free_id: The `id` of its `EventFreeRecording`, if it has one.
        source_recording_hashes: The `source_recording_sha256` of its clips.
        events: The accepted annotations, without background labels. They may overlap or coincide.
        annotated_intervals: Where the absence of an event is a negative example. Excludes `masked_intervals`.
        masked_intervals: Clips that are unlabeled, unconfirmed or deleted: neither positive nor negative.
            A box that was removed in the editor masks nothing.
        background_intervals: Clips with a confirmed background label.
    """

    sha256: str
    name: str
    duration_s: float
    decoder_version: int
    groups: tuple[str, ...]
    clip_ids: tuple[int, ...]
    event_free_id: int | None
    source_recording_hashes: tuple[str, ...]
    synthetic: bool
    events: tuple[Annotation, ...]
    annotated_intervals: tuple[Interval, ...]
    masked_intervals: tuple[Interval, ...]
    background_intervals: tuple[Interval, ...]

    @property
    def assignment_ids(self) -> tuple[int, ...]:
        """The keys of `Split.assignments` that belong to this recording. Never empty."""
        return self.clip_ids if self.event_free_id is None else (*self.clip_ids, self.event_free_id)


def read_annotated_intervals(db: Database) -> list[AnnotatedInterval]:
    """Return every annotated interval, as stored."""
    sql = 'SELECT recording, start, "end", annotator, source FROM annotated_intervals ORDER BY ALL'
    return list(map(AnnotatedInterval._make, db.execute(sql).fetchall()))


def insert_annotated_intervals(db: Database, intervals: Sequence[AnnotatedInterval]) -> None:
    """Store those of `intervals` that are not stored yet."""
    if not intervals:
        return
    columns = ("recording", *AnnotatedInterval._fields[1:])
    stored_intervals = set(read_annotated_intervals(db))
    new_intervals = [interval for interval in dict.fromkeys(intervals) if interval not in stored_intervals]
    insert_rows(db, "annotated_intervals", [dict(zip(columns, row, strict=True)) for row in new_intervals])


def read_event_free_recordings(db: Database) -> list[EventFreeRecording]:
    """Return the event-free recordings, sorted by ID, with their groups as stored."""
    sql = f"SELECT {format_columns(_EVENT_FREE_COLUMNS)} FROM event_free_recordings ORDER BY id"
    return list(map(EventFreeRecording._make, db.execute(sql).fetchall()))


def insert_event_free_recordings(db: Database, recordings: Sequence[EventFreeRecording]) -> dict[str, int]:
    """Store `recordings`, and return their IDs by SHA-256. One that is stored already only gains a missing group."""
    if not recordings:
        return {}
    stored = {recording.recording_sha256: recording for recording in read_event_free_recordings(db)}
    new_hashes = {recording.recording_sha256 for recording in recordings} - stored.keys()
    unused_ids = iter(allocate_ids(db, "clip", len(new_hashes)))
    new_rows = []
    groups_by_id: dict[int, str] = {}
    for recording in recordings:
        sha256 = recording.recording_sha256
        if sha256 not in stored:
            stored[sha256] = recording._replace(id=next(unused_ids))
            new_rows.append(dict(zip(_EVENT_FREE_COLUMNS, stored[sha256], strict=True)))
        elif recording.group and stored[sha256].group is None:
            groups_by_id.setdefault(stored[sha256].id, recording.group)
    insert_rows(db, "event_free_recordings", new_rows)
    update_rows(
        db, "event_free_recordings", [{"id": key, "group": group} for key, group in groups_by_id.items()]
    )
    return {recording.recording_sha256: stored[recording.recording_sha256].id for recording in recordings}


@cache_per_revision
def list_event_free_recordings(corpus: CorpusStore) -> list[EventFreeRecording]:
    """Return the event-free recordings, sorted by ID, with each group spelled as in `list_clips`."""
    with corpus.open_database() as db:
        spellings = {compute_group_key(group): group for group in corpus.list_groups()}
        recordings = read_event_free_recordings(db)
    return [
        recording._replace(group=spellings.setdefault(compute_group_key(recording.group), recording.group))
        if recording.group
        else recording
        for recording in recordings
    ]


def _read_accepted_annotations(db: Database) -> defaultdict[str, list[Annotation]]:
    """Return the distinct, sorted annotations of each recording that are accepted and locate an event."""
    sql = (
        'SELECT DISTINCT recording, start, "end", label FROM annotations '
        f"WHERE status = 'accepted' AND (has_times OR clip IN (SELECT id FROM {_TIMED_CLIPS})) ORDER BY ALL"
    )
    annotations = defaultdict(list)
    for sha256, *values in db.execute(sql).fetchall():
        annotations[sha256].append(Annotation._make(values))
    return annotations


def _read_masked_intervals(db: Database) -> defaultdict[str, list[Interval]]:
    sql = (
        f'SELECT recording, start, "end" FROM {_TIMED_CLIPS} WHERE NOT (deleted AND withdrawn) AND id NOT IN '
        "(SELECT clip FROM annotations WHERE status = 'accepted' AND clip IS NOT NULL)"
    )
    return _group_intervals(db.execute(sql).fetchall())


@cache_per_revision
def get_rejected_intervals(corpus: CorpusStore) -> dict[str, list[Interval]]:
    """Return the sorted, disjoint intervals of each recording's rejected proposals, by SHA-256.

    A rejection denies one label, so one that touches any clip or open proposal is omitted: it may hold another.
    """
    sql = (
        'SELECT recording, start, "end" FROM annotations rejection ANTI JOIN ('
        "SELECT recording, start, \"end\" FROM annotations WHERE has_times AND status = 'proposed' UNION ALL "
        f'SELECT recording, start, "end" FROM {_TIMED_CLIPS} WHERE NOT (deleted AND withdrawn)) other '
        'ON other.recording = rejection.recording AND other.start < rejection."end" '
        "AND other.\"end\" > rejection.start WHERE status = 'rejected'"
    )
    return {
        sha256: merge_intervals(rows) for sha256, rows in _group_intervals(corpus.fetch_rows(sql)).items()
    }


def _group_intervals(rows: Iterable[tuple[str, float, float]]) -> defaultdict[str, list[Interval]]:
    intervals = defaultdict(list)
    for sha256, start, end in rows:
        intervals[sha256].append((start, end))
    return intervals


@cache_per_revision
def list_annotated_recordings(corpus: CorpusStore, include_partial: bool = False) -> list[AnnotatedRecording]:
    """Return the recordings that have an annotated interval, sorted by name and hash.

    A recording whose clips have all been deleted is omitted.

    Args:
        include_partial: Whether to add the recordings that have timed clips but no annotated interval.
    """
    with corpus.open_database() as db:
        annotated_intervals = _group_intervals(interval[:3] for interval in read_annotated_intervals(db))
        hashes = set(annotated_intervals)
        if include_partial:
            hashes.update(
                fetch_column(db, f"SELECT DISTINCT recording FROM {_TIMED_CLIPS} WHERE NOT deleted")
            )
        if not hashes:
            return []
        clips_by_hash = group_by_recording(corpus.list_clips())
        event_free_by_hash = {row.recording_sha256: row for row in list_event_free_recordings(corpus)}
        annotations = _read_accepted_annotations(db)
        masked_intervals = _read_masked_intervals(db)
        rows = db.execute("SELECT name, sha256, seconds FROM recordings ORDER BY ALL").fetchall()
    recordings = []
    for name, sha256, duration_s in rows:
        clips = clips_by_hash.get(sha256, [])
        event_free = event_free_by_hash.get(sha256)
        members: list[Clip | EventFreeRecording] = [*clips, event_free] if event_free else [*clips]
        if sha256 not in hashes or not members:
            continue
        background = (row[:2] for row in annotations[sha256] if is_background_label(row.label))
        recording = AnnotatedRecording(
            sha256=sha256,
            name=name,
            duration_s=duration_s,
            decoder_version=max(member.decoder_version for member in members),
            groups=tuple(sorted({member.group for member in members if member.group})),
            clip_ids=tuple(sorted(clip.id for clip in clips)),
            event_free_id=event_free.id if event_free else None,
            source_recording_hashes=tuple(sorted({member.source_recording_sha256 for member in members})),
            synthetic=any(member.synthetic for member in members),
            events=tuple(row for row in annotations[sha256] if not is_background_label(row.label)),
            annotated_intervals=tuple(
                subtract_intervals(annotated_intervals[sha256], masked_intervals[sha256])
            ),
            masked_intervals=tuple(merge_intervals(masked_intervals[sha256])),
            background_intervals=tuple(merge_intervals(background)),
        )
        recordings.append(recording)
    return recordings
