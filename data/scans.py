"""Stored scans and their files.

A scan refers to a local file where it lies. An upload has no other location, so it is stored in the audio
directory under its SHA-256, without becoming a recording of the corpus.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any

from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.sql import Database, fetch_column


class ScanKind(StrEnum):
    """What found the detections. The confidences of `EXAMPLE` are similarities, and not probabilities."""

    DETECTOR = auto()
    CLASSIFIER = auto()
    EXAMPLE = auto()


@dataclass(frozen=True, kw_only=True)
class ScanSettings:
    """How a scan was made. It stays valid when its run is renamed or deleted.

    Attributes:
        run_id: None if the model came from a file, or if there is none.
        model_sha256: The hash of the model file, which covers its thresholds, or of the example.
        title: The name of the model or the example.
        aim: The threshold or the target that was applied, as a phrase.
        owner: The ID of the browser that started the scan; None for a command.
    """

    kind: ScanKind
    run_id: int | None = None
    model_sha256: str
    title: str
    aim: str = ""
    owner: str | None = None


@dataclass(frozen=True, kw_only=True)
class ScannedFile:
    """A file of a scan.

    Attributes:
        name: A relative path that is unique in the scan, and reveals no directory above the scanned ones.
        path: The absolute path of a local file; None for an upload.
        sha256: None for a local file until it is scanned, and for any file that was skipped.
        modified_ns: The modification time of a local file when it was scanned.
        error: Why the file was skipped, as a lower-case clause, or "". `notes` are as in `ScanResult`.
    """

    id: int
    name: str
    path: Path | None = None
    sha256: str | None = None
    size_bytes: int = 0
    modified_ns: int = 0
    duration_s: float = 0.0
    rate_hz: int = 0
    error: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Scan:
    """A stored scan.

    Attributes:
        token: Identifies the scan in a browser. Unlike `id`, it is not reused after a restore.
        summary: Sentences on what the model rejected.
        created_s: Seconds since 1970.
        is_finished: False while it runs and after it was interrupted. It then has no detections.
        duration_s: The total of its files.
    """

    id: int
    token: str
    settings: ScanSettings
    summary: str
    created_s: float
    is_finished: bool
    first_file_name: str
    file_count: int
    duration_s: float
    detection_count: int
    reviewed_count: int


def read_scanned_files(
    db: Database, condition: str, parameters: Sequence[Any] = ()
) -> list[tuple[int, ScannedFile]]:
    """Return the scan ID and the file of each row of `scanned_files` that satisfies the SQL `condition`."""
    sql = (
        "SELECT scan, id, name, path, sha256, size, modified_ns, seconds, rate_hz, error, notes_json "
        f"FROM scanned_files WHERE {condition} ORDER BY scan, id"
    )
    files = []
    for row in db.execute(sql, parameters).fetchall():
        (
            scan_id,
            file_id,
            name,
            uri,
            sha256,
            size_bytes,
            modified_ns,
            duration_s,
            rate_hz,
            error,
            notes_json,
        ) = row
        file = ScannedFile(
            id=file_id,
            name=name,
            path=_parse_uri(uri),
            sha256=sha256,
            size_bytes=size_bytes,
            modified_ns=modified_ns,
            duration_s=duration_s,
            rate_hz=rate_hz,
            error=error,
            notes=tuple(json.loads(notes_json)),
        )
        files.append((scan_id, file))
    return files


@lru_cache(1 << 16)  # Each review invalidates the revision cache, and parsing is most of a reload.
def _parse_uri(uri: str | None) -> Path | None:
    try:
        return None if uri is None else Path.from_uri(uri)
    except ValueError:  # The path of another operating system.
        return Path(uri or "")


@cache_per_revision
def list_scanned_files(corpus: CorpusStore, scan_id: int) -> list[ScannedFile]:
    """Return the files of a scan, sorted by ID."""
    with corpus.open_database() as db:
        return [file for _, file in read_scanned_files(db, "scan = ?", [scan_id])]


@cache_per_revision
def list_scans(corpus: CorpusStore) -> list[Scan]:
    """Return all scans, newest first."""
    sql = """
        SELECT id, token, kind, run, model_sha256, title, aim, owner, summary, created_s, finished, first_name,
            file_count, seconds, coalesce(detection_count, 0), coalesce(reviewed_count, 0)
        FROM scans
        JOIN (SELECT scan AS id, arg_min(name, scanned_files.id) AS first_name, count(*) AS file_count,
            sum(seconds) AS seconds FROM scanned_files GROUP BY scan) USING (id)
        LEFT JOIN (SELECT scan AS id, count(*) AS detection_count FROM detections GROUP BY scan) USING (id)
        LEFT JOIN (SELECT scan AS id, count(*) AS reviewed_count FROM detection_reviews GROUP BY scan) USING (id)
        ORDER BY id DESC"""
    scans = []
    for scan_id, token, kind, run_id, model_sha256, title, aim, owner, *values in corpus.fetch_rows(sql):
        summary, created_s, is_finished, first_file_name, file_count, duration_s, *counts = values
        settings = ScanSettings(
            kind=ScanKind(kind), run_id=run_id, model_sha256=model_sha256, title=title, aim=aim, owner=owner
        )
        scan = Scan(
            id=scan_id,
            token=token,
            settings=settings,
            summary=summary,
            created_s=created_s,
            is_finished=is_finished,
            first_file_name=first_file_name,
            file_count=file_count,
            duration_s=duration_s,
            detection_count=counts[0],
            reviewed_count=counts[1],
        )
        scans.append(scan)
    return scans


def get_scan(corpus: CorpusStore, scan_id: int) -> Scan:
    """Return a scan, or raise `EarmarkError` if it does not exist."""
    scan = next((scan for scan in list_scans(corpus) if scan.id == scan_id), None)
    if scan is None:
        raise EarmarkError(f"There is no scan {scan_id}. `earmark scans` lists the scans.")
    return scan


def read_upload_hashes(db: Database) -> set[str]:
    """Return the SHA-256 of every upload that a scan refers to."""
    return set(fetch_column(db, "SELECT sha256 FROM scanned_files WHERE path IS NULL AND sha256 IS NOT NULL"))
