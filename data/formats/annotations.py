"""Selection of the reader for an annotation file or a label table."""

from collections.abc import Callable

from earmark.core.errors import ParseError
from earmark.core.text import format_quoted_list
from earmark.data.formats.audacity import read_audacity
from earmark.data.formats.dcase import read_dcase_list
from earmark.data.formats.edge_impulse import read_edge_impulse
from earmark.data.formats.elan import read_elan
from earmark.data.formats.label_studio import read_label_studio
from earmark.data.formats.praat import read_textgrid
from earmark.data.formats.reader import Document, ReaderOptions, ReaderResult
from earmark.data.formats.sources import SourceFile
from earmark.data.formats.tables import TABLE_SUFFIXES, read_clip_table, read_group_table, read_headings

# A reader returns None for a file in another format, and raises `ParseError` for a malformed file in its own.
type AnnotationReader = Callable[[Document], ReaderResult | None]

_MAX_LISTED_HEADINGS = 30


def _read_blank_file(document: Document) -> ReaderResult | None:
    """Return an empty result for a file without text, which is how tools save a recording without events."""
    if document.text.strip():
        return None
    if document.path.stem.lower() == "metadata":
        raise ParseError("it is empty", document.path)
    return ReaderResult(specs=[])


_TEXT_READERS = (_read_blank_file, read_dcase_list, read_audacity, read_clip_table)
# The readers for each suffix, in the order in which they are tried.
_READERS: frozendict[str, tuple[AnnotationReader, ...]] = frozendict(
    {
        ".textgrid": (read_textgrid,),
        ".eaf": (read_elan,),
        ".json": (read_label_studio,),
        ".labels": (read_edge_impulse,),
        ".txt": _TEXT_READERS,
        ".ann": _TEXT_READERS,
        ".csv": (_read_blank_file, read_clip_table, read_group_table, read_dcase_list, read_audacity),
        ".tsv": (_read_blank_file, read_clip_table, read_group_table, read_dcase_list, read_audacity),
        ".jsonl": (_read_blank_file, read_clip_table, read_group_table),
        ".xlsx": (read_clip_table, read_group_table),
    }
)


def is_annotation_file(file: SourceFile) -> bool:
    """Return whether `file` has the suffix of an annotation file or a label table."""
    return file.suffix in _READERS


def read_annotation_file(file: SourceFile, options: ReaderOptions) -> ReaderResult | None:
    """Return the contents of `file`, or None if no reader recognizes it.

    A spec with an empty `file` attribute belongs to the recording that has the annotation file's name.

    Raises:
        ParseError: The file is malformed or ambiguous, or it is a table without a column that a reader knows.
    """
    document = Document(file, options)
    for reader in _READERS.get(file.suffix, ()):
        if result := reader(document):
            return document.add_encoding_note(result)
    if file.suffix not in TABLE_SUFFIXES:
        return None
    reason = "it has no file_name column; add one, or say which column names the files"
    if headings := read_headings(file, options.encoding):
        reason += f" (its columns are {format_quoted_list(headings, _MAX_LISTED_HEADINGS)})"
    raise ParseError(reason, file.path)
