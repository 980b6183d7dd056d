"""Stored scans with given detections, which need no model."""

import io

import numpy as np
from scipy.io import wavfile

from earmark.data.detections import load_detections
from earmark.data.scans import ScanKind, ScanSettings, list_scanned_files
from earmark.services.scanning import ScanResult
from earmark.services.stored_scans import create_scan, get_input_path, save_scan_results

SETTINGS = ScanSettings(kind=ScanKind.DETECTOR, model_sha256="0", title="Test model", aim="threshold 0.1")


def make_noise_bytes(seed, channel_count=1):
    """Return a WAV file of exactly 3 s at 8 kHz."""
    buffer = io.BytesIO()
    wavfile.write(
        buffer, 8000, np.random.default_rng(seed).integers(-3000, 3000, (24_000, channel_count), np.int16)
    )
    return buffer.getvalue()


def store_scan(corpus, events_by_file, paths=(), uploads=frozendict(), duration_s=3.0):
    """Store a scan of `paths` and then `uploads`, with one list of events for each, and return its ID."""
    scan_id = create_scan(corpus, SETTINGS, paths, uploads)
    files = list_scanned_files(corpus, scan_id)
    results = [
        ScanResult(get_input_path(corpus, file), duration_s, tuple(events))
        for file, events in zip(files, events_by_file, strict=True)
    ]
    save_scan_results(corpus, scan_id, files, results)
    return scan_id


def list_reviewed_labels(corpus, scan_id):
    """Return the person's label of each detection, or None."""
    table = load_detections(corpus, scan_id)
    return [table.labels[index] if index >= 0 else None for index in table.reviewed_indices]
