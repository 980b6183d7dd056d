"""The manifest of an annotation export, which holds what the annotation files can't express.

The annotation files stay authoritative. A manifest only completes the rows whose times and label are unchanged,
so that edits made in another program survive an import.
"""

import json
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from earmark.core.errors import ParseError
from earmark.core.opinions import Coverage, Opinion
from earmark.core.text import normalize_label
from earmark.data.formats.annotation_records import AnnotationRecord, RecordingAnnotations
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.label_columns import SPREADSHEET_ERRORS
from earmark.data.formats.sources import SourceFile

MANIFEST_NAME = "earmark-export.json"
_FORMAT_VERSION = 1


def _serialize_record(record: AnnotationRecord) -> dict[str, Any]:
    defaults = AnnotationRecord._field_defaults
    fields = {name: value for name, value in record._asdict().items() if value != defaults.get(name)}
    return fields | ({"opinions": list(map(Opinion.to_dict, record.opinions))} if record.opinions else {})


def format_manifest(recordings: Iterable[RecordingAnnotations]) -> str:
    """Return the manifest of `recordings` as JSON."""
    entries = [
        {
            "file": str(recording.path),
            "seconds": recording.duration_s,
            "rate_hz": recording.rate_hz,
            "complete": recording.complete_intervals,
            "group": recording.group,
            "source_recording": recording.source_recording_sha256,
            "synthetic": recording.synthetic,
            "annotations": list(map(_serialize_record, recording.records)),
            "unlabeled": list(map(_serialize_record, recording.unlabeled_records)),
            "annotators": dict(recording.coverages),
        }
        for recording in recordings
    ]
    return json.dumps({"format": _FORMAT_VERSION, "recordings": entries}, ensure_ascii=False) + "\n"


def _parse_number(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)


def _parse_optional[T](parse_value: Callable[[Any], T], value: Any) -> T | None:
    return None if value is None else parse_value(value)


def _deserialize_record(entry: Mapping[str, Any]) -> AnnotationRecord:
    channel = _parse_optional(int, entry.get("channel"))
    if channel is not None and channel < 0:
        raise ValueError(channel)
    return AnnotationRecord(
        start=_parse_number(entry["start"]),
        end=_parse_number(entry["end"]),
        label=normalize_label(entry["label"]) or "",
        low_hz=_parse_optional(_parse_number, entry.get("low_hz")),
        high_hz=_parse_optional(_parse_number, entry.get("high_hz")),
        channel=channel,
        annotator=normalize_label(entry.get("annotator")),
        group=normalize_label(entry.get("group")),
        confirmed=bool(entry.get("confirmed", True)),
        confidence=_parse_optional(_parse_number, entry.get("confidence")),
        has_times=bool(entry.get("has_times", True)),
        opinions=tuple(map(Opinion.from_dict, entry.get("opinions", ()))),
    )


def _parse_intervals(values: Iterable[Any]) -> tuple[tuple[float, float], ...]:
    return tuple((_parse_number(start), _parse_number(end)) for start, end in values)


def _deserialize_recording(entry: Mapping[str, Any]) -> RecordingAnnotations:
    return RecordingAnnotations(
        path=PurePosixPath(entry["file"]),
        duration_s=_parse_number(entry["seconds"]),
        rate_hz=int(entry["rate_hz"]),
        records=list(map(_deserialize_record, entry["annotations"])),
        complete_intervals=_parse_intervals(entry["complete"]),
        group=normalize_label(entry["group"]),
        source_recording_sha256=normalize_label(entry["source_recording"]),
        synthetic=bool(entry["synthetic"]),
        unlabeled_records=list(map(_deserialize_record, entry.get("unlabeled", ()))),
        coverages={
            normalize_label(name) or "": Coverage(_parse_intervals(intervals), bool(is_stated))
            for name, (intervals, is_stated) in entry.get("annotators", {}).items()
        },
    )


def read_manifest(file: SourceFile) -> list[RecordingAnnotations]:
    """Return the recordings of a manifest, or raise `ParseError` if it is malformed or of another version."""
    try:
        manifest = json.loads(file.read_table_bytes())
        if manifest["format"] != _FORMAT_VERSION:
            raise ParseError(f"its format must be {_FORMAT_VERSION}; update Earmark", file.path)
        return list(map(_deserialize_recording, manifest["recordings"]))
    except ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError:
        raise ParseError("it is damaged; export again", file.path) from None


def _compute_key(start_s: float | None, end_s: float | None, label: str | None) -> tuple[object, ...]:
    """Round to milliseconds, since other programs save fewer digits."""
    # A table's reader takes a label such as #N/A for a failed formula, and leaves it blank.
    return round(start_s or 0, 3), round(end_s or 0, 3), None if label in SPREADSHEET_ERRORS else label


def _complete_spec(spec: ClipSpec, record: AnnotationRecord, rate_hz: int) -> None:
    spec.label = record.label
    # Raven has no notation for all frequencies or all channels, so it was given the widest band and channel 1.
    if spec.low_hz is None or (spec.low_hz == 0 and record.low_hz is None):
        spec.low_hz = record.low_hz
    if spec.high_hz is None or (spec.high_hz == rate_hz / 2 and record.high_hz is None):
        spec.high_hz = record.high_hz
    spec.channel = spec.channel or record.channel
    spec.annotator = spec.annotator or record.annotator
    spec.group = spec.group or record.group
    # A frequency range that was edited in the annotation file replaces that of the boxes behind it.
    old_values = (record.label, record.low_hz, record.high_hz)
    spec.opinions = tuple(
        opinion._replace(
            boxes=tuple(
                box._replace(low_hz=spec.low_hz, high_hz=spec.high_hz) if box[2:5] == old_values else box
                for box in opinion.boxes
            )
        )
        for opinion in record.opinions
    )
    if spec.confidence is None:
        spec.confidence = record.confidence


def apply_recording_fields(spec: ClipSpec, recording: RecordingAnnotations) -> None:
    """Set the fields of `spec` that describe its whole recording."""
    spec.group = spec.group or recording.group
    spec.source_recording_sha256 = recording.source_recording_sha256
    spec.synthetic = recording.synthetic
    spec.complete_intervals = tuple(recording.complete_intervals)
    spec.coverages = recording.coverages


def apply_manifest(specs: list[ClipSpec], recording: RecordingAnnotations) -> None:
    """Complete in place the `specs` that an annotation file gives for `recording`, and add its unlabeled clips."""
    records_by_key: dict[tuple[object, ...], deque[AnnotationRecord]] = defaultdict(deque)
    for record in recording.records:
        records_by_key[_compute_key(record.start, record.end, record.label)].append(record)
    untimed_count = 0
    for spec in specs:
        if records := records_by_key.get(_compute_key(spec.start, spec.end, spec.label)):
            record = records.popleft()
            _complete_spec(spec, record, recording.rate_hz)
            untimed_count += not record.has_times
        apply_recording_fields(spec, recording)
    for record in recording.unlabeled_records:
        spec = ClipSpec(
            start=record.start,
            end=record.end,
            channel=record.channel,
            group=record.group,
            opinions=record.opinions,
        )
        apply_recording_fields(spec, recording)
        specs.append(spec)
        untimed_count += not record.has_times
    # Beside intervals, an import would take a spec without times for their default, and not for a clip.
    if untimed_count == len(specs):
        for spec in specs:
            spec.start = None
            spec.end = None
