"""Removal of a person's name from the annotations that remain after an erasure."""

import json
from collections.abc import Sequence

from earmark.data.annotations import AnnotationStatus
from earmark.data.formats.headings import HEADINGS, normalize_heading
from earmark.data.labeling_plan import read_labeling_settings
from earmark.data.labels import CLIP_LABELS
from earmark.data.opinions import AUTHOR_COLUMNS, delete_opinions, update_resolved_labels
from earmark.data.redaction import ERASED_NAME, GroupMatcher
from earmark.data.sql import IN_TEXT_LIST, Database, allocate_ids, bind_list, fetch_column, update_rows


def _redact_metadata_json(metadata_json: str, matcher: GroupMatcher) -> str | None:
    """Return `metadata_json` without the cells that name the annotator, or None if it has none."""
    metadata = json.loads(metadata_json or "{}")
    # A short or numeric name can equal a cell by chance, so it counts only under an annotator's heading.
    headings = [
        heading
        for heading, cell in metadata.items()
        if matcher.matches(cell)
        and (matcher.occurs_in(cell) or normalize_heading(heading) in HEADINGS["annotator"])
    ]
    return json.dumps(metadata | dict.fromkeys(headings, ERASED_NAME)) if headings else None


def _redact_annotator_columns(db: Database, matcher: GroupMatcher) -> None:
    """Redact the copy of a table's annotator column that the metadata holds, and its edit history."""
    for table in ("clips", "event_free_recordings"):
        rows = [
            {"id": row_id, "metadata_json": redacted_json}
            for row_id, metadata_json in db.execute(f"SELECT id, metadata_json FROM {table}").fetchall()
            if (redacted_json := _redact_metadata_json(metadata_json, matcher))
        ]
        update_rows(db, table, rows)
    sql = "SELECT DISTINCT unnest([before->>'metadata_json', after->>'metadata_json']) FROM label_history"
    versions = bind_list(text for text in fetch_column(db, sql) if _redact_metadata_json(text, matcher))
    for column in ("before", "after"):
        db.execute(f"DELETE FROM label_history WHERE ({column}->>'metadata_json') {IN_TEXT_LIST}", [versions])


def _redact_opinion_labels(db: Database, matcher: GroupMatcher) -> None:
    """Delete the name as a label that is offered, or that an annotator gave to a clip that does not have it."""

    def is_name(label: str) -> bool:
        return matcher.matches(label) or matcher.occurs_in(label)

    sql = "SELECT label FROM opinions WHERE label IS NOT NULL UNION SELECT label FROM opinion_renames"
    names = bind_list(filter(is_name, fetch_column(db, sql)))
    db.execute(f"DELETE FROM opinion_renames WHERE label {IN_TEXT_LIST}", [names])
    condition = f"label {IN_TEXT_LIST} AND (clip, label) NOT IN (SELECT (id, label) FROM {CLIP_LABELS})"
    update_resolved_labels(db, delete_opinions(db, condition, [names]))
    offered_labels = [label for label in read_labeling_settings(db).labels if not is_name(label)]
    db.execute("UPDATE labeling_settings SET labels_json = ?", [json.dumps(offered_labels)])


def redact_annotations(db: Database, matcher: GroupMatcher, annotator_spellings: Sequence[str]) -> None:
    """Remove the name as an annotator, spelled as in `annotator_spellings`, and as a label that a clip has lost."""
    if annotator_spellings:
        # The number keeps the votes of two erased annotators apart.
        alias = f"{ERASED_NAME} {allocate_ids(db, 'erased annotator')[0]}"
        for table, column in AUTHOR_COLUMNS:
            sql = f"UPDATE {table} SET {column} = ? WHERE {column} {IN_TEXT_LIST}"
            db.execute(sql, [alias, bind_list(annotator_spellings)])
        _redact_annotator_columns(db, matcher)
    db.execute("DELETE FROM annotator_intervals WHERE recording NOT IN (SELECT sha256 FROM recordings)")
    _redact_opinion_labels(db, matcher)
    labels = fetch_column(db, "SELECT DISTINCT label FROM annotations")
    matching_labels = [label for label in labels if matcher.matches(label) or matcher.occurs_in(label)]
    sql = f"DELETE FROM annotations WHERE status = ? AND label {IN_TEXT_LIST}"
    db.execute(sql, [AnnotationStatus.SUPERSEDED, bind_list(matching_labels)])
