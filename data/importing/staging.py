"""Copying of input files to a staging directory, and from there to content-addressed storage."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from earmark.core.errors import DecodeError, InputError
from earmark.core.files import compute_sha256, fsync_directory, fsync_file, fsync_files
from earmark.data.cache.waveforms import save_waveforms
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import MAX_FILE_BYTES
from earmark.data.importing.measurement import MeasuredClip, MeasurementRequest, measure_recordings
from earmark.data.importing.merging import group_by_interval
from earmark.data.importing.planner import LabelOrigin, PlannedFile

_MAX_IN_MEMORY_BYTES = 1 << 20


@dataclass(kw_only=True)
class StagedFile:
    """A copy of an input file, which stays at `staging_path` until its clips are committed.

    Attributes:
        path: The path within its source.
        clip_specs: The specs of each clip, one for each label. The next three fields are as in `PlannedFile`.
        content: The bytes of a small file, until a worker writes them to `staging_path`.
        clips: Set by `measure_staged_files`, as are `sha256` and `duration_s`. `interval_index` indexes
            `clip_specs`.
        errors: Why the file or one of its intervals can't be used, as lower-case clauses.
        notes: The damage that decoding worked around, as lower-case clauses.
    """

    path: str
    size_bytes: int
    clip_specs: list[list[ClipSpec]]
    origin: LabelOrigin
    is_complete: bool
    event_free_spec: ClipSpec | None
    staging_path: str
    content: bytes | None = None
    sha256: str = ""
    duration_s: float = 0.0
    clips: list[MeasuredClip] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_usable(self) -> bool:
        """Whether the measured file is to be stored."""
        return bool(self.clips) or (self.event_free_spec is not None and not self.errors)

    @property
    def name(self) -> str:
        """The last component of `path`."""
        return self.path.rpartition("/")[2]


def stage_file(planned_file: PlannedFile, staging_path: str) -> StagedFile:
    """Copy a file, so that the bytes that are stored are the bytes that were measured."""
    file = planned_file.source_file
    staged_file = StagedFile(
        path=str(file.path),
        size_bytes=file.size,
        clip_specs=group_by_interval(planned_file.specs),
        origin=planned_file.origin,
        is_complete=planned_file.is_complete,
        event_free_spec=planned_file.event_free_spec,
        staging_path=staging_path,
    )
    try:
        if file.size > MAX_FILE_BYTES:
            raise DecodeError(f"it is over the limit of {MAX_FILE_BYTES >> 30} GB for one file", file.path)
        if file.size <= _MAX_IN_MEMORY_BYTES:
            staged_file.content = b"".join(file.iterate_chunks())
        else:
            with Path(staging_path).open("wb") as stream:
                stream.writelines(file.iterate_chunks())
    except InputError as error:
        staged_file.errors = [error.reason]
    return staged_file


def _build_request(file: StagedFile) -> MeasurementRequest:
    audio = Path(file.staging_path) if file.content is None else file.content
    specs = [specs[0] for specs in file.clip_specs]
    intervals = [(spec.start, spec.end) for spec in specs]
    return MeasurementRequest(audio, intervals, [spec.channel for spec in specs])


def _finalize_staged_file(file: StagedFile) -> None:
    """Hash `file` and leave it at its staging path, or delete it if it is unusable."""
    if not file.is_usable:
        Path(file.staging_path).unlink(missing_ok=True)
    elif file.content is None:
        file.sha256 = compute_sha256(Path(file.staging_path))
    else:
        file.sha256 = hashlib.sha256(file.content).hexdigest()
        with open(file.staging_path, "wb") as stream:  # noqa: PTH123 - pathlib doubles the time.
            stream.write(file.content)
    file.content = None


def measure_staged_files(files: Sequence[StagedFile], cache_directory: Path) -> Sequence[StagedFile]:
    """Measure and hash `files` in place, cache the waveforms of short ones, and return `files`."""
    readable_files = [file for file in files if not file.errors]
    recordings = measure_recordings([_build_request(file) for file in readable_files])
    for file, recording in zip(readable_files, recordings, strict=True):
        file.duration_s = recording.duration_s
        file.clips = recording.clips
        file.errors = recording.errors
        file.notes = recording.notes
    for file in files:
        _finalize_staged_file(file)
    waveforms = {
        decoding.format_key(file.sha256): waveform
        for file, recording in zip(readable_files, recordings, strict=True)
        for decoding, waveform in recording.waveforms.items()
    }
    save_waveforms(cache_directory, waveforms)
    return files


@contextmanager
def commit_staged_files(files: Sequence[StagedFile], audio_directory: Path) -> Iterator[None]:
    """Move `files` to `audio_directory`. They are durable once the block exits, so commit rows only then."""
    paths = [f"{audio_directory}/{file.sha256}" for file in files]
    for file, path in zip(files, paths, strict=True):
        if os.access(path, os.F_OK):  # Replacement repairs a damaged recording, but must be durable first.
            fsync_file(file.staging_path)
        os.replace(file.staging_path, path)  # noqa: PTH105 - pathlib doubles the time.
    with ThreadPoolExecutor(1) as executor:
        fsync_future = executor.submit(fsync_files, paths)
        yield
        fsync_future.result()
    fsync_directory(audio_directory)
