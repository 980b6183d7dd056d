"""The `opinions` table: what each annotator says about a clip, with one row for each label or box.

A clip that has rows has the labels that `resolve_opinions` gives them. A later opinion does not delete an earlier
one, so an undo only deletes the rows of its edit. Clips without rows are covered by `implicit_opinions`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from earmark.core.annotation import BACKGROUND_LABEL, Box, is_background_label
from earmark.core.opinions import FALLBACK_KINDS, Opinion, OpinionKind, resolve_opinions, sort_labels
from earmark.data.annotations import synchronize_annotations
from earmark.data.clips import read_clip_columns, update_clip_columns
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.implicit_opinions import AUTHOR, read_implicit_opinions, read_labeling_edit_ids
from earmark.data.permissions import get_current_user
from earmark.data.sql import (
    IN_ID_LIST,
    IN_TEXT_LIST,
    Database,
    allocate_ids,
    bind_list,
    fetch_column,
    insert_rows,
)

type ClipOpinions = Mapping[int, Sequence[Opinion]]  # By clip ID, in chronological order.

AUTHOR_COLUMNS = (
    ("annotations", "annotator"),
    ("annotated_intervals", "annotator"),
    ("annotator_intervals", "annotator"),
    ("opinions", "annotator"),
    ("detection_reviews", "annotator"),
    ("edits", "author"),
)
_LABEL_COLUMNS = ("label", "labels_json", "confirmed")
# An inferred coverage counts only if its annotator shares an event, since annotators may have divided the work.
_SELECT_ABSENCES = f"""
    WITH boxes AS (
        SELECT DISTINCT clip, annotator, recording, (clips.start + clips."end") / 2 AS center
        FROM opinions JOIN clips ON clip = clips.id WHERE opinions.start IS NOT NULL),
    overlapping AS (SELECT recording, annotator FROM boxes QUALIFY count(*) OVER (PARTITION BY clip) > 1)
    SELECT DISTINCT clip, coverage.annotator FROM boxes JOIN annotator_intervals coverage USING (recording)
    WHERE clip {IN_ID_LIST} AND center BETWEEN coverage.start AND coverage."end"
        AND (is_stated OR (recording, coverage.annotator) IN (SELECT (recording, annotator) FROM overlapping))
    ORDER BY ALL"""


def _add_absences(db: Database, opinions: Mapping[int, list[Opinion]]) -> None:
    event_ids = [
        clip_id
        for clip_id, clip_opinions in opinions.items()
        if any(box.label and not is_background_label(box.label) for row in clip_opinions for box in row.boxes)
    ]
    if not event_ids:
        return
    for clip_id, annotator in db.execute(_SELECT_ABSENCES, [bind_list(event_ids)]).fetchall():
        if all(opinion.annotator != annotator for opinion in opinions[clip_id]):
            opinions[clip_id].append(Opinion(annotator, (BACKGROUND_LABEL,), OpinionKind.ABSENCE))


def read_opinions(db: Database, clip_ids: Iterable[int]) -> dict[int, list[Opinion]]:
    """Return the opinions on those of `clip_ids` that have rows, in chronological order."""
    sql = (
        'SELECT clip, annotator, kind, edit, opinions.start, opinions."end", opinions.label, low_hz, high_hz, channel '
        f"FROM opinions JOIN clips ON clip = clips.id WHERE clip {IN_ID_LIST} ORDER BY opinions.id"
    )
    rows_by_opinion = defaultdict(list)
    for row in db.execute(sql, [bind_list(clip_ids)]).fetchall():
        rows_by_opinion[row[:4]].append(row[4:])
    opinions = defaultdict(list)
    for (clip_id, annotator, kind, _), rows in rows_by_opinion.items():
        boxes = tuple(
            Box(start, end, label or "", *rest) for start, end, label, *rest in rows if start is not None
        )
        opinions[clip_id].append(
            Opinion(annotator, sort_labels(row[2] for row in rows), OpinionKind(kind), boxes)
        )
    _add_absences(db, opinions)
    return dict(opinions)


def read_all_opinions(db: Database, clip_ids: Collection[int]) -> dict[int, list[Opinion]]:
    """Return the result of `read_opinions`, with the implicit opinion on each other clip that has a label."""
    opinions = read_opinions(db, clip_ids)
    implicit_opinions = read_implicit_opinions(db, [key for key in clip_ids if key not in opinions])
    return opinions | {clip_id: [opinion] for clip_id, opinion in implicit_opinions.items()}


def read_opinion_clip_ids(db: Database, clip_ids: Iterable[int]) -> set[int]:
    """Return those of `clip_ids` that have rows."""
    return set(
        fetch_column(db, f"SELECT DISTINCT clip FROM opinions WHERE clip {IN_ID_LIST}", [bind_list(clip_ids)])
    )


@cache_per_revision
def list_opinions(corpus: CorpusStore) -> dict[int, list[Opinion]]:
    """Return the opinions on every clip that has rows and is not deleted."""
    with corpus.open_database() as db:
        clip_ids = fetch_column(
            db, "SELECT id FROM clips WHERE NOT deleted AND id IN (SELECT clip FROM opinions)"
        )
        return read_opinions(db, clip_ids) if clip_ids else {}


def _iterate_rows(clip_id: int, opinion: Opinion, edit_id: int | None) -> Iterator[dict[str, Any]]:
    row = {"clip": clip_id, "annotator": opinion.annotator, "kind": opinion.kind, "edit": edit_id}
    for box in opinion.boxes:
        geometry = {"start": box.start, "end": box.end, "low_hz": box.low_hz, "high_hz": box.high_hz}
        yield row | geometry | {"label": box.label or None}
    box_labels = {box.label for box in opinion.boxes}
    labels: Sequence[str | None] = opinion.labels if opinion.labels or opinion.boxes else [None]
    for label in labels:
        if label not in box_labels:
            yield row | dict.fromkeys(("start", "end", "low_hz", "high_hz")) | {"label": label}


def _insert_rows(db: Database, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        row_ids = allocate_ids(db, "opinion", len(rows))
        insert_rows(db, "opinions", [{"id": key, **row} for key, row in zip(row_ids, rows, strict=True)])


def _build_implicit_rows(db: Database, clip_ids: Collection[int]) -> list[dict[str, Any]]:
    """Return the rows that preserve the state of those of `clip_ids` that have none. An unlabeled clip gets one."""
    sql = (
        f"SELECT id, coalesce(label, labels_json) IS NOT NULL FROM clips WHERE id {IN_ID_LIST} "
        "AND id NOT IN (SELECT clip FROM opinions) ORDER BY id"
    )
    new_ids = dict(db.execute(sql, [bind_list(clip_ids)]).fetchall())
    opinions = read_implicit_opinions(db, [clip_id for clip_id, has_label in new_ids.items() if has_label])
    edit_ids = read_labeling_edit_ids(db, opinions)
    blank = Opinion(None, (), OpinionKind.UNATTRIBUTED)
    return [*_iterate_rows(key, opinions.get(key, blank), edit_ids.get(key)) for key in new_ids]


def store_opinions(
    db: Database, opinions: ClipOpinions, edit_id: int | None = None, *, omits_implicit: bool = False
) -> None:
    """Store `opinions`, after the implicit opinion on each of their clips. The caller must update the clips.

    Args:
        edit_id: The edit whose undo deletes them.
        omits_implicit: Whether the clips have no earlier state that remains to be preserved.
    """
    rows = [] if omits_implicit or not opinions else _build_implicit_rows(db, opinions)
    for clip_id, clip_opinions in opinions.items():
        rows += [*_iterate_rows(clip_id, opinion, edit_id) for opinion in clip_opinions]
    _insert_rows(db, rows)


def create_rulings(
    db: Database, labels: Mapping[int, tuple[tuple[str, ...], bool]]
) -> dict[int, list[Opinion]]:
    """Return the opinions that an owner's edit amounts to, on the clips that have rows or another person's label.

    Args:
        labels: The new labels of each clip, and whether they are confirmed.
    """
    name = get_current_user().name
    sql = (
        "SELECT clip, bool_or(annotator != ? OR kind = 'ruling') FROM (SELECT clip, annotator, kind FROM opinions "
        f"UNION ALL SELECT clip, {AUTHOR} AS author, NULL FROM annotations WHERE status = 'accepted' AND author != ?) "
        f"WHERE clip {IN_ID_LIST} GROUP BY clip"
    )
    opinions = {}
    for clip_id, is_contested in db.execute(sql, [name, name, bind_list(labels)]).fetchall():
        names, is_confirmed = labels[clip_id]
        if names and not is_confirmed:
            opinions[clip_id] = [Opinion(None, names, OpinionKind.SUGGESTION)]
        else:
            kind = OpinionKind.RULING if is_contested or not names else OpinionKind.INFORMED
            opinions[clip_id] = [Opinion(name, names, kind)]
    return opinions


def delete_opinions(db: Database, condition: str, parameters: Sequence[Any]) -> set[int]:
    """Delete the rows that meet `condition`, and their annotations; return the clip IDs, which need an update.

    `update_resolved_labels` restores an annotation that another row of the same annotator supports.
    """
    clip_ids = set(fetch_column(db, f"SELECT DISTINCT clip FROM opinions WHERE {condition}", parameters))
    if clip_ids:
        db.execute(
            "DELETE FROM annotations WHERE source = 'person' AND annotator IS NOT NULL AND (clip, annotator, label) IN "
            f"(SELECT (clip, annotator, label) FROM opinions WHERE {condition})",
            parameters,
        )
        db.execute(f"DELETE FROM opinions WHERE {condition}", parameters)
    return clip_ids


def delete_replaced_imports(db: Database, opinions: ClipOpinions) -> None:
    """Delete the imported rows without a box that `opinions` replace: those of the same clip, annotator and kind."""
    keys = {(clip_id, row.annotator, row.kind) for clip_id, rows in opinions.items() for row in rows}
    sql = f"SELECT id, clip, annotator, kind FROM opinions WHERE clip {IN_ID_LIST} AND edit IS NULL AND start IS NULL"
    rows = db.execute(sql, [bind_list(opinions)]).fetchall()
    delete_opinions(db, f"id {IN_ID_LIST}", [bind_list(row[0] for row in rows if row[1:] in keys)])


def update_resolved_labels(db: Database, clip_ids: Collection[int]) -> None:
    """Give each of `clip_ids` the labels and annotations that its rows resolve to, outside the edit history.

    A clip on which no person has an opinion any more loses its rows.
    """
    if not clip_ids:
        return
    opinions = read_opinions(db, clip_ids)
    columns = {clip_id: resolve_opinions(opinions.get(clip_id, ())).to_columns() for clip_id in clip_ids}
    stored_columns = read_clip_columns(db, clip_ids, _LABEL_COLUMNS)
    update_clip_columns(db, {key: values for key, values in columns.items() if values != stored_columns[key]})
    synchronize_annotations(db, clip_ids, opinions=opinions)
    if unused_ids := [
        key for key, rows in opinions.items() if all(row.kind in FALLBACK_KINDS for row in rows)
    ]:
        delete_opinions(db, f"clip {IN_ID_LIST}", [bind_list(unused_ids)])


def read_annotator_names(db: Database) -> list[str]:
    """Return every stored spelling of the name of an author of a label, a box, a review or an edit, sorted."""
    selections = [f"SELECT {column} AS name FROM {table}" for table, column in AUTHOR_COLUMNS]
    return fetch_column(
        db, f"SELECT name FROM ({' UNION '.join(selections)}) WHERE name IS NOT NULL ORDER BY name"
    )


def read_opinion_labels(db: Database) -> set[str]:
    """Return the labels in the opinions on clips that are not deleted."""
    sql = "SELECT DISTINCT label FROM opinions SEMI JOIN clips ON clip = clips.id AND NOT deleted WHERE label NOTNULL"
    return set(fetch_column(db, sql))


def read_labeled_opinion_clips(db: Database, labels: Iterable[str]) -> list[tuple[int, str]]:
    """Return the distinct (clip ID, label) pairs of the rows that have one of `labels`."""
    sql = f"SELECT DISTINCT clip, label FROM opinions WHERE label {IN_TEXT_LIST}"
    return db.execute(sql, [bind_list(labels)]).fetchall()


def rename_opinions(db: Database, edit_id: int, old_names: Sequence[str], new_name: str) -> None:
    """Rename labels in all rows, and log their old names under `edit_id`. The caller must update the clips."""
    names = bind_list(old_names)
    sql = f"INSERT INTO opinion_renames SELECT ?, id, clip, label FROM opinions WHERE label {IN_TEXT_LIST}"
    db.execute(sql, [edit_id, names])
    db.execute(f"UPDATE opinions SET label = ? WHERE label {IN_TEXT_LIST}", [new_name, names])


def revert_opinion_rename(db: Database, edit_id: int, new_name: str) -> set[int]:
    """Undo `rename_opinions` on the rows that still have `new_name`, and return their clip IDs."""
    is_reverted = "old.edit = ? AND opinion = opinions.id AND opinions.label = ?"
    sql = f"SELECT DISTINCT old.clip FROM opinions, opinion_renames old WHERE {is_reverted}"
    clip_ids = set(fetch_column(db, sql, [edit_id, new_name]))
    db.execute(
        f"UPDATE opinions SET label = old.label FROM opinion_renames old WHERE {is_reverted}",
        [edit_id, new_name],
    )
    db.execute("DELETE FROM opinion_renames WHERE edit = ?", [edit_id])
    return clip_ids
