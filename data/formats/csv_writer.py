"""CSV output that is safe from formula injection in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Leading apostrophes match too, so that escaping is reversible for text that already starts with one.
_FORMULA_PREFIX = re.compile(r"'*\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate; return other values unchanged."""
    is_formula = (
        isinstance(cell, str) and _FORMULA_PREFIX.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell)
    )
    return f"'{cell}" if is_formula else cell


def unescape_formula(cell: str) -> str:
    """Invert `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell) else cell


def format_csv(headings: Sequence[str], rows: Iterable[Iterable[Any]], separator: str = ",") -> str:
    """Return `headings` and `rows` as delimited text, with formulas escaped."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    writer.writerow(map(escape_formula, headings))
    writer.writerows(map(escape_formula, row) for row in rows)
    return buffer.getvalue()


def format_records_csv(records: Sequence[Mapping[str, Any]], headings: Sequence[str] = ()) -> str:
    """Return `records` as CSV. `headings` defaults to all their keys, in order of first occurrence."""
    headings = headings or list(dict.fromkeys(key for record in records for key in record))
    return format_csv(headings, ([record.get(heading) for heading in headings] for record in records))
