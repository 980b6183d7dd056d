"""Reader of the cells of xlsx workbooks."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

lazy import openpyxl

from earmark.core.errors import ParseError
from earmark.data.formats.delimited import NumberedCells
from earmark.data.formats.sources import MAX_TABLE_BYTES, SourceFile

_MAX_WORKBOOK_BYTES = 4 * MAX_TABLE_BYTES  # Uncompressed.
_MAX_SHEET_ROW_COUNT = 1 << 20  # The limit of the format.
_MAX_CELL_COUNT = 20_000_000
_MERGED_RANGE = re.compile(rb"""mergeCell\s++ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")


@contextmanager
def _translate_workbook_errors(path: PurePath) -> Iterator[None]:
    try:
        yield
    except ParseError:
        raise
    except Exception:  # openpyxl raises arbitrary exception types for malformed input.
        raise ParseError("it is not an xlsx workbook, or it is damaged", path) from None


def _format_cell(cell: openpyxl.cell.Cell) -> str:
    """Return the text that a spreadsheet displays for `cell`."""
    if type(cell.value) is int and re.fullmatch("0{1,30}", cell.number_format):  # 007, stored as 7.
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value).removesuffix(" 00:00:00")


def _read_merged_ranges(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """Return the column index and the last row number of each merged range, by its first row number."""
    ranges_by_row = defaultdict(list)
    with sheet._get_source() as stream:  # openpyxl's streaming mode doesn't report merged cells.
        for letters, first_row, last_row in _MERGED_RANGE.findall(stream.read()):
            column_index = openpyxl.utils.column_index_from_string(letters.decode()) - 1
            ranges_by_row[int(first_row)].append((column_index, int(last_row)))
    return ranges_by_row


def iterate_worksheet_rows(sheet: Any, path: PurePath) -> Iterator[NumberedCells]:
    """Yield the non-blank rows of `sheet`. The value of a merged cell applies to every row that it spans."""
    with _translate_workbook_errors(path):
        sheet.reset_dimensions()  # Some writers declare the wrong size.
        ranges_by_row = _read_merged_ranges(sheet)
        merged_cells: dict[int, tuple[int, str]] = {}  # The last row number and the text, by column index.
        cell_count = 0
        for row_number, row in enumerate(sheet.iter_rows(), start=1):
            cell_count += len(row)
            if row_number > _MAX_SHEET_ROW_COUNT or cell_count > _MAX_CELL_COUNT:
                raise ParseError(
                    f"it has more than the limit of {_MAX_SHEET_ROW_COUNT:,} rows or {_MAX_CELL_COUNT:,} cells",
                    path,
                )
            cells = [_format_cell(cell) for cell in row]
            if not any(cells):
                continue
            merged_cells = {index: item for index, item in merged_cells.items() if item[0] >= row_number}
            for index, (_, text) in merged_cells.items():
                cells += [""] * (index + 1 - len(cells))
                cells[index] = text
            cell_count += len(cells) - len(row)
            for index, last_row_number in ranges_by_row.get(row_number, ()):
                if index < len(cells):
                    merged_cells[index] = (last_row_number, cells[index])
            yield row_number, cells


def open_worksheets(file: SourceFile) -> list[Any]:
    """Return the worksheets of an xlsx file, or raise `ParseError` if it is damaged or too large."""
    content = file.read_table_bytes()
    with _translate_workbook_errors(file.path), warnings.catch_warnings(action="ignore"):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > _MAX_WORKBOOK_BYTES:
            raise ParseError(
                f"it unpacks to more than the limit of {_MAX_WORKBOOK_BYTES >> 20} MB", file.path
            )
        return list(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets)
