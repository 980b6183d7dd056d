"""Matching a group's name, and removing it from the rows that remain after an erasure."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator

from earmark.core.clip import compute_group_key
from earmark.data.clips import COLUMN_BY_FIELD
from earmark.data.labels import delete_orphaned_labels
from earmark.data.sql import Database, fetch_column

ERASED_NAME = "(erased)"
_MIN_SEARCH_LENGTH = 3
_FREE_TEXT_COLUMNS = (("edits", "description"), ("runs", "name"), ("runs", "notes"), ("scans", "title"))
_COLUMN_NAMES = frozenset({*COLUMN_BY_FIELD.values(), "deleted"})


def _fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class GroupMatcher:
    """Matches one group's name in any letter case and spacing."""

    def __init__(self, group: str) -> None:
        self._key = compute_group_key(group)
        # A short or numeric name occurs in dates and counts by chance, so free text is not searched for it.
        self._is_distinctive = len(self._key) >= _MIN_SEARCH_LENGTH and any(map(str.isalpha, self._key))
        spaced_key = r"[\s_-]*".join(map(re.escape, self._key))
        self._pattern = re.compile(rf"(?<![^\W_]){spaced_key}(?![^\W_])")

    def matches(self, group: str | None) -> bool:
        """Return whether `group` is a spelling of this group."""
        return group is not None and compute_group_key(group) == self._key

    def occurs_in(self, text: str) -> bool:
        """Return whether `text` contains the name as a whole word."""
        return self._is_distinctive and bool(self._pattern.search(_fold_case(text)))

    def redact_text(self, text: str) -> str:
        """Return case-folded `text`, with `ERASED_NAME` in place of the name."""
        return self._pattern.sub(ERASED_NAME, _fold_case(text))


def _iterate_strings(value: object) -> Iterator[str]:
    """Yield the strings in a JSON value, except for the keys that are column names."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from (key for key in value if key not in _COLUMN_NAMES)
        yield from _iterate_strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_strings(item)


def _redact_free_text(db: Database, matcher: GroupMatcher) -> None:
    for table, column in _FREE_TEXT_COLUMNS:
        for row_id, text in db.execute(
            f"SELECT id, {column} FROM {table} WHERE {column} IS NOT NULL"
        ).fetchall():
            if matcher.occurs_in(text):
                sql = f"UPDATE {table} SET {column} = ? WHERE id = ?"
                db.execute(sql, [matcher.redact_text(text), row_id])


def _redact_source_recordings(db: Database, matcher: GroupMatcher) -> None:
    # The source recording links clips into a cluster, so they must still share a value.
    sql = (
        "SELECT take, min(id) FROM (SELECT take, id FROM clips UNION ALL "
        "SELECT take, id FROM event_free_recordings) GROUP BY take"
    )
    for source, first_id in db.execute(sql).fetchall():
        if matcher.occurs_in(source):
            for table in ("clips", "event_free_recordings"):
                db.execute(
                    f"UPDATE {table} SET take = ? WHERE take = ?", [f"{ERASED_NAME} {first_id}", source]
                )


def _delete_matching_label(db: Database, matcher: GroupMatcher) -> None:
    """In speaker identification the name is also a label. Delete it, unless a remaining clip has it."""
    if any(map(matcher.matches, fetch_column(db, "SELECT DISTINCT label FROM clips"))):
        return
    for label in filter(matcher.matches, fetch_column(db, "SELECT name FROM labels")):
        db.execute("DELETE FROM labels WHERE name = ?", [label])
    sql = "SELECT before FROM label_history UNION SELECT after FROM label_history"
    for state_json in fetch_column(db, sql):
        if any(map(matcher.occurs_in, _iterate_strings(json.loads(state_json)))):
            db.execute("DELETE FROM label_history WHERE ? IN (before, after)", [state_json])


def redact_group_name(db: Database, matcher: GroupMatcher, folds: Iterable[tuple[int, str]]) -> None:
    """Remove a group's name from the database, after its clips have been deleted.

    Args:
        folds: (split ID, fold name) of the folds that are named after the group.
    """
    for split_id, fold_name in folds:
        sql = "UPDATE assignments SET part = ? WHERE split = ? AND part = ?"
        db.execute(sql, [ERASED_NAME, split_id, fold_name])
    _redact_free_text(db, matcher)
    _redact_source_recordings(db, matcher)
    _delete_matching_label(db, matcher)
    delete_orphaned_labels(db)
    db.execute("DELETE FROM edits WHERE id NOT IN (SELECT edit FROM label_history)")
