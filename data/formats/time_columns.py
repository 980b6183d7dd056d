"""The columns of a table that define each clip's interval, and their units."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from earmark.core.errors import ParseError
from earmark.data.formats.clip_spec import TimeUnit, parse_number, parse_seconds, parse_time
from earmark.data.formats.headings import HEADINGS, ColumnOverrides, normalize_heading
from earmark.data.formats.table_reader import Row, Table

TIME_ROLES = ("start", "end", "duration")
_TOLERANCE_S = 0.002


class _Unit(NamedTuple):
    """A unit of time. Of several columns for one role, the one whose unit has the lowest `rank` is read."""

    rank: int
    scale: float = 1.0
    time_unit: TimeUnit = TimeUnit.SECONDS


_SECONDS = _Unit(0)
_MILLISECONDS = _Unit(1, scale=1e-3)
_UNKNOWN_UNIT = _Unit(4)
_UNITS = frozendict(
    {
        **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), _SECONDS),
        **dict.fromkeys(("ssmsec", "mmss", "hhmmss", "hhmmssms"), _SECONDS),
        **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), _MILLISECONDS),
        **dict.fromkeys(("us", "μs", "microseconds"), _Unit(2, scale=1e-6)),
        **dict.fromkeys(("min", "mins", "minute", "minutes"), _Unit(2, scale=60)),
        # Early versions of crowsetta call sample indices `onset_Hz` and `offset_Hz`.
        **dict.fromkeys(("sample", "samples", "sampleindex", "hz"), _Unit(3, time_unit=TimeUnit.SAMPLES)),
        **dict.fromkeys(("frame", "frames", "index", "idx", "ind"), _UNKNOWN_UNIT),
    }
)
_ROLES_BY_WORD = frozendict({word: role for role in TIME_ROLES for word in HEADINGS[role]})
_TIME_HEADING = re.compile(
    rf"(?:time|event|segment|call)?({'|'.join(_ROLES_BY_WORD)})(?:time)?(?:in)?({'|'.join(_UNITS)})"
)
_SEPARATED_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


class _TimeColumn(NamedTuple):
    column_index: int
    heading: str
    word: str
    unit: _Unit


def has_time_headings(normalized_headings: Iterable[str], columns: ColumnOverrides) -> bool:
    """Return whether the headings name an interval: two of a start, an end and a duration."""
    selected_roles = {normalize_heading(columns[role]): role for role in TIME_ROLES if columns.get(role)}
    roles = set()
    for heading in normalized_headings:
        if heading in selected_roles:
            roles.add(selected_roles[heading])
        elif match := _TIME_HEADING.fullmatch(heading):
            roles.add("offset" if match[1] == "offset" else _ROLES_BY_WORD[match[1]])
    return len(roles) > 1


def _list_time_columns(table: Table) -> list[_TimeColumn]:
    """Return the columns whose headings name a time, best first: filled, then by unit, then by word."""
    time_columns = [
        _TimeColumn(index, table.headings[index], match[1], _UNITS[match[2]])
        for index, heading in enumerate(table.normalized_headings)
        if (match := _TIME_HEADING.fullmatch(heading))
    ]
    words = list(_ROLES_BY_WORD)

    def compute_priority(column: _TimeColumn) -> tuple[int, ...]:
        first_cell = next(table.iterate_cells(column.column_index), "")
        heading_length = len(table.normalized_headings[column.column_index])
        return parse_time(first_cell) is None, column.unit.rank, words.index(column.word), heading_length

    return sorted(time_columns, key=compute_priority)


def _create_selected_column(table: Table, index: int) -> _TimeColumn:
    """Return a column that the user selected. The last word of its heading can be a unit."""
    heading = table.headings[index]
    match = _TIME_HEADING.fullmatch(table.normalized_headings[index])
    words = re.findall(r"[^\W_]+", heading.casefold())
    unit_name = words[-1] if len(words) > 1 else ""
    return _TimeColumn(index, heading, "", _UNITS.get(match[2] if match else unit_name, _SECONDS))


def _parse_cell(table: Table, row: Row, column: _TimeColumn) -> float | None:
    text = row.cells[column.column_index]
    if not text:
        return None
    if column.unit is _SECONDS:
        return parse_seconds(text, table.path, row.line_number)
    number = parse_number(text)
    if number is None and column.unit.time_unit == TimeUnit.SECONDS:  # The cell states its unit.
        return parse_seconds(text, table.path, row.line_number)
    is_fractional_index = column.unit.time_unit == TimeUnit.SAMPLES and not (number or 0.0).is_integer()
    if number is None or number < 0 or is_fractional_index or _SEPARATED_THOUSANDS.fullmatch(text):
        raise ParseError(
            f"has “{text[:80]}” under “{column.heading}”, where a plain number belongs, such as 1500",
            table.path,
            row.line_number,
        )
    return round(number * column.unit.scale, 9)


@dataclass(frozen=True)
class IntervalColumns:
    """The columns of `table` that give an interval: none, or `start` with at most one of the others."""

    table: Table
    start: _TimeColumn | None = None
    end: _TimeColumn | None = None
    duration: _TimeColumn | None = None

    @property
    def indices(self) -> list[int]:
        """The indices of the columns that are read."""
        return [column.column_index for column in (self.start, self.end, self.duration) if column]

    @property
    def time_unit(self) -> TimeUnit:
        """The unit of the values that `parse_row` returns."""
        return self.start.unit.time_unit if self.start else TimeUnit.SECONDS

    def parse_row(self, row: Row) -> tuple[float | None, float | None]:
        """Return the start and the end. The end is None if the table gives only starts."""
        if not self.start:
            return None, None
        start = _parse_cell(self.table, row, self.start)
        second_column = self.end or self.duration
        if not second_column:
            return start, None
        value = _parse_cell(self.table, row, second_column)
        if start is None and value is None:
            return None, None
        if start is None and self.start.word == "offset":  # Manifests omit an offset of zero.
            start = 0.0
        if start is None or value is None:
            name = "an end" if self.end else "a duration"
            raise ParseError(
                f"has only one of a start and {name}; give both or neither", self.table.path, row.line_number
            )
        return start, value if self.end else round(start + value, 9)


def _validate_offset_as_end(
    table: Table, start: _TimeColumn, offset: _TimeColumn, length: _TimeColumn
) -> None:
    """Raise `ParseError` unless `offset` is `start` plus `length`, so that both readings agree."""
    for row in table.rows:
        start_s, offset_s, length_s = (_parse_cell(table, row, column) for column in (start, offset, length))
        if start_s is None or offset_s is None or length_s is None:
            continue
        if abs(start_s + length_s - offset_s) > _TOLERANCE_S + 0.01 * length_s:
            raise ParseError(
                f"it has “{start.heading}”, “{offset.heading}” and “{length.heading}”, and “{offset.heading}” "
                "could be the start or the end of a clip; say which columns are the start and the end or duration",
                table.path,
            )


def _select_columns(table: Table, columns: ColumnOverrides) -> dict[str, _TimeColumn]:
    """Return the column of each time role that has one."""
    selection = {
        role: _create_selected_column(table, index)
        for role in TIME_ROLES
        if columns.get(role) and (index := table.find_column(columns[role])) is not None
    }
    reserved_indices = {table.find_column(heading) for heading in columns.values() if heading}
    candidates = [item for item in _list_time_columns(table) if item.column_index not in reserved_indices]
    if table.is_export:
        candidates = [column for column in candidates if column.heading in ("start", "end")]
    offset = next((column for column in candidates if column.word == "offset"), None)
    for column in candidates:
        role = _ROLES_BY_WORD[column.word]
        if role not in columns and column.word != "offset":
            selection.setdefault(role, column)
    if "duration" in columns and "end" not in columns and "duration" in selection:
        selection.pop("end", None)
    elif offset and "start" in selection and "end" not in columns and "end" not in selection:
        # Beside an onset, an offset is the end. Beside another start, it could also be a position in a file.
        if "duration" in selection and selection["start"].word not in ("", "onset"):
            _validate_offset_as_end(table, selection["start"], offset, selection["duration"])
        selection["end"] = offset
    if offset and "start" not in selection:
        selection["start"] = offset
    return selection


def _has_only_positions(table: Table, column: _TimeColumn) -> bool:
    """Return whether `column` holds positions in recordings, and not dates, times of day or only zeros."""
    cells = list(table.iterate_cells(column.column_index))
    times = [parse_time(cell) for cell in cells]
    return any(times) and None not in times and not any(cell.count(":") > 1 for cell in cells)


def _validate_decimal_marks(table: Table, time_columns: Iterable[_TimeColumn]) -> None:
    """Raise `ParseError` for a time such as 1,200 if others have a decimal point, so that it can mean 1200."""
    cells = [*table.iterate_cells(column.column_index) for column in time_columns]
    ambiguous_cells = [cell for cell in cells if "," in cell and _SEPARATED_THOUSANDS.fullmatch(cell)]
    if ambiguous_cells and any("." in cell for cell in cells):
        raise ParseError(
            f"its times have decimal points, so “{ambiguous_cells[0]}” is ambiguous; write it without the comma",
            table.path,
        )


def find_interval_columns(table: Table, columns: ColumnOverrides) -> IntervalColumns:
    """Return the columns that give each row's interval, or raise `ParseError` if they are ambiguous."""
    # The times of UrbanSound8K locate a slice in its source; the slice is already cut.
    is_already_cut = table.has_columns("slicefilename") and "start" not in columns
    is_disabled = columns.get("start") == "" or (columns.get("end") == "" and not columns.get("duration"))
    selection = {} if is_already_cut or is_disabled else _select_columns(table, columns)
    start = selection.get("start")
    end = selection.get("end")
    duration = None if end else selection.get("duration")
    if start and duration and table.rows and not any(table.iterate_cells(start.column_index)):
        return IntervalColumns(table)  # A duration alone is that of the recording.
    only_column = start or end
    if not (start and (end or duration)):
        if not only_column or (only_column.word and not _has_only_positions(table, only_column)):
            return IntervalColumns(table)
        if not start or (start.word == "offset" and not table.has_columns("infile")):
            raise ParseError(
                f"it has “{only_column.heading}” but no column for the other end of each clip; add one, "
                "or set the start column to none to import whole recordings",
                table.path,
            )
    interval_columns = [column for column in (start, end, duration) if column]
    for column in interval_columns:
        table.find_column(column.heading)  # Raises if the heading is repeated.
        if column.unit is _UNKNOWN_UNIT or column.unit.time_unit != interval_columns[0].unit.time_unit:
            raise ParseError(
                f"the unit of “{column.heading}” is unclear; end all the headings of times in _s, _ms or _samples",
                table.path,
            )
    _validate_decimal_marks(table, interval_columns)
    return IntervalColumns(table, start, end, duration)
