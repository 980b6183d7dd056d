"""The options, the input and the result that all readers share."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.encoding import DecodedText, decode_text
from earmark.data.formats.headings import ColumnOverrides
from earmark.data.formats.sources import SourceFile

_NON_ASCII_TEXT = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The user's choices for reading tables and annotation files.

    Attributes:
        columns: The heading or tier name for each role; an empty heading disables the role.
        encoding: The name of the text encoding; None to detect it.
    """

    columns: ColumnOverrides = frozendict()
    encoding: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReaderResult:
    """The contents of a valid annotation file. With no `specs`, it states that its recording has no events.

    Attributes:
        specs: The clips, in file order. Several can share an interval and differ in label.
        key_role: "group" for a table with one row for each person, whose specs have a group but no file.
        empty_specs: A spec without a label or times for each recording that is named as having no events.
        headings: The columns or tiers of the file; empty if the format has none.
        has_label_column: False if no column supplies labels.
        encoding: The name of the text encoding if it is not a Unicode encoding or ASCII; otherwise None.
        notes: Sentences for the user that name the file, such as its encoding with a decoded label.
    """

    specs: list[ClipSpec]
    key_role: str = "file"
    empty_specs: tuple[ClipSpec, ...] = ()
    headings: tuple[str, ...] = ()
    has_label_column: bool = True
    encoding: str | None = None
    notes: tuple[str, ...] = ()


class Document:
    """A file that readers try in turn. Its text is decoded once, on first use."""

    def __init__(self, file: SourceFile, options: ReaderOptions) -> None:
        self.file = file
        self.path = file.path
        self.columns = options.columns
        self._encoding = options.encoding

    @cached_property
    def _decoded_text(self) -> DecodedText:
        return decode_text(self.file.read_table_bytes(), self.path, self._encoding)

    @cached_property
    def text(self) -> str:
        """The content, with every line ending as a line feed."""
        return self._decoded_text.text.replace("\r\n", "\n").replace("\r", "\n")

    def add_encoding_note(self, result: ReaderResult) -> ReaderResult:
        """Return `result` with the name of a non-Unicode encoding, and a decoded label by which to check it."""
        if self.file.suffix == ".xlsx" or not (encoding := self._decoded_text.legacy_encoding):
            return result
        labels = (spec.label for spec in result.specs if spec.label and not spec.label.isascii())
        match = _NON_ASCII_TEXT.search(self.text)
        example = next(labels, match[0] if match else "")
        note = (
            f"{self.path} was read as {encoding}, which gives “{example}”. "
            "If that is garbled, give the encoding with --encoding, or save the file as UTF-8."
        )
        return replace(result, encoding=encoding, notes=(note, *result.notes))
