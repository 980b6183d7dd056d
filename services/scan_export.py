"""Export of scan detections as JSON records, CSV, Audacity labels and Raven selection tables."""

from collections.abc import Sequence
from typing import Any

from earmark.core.audio.decoding import stream_audio
from earmark.core.detection.events import build_event_record
from earmark.core.errors import EarmarkError
from earmark.data.formats.audacity import format_audacity
from earmark.data.formats.csv_writer import format_records_csv
from earmark.data.formats.raven import RecordingEvents, format_raven
from earmark.services.scanning import ScanResult

_CSV_COLUMNS = ("file", "start", "end", "label", "confidence")


def build_detection_records(scans: Sequence[ScanResult]) -> list[dict[str, Any]]:
    """Return the objects that `earmark scan --json` prints. Times are seconds from the start of each file."""
    return [
        {"file": str(scan.path)} | build_event_record(event) for scan in scans for event in scan.detections
    ]


def _build_recording_events(scan: ScanResult) -> RecordingEvents:
    detections = scan.detections
    rate_hz = next(stream_audio(scan.path)).rate_hz if detections else 0  # A skipped file can't be opened.
    return RecordingEvents(
        name=scan.path.name,
        path=str(scan.path.resolve()),
        duration_s=scan.duration_s,
        rate_hz=rate_hz,
        events=detections,
    )


def format_detections(scans: Sequence[ScanResult], output_format: str) -> str:
    """Return the detections as "csv", "raven" (the files as one sequence) or "audacity" (one file only)."""
    match output_format:
        case "csv":
            return format_records_csv(build_detection_records(scans), _CSV_COLUMNS)
        case "raven":
            return format_raven(map(_build_recording_events, scans))
        case "audacity" if len(scans) == 1:
            return format_audacity(scans[0].detections)
        case "audacity":
            raise EarmarkError(
                f"An Audacity label file describes one recording; got {len(scans):,}. "
                "Scan one, or choose raven or csv."
            )
    raise EarmarkError(f"output_format must be csv, raven or audacity; got {output_format!r}.")
