"""SQL building blocks: list binding, counters, and bulk inserts and updates.

Values are bound as JSON, because `executemany` is slow and the Arrow route spends a second importing pandas.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import duckdb

Database = duckdb.DuckDBPyConnection

# Membership tests with one parameter, the result of `bind_list`.
IN_ID_LIST = "IN (SELECT unnest(from_json(?, '[\"INTEGER\"]')))"
IN_TEXT_LIST = "IN (SELECT unnest(from_json(?, '[\"TEXT\"]')))"

# One `row` struct for each object of a JSON array. The parameters are the array and the column types.
# As a constant, the array would be folded into one value for each cell, which nearly doubles the time.
_JSON_ROWS = "(SELECT unnest(from_json_strict(text, $2)) AS row FROM (VALUES ($1)) parameter(text))"


def bind_list(values: Iterable[int] | Iterable[str]) -> str:
    """Return the parameter of `IN_ID_LIST` or `IN_TEXT_LIST` that holds `values`."""
    return json.dumps(list(values))


def format_columns(column_names: Iterable[str]) -> str:
    """Return `column_names` as a quoted, comma-separated select list."""
    return ", ".join(f'"{name}"' for name in column_names)


def fetch_column(db: Database, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
    """Run a query that selects one column, and return its values."""
    return [value for (value,) in db.execute(sql, parameters).fetchall()]


def read_counter(db: Database, counter: str) -> int:
    """Return the last ID that `allocate_ids` returned for `counter`, or 0."""
    values: list[int] = fetch_column(db, "SELECT value FROM counters WHERE name = ?", [counter])
    return values[0] if values else 0


def allocate_ids(db: Database, counter: str, count: int = 1) -> range:
    """Return `count` IDs that were never used, even by rows that have been erased."""
    values = fetch_column(db, "DELETE FROM counters WHERE name = ? RETURNING value", [counter])
    last_id = values[0] if values else 0
    db.execute("INSERT INTO counters VALUES (?, ?)", [counter, last_id + count])
    return range(last_id + 1, last_id + count + 1)


def _bind_rows(db: Database, table: str, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the parameters of `_JSON_ROWS`. All `rows` must have the same keys."""
    columns = db.execute(f"DESCRIBE {table}").fetchall()
    column_types = {name: column_type for name, column_type, *_ in columns if name in rows[0]}
    return [json.dumps(rows), json.dumps([column_types])]


def insert_rows(db: Database, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, which map column names to values, in one statement."""
    if rows:
        sql = f"INSERT INTO {table} BY NAME SELECT unnest(row) FROM {_JSON_ROWS}"
        db.execute(sql, _bind_rows(db, table, rows))


def update_rows(db: Database, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Set the columns that `rows` name, in one statement. The key `id` selects the row to update."""
    if rows:
        assignments = ", ".join(f'"{name}" = new.row."{name}"' for name in rows[0] if name != "id")
        sql = f"UPDATE {table} SET {assignments} FROM {_JSON_ROWS} new WHERE {table}.id = new.row.id"
        db.execute(sql, _bind_rows(db, table, rows))
