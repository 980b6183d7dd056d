"""The content of an annotation export, from which every format is written."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePosixPath
from typing import NamedTuple

from earmark.core.intervals import Interval
from earmark.core.opinions import Coverage, Opinion
from earmark.data.formats.csv_writer import format_csv


class AnnotationRecord(NamedTuple):
    """One label of one interval. The fields are those of `ClipSpec`.

    Attributes:
        has_times: False if the label describes the whole recording, and does not locate an event.
    """

    start: float
    end: float
    label: str
    low_hz: float | None = None
    high_hz: float | None = None
    channel: int | None = None
    annotator: str | None = None
    group: str | None = None
    confirmed: bool = True
    confidence: float | None = None
    has_times: bool = True
    opinions: tuple[Opinion, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RecordingAnnotations:
    """A recording of an export.

    Attributes:
        path: The path of its audio, relative to the root of the export.
        rate_hz: The sample rate; 0 if it is unknown, in which case `records` is empty.
        records: Sorted by start.
        complete_intervals: The intervals in which every event is in `records`.
        group: The group of all its records, if they have the same.
        unlabeled_records: The clips that have opinions but no label, such as ties. Only the manifest lists them.
        coverages: What each annotator has completed.
    """

    path: PurePosixPath
    duration_s: float
    rate_hz: int
    records: Sequence[AnnotationRecord]
    complete_intervals: Sequence[Interval] = ()
    group: str | None = None
    source_recording_sha256: str | None = None
    synthetic: bool = False
    unlabeled_records: Sequence[AnnotationRecord] = ()
    coverages: Mapping[str, Coverage] = frozendict()


def format_decimal(number: float) -> str:
    """Return the shortest text that parses to `number` again, without an exponent."""
    text = repr(number)
    return format(Decimal(text), "f") if "e" in text else text


def has_model_output(records: Iterable[AnnotationRecord]) -> bool:
    """Return whether a model proposed any of `records`, so that a table needs columns to say which."""
    return any(not record.confirmed or record.confidence is not None for record in records)


def format_model_cells(record: AnnotationRecord) -> list[str]:
    """Return the confidence of `record`, and whether a person confirmed it."""
    confidence = "" if record.confidence is None else format_decimal(record.confidence)
    return [confidence, str(record.confirmed).lower()]


def format_annotation_csv(recordings: Sequence[RecordingAnnotations]) -> str:
    """Return one table for all `recordings`. One without records has a row with only its name."""
    headings = ["file", "start", "end", "label", "low_hz", "high_hz", "channel", "annotator", "group"]
    has_model_columns = any(has_model_output(recording.records) for recording in recordings)
    if has_model_columns:
        headings += ["confidence", "label_confirmed"]
    rows: list[list[object]] = []
    for recording in recordings:
        name = str(recording.path)
        if not recording.records:
            rows.append([name, *[None] * (len(headings) - 1)])
        for record in recording.records:
            channel_number = None if record.channel is None else record.channel + 1
            row: list[object] = [name, format_decimal(record.start), format_decimal(record.end), record.label]
            row += [record.low_hz, record.high_hz, channel_number, record.annotator, record.group]
            rows.append([*row, *format_model_cells(record)] if has_model_columns else row)
    return format_csv(headings, rows)
