"""Creation, completion and deletion of stored scans."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from earmark.core.annotation import Event
from earmark.core.files import write_atomically
from earmark.data.corpus import CorpusStore
from earmark.data.recordings import read_recording_hashes
from earmark.data.scans import ScannedFile, ScanSettings, get_scan, read_upload_hashes
from earmark.data.sql import Database, allocate_ids, fetch_column, insert_rows

_CHILD_TABLES = ("scanned_files", "detections", "detection_reviews", "detection_samples")


def _serialize_file(scan_id: int, file: ScannedFile) -> dict[str, Any]:
    return {
        "scan": scan_id,
        "id": file.id,
        "name": file.name,
        "path": file.path and file.path.as_uri(),  # Unlike a path, a URI is always valid Unicode.
        "sha256": file.sha256,
        "size": file.size_bytes,
        "modified_ns": file.modified_ns,
        "seconds": file.duration_s,
        "rate_hz": file.rate_hz,
        "error": file.error,
        "notes_json": json.dumps(file.notes),
    }


def store_upload(corpus: CorpusStore, content: bytes) -> str:
    """Write an upload, and return its SHA-256. Hold the corpus lock until a scan refers to it."""
    sha256 = hashlib.sha256(content).hexdigest()
    with write_atomically(corpus.audio_directory / sha256) as file:
        file.write(content)
    return sha256


def insert_scan(corpus: CorpusStore, settings: ScanSettings, files: Sequence[ScannedFile]) -> int:
    """Store an unfinished scan of `files`, and return its ID."""
    with corpus.open_transaction() as db:
        scan_id = allocate_ids(db, "scan")[0]
        row = {
            "id": scan_id,
            "token": uuid.uuid4().hex,
            "kind": settings.kind,
            "run": settings.run_id,
            "model_sha256": settings.model_sha256,
            "title": settings.title,
            "aim": settings.aim,
            "summary": "",
            "owner": settings.owner,
            "created_s": time.time(),
            "finished": False,
        }
        insert_rows(db, "scans", [row])
        insert_rows(db, "scanned_files", [_serialize_file(scan_id, file) for file in files])
    return scan_id


def _copy_earlier_reviews(db: Database, scan_id: int) -> None:
    """Give each detection the review of the same audio, interval and label in the latest scan that has one."""
    sql = """
        INSERT INTO detection_reviews BY NAME
        WITH located AS (
            SELECT detections.*, sha256 FROM detections
            JOIN scanned_files ON detections.scan = scanned_files.scan AND file = scanned_files.id)
        SELECT DISTINCT ON (new.id) new.scan, new.id AS detection, review.label, clip_id, annotator
        FROM detection_reviews review
        JOIN located old ON old.scan = review.scan AND old.id = review.detection
        JOIN located new ON new.sha256 = old.sha256 AND new.start = old.start AND new."end" = old."end"
            AND new.label = old.label
        WHERE new.scan = ? ORDER BY new.id, old.scan DESC"""
    db.execute(sql, [scan_id])


def finish_scan(
    corpus: CorpusStore, scan_id: int, results: Iterable[tuple[ScannedFile, Sequence[Event]]], summary: str
) -> None:
    """Store each file of a scan with its detections. A file that was erased meanwhile is left out."""
    with corpus.acquire_lock():
        with corpus.open_transaction() as db:
            upload_hashes = read_upload_hashes(db)
            sql = "UPDATE scans SET finished = true, summary = ? WHERE id = ? AND NOT finished RETURNING id"
            if not fetch_column(db, sql, [summary, scan_id]):
                return
            file_ids = set(
                fetch_column(db, "DELETE FROM scanned_files WHERE scan = ? RETURNING id", [scan_id])
            )
            results = [(file, events) for file, events in results if file.id in file_ids]
            insert_rows(db, "scanned_files", [_serialize_file(scan_id, file) for file, _ in results])
            records = sorted(
                (file.id, event.start, event.end, event.label, event.confidence)
                for file, events in results
                for event in events
            )
            columns = ("scan", "id", "file", "start", "end", "label", "confidence")
            rows = [
                dict(zip(columns, (scan_id, index, *record), strict=True))
                for index, record in enumerate(records)
            ]
            insert_rows(db, "detections", rows)
            _copy_earlier_reviews(db, scan_id)
        _remove_unused_uploads(corpus, upload_hashes)


def _remove_unused_uploads(corpus: CorpusStore, hashes: set[str]) -> None:
    """Remove the files of those `hashes` that neither a scan nor a recording uses. Requires the corpus lock."""
    if hashes:
        with corpus.open_database() as db:
            unused_hashes = hashes.difference(read_upload_hashes(db), read_recording_hashes(db))
        for sha256 in unused_hashes:
            (corpus.audio_directory / sha256).unlink(missing_ok=True)


def delete_scan_rows(db: Database, scan_id: int) -> None:
    """Delete a scan with its files, detections, reviews and samples."""
    db.execute("DELETE FROM scans WHERE id = ?", [scan_id])
    for table in _CHILD_TABLES:
        db.execute(f"DELETE FROM {table} WHERE scan = ?", [scan_id])


def delete_scan(corpus: CorpusStore, scan_id: int) -> None:
    """Delete a scan and the uploads that only it uses. Local files, and clips that were added from it, stay."""
    with corpus.acquire_lock():
        get_scan(corpus, scan_id)
        with corpus.open_transaction() as db:
            upload_hashes = read_upload_hashes(db)
            delete_scan_rows(db, scan_id)
        _remove_unused_uploads(corpus, upload_hashes)
