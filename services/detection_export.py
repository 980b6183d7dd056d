"""The detections of a stored scan, as the content of an annotation export."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from earmark.core.audio.decoding import decode_intervals
from earmark.core.detection.review import DetectionTable
from earmark.core.dsp.event_band import estimate_event_band
from earmark.core.errors import EarmarkError
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.detections import load_detections
from earmark.data.formats.annotation_records import AnnotationRecord, RecordingAnnotations
from earmark.data.scanned_audio import locate_audio
from earmark.data.scans import get_scan, list_scanned_files
from earmark.services.annotation_export import AnnotationFormat, ExportedRecording, assign_export_paths

_CONTEXT_S = 0.5
_MAX_MEASURED_S = 30


def _build_records(table: DetectionTable, indices: Sequence[int]) -> list[AnnotationRecord]:
    columns = (table.starts, table.ends, table.corrected_indices, table.is_confirmed, table.confidences)
    rows = zip(*(column[indices].tolist() for column in columns), strict=True)
    return [
        # A similarity can exceed 1 by rounding, and would then not be read as a confidence.
        AnnotationRecord(
            start, end, table.labels[index], confirmed=is_confirmed, confidence=min(confidence, 1.0)
        )
        for start, end, index, is_confirmed, confidence in rows
    ]


def _add_bands(
    path: Path, records: Sequence[AnnotationRecord], callback: ProgressCallback
) -> list[AnnotationRecord]:
    """Return `records`, each with the band that is measured in the audio at `path`."""
    ends_s = [min(record.end, record.start + _MAX_MEASURED_S) for record in records]
    intervals = [
        (max(0.0, record.start - _CONTEXT_S), end_s + _CONTEXT_S)
        for record, end_s in zip(records, ends_s, strict=True)
    ]
    measured_records: list[AnnotationRecord] = []
    for record, end_s, (offset_s, _), waveform in zip(
        records, ends_s, intervals, decode_intervals(path, intervals), strict=True
    ):
        callback.report_progress("Measuring frequency ranges", len(measured_records), len(records))
        band = estimate_event_band(waveform, record.start - offset_s, end_s - offset_s)
        measured_records.append(record._replace(low_hz=band[0], high_hz=band[1]) if band else record)
    return measured_records


def collect_detections(
    corpus: CorpusStore,
    scan_id: int,
    output_format: AnnotationFormat,
    callback: ProgressCallback = NULL_CALLBACK,
) -> list[ExportedRecording]:
    """Return each file of a scan that has detections, without false alarms and with corrected labels.

    Only a reviewed detection is confirmed, and no interval is complete. Raven requires a frequency range, so for
    that format it is measured in the audio.
    """
    with corpus.open_database():
        get_scan(corpus, scan_id)
        table = load_detections(corpus, scan_id)
        files = list_scanned_files(corpus, scan_id)
    files_by_id = {file.id: file for file in files}
    paths_by_id = dict(zip(files_by_id, assign_export_paths([file.name for file in files]), strict=True))
    file_ids = table.file_ids.tolist()
    recordings = []
    for file_id, indices in groupby(np.flatnonzero(~table.is_false_alarm).tolist(), file_ids.__getitem__):
        file = files_by_id[file_id]
        audio_path = locate_audio(corpus, file)
        records = _build_records(table, list(indices))
        if output_format == AnnotationFormat.RAVEN and audio_path:
            records = _add_bands(audio_path, records, callback)
        annotations = RecordingAnnotations(
            path=paths_by_id[file_id], duration_s=file.duration_s, rate_hz=file.rate_hz, records=records
        )
        recordings.append(ExportedRecording(annotations, audio_path, str(file.sha256)))
    if not recordings:
        raise EarmarkError(f"Scan {scan_id} has no detections to export.")
    return recordings
