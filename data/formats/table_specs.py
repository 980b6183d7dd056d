"""Conversion of the rows of a label table to specs."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from earmark.core.errors import ParseError
from earmark.core.opinions import Opinion
from earmark.core.text import format_count, normalize_label
from earmark.data.formats.clip_spec import FULL_COVERAGE, SUBSET_ALIASES, ClipSpec, parse_number
from earmark.data.formats.headings import (
    EXPORT_HEADINGS,
    HIGH_FREQUENCY_HEADINGS,
    LOW_FREQUENCY_HEADINGS,
    ColumnOverrides,
    get_candidate_headings,
)
from earmark.data.formats.label_columns import SPREADSHEET_ERRORS, LabelColumns, is_common_voice_table
from earmark.data.formats.reader import ReaderResult
from earmark.data.formats.table_reader import Row, Table
from earmark.data.formats.time_columns import IntervalColumns, find_interval_columns

_FOLD_REPEAT_HEADING = re.compile(r"foldrepeat\d+")
_CHANNEL_NUMBER = re.compile(r"([0-9]{1,3})(?:\.0)?")
_CHANNELS_BY_NAME = frozendict(l=0, left=0, r=1, right=1)

# A row, and the specs that it gives. A row without specs states that nothing is there.
type ParsedRow = tuple[Row, list[ClipSpec]]


def _validate_selected_columns(table: Table, columns: ColumnOverrides) -> None:
    for heading in columns.values():
        if heading and table.find_column(heading) is None:
            raise ParseError(
                f"it has no column “{heading}”; its columns are {', '.join(table.headings)}", table.path
            )


def parse_channels(cells: Iterable[str], first_number: int | None = None) -> dict[str, int] | None:
    """Return the zero-based channel of each distinct cell, or None if a cell names no channel.

    Args:
        first_number: The number of the first channel. By default it is 0 if a cell says 0, and otherwise 1.
    """
    channels = {}
    numbers = {}
    for cell in set(cells):
        if match := _CHANNEL_NUMBER.fullmatch(cell):
            numbers[cell] = int(match[1])
        elif cell.casefold() in _CHANNELS_BY_NAME:
            channels[cell] = _CHANNELS_BY_NAME[cell.casefold()]
        else:
            return None
    if first_number is None:
        first_number = 0 if 0 in numbers.values() else 1
    return channels | {cell: number - first_number for cell, number in numbers.items()}


class TableParser:
    """Converts the rows of one table to specs.

    Args:
        columns: The heading that is selected for each role.
        key_role: "file" or "group". Rows in which this column is blank are omitted.
        reserved_indices: The columns that the caller reads, and that are therefore not metadata.
    """

    def __init__(
        self,
        table: Table,
        columns: ColumnOverrides,
        key_role: str = "file",
        reserved_indices: Collection[int | None] = (),
    ) -> None:
        _validate_selected_columns(table, columns)
        self._table = table
        self._key_role = key_role
        self._notes: list[str] = []
        self._normalize_label = cache(normalize_label)
        self._parse_frequency = cache(parse_number)
        self._errors = frozenset() if table.is_export else SPREADSHEET_ERRORS
        self._indices = {
            role: table.find_column(*get_candidate_headings(role, columns))
            for role in ("file", "group", "split", "fold")
        } | {role: table.find_column(heading) for role, heading in EXPORT_HEADINGS.items()}
        self._intervals = (
            find_interval_columns(table, columns) if key_role == "file" else IntervalColumns(table)
        )
        self._labels = LabelColumns(table, columns, has_intervals=bool(self._intervals.start))
        self._repeat_indices = [
            index
            for index, heading in enumerate(table.normalized_headings)
            if _FOLD_REPEAT_HEADING.fullmatch(heading)
        ]
        self._metadata_columns = table.find_metadata_columns(
            {
                *self._indices.values(),
                *self._repeat_indices,
                *self._intervals.indices,
                *self._labels.indices,
                *reserved_indices,
            }
        )
        # The following columns are also kept as metadata.
        self._is_kaleidoscope = self._indices["file"] is not None and (
            table.normalized_headings[self._indices["file"]] == "infile"
        )
        self._directory_index = table.find_column("folder") if self._is_kaleidoscope else None
        self._annotator_index = table.find_column(*get_candidate_headings("annotator", columns))
        self._low_index = table.find_column(*LOW_FREQUENCY_HEADINGS) if self._intervals.start else None
        self._high_index = table.find_column(*HIGH_FREQUENCY_HEADINGS) if self._intervals.start else None
        self._channel_index = table.find_column(*get_candidate_headings("channel", columns))
        self._channels = self._read_channels(is_selected="channel" in columns)
        # Common Voice has one table for each subset.
        self._default_split = ""
        if is_common_voice_table(table) and "split" not in columns and table.path.stem in SUBSET_ALIASES:
            self._default_split = table.path.stem
        split_indices = {self._indices["split"], self._indices["fold"]}
        self._has_split = bool(self._default_split) or split_indices != {None}

    def _read_channels(self, is_selected: bool) -> Mapping[str, int]:
        """Return the channel of each cell of the channel column."""
        # In a table of whole files, a channel usually tells how each file was recorded.
        if self._channel_index is None or not (is_selected or self._intervals.start):
            return {}
        heading = self._table.headings[self._channel_index]
        first_number = 0 if self._is_kaleidoscope else None
        channels = parse_channels(self._table.iterate_cells(self._channel_index), first_number)
        if channels is None and is_selected:
            raise ParseError(
                f"its column “{heading}” must hold channel numbers, left or right", self._table.path
            )
        if channels and first_number is None and channels.get("1") == 0:
            self._notes.append(f"In {self._table.path}, “{heading}” 1 was read as the first channel.")
        return channels or {}

    def _get_text(self, row: Row, index: int | None) -> str | None:
        if index is None or row.cells[index] in self._errors:
            return None
        return self._normalize_label(row.cells[index])

    def _parse_split(self, row: Row) -> tuple[str | None, tuple[str, ...]]:
        """Return the subset, and the fold of each repeat. A number in the split column is a fold."""
        if not self._has_split:
            return None, ()
        split = self._normalize_label(row.get_cell(self._indices["split"])) or self._default_split
        subset = SUBSET_ALIASES.get(split.casefold())
        fold = self._get_text(row, self._indices["fold"]) or (split if split.isdigit() else None)
        if fold:
            return subset, (fold, *(row.cells[index] for index in self._repeat_indices))
        if split and not subset:
            raise ParseError(
                f"has the split “{split}”; write train, validation or test", self._table.path, row.line_number
            )
        return subset, ()

    def _get_file(self, row: Row) -> str:
        name = row.get_cell(self._indices["file"])
        if self._directory_index is None:
            return name
        directory = row.get_cell(self._directory_index).strip("\\/")
        return f"{directory}/{name}" if directory not in ("", ".") else name

    def _create_recording_spec(self, row: Row) -> ClipSpec:
        """Return a spec with the fields of `row` that don't describe an event."""
        subset, folds = self._parse_split(row)
        return ClipSpec(
            file=self._get_file(row),
            group=self._get_text(row, self._indices["group"]),
            subset=subset,
            folds=folds,
            confirmed=self._labels.is_confirmed(row),
            has_label_field=bool(self._labels.indices),
            metadata=row.get_metadata(self._metadata_columns),
        )

    def _parse_row(self, row: Row) -> list[ClipSpec]:
        indices = self._indices
        start, end = self._intervals.parse_row(row)
        specs = []
        for label in self._labels.parse_labels(row, has_interval=start is not None):
            spec = self._create_recording_spec(row)
            spec.label = label
            if not spec.confirmed:
                spec.confidence = self._labels.parse_confidence(row)
            # Most tables lack the remaining columns, and testing for them is faster than reading them.
            if start is not None:
                spec.start = start
                spec.end = end
                spec.time_unit = self._intervals.time_unit
            if self._low_index is not None and self._high_index is not None:
                spec.low_hz = self._parse_frequency(row.cells[self._low_index])
                spec.high_hz = self._parse_frequency(row.cells[self._high_index])
            if self._channels:
                spec.channel = self._channels.get(row.get_cell(self._channel_index))
            if self._annotator_index is not None:
                spec.annotator = self._get_text(row, self._annotator_index)
            if indices["name"] is not None:
                spec.name = self._get_text(row, indices["name"])
            if indices["source_recording_sha256"] is not None:
                spec.source_recording_sha256 = self._get_text(row, indices["source_recording_sha256"])
            if indices["synthetic"] is not None:
                spec.synthetic = row.cells[indices["synthetic"]].casefold() == "true"
            if indices["opinions"] is not None:
                spec.opinions = self._parse_opinions(row)
            specs.append(spec)
        return specs

    def _parse_opinions(self, row: Row) -> tuple[Opinion, ...]:
        try:
            return tuple(map(Opinion.from_dict, json.loads(row.get_cell(self._indices["opinions"]) or "[]")))
        except ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError:
            raise ParseError(
                "has damaged opinions; export again", self._table.path, row.line_number
            ) from None

    def _add_empty_coverages(self, parsed_rows: list[ParsedRow]) -> None:
        """Record on a recording's specs each annotator whose row states that it has no events."""
        names_by_file = defaultdict(list)
        for row, row_specs in parsed_rows:
            if not row_specs and (name := self._get_text(row, self._annotator_index)):
                names_by_file[self._get_file(row)].append(name)
        for spec in (*row_specs for _, row_specs in parsed_rows):
            if spec.has_interval and spec.file in names_by_file:
                spec.coverages = dict.fromkeys(names_by_file[spec.file], FULL_COVERAGE)

    def parse_rows(self) -> list[ParsedRow]:
        """Return each row that has a key, with its specs."""
        key_index = self._indices[self._key_role]
        rows = self._table.rows
        if key_index is not None:
            rows = [row for row in rows if row.cells[key_index]]
            self._validate_keyless_rows(key_index)
        parsed_rows = [(row, self._parse_row(row)) for row in rows]
        if self._annotator_index is not None:
            self._add_empty_coverages(parsed_rows)
        if self._directory_index is not None:
            add_name_alternatives([*specs for _, specs in parsed_rows])
        return parsed_rows

    def _validate_keyless_rows(self, key_index: int) -> None:
        """Raise `ParseError` for a labeled interval that names no recording, since omitting it loses an event."""
        if not self._intervals.start:
            return
        for row in self._table.rows:
            if not row.cells[key_index] and all(
                parse_number(row.cells[index]) is not None for index in self._intervals.indices
            ):
                raise ParseError(
                    f"has times, but nothing under “{self._table.headings[key_index]}”; name the file in every row",
                    self._table.path,
                    row.line_number,
                )

    def _describe_error_cells(self) -> list[str]:
        indices = [*self._labels.indices, self._indices["group"], self._indices["fold"]]
        errors = [
            (row.line_number, row.cells[index])
            for index in indices
            if index is not None
            for row in self._table.rows
            if row.cells[index] in self._errors
        ]
        if not errors:
            return []
        line_number, text = min(errors)
        return [
            f"{self._table.path} has a spreadsheet error in {format_count(len(errors), 'cell')}, "
            f"such as {text} on line {line_number}; those values were left blank."
        ]

    def _describe_open_intervals(self, specs: list[ClipSpec]) -> list[str]:
        """Return a note if the table gives only starts. Raise `ParseError` if a recording has several."""
        start = self._intervals.start
        if not start or self._intervals.end or self._intervals.duration:
            return []
        start_counts = Counter(file for file, _ in {(spec.file, spec.start) for spec in specs})
        if max(start_counts.values(), default=0) > 1:
            raise ParseError(
                f"it has “{start.heading}” but no end or duration, so the length of its clips is unknown; add one",
                self._table.path,
            )
        return [
            f"{self._table.path} has “{start.heading}” but no end or duration, "
            "so each clip lasts until the end of its recording."
        ]

    def create_result(self, parsed_rows: list[ParsedRow]) -> ReaderResult:
        """Return the result for the output of `parse_rows`, or for a selection of it."""
        specs = [*row_specs for _, row_specs in parsed_rows]
        empty_rows = {self._get_file(row): row for row, row_specs in parsed_rows if not row_specs}
        annotated_files = {spec.file for spec in specs} if empty_rows else set()
        empty_specs = [
            self._create_recording_spec(row)
            for file, row in empty_rows.items()
            if file not in annotated_files
        ]
        return ReaderResult(
            specs=specs,
            key_role=self._key_role,
            empty_specs=tuple(empty_specs),
            headings=tuple(filter(None, self._table.headings)),
            has_label_column=bool(self._labels.indices),
            notes=(*self._notes, *self._describe_open_intervals(specs), *self._describe_error_cells()),
        )


def add_name_alternatives(specs: Iterable[ClipSpec]) -> None:
    """Let each spec fall back to its file's name, unless `specs` have that name in several directories."""
    specs = list(specs)
    names_by_path = {path: re.split(r"[/\\]", path)[-1] for path in {spec.file for spec in specs}}
    name_counts = Counter(name.casefold() for name in names_by_path.values())
    for spec in specs:
        name = names_by_path[spec.file]
        if name != spec.file and name_counts[name.casefold()] == 1:
            spec.alternative_files = (name,)


def parse_table(table: Table, columns: ColumnOverrides, key_role: str = "file") -> ReaderResult:
    """Return the specs of all rows. The arguments are those of `TableParser`."""
    parser = TableParser(table, columns, key_role)
    return parser.create_result(parser.parse_rows())
