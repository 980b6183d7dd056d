"""Reader and writer of Raven selection tables."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from earmark.core.annotation import Event
from earmark.core.errors import ParseError
from earmark.data.formats.annotation_records import (
    RecordingAnnotations,
    format_decimal,
    format_model_cells,
    has_model_output,
)
from earmark.data.formats.clip_spec import ClipSpec, parse_seconds
from earmark.data.formats.csv_writer import escape_formula
from earmark.data.formats.headings import HEADINGS, ColumnOverrides
from earmark.data.formats.reader import ReaderResult
from earmark.data.formats.table_reader import Row, Table
from earmark.data.formats.table_specs import ParsedRow, TableParser, add_name_alternatives, parse_channels

_IDENTIFYING_HEADINGS = ("selection", "view", "beginfile", "beginpath", "fileoffsets")
_COMMON_HEADINGS = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)",
    "Begin File",
)  # fmt: skip
_SEQUENCE_HEADINGS = (*_COMMON_HEADINGS, "File Offset (s)", "Annotation", "Confidence", "Begin Path")
_VIEW_NAME = "Spectrogram 1"


def is_raven_header(normalized_headings: Collection[str]) -> bool:
    """Return whether `normalized_headings` are those of a selection table."""
    return "begintimes" in normalized_headings and any(
        heading in normalized_headings for heading in _IDENTIFYING_HEADINGS
    )


def _find_filled_column(table: Table, *headings: str) -> int | None:
    """Return the index of the first of `headings` that has a non-empty cell."""
    indices = (table.find_column(heading) for heading in headings)
    return next((index for index in indices if index is not None and any(table.iterate_cells(index))), None)


def _select_columns(table: Table, columns: ColumnOverrides) -> dict[str, str]:
    """Return the heading of each role: Raven's, unless the user selected another column of this table."""
    selection = {"start": "Begin Time (s)", "channel": ""}
    if table.has_columns("endtimes"):
        selection["end"] = "End Time (s)"
    if table.path.suffix.lower() == ".txt":  # Raven's columns are free text, so “Set” is not a split.
        selection["split"] = ""
    indices = {
        "label": _find_filled_column(table, "annotation", *HEADINGS["label"]),
        "file": _find_filled_column(table, "beginpath", "beginfile"),
    }
    selection |= {role: table.headings[index] for role, index in indices.items() if index is not None}
    # The user's other choices can belong to another table of the same import.
    return selection | {
        role: heading
        for role, heading in columns.items()
        if role == "label" or (heading and role != "channel" and table.find_column(heading) is not None)
    }


def _read_channels(table: Table, columns: ColumnOverrides) -> dict[int, int]:
    """Return the zero-based channel of each row that has one, by line number."""
    index = table.find_column(columns.get("channel") or "channel")
    if index is None or columns.get("channel") == "":
        return {}
    channels = parse_channels(table.iterate_cells(index))
    if channels is None:
        raise ParseError(f"its column “{table.headings[index]}” must hold channel numbers", table.path)
    # A detector such as BirdNET analyzes the mix of all channels, and calls it channel 1.
    if table.has_columns("confidence") and not any(channels.values()):
        return {}
    return {row.line_number: channels[row.cells[index]] for row in table.rows if row.cells[index]}


def _merge_views(table: Table, parsed_rows: Iterable[ParsedRow]) -> list[ParsedRow]:
    """Return one row for each selection and label. Raven repeats a selection for each view and channel."""
    selection_index = table.find_column("selection")
    rows_by_key: dict[tuple[object, ...], ParsedRow] = {}
    for row, specs in parsed_rows:
        selection = row.get_cell(selection_index)
        if len(specs) != 1 or not selection:
            rows_by_key[row.line_number,] = (row, specs)
            continue
        spec = specs[0]
        key = (selection, spec.file, spec.start, spec.end, spec.label)
        _, (first_spec,) = rows_by_key.setdefault(key, (row, specs))
        if first_spec.channel != spec.channel:
            first_spec.channel = None
    return list(rows_by_key.values())


def _apply_file_offset(spec: ClipSpec, offset_s: float) -> None:
    """Convert the times of `spec` from the start of the sequence to the start of its first file."""
    sequence_offset_s = (spec.start or 0) - offset_s
    spec.sequence_offset_s = round(sequence_offset_s, 6)
    spec.start = offset_s
    if spec.end is not None:
        spec.end = round(spec.end - sequence_offset_s, 6)


def parse_raven_table(table: Table, columns: ColumnOverrides) -> ReaderResult:
    """Return a spec for each selection and label of a table whose header satisfies `is_raven_header`."""
    selected_columns = _select_columns(table, columns)
    begin_file_index = table.find_column("beginfile")
    begin_path_index = table.find_column("beginpath")
    end_file_index = _find_filled_column(table, "endpath", "endfile")
    offset_index = table.find_column("fileoffsets")
    reserved_indices = [
        *(table.find_column(heading) for heading in ("selection", "view", "channel")),
        *(begin_file_index, begin_path_index, end_file_index, offset_index),
    ]
    parser = TableParser(table, selected_columns, reserved_indices=reserved_indices)
    parsed_rows = parser.parse_rows()
    channels = _read_channels(table, columns)
    # Raven's times count from the start of the sequence. A table with another file column is not Raven's own.
    is_sequence = "file" in selected_columns or table.find_column(*HEADINGS["file"]) is None

    def get_end_file(row: Row, file: str) -> str:
        end_file = row.get_cell(end_file_index)
        is_same_file = f"/{file}".replace("\\", "/").endswith("/" + end_file.replace("\\", "/"))
        return "" if is_same_file or end_file == row.get_cell(begin_file_index) else end_file

    for row, specs in parsed_rows:
        for spec in specs:
            if spec.start is None:
                raise ParseError("has a selection without times", table.path, row.line_number)
            spec.channel = channels.get(row.line_number)
            spec.has_label_field = True  # A selection never inherits the label of its directory.
            if end_file_index is not None:
                spec.end_file = get_end_file(row, spec.file)
    merged_rows = _merge_views(table, parsed_rows)
    for row, specs in merged_rows:
        for spec in specs:
            if offset_text := row.get_cell(offset_index):
                _apply_file_offset(spec, parse_seconds(offset_text, table.path, row.line_number))
            else:
                spec.is_cumulative = is_sequence
    result = parser.create_result(merged_rows)
    add_name_alternatives([*result.specs, *result.empty_specs])
    return result


@dataclass(frozen=True, kw_only=True)
class RecordingEvents:
    """The events of one file of a Raven sequence.

    Attributes:
        path: The file's path, which tells equal names apart; `name` by default.
        rate_hz: The sample rate, which sets the upper edge of the selections.
    """

    name: str
    path: str = ""
    duration_s: float
    rate_hz: float
    events: Sequence[Event]


def _format_cell(value: str | float) -> str:
    """Return `value` without quoting, which Raven lacks, unless a reader would take it for a quoted cell."""
    text = str(escape_formula(value)).translate(str.maketrans("\t\r\n", "   "))
    return '"{}"'.format(text.replace('"', '""')) if text.lstrip().startswith('"') else text


def _format_rows(rows: Iterable[Iterable[str | float]]) -> str:
    return "".join("\t".join(map(_format_cell, row)) + "\n" for row in rows)


def format_raven(recordings: Iterable[RecordingEvents]) -> str:
    """Return a selection table that treats `recordings` as one file sequence, in the given order."""
    rows: list[Sequence[str | float]] = [_SEQUENCE_HEADINGS]
    elapsed_s = 0.0
    for recording in recordings:
        for event in recording.events:
            rows.append(
                [
                    len(rows),
                    _VIEW_NAME,
                    1,
                    round(elapsed_s + event.start, 3),
                    round(elapsed_s + event.end, 3),
                    0,
                    recording.rate_hz / 2,
                    recording.name,
                    event.start,
                    event.label,
                    round(event.confidence, 4),
                    recording.path or recording.name,
                ]
            )
        elapsed_s += recording.duration_s
    return _format_rows(rows)


def format_raven_annotations(recording: RecordingAnnotations) -> str:
    """Return the selection table of one recording. A record without a band spans all frequencies."""
    headings = [*_COMMON_HEADINGS, "Annotation", "Annotator"]
    has_model_columns = has_model_output(recording.records)
    if has_model_columns:
        headings += ["Confidence", "Label Confirmed"]
    rows: list[Sequence[str | float]] = [headings]
    for record in recording.records:
        high_hz = recording.rate_hz / 2 if record.high_hz is None else record.high_hz
        row: list[str | float] = [len(rows), _VIEW_NAME, (record.channel or 0) + 1]
        row += map(format_decimal, (record.start, record.end, record.low_hz or 0.0, high_hz))
        row += [recording.path.name, record.label, record.annotator or ""]
        rows.append([*row, *format_model_cells(record)] if has_model_columns else row)
    return _format_rows(rows)
