"""Scans whose results are stored in the corpus, where they can be reviewed."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from earmark.core.audio.decoding import stream_audio
from earmark.core.errors import DecodeError, EarmarkError
from earmark.core.files import compute_sha256
from earmark.core.inference.model import AnyModel
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore
from earmark.data.formats.sources import normalize_path
from earmark.data.scan_edits import finish_scan, insert_scan, store_upload
from earmark.data.scans import Scan, ScanKind, ScannedFile, ScanSettings, list_scanned_files, list_scans
from earmark.services.prediction import describe_read_error
from earmark.services.scanning import ScanResult, compute_model_hash


def _sanitize_name(name: str) -> str:
    """Return `name` without control characters, and without the bytes of a file name that are not Unicode."""
    return normalize_label(name.encode(errors="replace").decode()) or ""


def build_model_settings(
    model: AnyModel, title: str, aim: str = "", *, run_id: int | None = None, owner: str | None = None
) -> ScanSettings:
    """Return the settings of a scan with `model`. `aim` defaults to its threshold."""
    thresholds = (
        [model.detector.threshold] if model.detector else model.require_classifier().thresholds.by_label
    )
    threshold_text = (
        f"threshold {thresholds[0]:.3g}" if len(set(thresholds)) == 1 else "a threshold for each label"
    )
    return ScanSettings(
        kind=ScanKind.DETECTOR if model.detector else ScanKind.CLASSIFIER,
        run_id=run_id,
        model_sha256=compute_model_hash(model),
        title=_sanitize_name(title),
        aim=f"{aim}, {threshold_text}" if aim else threshold_text,
        owner=owner,
    )


def build_example_settings(name: str, content: bytes, owner: str | None = None) -> ScanSettings:
    """Return the settings of a search for the example in a file with `name` and `content`."""
    return ScanSettings(
        kind=ScanKind.EXAMPLE,
        model_sha256=hashlib.sha256(content).hexdigest(),
        title=f"Sounds like {_sanitize_name(name)}",
        owner=owner,
    )


def _compute_relative_names(paths: Sequence[Path]) -> list[str]:
    """Return the absolute `paths` relative to the deepest directory that holds them all."""
    try:
        root = Path(os.path.commonpath([path.parent for path in paths]))
    except ValueError:  # There are no paths, or they are on several drives.
        return [path.name for path in paths]
    return [path.relative_to(root).as_posix() for path in paths]


def _build_files(names: Sequence[str], files: Sequence[ScannedFile]) -> list[ScannedFile]:
    """Return `files` with consecutive IDs and with `names`, made printable and unique."""
    used_names: set[str] = set()
    named_files = []
    for file_id, (name, file) in enumerate(zip(names, files, strict=True)):
        path = PurePosixPath(_sanitize_name(name) or "recording")
        unique_name = str(path)
        if unique_name in used_names:
            unique_name = f"{unique_name.removesuffix(path.suffix)} ({file_id + 1}){path.suffix}"
        used_names.add(unique_name)
        named_files.append(replace(file, id=file_id, name=unique_name))
    return named_files


def create_scan(
    corpus: CorpusStore,
    settings: ScanSettings,
    paths: Sequence[Path],
    uploads: Mapping[str, bytes] = frozendict(),
) -> int:
    """Store an unfinished scan of local files and of `uploads`, which map names to contents. Return its ID."""
    absolute_paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - A link keeps its name.
    names = [*_compute_relative_names(absolute_paths), *(normalize_path(name).name for name in uploads)]
    files = [ScannedFile(id=0, name="", path=path) for path in absolute_paths]
    with corpus.acquire_lock():
        files += [
            ScannedFile(id=0, name="", sha256=store_upload(corpus, content), size_bytes=len(content))
            for content in uploads.values()
        ]
        return insert_scan(corpus, settings, _build_files(names, files))


def repeat_scan(corpus: CorpusStore, scan_id: int, settings: ScanSettings) -> int:
    """Store an unfinished scan of the files of scan `scan_id`, with other `settings`. Return its ID."""
    with corpus.acquire_lock():
        files = [file for file in list_scanned_files(corpus, scan_id) if file.path or file.sha256]
        if not files:
            raise EarmarkError(f"Scan {scan_id} has no usable recording.")
        return insert_scan(corpus, settings, files)


def find_repeated_scan(corpus: CorpusStore, scan: Scan, settings: ScanSettings) -> Scan | None:
    """Return `scan` or another scan of its files that has the model and the owner of `settings`, or None."""

    def list_locations(scan_id: int) -> list[Path | str]:
        return [
            location for file in list_scanned_files(corpus, scan_id) if (location := file.path or file.sha256)
        ]

    candidates = (
        other
        for other in (scan, *list_scans(corpus))
        if (other.settings.model_sha256, other.settings.owner) == (settings.model_sha256, settings.owner)
    )
    return next((other for other in candidates if list_locations(other.id) == list_locations(scan.id)), None)


def get_input_path(corpus: CorpusStore, file: ScannedFile) -> Path:
    """Return the path from which `file` is scanned."""
    return file.path or corpus.audio_directory / str(file.sha256)


def _describe_file(file: ScannedFile, result: ScanResult) -> ScannedFile:
    """Return `file` with the identity of its content, and with the outcome of its scan."""
    error = result.error
    if not error:
        try:
            status = result.path.stat()
            is_hash_valid = file.path is None or (file.size_bytes, file.modified_ns) == (
                status.st_size,
                status.st_mtime_ns,
            )
            return replace(
                file,
                sha256=file.sha256 if is_hash_valid and file.sha256 else compute_sha256(result.path),
                size_bytes=status.st_size,
                modified_ns=status.st_mtime_ns,
                duration_s=result.duration_s,
                rate_hz=next(stream_audio(result.path)).rate_hz,
                error="",
                notes=result.notes,
            )
        except (DecodeError, OSError) as read_error:
            error = describe_read_error(read_error)
    return ScannedFile(id=file.id, name=file.name, path=file.path, error=error)


def save_scan_results(
    corpus: CorpusStore,
    scan_id: int,
    files: Sequence[ScannedFile],
    results: Sequence[ScanResult],
    summary: str = "",
    callback: ProgressCallback = NULL_CALLBACK,
) -> None:
    """Finish a scan with the result for each of its `files`."""
    described_results = []
    for index, (file, result) in enumerate(zip(files, results, strict=True)):
        callback.report_progress("Storing the detections", index, len(files))
        described_file = _describe_file(file, result)
        described_results.append((described_file, [] if described_file.error else result.detections))
    finish_scan(corpus, scan_id, described_results, summary)


def _matches_result(file: ScannedFile, result: ScanResult) -> bool:
    if file.path != Path(os.path.abspath(result.path)):  # noqa: PTH100
        return False
    if file.error or result.error:
        return file.error == result.error
    status = result.path.stat()
    return (file.size_bytes, file.modified_ns) == (status.st_size, status.st_mtime_ns)


def _has_equal_scan(corpus: CorpusStore, settings: ScanSettings, results: Sequence[ScanResult]) -> bool:
    return any(
        all(map(_matches_result, list_scanned_files(corpus, scan.id), results, strict=True))
        for scan in list_scans(corpus)
        if scan.is_finished and scan.settings == settings and scan.file_count == len(results)
    )


def store_local_scan(
    corpus: CorpusStore, settings: ScanSettings, results: Sequence[ScanResult], summary: str = ""
) -> None:
    """Store the `results` of a scan of local files, unless the same scan of the same files is stored already."""
    if not _has_equal_scan(corpus, settings, results):
        scan_id = create_scan(corpus, settings, [result.path for result in results])
        save_scan_results(corpus, scan_id, list_scanned_files(corpus, scan_id), results, summary)
