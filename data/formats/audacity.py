"""Reader and writer of Audacity label files."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from earmark.core.annotation import Event
from earmark.core.errors import ParseError
from earmark.core.text import format_count, normalize_label
from earmark.data.formats.annotation_records import RecordingAnnotations, format_decimal
from earmark.data.formats.clip_spec import ClipSpec, parse_confidence, parse_number
from earmark.data.formats.csv_writer import escape_formula, unescape_formula
from earmark.data.formats.headings import normalize_heading
from earmark.data.formats.reader import Document, ReaderResult
from earmark.data.formats.time_columns import has_time_headings

_NUMBER = r"\"?([-+\N{MINUS SIGN}]?(?:\d++(?:\.\d*+|,\d++)?|[.,]\d++)(?:[eE][-+]?\d{1,2})?)\"?"
_LABEL_LINE = re.compile(rf"{_NUMBER}\s++{_NUMBER}(?: *+\t(.*)| ++([^\t]*+))?")
_FREQUENCY_LINE = re.compile(rf"\"?\\\"?\s++{_NUMBER}\s++{_NUMBER}")
_NUMBER_PREFIX = re.compile(r"(?:^|\t)[\" ]*+-?\.?\d")
_QUOTED_LABEL = re.compile(r'"((?:[^"]|"")*+)"')
_UNCONFIRMED_FIELD = "unconfirmed"  # In place of a confidence that is unknown.
_UNDEFINED_FREQUENCY = -1.0
_MALFORMED_REASON = "is not an Audacity label: start, end and text, between tabs"


def _parse_label_line(match: re.Match[str], path: PurePath, line_number: int) -> ClipSpec:
    start_s = parse_number(match[1])
    end_s = parse_number(match[2])
    if start_s is None or end_s is None:
        raise ParseError(_MALFORMED_REASON, path, line_number)
    text = (match[3] or match[4] or "").strip()
    label, _, last_field = text.rpartition("\t")  # BirdNET appends its confidence as a fourth field.
    confidence = parse_confidence(last_field) if label else None
    is_confirmed = confidence is None and not (label and last_field == _UNCONFIRMED_FIELD)
    label = text if is_confirmed else label
    if quoted_match := _QUOTED_LABEL.fullmatch(label):  # A spreadsheet saved the file.
        label = quoted_match[1].replace('""', '"')
    return ClipSpec(
        label=normalize_label(unescape_formula(label)),
        start=max(0.0, start_s),  # A label can start before a track that was shifted.
        end=end_s,
        confirmed=is_confirmed,
        confidence=confidence,
    )


def _set_frequencies(spec: ClipSpec, match: re.Match[str]) -> None:
    """Set the band of `spec`. Audacity writes -1 for an edge that is undefined."""
    low_hz, high_hz = (None if text.startswith("-") else parse_number(text) for text in match.groups())
    spec.low_hz = low_hz
    spec.high_hz = high_hz


def _is_table_header(line: str, document: Document) -> bool:
    return has_time_headings(map(normalize_heading, line.split("\t")), document.columns)


def read_audacity(document: Document) -> ReaderResult | None:
    """Return a spec for each label, or None if no line is a label or a header precedes the first."""
    lines = [line.strip() for line in document.text.split("\n")]
    first_index = next((index for index, line in enumerate(lines) if _LABEL_LINE.fullmatch(line)), None)
    if first_index is None or any(_is_table_header(line, document) for line in lines[:first_index]):
        return None
    if document.file.suffix in (".csv", ".tsv") and any(lines[:first_index]):  # The header of another table.
        return None
    specs: list[ClipSpec] = []
    for line_number, line in enumerate(lines, start=1):
        if match := _LABEL_LINE.fullmatch(line):
            specs.append(_parse_label_line(match, document.path, line_number))
        elif specs and (match := _FREQUENCY_LINE.fullmatch(line)):
            _set_frequencies(specs[-1], match)
        elif line.strip('",; \t')[:1] not in ("", "\\") and (specs or _NUMBER_PREFIX.search(line)):
            # Only a title can precede the labels.
            raise ParseError(_MALFORMED_REASON, document.path, line_number)
    usable_specs = [spec for spec in specs if spec.end is not None and spec.end >= 0]
    if len(usable_specs) == len(specs):
        return ReaderResult(specs=specs)
    count = format_count(len(specs) - len(usable_specs), "label")
    note = f"{document.path} has {count} before the start of the recording, left out."
    return ReaderResult(specs=usable_specs, notes=(note,))


def format_audacity(events: Iterable[Event]) -> str:
    """Return the events of one recording as an Audacity label file."""
    lines = []
    for event in events:
        label = escape_formula(" ".join(event.label.split()))  # The format can't quote a tab or a newline.
        lines.append(f"{event.start:.6f}\t{event.end:.6f}\t{label}\n")
    return "".join(lines)


def format_audacity_annotations(recording: RecordingAnnotations) -> str:
    """Return a label file with frequency rows. An unconfirmed label has its confidence as a fourth field."""
    lines = []
    for record in recording.records:
        label = escape_formula(record.label)
        if _QUOTED_LABEL.fullmatch(label):
            label = '"{}"'.format(label.replace('"', '""'))
        fields = [format_decimal(record.start), format_decimal(record.end), label]
        if not record.confirmed:
            fields.append(
                _UNCONFIRMED_FIELD if record.confidence is None else format_decimal(record.confidence)
            )
        lines.append(fields)
        edges_hz = (record.low_hz, record.high_hz)
        if edges_hz != (None, None):
            lines.append(
                ["\\", *(format_decimal(_UNDEFINED_FREQUENCY if hz is None else hz) for hz in edges_hz)]
            )
    return "".join("\t".join(fields) + "\n" for fields in lines)
