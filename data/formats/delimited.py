"""Splitting of delimited text into rows and cells."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import PurePath

from earmark.core.errors import ParseError

# The 1-based number of a row's line in its file, and its cells.
type NumberedCells = tuple[int, list[str]]

_QUOTED_CELL = re.compile(r' *+"((?:[^"]++|"")*+)" *+(?=[\t\n]|\Z)')
_SIMPLY_QUOTED_LINE = re.compile(r'(?:(?:"[^"\t]*+"|[^"\t]*+)(?:\t|\Z))++')
_PLAIN_CELL = re.compile(r"[^\t\n]*")


def _is_quoted_cell(content: str, line_width: int, table_width: int) -> bool:
    """Return whether the quotation marks around `content` are quoting, and not text in two different cells.

    Args:
        line_width: The cell count of the line on which `content` starts, if nothing is quoted.
        table_width: The largest cell count of the preceding rows.
    """
    if "\t" not in content:
        return True
    if "\n" in content:
        return content.count("\t") < table_width - 1
    return line_width != table_width


def _split_quoted_row(text: str, position: int, line_width: int, table_width: int) -> tuple[list[str], int]:
    """Return the cells of the row that starts at `position`, and the position of its end."""
    cells = []
    while True:
        match = _QUOTED_CELL.match(text, position)
        if match and _is_quoted_cell(match[1], line_width, table_width):
            cells.append(match[1].replace('""', '"'))
        elif match := _PLAIN_CELL.match(text, position):
            cells.append(match[0])
        position = match.end() if match else len(text)
        if not text.startswith("\t", position):
            return cells, position
        position += 1


def iterate_tab_separated_rows(text: str) -> Iterator[NumberedCells]:
    """Yield the rows of `text`, whose lines end in line feeds.

    The format has no quoting, so a quotation mark is text. The exception is a whole cell that is quoted the way
    that spreadsheets and pandas write it.
    """
    position = 0
    line_number = 1
    table_width = 0
    while position < len(text):
        end = text.find("\n", position)
        if end < 0:
            end = len(text)
        line = text[position:end]
        if '"' in line and _SIMPLY_QUOTED_LINE.fullmatch(line):  # Fast path for tables that quote all text.
            line = line.replace('"', "")
        cells = line.split("\t")
        line_count = 1
        if '"' in line:
            cells, end = _split_quoted_row(text, position, len(cells), table_width)
            line_count += text.count("\n", position, end)
        yield line_number, cells
        table_width = max(table_width, len(cells))
        line_number += line_count
        position = end + 1


def _has_matched_quotes(lines: list[str], separator: str) -> bool:
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def iterate_csv_rows(text: str, separator: str, path: PurePath) -> Iterator[NumberedCells]:
    """Yield the rows of `text` under the quoting rules of CSV. `path` locates a `ParseError`."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line_number = 1  # The first line of the next row; a quoted cell can span several.
    try:
        for cells in reader:
            # An unmatched quotation mark would otherwise merge the following rows into one cell.
            if reader.line_num > line_number and not _has_matched_quotes(
                lines[line_number - 1 : reader.line_num], separator
            ):
                raise ParseError("has a quotation mark that is never closed", path, line_number)
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ParseError(f"can't be read as a table row ({error})", path, line_number) from None
