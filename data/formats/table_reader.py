"""Reader of CSV, TSV and xlsx tables with any separator, title rows and blank rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from earmark.core.errors import ParseError
from earmark.data.formats.clip_spec import parse_number
from earmark.data.formats.csv_writer import unescape_formula
from earmark.data.formats.delimited import NumberedCells, iterate_csv_rows, iterate_tab_separated_rows
from earmark.data.formats.headings import CONFIDENCE_HEADINGS, EXPORT_HEADINGS, normalize_heading
from earmark.data.formats.reader import Document
from earmark.data.formats.workbook import iterate_worksheet_rows, open_worksheets

MAX_ROW_COUNT = 1_000_000
MAX_CELL_COUNT = 50_000_000  # Short rows are padded, so a wide header multiplies the memory of a small file.
_HEADER_SEARCH_ROW_COUNT = 50
_CSV_SEPARATORS = ";,|"

# Receives the normalized cells of a row.
type HeaderPredicate = Callable[[list[str]], bool]


class Row(NamedTuple):
    """A table row, with a cell for every heading. `line_number` is its 1-based position in the file."""

    line_number: int
    cells: list[str]

    def get_cell(self, index: int | None) -> str:
        """Return the cell at `index`, or an empty string if `index` is None."""
        return "" if index is None else self.cells[index]

    def get_metadata(self, headings_by_index: Mapping[int, str]) -> dict[str, str]:
        """Return the non-empty cells of the given columns, by heading."""
        return {
            heading: self.cells[index] for index, heading in headings_by_index.items() if self.cells[index]
        }


@dataclass(frozen=True)
class Table:
    """The header and the non-blank rows of the file at `path`."""

    path: PurePath
    headings: list[str]
    rows: list[Row]

    @cached_property
    def normalized_headings(self) -> list[str]:
        """The result of `normalize_heading` for each heading."""
        return [normalize_heading(heading) for heading in self.headings]

    @property
    def is_export(self) -> bool:
        """Whether Earmark exported the table. Its other columns are then metadata, whatever their headings."""
        return {"filename", "label", "group", EXPORT_HEADINGS["name"]} <= set(self.normalized_headings)

    def has_columns(self, *normalized_headings: str) -> bool:
        """Return whether the table has all of `normalized_headings`."""
        return all(heading in self.normalized_headings for heading in normalized_headings)

    def iterate_cells(self, index: int) -> Iterator[str]:
        """Yield the non-empty cells of a column."""
        return (cell for row in self.rows if (cell := row.cells[index]))

    def find_column(self, *candidate_headings: str) -> int | None:
        """Return the index of the first of `candidate_headings` that the table has, or None."""
        for candidate in map(normalize_heading, candidate_headings):
            if candidate in self.normalized_headings:
                index = self.normalized_headings.index(candidate)
                if self.normalized_headings.count(candidate) > 1:
                    raise ParseError(
                        f"it has two columns called “{self.headings[index]}”; rename one", self.path
                    )
                return index
        return None

    def find_confidence_column(self, has_intervals: bool) -> int | None:
        """Return the index of the column in which a model states its confidence, or None."""
        if self.has_columns(EXPORT_HEADINGS["name"]):  # An export marks unconfirmed labels itself.
            return None
        if has_intervals:  # For whole files, a "score" is as likely to be a clinical rating.
            return self.find_column(*CONFIDENCE_HEADINGS, "score")
        return self.find_column(*CONFIDENCE_HEADINGS)

    def find_metadata_columns(self, used_indices: Collection[int | None]) -> dict[int, str]:
        """Return the heading, by index, of each named column outside `used_indices`."""
        return {
            index: heading
            for index, heading in enumerate(self.headings)
            if heading and index not in used_indices
        }


def validate_table_size(row_count: int, column_count: int, path: PurePath) -> None:
    """Raise `ParseError` if a table exceeds `MAX_ROW_COUNT` or `MAX_CELL_COUNT`."""
    if row_count > MAX_ROW_COUNT or row_count * column_count > MAX_CELL_COUNT:
        raise ParseError(
            f"it has more than the limit of {MAX_ROW_COUNT:,} rows or {MAX_CELL_COUNT:,} cells", path
        )


def iterate_nonblank_rows(grid: Iterable[NumberedCells]) -> Iterator[NumberedCells]:
    """Yield the rows of `grid` that have text, with each cell stripped."""
    for line_number, cells in grid:
        stripped_cells = list(map(str.strip, cells))
        if any(stripped_cells):
            yield line_number, stripped_cells


def _iterate_candidate_grids(document: Document) -> Iterator[Iterable[NumberedCells]]:
    """Yield the cells of each worksheet, or of the text as split by each separator."""
    if document.file.suffix == ".xlsx":
        for sheet in open_worksheets(document.file):
            yield iterate_worksheet_rows(sheet, document.path)
        return
    yield iterate_tab_separated_rows(document.text)
    for separator in _CSV_SEPARATORS:
        if separator in document.text:
            yield iterate_csv_rows(document.text, separator, document.path)


def _read_rows(lines: Iterable[NumberedCells], headings: list[str], path: PurePath) -> list[Row]:
    """Return the rows below the header, padded to its width, without repetitions of it."""
    rows: list[Row] = []
    width = len(headings)
    max_row_count = min(MAX_ROW_COUNT, MAX_CELL_COUNT // width)
    for line_number, cells in lines:
        if any(cells[width:]):
            raise ParseError(
                "has more cells than there are headings; put quotes around any cell with a separator in it",
                path,
                line_number,
            )
        if cells != headings:
            if "'" in "".join(cells):
                cells = [unescape_formula(cell) for cell in cells]
            rows.append(Row(line_number, cells + [""] * (width - len(cells))))
            if len(rows) > max_row_count:
                validate_table_size(len(rows), width, path)
    return rows


def read_table(document: Document, is_header: HeaderPredicate) -> Table | None:
    """Return the table that starts at the first row whose normalized cells satisfy `is_header`, or None."""
    single_heading = ""
    search_error = None
    for grid in _iterate_candidate_grids(document):
        lines = iterate_nonblank_rows(grid)
        header = None
        try:
            for _, cells in islice(lines, _HEADER_SEARCH_ROW_COUNT):
                # A row that starts with a number is data, even if its label is a word such as “clip”.
                if parse_number(cells[0]) is None and is_header([normalize_heading(cell) for cell in cells]):
                    if sum(map(bool, cells)) > 1:
                        header = cells
                        break
                    single_heading = single_heading or "".join(cells)
        except ParseError as error:  # The wrong separator makes valid quoting look malformed.
            search_error = error
        if header:
            rows = _read_rows(lines, header, document.path)
            return Table(document.path, [unescape_formula(cell) for cell in header], rows)
    if single_heading:
        raise ParseError(f"it has only the column “{single_heading}”", document.path)
    if search_error and document.file.suffix == ".xlsx":
        raise search_error
    return None
