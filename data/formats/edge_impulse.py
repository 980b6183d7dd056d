"""Reader of Edge Impulse's `info.labels`."""

import json
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from earmark.core.errors import ParseError
from earmark.core.text import normalize_label
from earmark.data.formats.clip_spec import SUBSET_ALIASES, ClipSpec, TimeUnit, parse_number
from earmark.data.formats.headings import ColumnOverrides
from earmark.data.formats.json_values import format_json_value, pop_group, translate_json_errors
from earmark.data.formats.reader import Document, ReaderResult


def _parse_index(value: Any, path: PurePath) -> float:
    text = format_json_value(value)
    index = parse_number(text)
    if index is None or index < 0:
        raise ParseError(f"it has “{text[:80]}” where a startIndex or an endIndex belongs", path)
    return index


def _parse_entry(entry: dict[str, Any], columns: ColumnOverrides, path: PurePath) -> list[ClipSpec]:
    metadata = {
        format_json_value(name): text
        for name, value in (entry.get("metadata") or {}).items()
        if (text := format_json_value(value))
    }
    spec = ClipSpec(
        file=format_json_value(entry["path"]),
        group=pop_group(metadata, columns),
        subset=SUBSET_ALIASES.get(format_json_value(entry.get("category")).casefold()),
        metadata=metadata,
    )
    label = entry.get("label") or {}
    if isinstance(label, str):
        label = {"label": label}
    if label.get("type") != "multi-label":
        spec.label = normalize_label(format_json_value(label.get("label")))
        return [spec]
    # The format's specification says that indices are milliseconds, but its uploader counts samples.
    return [
        replace(
            spec,
            label=normalize_label(format_json_value(segment["label"])),
            start=_parse_index(segment["startIndex"], path),
            end=_parse_index(segment["endIndex"], path) + 1,  # The index is inclusive.
            time_unit=TimeUnit.MILLISECONDS_OR_SAMPLES,
        )
        for segment in label["labels"]
    ] or [spec]


def read_edge_impulse(document: Document) -> ReaderResult | None:
    """Return a spec for each file or labeled segment, or None if `document` lists no files."""
    with translate_json_errors("it can't be read as Edge Impulse's info.labels", document.path):
        content = json.loads(document.text)
        if "files" not in content:
            return None
        return ReaderResult(
            specs=[*_parse_entry(entry, document.columns, document.path) for entry in content["files"]]
        )
