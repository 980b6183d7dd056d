"""Results and checkpoints of scans, so that an interrupted scan resumes where it stopped."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from earmark.core.annotation import Event
from earmark.core.files import write_atomically

# Increment this when decoding, segmentation, event merging or the stored keys change.
SCAN_CACHE_VERSION = 5
_ATTRIBUTE_BY_EVENT_KEY = frozendict(
    start="start",
    end="end",
    label="label",
    confidence="confidence",
    accepted="accepted",
    familiar="familiar",
)


class CachedScan(NamedTuple):
    """The duration of a scanned file in seconds, and its events, rejected ones included.

    Attributes:
        resume_position: None for a completed scan. For a checkpoint, that of its last `StreamUpdate`.
        notes: Lower-case clauses on damage to the file.
    """

    duration_s: float
    events: tuple[Event, ...]
    resume_position: int | None = None
    notes: tuple[str, ...] = ()


def compute_scan_key(model_sha256: str, path: Path) -> str:
    """Return a key that changes with the model, its threshold, `SCAN_CACHE_VERSION` and the file at `path`.

    Raises:
        OSError: If `path` is not accessible.
    """
    status = path.stat()
    inputs = [SCAN_CACHE_VERSION, model_sha256, str(path.resolve()), status.st_size, status.st_mtime_ns]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _get_entry_path(cache_directory: Path, key: str) -> Path:
    return cache_directory / "scans" / f"{key}.json"


def load_scan(cache_directory: Path, key: str) -> CachedScan | None:
    """Return the scan that is stored under `key`, or None if it is missing or damaged."""
    try:
        entry = json.loads(_get_entry_path(cache_directory, key).read_bytes())
        events = tuple(
            Event(**{attribute: record[name] for name, attribute in _ATTRIBUTE_BY_EVENT_KEY.items()})
            for record in entry["events"]
        )
        return CachedScan(entry["duration_s"], events, entry["resume_position"], tuple(entry["notes"]))
    except OSError, ValueError, TypeError, KeyError:
        return None


def save_scan(cache_directory: Path, key: str, scan: CachedScan) -> None:
    """Store `scan` under `key`. A failed write is ignored, since it costs only a cache miss."""
    records = [
        {name: getattr(event, attribute) for name, attribute in _ATTRIBUTE_BY_EVENT_KEY.items()}
        for event in scan.events
    ]
    entry = {
        "duration_s": scan.duration_s,
        "events": records,
        "resume_position": scan.resume_position,
        "notes": scan.notes,
    }
    path = _get_entry_path(cache_directory, key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as file:
            file.write(json.dumps(entry).encode())
