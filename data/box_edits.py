"""Changes of boxes, with the changes of their clips.

A change names its box by value, so it fails if the box is no longer what its author saw, and its inverse is
its undo. A clip keeps its ID when its box moves, so it stays on its side of every split.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from earmark.core.annotation import AnnotationStatus, Box, BoxChange, serialize_labels
from earmark.data.annotations import AnnotationSource, synchronize_annotations
from earmark.data.box_clips import find_span_clip, insert_span_clip
from earmark.data.boxes import StoredBox, insert_boxes, read_boxes, read_clip_boxes
from earmark.data.clips import read_clip_columns, update_clip_columns
from earmark.data.edits import apply_edit_in_transaction
from earmark.data.permissions import get_current_user
from earmark.data.sql import IN_ID_LIST, Database, bind_list, update_rows

# The measured clip columns of each `Box.span`.
type SpanMeasurements = Mapping[tuple[float, float, int | None], Mapping[str, Any]]

EDITOR_CLIENT = "annotation editor"  # No window has this ID, so the undo of another page skips these edits.


def compute_box_key(box: Box) -> Hashable:
    """Return a key that is equal for boxes that differ by less than the precision of a clip's identity."""
    return box._replace(start=round(box.start * 1000), end=round(box.end * 1000))


def _list_ids(rows: Iterable[StoredBox]) -> list[int]:
    return [row.id for row in rows if row.id is not None]


class BoxWriter:
    """Changes the boxes of one recording within the caller's transaction.

    Args:
        measurements: Must hold the span of every box that is written as accepted.
    """

    def __init__(self, db: Database, recording_sha256: str, measurements: SpanMeasurements) -> None:
        self._db = db
        self._sha256 = recording_sha256
        self._measurements = measurements

    def _find_rows(self, box: Box) -> list[StoredBox]:
        """Return the rows that equal `box`. There are several if annotators or scans agree."""
        rows = read_boxes(self._db, self._sha256, box.start)
        return [row for row in rows if compute_box_key(row.box) == compute_box_key(box)]

    def _is_current(self, box: Box) -> bool:
        """Return whether `box` exists, or is a proposal that a new search removed before anyone reviewed it."""
        rows = read_boxes(self._db, self._sha256, box.start)
        key = compute_box_key(box)
        statuses = {
            row.box.status for row in rows if compute_box_key(row.box._replace(status=box.status)) == key
        }
        return box.status in statuses or (box.status == AnnotationStatus.PROPOSED and not statuses)

    def apply_changes(self, changes: Sequence[BoxChange]) -> bool:
        """Apply all `changes`; or none, and return False, if a box that they replace has changed."""
        if not all(self._is_current(change.before) for change in changes if change.before):
            return False
        for before, after in changes:
            self._replace_rows(self._find_rows(before) if before else [], after)
        return True

    def _replace_rows(self, rows: Sequence[StoredBox], box: Box | None) -> None:
        """Replace `rows`, which are equal, by `box`. They keep their IDs and origin if it has their label."""
        retained_rows = [row for row in rows if box and row.id and row.box.label == box.label]
        removed_rows = [row for row in rows if row not in retained_rows]
        clip_ids = {row.clip_id for row in rows if row.clip_id is not None}
        self._delete_rows(row for row in removed_rows if row.clip_id is None)
        target_id = None
        if box and box.status == AnnotationStatus.ACCEPTED:
            target_id = self._prepare_clip(box, self._measurements[box.span], clip_ids, rows)
            self._sign_proposals(retained_rows)
        if box:
            values = {**box._asdict(), "clip": target_id, "has_times": True}
            update_rows(self._db, "annotations", [{"id": key, **values} for key in _list_ids(retained_rows)])
        for clip_id in clip_ids - {target_id}:
            self._release_clip(clip_id, removed_rows)
        if box and target_id is not None:
            self._label_clip(target_id, box, retained_rows, removed_rows)
        elif box and not retained_rows and not self._find_rows(box):
            insert_boxes(self._db, self._sha256, [(box, None)], source=AnnotationSource.MODEL)

    def _sign_proposals(self, rows: Sequence[StoredBox]) -> None:
        """Make the current user the author of those of `rows` that are not accepted yet."""
        annotation_ids = _list_ids(row for row in rows if row.box.status != AnnotationStatus.ACCEPTED)
        name = get_current_user().name
        update_rows(self._db, "annotations", [{"id": key, "annotator": name} for key in annotation_ids])

    def _delete_rows(self, rows: Iterable[StoredBox]) -> None:
        if annotation_ids := _list_ids(rows):
            self._db.execute(f"DELETE FROM annotations WHERE id {IN_ID_LIST}", [bind_list(annotation_ids)])

    def _list_other_rows(self, clip_id: int, rows: Iterable[StoredBox]) -> list[StoredBox]:
        excluded_ids = _list_ids(rows)
        return [row for row in read_clip_boxes(self._db, clip_id) if row.id not in excluded_ids]

    def _prepare_clip(
        self, box: Box, measurements: Mapping[str, Any], clip_ids: set[int], rows: Sequence[StoredBox]
    ) -> int:
        """Return the ID of a clip with the span of `box`: one that has it, one of `clip_ids` moved, or a new one."""
        db = self._db
        span_clip_id = find_span_clip(db, self._sha256, box, measurements["decoder_version"])
        movable_id = next((key for key in clip_ids if not self._list_other_rows(key, rows)), None)
        if span_clip_id is not None and span_clip_id != movable_id:
            is_deleted = read_clip_columns(db, [span_clip_id], ["deleted"])[span_clip_id]["deleted"]
            if movable_id is None or not is_deleted:
                return span_clip_id
        if movable_id is None:
            return insert_span_clip(db, self._sha256, box, measurements)
        if box.span != rows[0].box.span:
            update_clip_columns(db, {movable_id: {"start": box.start, "end": box.end, **measurements}})
            sql = 'UPDATE annotations SET start = ?, "end" = ?, channel = ? WHERE clip = ?'
            db.execute(sql, [*box.span, movable_id])
        return movable_id

    def _release_clip(self, clip_id: int, removed_rows: Sequence[StoredBox]) -> None:
        """Take `removed_rows` from a clip, and withdraw the clip if it has no others."""
        labels = {row.box.label for row in self._list_other_rows(clip_id, removed_rows)}
        # The others are retained as superseded, so that an undo restores their annotator.
        self._delete_rows(row for row in removed_rows if row.box.label in labels)
        update_clip_columns(self._db, {clip_id: {"withdrawn": not labels}})
        changes = {**serialize_labels(labels), "deleted": not labels}
        apply_edit_in_transaction(self._db, {clip_id: changes}, "annotate", EDITOR_CLIENT)

    def _label_clip(
        self, clip_id: int, box: Box, retained_rows: Sequence[StoredBox], removed_rows: Sequence[StoredBox]
    ) -> None:
        """Give a clip the label and the frequency range of `box`, beside its other accepted boxes."""
        db = self._db
        # A superseded row returns with its label, which is right only if it is the box that is being restored.
        db.execute(
            "DELETE FROM annotations WHERE clip = ? AND label = ? AND status = 'superseded' "
            "AND (? OR low_hz IS DISTINCT FROM ? OR high_hz IS DISTINCT FROM ?)",
            [clip_id, box.label, bool(retained_rows), *box.band],
        )
        other_rows = self._list_other_rows(clip_id, removed_rows)
        proposed_rows = [row for row in other_rows if row.box.status != AnnotationStatus.ACCEPTED]
        update_rows(db, "annotations", [{"id": key, "clip": None} for key in _list_ids(proposed_rows)])
        labels = {row.box.label for row in other_rows if row not in proposed_rows}
        self._delete_rows(row for row in removed_rows if row.box.label in labels)
        sql = (
            "SELECT 1 FROM annotations WHERE clip = ? AND label = ? "
            "AND low_hz IS NOT DISTINCT FROM ? AND high_hz IS NOT DISTINCT FROM ?"
        )
        if box.label and not db.execute(sql, [clip_id, box.label, *box.band]).fetchall():
            insert_boxes(
                db,
                self._sha256,
                [(box, None)],
                clip=clip_id,
                source=AnnotationSource.PERSON,
                annotator=get_current_user().name,
            )
        changes = {
            **serialize_labels(filter(None, {*labels, box.label})),
            "confirmed": True,
            "deleted": False,
        }
        db.execute("UPDATE clips SET withdrawn = false WHERE id = ? AND withdrawn", [clip_id])
        if not apply_edit_in_transaction(db, {clip_id: changes}, "annotate", EDITOR_CLIENT):
            synchronize_annotations(db, [clip_id])
