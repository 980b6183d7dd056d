"""Detection of events in long recordings, with a model or by similarity to one example."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.core.annotation import Annotation, Event
from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import LONG_SOUND_MIN_S
from earmark.core.detection.event_stream import finalize_events, iterate_stream_updates
from earmark.core.detection.stream_segmenter import iterate_segments
from earmark.core.dsp.signal_statistics import SignalStatistics, compute_signal_statistics
from earmark.core.errors import CancelledError, DecodeError, EarmarkError
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import AnyModel, Model
from earmark.core.inference.recipe import Recipe
from earmark.core.parallel import parallel_map
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.cache.scans import CachedScan, compute_scan_key, load_scan, save_scan
from earmark.data.formats.sources import Source, wrap_local_file
from earmark.services.prediction import decode_nonsilent_audio, describe_read_error
lazy from earmark.core.files import compute_sha256
lazy from earmark.core.training.detector_run import DetectorRun
lazy from earmark.core.training.run import Run
lazy from earmark.data.annotated_recordings import list_event_free_recordings
lazy from earmark.data.clips import read_source_clip_ids
lazy from earmark.data.corpus import CorpusStore
lazy from earmark.data.importing.planner import read_recording_annotations
lazy from earmark.services.training_overlap import collect_trained_ids

_DETAILED_PROGRESS_MIN_S = 600
_MIN_CHECKPOINT_INTERVAL_S = 0.5
_MAX_CHECKPOINT_TIME_FRACTION = 0.03  # A checkpoint holds all events so far, so its cost grows.
_MIN_EXAMPLE_RATE_HZ = 8000
_MIN_STANDARDIZATION_COUNT = 6  # Fewer vectors give no usable estimate of the mean and standard deviation.


@dataclass(frozen=True)
class ScanResult:
    """The result for one file.

    Attributes:
        events: Sorted by start; they may overlap. A classifier's include the rejected and background ones.
        error: Why the file was skipped, as a lower-case clause, or "".
        notes: Lower-case clauses on damage that did not prevent the scan.
    """

    path: Path
    duration_s: float = 0.0
    events: tuple[Event, ...] = ()
    error: str = ""
    notes: tuple[str, ...] = ()

    @property
    def detections(self) -> list[Event]:
        """The accepted events that are not background."""
        return [event for event in self.events if event.is_detection]


class _ScanProgress:
    """The progress of one scan of `file_count` files. Worker threads share it.

    Attributes:
        is_abandoned: Set once nobody waits for the results, so that the workers stop.
    """

    def __init__(self, callback: ProgressCallback, file_count: int) -> None:
        self.completed_count = 0
        self.is_abandoned = False
        self._callback = callback
        self._file_count = file_count

    def report_position(self, path: Path, position_s: float) -> None:
        """Report that `path` is read up to `position_s`, or raise `CancelledError`."""
        if self.is_abandoned:
            raise CancelledError
        task = "Scanning"
        if position_s >= _DETAILED_PROGRESS_MIN_S:
            minute = _DETAILED_PROGRESS_MIN_S * (position_s // _DETAILED_PROGRESS_MIN_S) / 60
            task = f"Scanning {path.name}, minute {minute:.0f}"
        self._callback.report_progress(task, self.completed_count, self._file_count)


class _BlockReader:
    """Iterates over the decoded blocks of a file, tracking their total duration and reporting progress."""

    def __init__(self, path: Path, progress: _ScanProgress) -> None:
        self.duration_s = 0.0
        self.report = DecodeReport()
        self._path = path
        self._progress = progress

    def __iter__(self) -> Iterator[Waveform]:
        for block in stream_audio(self._path, report=self.report):
            self.duration_s += block.duration_s
            self._progress.report_position(self._path, self.duration_s)
            yield block


@dataclass(frozen=True, kw_only=True)
class _FileScanner:
    """Scans files with one model, from their checkpoints. See `iterate_stream_updates` for `is_parallel`."""

    model: AnyModel
    model_sha256: str
    cache_directory: Path | None
    progress: _ScanProgress
    is_parallel: bool

    def scan_file(self, path: Path) -> ScanResult:
        """Return the result for `path`, which holds the reason if the file is unusable."""
        try:
            key = compute_scan_key(self.model_sha256, path)
            scan = load_scan(self.cache_directory, key) if self.cache_directory else None
            if scan is None or scan.resume_position is not None:
                scan = self._complete_scan(path, key, scan or CachedScan(0.0, (), 0))
        except (DecodeError, OSError) as error:
            return ScanResult(path, error=describe_read_error(error))
        return ScanResult(path, scan.duration_s, scan.events, notes=scan.notes)

    def _complete_scan(self, path: Path, key: str, checkpoint: CachedScan) -> CachedScan:
        reader = _BlockReader(path, self.progress)
        events = list(checkpoint.events)
        position = checkpoint.resume_position or 0
        updates = iterate_stream_updates(
            self.model, reader, resume_position=position, is_parallel=self.is_parallel
        )
        next_checkpoint_time = time.monotonic() + _MIN_CHECKPOINT_INTERVAL_S
        try:
            for update in updates:
                events += update.events
                position = update.resume_position
                if (start_time := time.monotonic()) >= next_checkpoint_time:
                    self._save_scan(key, CachedScan(reader.duration_s, tuple(events), position))
                    interval_s = (time.monotonic() - start_time) / _MAX_CHECKPOINT_TIME_FRACTION
                    next_checkpoint_time = start_time + max(interval_s, _MIN_CHECKPOINT_INTERVAL_S)
        except CancelledError:
            self._save_scan(key, CachedScan(reader.duration_s, tuple(events), position))
            raise
        scan = CachedScan(
            reader.duration_s,
            tuple(finalize_events(self.model, events)),
            notes=tuple(reader.report.format_notes()),
        )
        self._save_scan(key, scan)
        return scan

    def _save_scan(self, key: str, scan: CachedScan) -> None:
        if self.cache_directory:
            save_scan(self.cache_directory, key, scan)


def apply_scan_threshold(model: AnyModel, threshold: float) -> AnyModel:
    """Return a copy of `model` whose scans accept confidences >= `threshold`, for every label.

    A classifier still rejects unfamiliar audio.
    """
    if not 0 <= threshold <= 1:
        raise EarmarkError(f"threshold must be a confidence from 0 to 1; got {threshold}.")
    if isinstance(model, Model) and model.detector is None:
        by_label = (threshold,) * len(model.labels)
        thresholds = replace(model.thresholds, per_label=False, by_label=by_label, note="")
        return replace(model, thresholds=thresholds)
    return model.with_detection_threshold(threshold)


def compute_model_hash(model: AnyModel) -> str:
    """Return the SHA-256 of the file of `model`, which changes with anything that can change a scan."""
    return hashlib.sha256(replace(model, score_summaries=()).to_bytes()).hexdigest()


def scan_files(
    model: AnyModel,
    files: Sequence[Path],
    cache_directory: Path | None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Iterator[ScanResult]:
    """Yield the events of each file, in order. Several files are scanned in parallel.

    Args:
        cache_directory: Stores results and checkpoints, so that an interrupted scan resumes. None disables it.
    """
    progress = _ScanProgress(callback, len(files))
    scanner = _FileScanner(
        model=model,
        model_sha256=compute_model_hash(model),
        cache_directory=cache_directory,
        progress=progress,
        is_parallel=len(files) == 1,
    )
    try:
        # Without an estimate of CPU time the workers are threads, which can be cancelled inside a long file.
        for result in parallel_map(scanner.scan_file, ((path,) for path in files)):
            progress.completed_count += 1
            yield result
    finally:
        progress.is_abandoned = True


def _create_example_recipe(example: Waveform, statistics: SignalStatistics) -> Recipe:
    """Return a recipe whose duration mode and sample rate fit `example`."""
    max_rate_hz = max(_MIN_EXAMPLE_RATE_HZ, example.rate_hz)
    rate_hz = int(np.clip(round(2.1 * statistics.bandwidth_hz, -3), _MIN_EXAMPLE_RATE_HZ, max_rate_hz))
    duration_mode = "lasting" if statistics.active_s > LONG_SOUND_MIN_S else "short"
    return create_recipe("quick", {"views": "none", "sounds": duration_mode, "rate_hz": rate_hz})


def _compute_similarities(vectors: np.ndarray) -> np.ndarray:
    """Return the cosine similarity of `vectors[1:]` to `vectors[0]`, after standardizing `vectors` in place."""
    if len(vectors) >= _MIN_STANDARDIZATION_COUNT:
        vectors -= vectors.mean(axis=0)
        vectors /= vectors.std(axis=0) + 0.02
    query = vectors[0]
    candidates = vectors[1:]
    return candidates @ query / (np.linalg.norm(candidates, axis=1) * np.linalg.norm(query) + 1e-9)


def find_similar_segments(
    source: Path | bytes,
    files: Sequence[Path],
    label: str,
    max_count: int = 50,
    callback: ProgressCallback = NULL_CALLBACK,
) -> list[ScanResult]:
    """Return the `max_count` segments of `files` that are most similar to the example in `source`.

    Each event has `label`. Its `confidence` is a cosine similarity, not a probability.
    """
    example = decode_nonsilent_audio(source)
    statistics = compute_signal_statistics(example)
    recipe = _create_example_recipe(example, statistics)
    features = extract_features(recipe, [example])
    locations = []  # The file index, start and end of each segment.
    scans = []
    progress = _ScanProgress(callback, len(files))
    for file_index, path in enumerate(files):
        progress.completed_count = file_index
        reader = _BlockReader(path, progress)
        try:
            for segments in iterate_segments(reader, statistics.active_s):
                features += extract_features(recipe, [segment.waveform for segment in segments])
                locations += [
                    (file_index, round(segment.start, 3), round(segment.end, 3)) for segment in segments
                ]
            scans.append(ScanResult(path, reader.duration_s))
        except (DecodeError, OSError) as error:
            scans.append(ScanResult(path, error=describe_read_error(error)))
    similarities = _compute_similarities(np.concatenate(features, dtype=np.float32))
    events_by_file: list[list[Event]] = [[] for _ in scans]
    for index in np.argsort(-similarities)[:max_count]:
        if (similarity := float(similarities[index])) > 0:
            file_index, start, end = locations[index]
            event = Event(
                start=start, end=end, label=label, confidence=similarity, accepted=True, familiar=True
            )
            events_by_file[file_index].append(event)
    return [replace(scan, events=tuple(events)) for scan, events in zip(scans, events_by_file, strict=True)]


def read_reference_annotations(
    scans: Sequence[ScanResult], source: Source, names: Sequence[str] = ()
) -> dict[Path, list[Annotation]]:
    """Return the confirmed annotations in `source` for each scanned file that has any.

    A model's detections are unconfirmed, and so are never references.

    Args:
        names: The name by which annotation files know each scanned file; by default that of its path.
    """
    names = names or [scan.path.name for scan in scans]
    recordings = [wrap_local_file(scan.path, name) for scan, name in zip(scans, names, strict=True)]
    specs_by_scan = read_recording_annotations(names, source.files, recordings)
    references = {}
    for scan, specs in zip(scans, specs_by_scan, strict=True):
        annotations = [
            Annotation(spec.start, spec.end or scan.duration_s, spec.label)
            for spec in specs
            if spec.start is not None and spec.label and spec.confirmed
        ]
        if annotations:
            references[scan.path] = annotations
    return references


def was_trained_on(corpus: CorpusStore, run: Run | DetectorRun, path: Path) -> bool:
    """Return whether the model of `run` was fitted or tuned on any part of the file at `path`."""
    sha256 = compute_sha256(path)
    with corpus.open_database() as db:
        ids = read_source_clip_ids(db, sha256)
        ids |= {
            item.id for item in list_event_free_recordings(corpus) if item.source_recording_sha256 == sha256
        }
    return not ids.isdisjoint(collect_trained_ids(corpus, [run.id]))
