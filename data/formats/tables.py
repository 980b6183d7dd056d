"""Reader of label tables, which have one row for each clip, recording or group."""

from pathlib import PurePosixPath

from earmark.core.audio.decoding import AUDIO_SUFFIXES
from earmark.core.errors import EarmarkError
from earmark.data.formats.headings import HEADINGS, ColumnOverrides, get_candidate_headings
from earmark.data.formats.json_lines import read_json_lines_table
from earmark.data.formats.raven import is_raven_header, parse_raven_table
from earmark.data.formats.reader import Document, ReaderOptions, ReaderResult
from earmark.data.formats.sources import SourceFile
from earmark.data.formats.table_reader import HeaderPredicate, Table, read_table
from earmark.data.formats.table_specs import parse_table
from earmark.data.formats.time_columns import has_time_headings

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")


def validate_column_roles(columns: ColumnOverrides) -> None:
    """Raise `EarmarkError` if a key of `columns` is not a role in `HEADINGS`."""
    for role in columns:
        if role not in HEADINGS:
            raise EarmarkError(f"A column can't be the {role!r}. Choose from: {', '.join(HEADINGS)}.")


def is_audio_name(text: str) -> bool:
    """Return whether `text` ends in the suffix of an audio file."""
    return PurePosixPath(text).suffix.lower() in AUDIO_SUFFIXES


def _find_table(document: Document, is_header: HeaderPredicate) -> Table | None:
    if document.file.suffix != ".jsonl":
        return read_table(document, is_header)
    table = read_json_lines_table(document)
    return table if is_header(table.normalized_headings) else None


def _has_role(normalized_headings: list[str], role: str, columns: ColumnOverrides) -> bool:
    return not set(get_candidate_headings(role, columns)).isdisjoint(normalized_headings)


def _find_audio_column(table: Table) -> str | None:
    """Return the heading of the first column whose cells are all names of audio files."""
    for index, heading in enumerate(table.headings):
        if (
            heading
            and any(table.iterate_cells(index))
            and all(map(is_audio_name, table.iterate_cells(index)))
        ):
            return heading
    return None


def _parse_clip_table(table: Table, columns: ColumnOverrides) -> ReaderResult:
    if is_raven_header(table.normalized_headings):
        return parse_raven_table(table, columns)
    is_file_unknown = "file" not in columns and not _has_role(table.normalized_headings, "file", columns)
    if is_file_unknown and (heading := _find_audio_column(table)):
        columns = {**columns, "file": heading}
    return parse_table(table, columns)


def read_clip_table(document: Document) -> ReaderResult | None:
    """Return the specs of a table that names files or intervals, or None if `document` is no such table."""
    columns = document.columns
    table = _find_table(
        document,
        lambda headings: _has_role(headings, "file", columns) or has_time_headings(headings, columns),
    )
    return _parse_clip_table(table, columns) if table else None


def read_group_table(document: Document) -> ReaderResult | None:
    """Return the specs of a table with one row for each person, or None if `document` is no such table."""
    columns = document.columns
    table = _find_table(document, lambda headings: _has_role(headings, "group", columns))
    if not table or columns.get("file"):
        return None
    if _find_audio_column(table):  # The rows are recordings, under a heading that is not a default one.
        return _parse_clip_table(table, columns)
    # The selected columns can belong to another table of the same import.
    table_columns = {
        role: heading
        for role, heading in columns.items()
        if not heading or table.find_column(heading) is not None
    }
    result = parse_table(table, table_columns, "group")
    return result if len({spec.group for spec in result.specs}) == len(result.specs) else None


def read_label_table(file: SourceFile, options: ReaderOptions, key_role: str = "file") -> ReaderResult | None:
    """Return the specs of a table's rows, or None if it has no column for `key_role`.

    Args:
        file: A CSV, TSV, xlsx or JSON Lines file.
        options: The user's choices.
        key_role: "file" or "group". Rows in which this column is blank are omitted.
    """
    document = Document(file, options)
    table = _find_table(document, lambda headings: _has_role(headings, key_role, options.columns))
    return document.add_encoding_note(parse_table(table, options.columns, key_role)) if table else None


def read_headings(file: SourceFile, encoding: str | None = None) -> list[str]:
    """Return the non-empty cells of the first row that has several, for the user to assign roles to."""
    document = Document(file, ReaderOptions(encoding=encoding))
    table = _find_table(document, lambda headings: sum(map(bool, headings)) > 1)
    return [heading for heading in table.headings if heading] if table else []
