"""Reader of the tab-separated lists without a header in which DCASE's older data sets name their files."""

from itertools import pairwise

from earmark.core.errors import ParseError
from earmark.data.formats.clip_spec import parse_number
from earmark.data.formats.delimited import iterate_tab_separated_rows
from earmark.data.formats.reader import Document, ReaderResult
from earmark.data.formats.table_reader import Row, Table, iterate_nonblank_rows
from earmark.data.formats.table_specs import parse_table
from earmark.data.formats.tables import is_audio_name


def _infer_headings(rows: list[list[str]], file_name: str) -> list[str] | None:
    """Return the headings of `file [scene] onset offset event`, or of `file scene` in a `meta.txt`."""
    for cells in rows:
        are_numbers = [parse_number(cell) is not None for cell in cells[1:4]]
        for scene_count, pair in enumerate(pairwise(are_numbers)):
            if all(pair):
                return ["filename", *["scene"][:scene_count], "onset", "offset", "event_label"]
    if file_name.lower() == "meta.txt" and all(len(cells) > 1 for cells in rows):
        return ["filename", "scene_label"]
    return None


def read_dcase_list(document: Document) -> ReaderResult | None:
    """Return a spec for each row, or None if `document` is no such list."""
    remaining_lines = iterate_nonblank_rows(iterate_tab_separated_rows(document.text))
    first_line = next(remaining_lines, None)
    if not first_line or not is_audio_name(first_line[1][0]):
        return None
    lines = [first_line, *remaining_lines]
    headings = _infer_headings([cells for _, cells in lines], document.path.name)
    if not headings:
        return None
    rows = []
    for line_number, cells in lines:
        if not is_audio_name(cells[0]):
            raise ParseError("does not start with the name of a recording", document.path, line_number)
        rows.append(Row(line_number, (cells + [""] * len(headings))[: len(headings)]))
    return parse_table(Table(document.path, headings, rows), {})
