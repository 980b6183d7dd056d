"""The opinion that a clip's label implies while the clip has no row in `opinions`.

A label that only one source has given needs no such row, so a single user's corpus has none.
"""

from collections import defaultdict
from collections.abc import Collection

from earmark.core.annotation import Box, deserialize_labels
from earmark.core.opinions import FALLBACK_KINDS, Opinion, OpinionKind
from earmark.data.permissions import OWNER
from earmark.data.sql import IN_ID_LIST, Database, bind_list

ASSISTED_EDIT_DESCRIPTION = "label with a suggestion"  # Stored; such a label is not independent.
# The author of a row of `annotations` or `annotated_intervals`. Format 1 stored none.
AUTHOR = f"coalesce(annotator, CASE WHEN source = 'person' THEN '{OWNER.name}' END)"
_IS_SHARED_RECORDING = "recording IN (SELECT recording FROM annotator_intervals)"


def format_implicit_query(condition: str = "true") -> str:
    """Return a query for `clip`, `annotator`, `kind`, `label` and `labels_json`. `condition` can test `clip`."""
    return f"""
        SELECT clip, annotator,
            CASE WHEN NOT confirmed THEN 'suggestion' WHEN annotator IS NULL THEN 'unattributed'
                WHEN is_imported OR (is_unaided AND clip NOT IN (
                    SELECT clip FROM label_history JOIN edits ON edit = id
                    WHERE clip IS NOT NULL AND NOT undone AND starts_with(description, '{ASSISTED_EDIT_DESCRIPTION}')
                )) THEN 'independent' ELSE 'informed' END AS kind,
            label, labels_json
        FROM (
            SELECT clip, confirmed, label, labels_json,
                arg_max(author, id) FILTER (is_current AND confirmed) AS annotator,
                arg_max(source, id) FILTER (is_current AND author IS NOT NULL) = 'import' AS is_imported,
                bool_and(source = 'person' AND NOT is_shared) AND min(author) = max(author) AS is_unaided
            FROM (
                SELECT clip, annotations.id, source, {AUTHOR} AS author, confirmed, clips.label, labels_json,
                    clips.{_IS_SHARED_RECORDING} AS is_shared,
                    coalesce(annotations.label = clips.label,
                        list_contains(from_json(labels_json, '["TEXT"]'), annotations.label)) AS is_current
                FROM annotations JOIN clips ON clip = clips.id
                WHERE {condition} AND NOT deleted AND coalesce(clips.label, labels_json) IS NOT NULL
                    AND clip NOT IN (SELECT clip FROM opinions))
            GROUP BY clip, confirmed, label, labels_json)"""


def _read_boxes(db: Database, clip_ids: Collection[int]) -> defaultdict[tuple[int, str], list[Box]]:
    """Return the boxes by clip ID and author. One that an owner adds to a shared recording is not blind."""
    sql = (
        f'SELECT DISTINCT clip, {AUTHOR}, start, "end", label, low_hz, high_hz, channel FROM annotations '
        f"WHERE clip {IN_ID_LIST} AND has_times AND status = 'accepted' AND NOT {_IS_SHARED_RECORDING} ORDER BY ALL"
    )
    boxes = defaultdict(list)
    for clip_id, author, *values in db.execute(sql, [bind_list(clip_ids)]).fetchall():
        boxes[clip_id, author].append(Box(*values))
    return boxes


def read_implicit_opinions(db: Database, clip_ids: Collection[int]) -> dict[int, Opinion]:
    """Return the opinion of each of `clip_ids` that has a label and no row in `opinions`."""
    if not clip_ids:
        return {}
    rows = db.execute(format_implicit_query(f"clip {IN_ID_LIST}"), [bind_list(clip_ids)]).fetchall()
    authored_ids = [clip_id for clip_id, _, kind, _, _ in rows if kind not in FALLBACK_KINDS]
    boxes = _read_boxes(db, authored_ids) if authored_ids else {}
    opinions = {}
    for clip_id, annotator, kind, label, labels_json in rows:
        labels = deserialize_labels(label, labels_json)
        own_boxes = tuple(box for box in boxes.get((clip_id, annotator), ()) if box.label in labels)
        opinions[clip_id] = Opinion(annotator, labels, OpinionKind(kind), own_boxes if annotator else ())
    return opinions


def read_labeling_edit_ids(db: Database, clip_ids: Collection[int]) -> dict[int, int]:
    """Return the ID of the edit that gave each clip its label, where its undo would leave the clip unlabeled."""
    sql = (
        f"SELECT clip, max(edit) FROM label_history JOIN edits ON edit = id WHERE clip {IN_ID_LIST} AND NOT undone "
        "AND list_contains(json_keys(after), 'label') AND NOT starts_with(description, 'rename') GROUP BY clip "
        "HAVING arg_max(coalesce(before->>'label', before->>'labels_json') IS NULL, edit)"
    )
    return dict(db.execute(sql, [bind_list(clip_ids)]).fetchall()) if clip_ids else {}
