"""The intervals of a recording that a person has marked as completely annotated."""

from collections.abc import Sequence

from earmark.core.intervals import Interval, merge_intervals, subtract_intervals
from earmark.data.annotations import AnnotationSource
from earmark.data.permissions import Action, get_current_user, is_permitted
from earmark.data.sql import Database, insert_rows


def read_complete_intervals(db: Database, recording_sha256: str) -> list[Interval]:
    """Return the union of a recording's annotated intervals, in seconds."""
    sql = 'SELECT start, "end" FROM annotated_intervals WHERE recording = ?'
    return merge_intervals(db.execute(sql, [recording_sha256]).fetchall())


def update_complete_intervals(
    db: Database, recording_sha256: str, added: Sequence[Interval], removed: Sequence[Interval]
) -> None:
    """Mark `added` as complete and `removed` as incomplete. What remains of a row keeps its annotator.

    An owner sees and changes everyone's intervals, and an annotator only their own.
    """
    if not added and not removed:
        return
    name = get_current_user().name
    sql = (
        "DELETE FROM annotated_intervals WHERE recording = ? AND (? OR annotator = ?) "
        'RETURNING start, "end", annotator, source'
    )
    stored_rows = db.execute(sql, [recording_sha256, is_permitted(Action.MANAGE), name]).fetchall()
    new_intervals = subtract_intervals(added, [row[:2] for row in stored_rows])
    new_rows = [(*interval, name, AnnotationSource.PERSON) for interval in new_intervals]
    rows = [
        {"recording": recording_sha256, "start": start, "end": end, "annotator": annotator, "source": source}
        for *interval, annotator, source in [*stored_rows, *new_rows]
        for start, end in subtract_intervals([(interval[0], interval[1])], removed)
    ]
    insert_rows(db, "annotated_intervals", rows)
