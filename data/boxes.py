"""Annotations as time-frequency boxes, and the storage of proposals.

An accepted box has a clip. A model's proposal has none until it is accepted, so nothing that reads clips sees it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from earmark.core.annotation import AnnotationStatus, Box
from earmark.data.annotations import IS_TIMED_CLIP, AnnotationSource
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.sql import Database, allocate_ids, insert_rows

_SELECT_BOXES = (
    'SELECT id, recording, clip, source, confidence, start, "end", label, low_hz, high_hz, channel, status '
    "FROM annotations WHERE status != 'superseded' AND "
)
_SELECT_TIMED_CLIPS = (
    'SELECT id, start, "end", channel FROM clips JOIN recordings ON recording = sha256 '
    f"WHERE recording = $recording AND NOT deleted AND {IS_TIMED_CLIP}"
)


class StoredBox(NamedTuple):
    """A row of `annotations`, or a clip without a label, whose `id` is None.

    Attributes:
        confidence: A model's probability of the label, in [0, 1].
    """

    id: int | None
    recording_sha256: str
    box: Box
    clip_id: int | None
    source: AnnotationSource = AnnotationSource.PERSON
    confidence: float | None = None


def _select_boxes(db: Database, condition: str, parameters: Any) -> list[StoredBox]:
    rows = db.execute(f"{_SELECT_BOXES}{condition} ORDER BY start, id", parameters).fetchall()
    return [
        StoredBox(
            annotation_id,
            sha256,
            Box._make([*values, AnnotationStatus(status)]),
            clip_id,
            AnnotationSource(source),
            confidence,
        )
        for annotation_id, sha256, clip_id, source, confidence, *values, status in rows
    ]


def read_boxes(db: Database, recording_sha256: str, start_s: float | None = None) -> list[StoredBox]:
    """Return the proposed, accepted and rejected boxes of a recording, then its clips that have no label.

    Args:
        start_s: If given, only the boxes that start within a millisecond of it are returned.
    """
    parameters = {"recording": recording_sha256, "start": start_s}
    starts_near = "($start::DOUBLE IS NULL OR abs(start - $start) <= 0.001)"
    is_timed = f"(has_times OR clip IN (SELECT id FROM ({_SELECT_TIMED_CLIPS})))"
    boxes = _select_boxes(db, f"recording = $recording AND {starts_near} AND {is_timed}", parameters)
    sql = f"{_SELECT_TIMED_CLIPS} AND {starts_near} AND label IS NULL AND labels_json IS NULL ORDER BY start"
    return boxes + [
        StoredBox(None, recording_sha256, Box(start, end, "", channel=channel), clip_id)
        for clip_id, start, end, channel in db.execute(sql, parameters).fetchall()
    ]


def read_clip_boxes(db: Database, clip_id: int) -> list[StoredBox]:
    """Return the annotations of a clip that are not superseded."""
    return _select_boxes(db, "clip = ?", [clip_id])


def insert_boxes(
    db: Database, recording_sha256: str, boxes: Sequence[tuple[Box, float | None]], **columns: Any
) -> range:
    """Insert a row for each box with its confidence, and return their IDs. `columns` are set on every row."""
    annotation_ids = allocate_ids(db, "annotation", len(boxes))
    shared_columns = {"recording": recording_sha256, "has_times": True, **columns}
    rows = [
        {"id": annotation_id, "confidence": confidence, **box._asdict(), **shared_columns}
        for annotation_id, (box, confidence) in zip(annotation_ids, boxes, strict=True)
    ]
    insert_rows(db, "annotations", rows)
    return annotation_ids


def insert_proposals(
    db: Database, recording_sha256: str, boxes: Sequence[tuple[Box, float | None]], **columns: Any
) -> range:
    """Store a model's boxes as proposed, as `insert_boxes` does. The recording need not be stored."""
    return insert_boxes(
        db,
        recording_sha256,
        boxes,
        source=AnnotationSource.MODEL,
        status=AnnotationStatus.PROPOSED,
        **columns,
    )


def delete_open_proposals(db: Database, label: str | None = None) -> None:
    """Delete every proposal without a clip, or those with `label`. An imported prediction has a clip."""
    sql = "DELETE FROM annotations WHERE status = 'proposed' AND clip IS NULL AND label = coalesce(?, label)"
    db.execute(sql, [label])


def read_reviewed_boxes(db: Database) -> list[StoredBox]:
    """Return the accepted and rejected boxes of all recordings, sorted by start."""
    return _select_boxes(db, "has_times AND status != 'proposed'", [])


@cache_per_revision
def list_boxes(corpus: CorpusStore, recording_sha256: str) -> list[StoredBox]:
    """Return the result of `read_boxes` for a whole recording."""
    with corpus.open_database() as db:
        return read_boxes(db, recording_sha256)
