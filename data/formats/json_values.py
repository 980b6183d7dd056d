"""Parsing of JSON whose structure is not trusted."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from earmark.core.errors import ParseError
from earmark.core.text import normalize_label
from earmark.data.formats.headings import ColumnOverrides, get_candidate_headings, normalize_heading


@contextmanager
def translate_json_errors(reason: str, path: PurePath, line_number: int | None = None) -> Iterator[None]:
    """Raise a `ParseError` with `reason` for invalid JSON, and for a value of an unexpected type or depth."""
    try:
        yield
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise ParseError(reason, path, line_number) from None


def format_json_value(value: Any) -> str:
    """Return a JSON value as the text of a table cell. Null gives an empty string."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode().strip()  # JSON can escape an unpaired surrogate.


def pop_group(metadata: dict[str, str], columns: ColumnOverrides) -> str | None:
    """Remove the field of `metadata` that has the heading of a group column, and return its value."""
    names_by_heading = {normalize_heading(name): name for name in metadata}
    for heading in get_candidate_headings("group", columns):
        if heading in names_by_heading:
            return normalize_label(metadata.pop(names_by_heading[heading]))
    return None
