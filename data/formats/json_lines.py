"""Reader of JSON Lines files, such as `metadata.jsonl`, as tables."""

import json

from earmark.data.formats.headings import get_candidate_headings
from earmark.data.formats.json_values import format_json_value, translate_json_errors
from earmark.data.formats.reader import Document
from earmark.data.formats.table_reader import Row, Table, validate_table_size

_MALFORMED_REASON = "is not a JSON object"


def _parse_record(line: str) -> dict[str, object]:
    record = {format_json_value(key): value for key, value in json.loads(line).items()}
    if isinstance(audio := record.get("audio"), dict):  # Hugging Face nests the path of a recording.
        record["audio"] = audio.get("path")
    return record


def read_json_lines_table(document: Document) -> Table:
    """Return a table with a column for each key. A record with a list of labels gives a row for each."""
    records = {}
    for line_number, line in enumerate(document.text.split("\n"), start=1):
        if line.strip():
            with translate_json_errors(_MALFORMED_REASON, document.path, line_number):
                records[line_number] = _parse_record(line)
    table = Table(
        document.path, list(dict.fromkeys(key for record in records.values() for key in record)), []
    )
    label_index = table.find_column(*get_candidate_headings("label", document.columns))
    label_key = None if label_index is None else table.headings[label_index]
    for line_number, record in records.items():
        value = record.get(label_key) if label_key else None
        labels = (value or [None]) if isinstance(value, list) else [value]
        validate_table_size(len(table.rows) + len(labels), len(table.headings), document.path)
        with translate_json_errors(_MALFORMED_REASON, document.path, line_number):
            cells = [format_json_value(record.get(heading)) for heading in table.headings]
            for label in labels:
                if label_index is not None:
                    cells[label_index] = format_json_value(label)
                table.rows.append(Row(line_number, cells.copy()))
    return table
