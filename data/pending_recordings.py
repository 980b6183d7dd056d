"""Pending recordings: audio that has not been cut into clips yet, on disk from its first frame.

Each is `ID.audio` and its sidecar `ID.json` in the corpus's `takes/` directory. The sidecar is written first
and deleted last, so audio is never on disk without its group. `ID.lock` (the audio lock) is held while the
audio is written or imported, and `.lock` (the directory lock) for each short operation on the directory.
"""

import json
import os
import secrets
import time
import wave
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from earmark.core.audio.encoding import encode_pcm16
from earmark.core.defaults import DEFAULT_PAUSE_S
from earmark.core.errors import EarmarkError
from earmark.core.files import PARTIAL_FILE_PATTERN, fsync_directory, write_atomically
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore

MAX_RECORDING_DURATION_S = 3600
OWNER_TIMEOUT_DAYS = 7
_LOCK_TIMEOUT_S = 30
_OWNER_TIMEOUT_S = OWNER_TIMEOUT_DAYS * 24 * 3600

type Intervals = Sequence[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class PendingRecording:
    """A pending recording, and the state of its review.

    Attributes:
        path: The audio file.
        owner_id: ID of the browser that the recording belongs to, or None.
        is_claimed: Whether the owner claimed the recording rather than created it.
        is_truncated: Whether audio after `MAX_RECORDING_DURATION_S` was not stored.
        pause_s: Shortest pause that separates two sounds.
        intervals: Edited (start, end) times in seconds. None means the detected intervals.
        edit_sequences: The sequence number of the last edit in `intervals`, by the editor's stream.
    """

    path: Path
    name: str
    label: str | None = None
    group: str | None = None
    owner_id: str | None = None
    is_claimed: bool = False
    is_truncated: bool = False
    pause_s: float = DEFAULT_PAUSE_S
    intervals: tuple[tuple[float, float], ...] | None = None
    edit_sequences: frozendict[str, int] = frozendict()

    @property
    def id(self) -> str:
        """A unique ID that sorts by creation time."""
        return self.path.stem

    @property
    def sidecar_path(self) -> Path:
        """The path of the JSON file that stores the other attributes."""
        return self.path.with_suffix(".json")

    def to_dict(self) -> dict[str, Any]:
        """Return the content of the sidecar."""
        return {
            "name": self.name,
            "label": self.label,
            "group": self.group,
            "owner_id": self.owner_id,
            "is_claimed": self.is_claimed,
            "is_truncated": self.is_truncated,
            "pause_s": self.pause_s,
            "spans": self.intervals,
            "edit_sequences": dict(self.edit_sequences),
        }

    @classmethod
    def from_dict(cls, audio_path: Path, fields: dict[str, Any]) -> PendingRecording:
        """Build the recording whose audio is `audio_path` from the content of its sidecar."""
        intervals = fields.get("spans")
        if intervals is not None:
            intervals = tuple((float(start), float(end)) for start, end in intervals)
        return cls(
            path=audio_path,
            name=fields["name"],
            label=fields["label"],
            group=fields["group"],
            owner_id=fields.get("owner_id"),
            is_claimed=fields.get("is_claimed", False),
            is_truncated=fields.get("is_truncated", False),
            pause_s=fields.get("pause_s", DEFAULT_PAUSE_S),
            intervals=intervals,
            edit_sequences=frozendict(fields.get("edit_sequences", {})),
        )


def _read_sidecar(audio_path: Path) -> PendingRecording:
    try:
        fields = json.loads(audio_path.with_suffix(".json").read_bytes())
        if isinstance(fields, list):  # Format 1.
            fields = dict(zip(("name", "label", "group"), fields, strict=True))
        return PendingRecording.from_dict(audio_path, fields)
    except FileNotFoundError, ValueError, KeyError, TypeError, AttributeError:
        # Audio with a missing or damaged sidecar stays reachable, as a recording without an owner.
        return PendingRecording(path=audio_path, name=f"take {audio_path.stem}")


def _write_sidecar(recording: PendingRecording) -> None:
    with write_atomically(recording.sidecar_path) as file:
        file.write(json.dumps(recording.to_dict(), ensure_ascii=False).encode())


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold the directory lock. Long jobs hold the corpus lock, and must not block the microphone thread."""
    directory.mkdir(exist_ok=True)
    try:
        with FileLock(directory / ".lock", timeout=_LOCK_TIMEOUT_S):
            yield
    except Timeout:
        raise EarmarkError(f"{directory} has been locked for {_LOCK_TIMEOUT_S} s. Try again.") from None


def _try_lock_audio(audio_path: Path) -> BaseFileLock | None:
    """Return the acquired lock of `audio_path`, or None if it is held. Requires the directory lock."""
    lock = FileLock(audio_path.with_suffix(".lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _is_audio_locked(audio_path: Path) -> bool:
    lock = _try_lock_audio(audio_path)
    if lock:
        lock.release()
    return lock is None


def _is_abandoned(audio_path: Path) -> bool:
    return not audio_path.exists() and not _is_audio_locked(audio_path)


def _delete_files(audio_path: Path) -> None:
    for suffix in (".audio", ".incoming", ".json"):
        audio_path.with_suffix(suffix).unlink(missing_ok=True)
    with suppress(OSError):  # Windows can't delete a lock file that is held.
        audio_path.with_suffix(".lock").unlink()


def create_pending_recording(
    corpus: CorpusStore, label: str | None, group: str | None, name: str = "", owner_id: str | None = None
) -> PendingRecording:
    """Return a new recording for a `RecordingWriter`. Nothing is stored yet."""
    return PendingRecording(
        path=corpus.pending_directory / f"{time.time_ns()}-{secrets.token_hex(4)}.audio",
        name=PurePath(name or time.strftime("take %Y-%m-%d %H.%M.%S.wav")).name,
        label=normalize_label(label),
        group=normalize_label(group),
        owner_id=owner_id,
    )


@contextmanager
def _open_new_recording(recording: PendingRecording, path: Path) -> Iterator[BinaryIO]:
    """Store the sidecar of a new recording, and yield `path` open for writing, under the audio lock."""
    with ExitStack() as stack:
        with _lock_directory(recording.path.parent):
            lock = _try_lock_audio(recording.path)
            if lock is None:
                raise EarmarkError(f"Pending recording {recording.id} is already being written.")
            stack.callback(lock.release)
            _write_sidecar(recording)
            file = stack.enter_context(path.open("wb"))
        yield file


def save_pending_recording(
    corpus: CorpusStore,
    content: bytes,
    label: str | None,
    group: str | None,
    name: str = "",
    owner_id: str | None = None,
) -> PendingRecording:
    """Store the audio file `content` as a new recording."""
    recording = create_pending_recording(corpus, label, group, name, owner_id)
    incoming_path = recording.path.with_suffix(".incoming")
    with _open_new_recording(recording, incoming_path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        file.close()  # Windows can't rename an open file.
        with _lock_directory(recording.path.parent):
            if not recording.sidecar_path.exists():
                raise EarmarkError(f"{recording.name} was erased while it was being stored.")
            incoming_path.replace(recording.path)
    fsync_directory(recording.path.parent)
    return recording


class RecordingWriter:
    """Appends to a new pending recording, which is a valid WAV file after every block."""

    def __init__(self, recording: PendingRecording, rate_hz: int) -> None:
        self.recording = recording
        self.is_truncated = False
        self._remaining_sample_count = round(MAX_RECORDING_DURATION_S * rate_hz)
        self._resources = ExitStack()
        self._file = self._resources.enter_context(_open_new_recording(recording, recording.path))
        self._wave_writer = self._resources.enter_context(wave.open(self._file, "wb"))  # noqa: SIM115
        self._wave_writer.setparams((1, 2, rate_hz, 0, "NONE", ""))

    def write(self, samples: np.ndarray) -> None:
        """Append `samples` (n_samples,). Any beyond `MAX_RECORDING_DURATION_S` only set `is_truncated`."""
        stored_samples = samples[: self._remaining_sample_count]
        if len(stored_samples):
            self._wave_writer.writeframes(encode_pcm16(stored_samples))
            self._file.flush()
            self._remaining_sample_count -= len(stored_samples)
        if len(stored_samples) < len(samples) and not self.is_truncated:
            self.is_truncated = True
            update_pending_recording(self.recording, is_truncated=True)

    def close(self) -> None:
        """Close the file and release the audio lock."""
        self._resources.close()


def is_being_written(recording: PendingRecording) -> bool:
    """Return whether any process is writing or importing the audio of `recording`."""
    with _lock_directory(recording.path.parent):
        return recording.sidecar_path.exists() and _is_audio_locked(recording.path)


def list_pending_recordings(corpus: CorpusStore) -> list[PendingRecording]:
    """Return the recordings of all browsers, oldest first, and delete the files that a killed process left."""
    directory = corpus.pending_directory
    if not directory.is_dir():
        return []
    recordings = []
    with _lock_directory(directory):
        for partial_sidecar in directory.glob(PARTIAL_FILE_PATTERN):
            partial_sidecar.unlink(missing_ok=True)
        paths = [path for path in directory.iterdir() if not path.name.startswith(".")]
        for audio_path in sorted({path.with_suffix(".audio") for path in paths}):
            if _is_abandoned(audio_path):
                _delete_files(audio_path)
            else:
                recordings.append(_read_sidecar(audio_path))
    return recordings


def find_pending_leftovers(corpus: CorpusStore) -> list[Path]:
    """Return the sidecars and incomplete uploads that have no audio file and no live writer."""
    directory = corpus.pending_directory
    if not directory.is_dir():
        return []
    with _lock_directory(directory):
        paths = [*directory.glob("[!.]*.json"), *directory.glob("*.incoming")]
        return [path for path in paths if _is_abandoned(path.with_suffix(".audio"))]


def list_owned_recordings(corpus: CorpusStore, owner_id: str) -> list[PendingRecording]:
    """Return the recordings of the browser `owner_id`, oldest first."""
    return [recording for recording in list_pending_recordings(corpus) if recording.owner_id == owner_id]


def find_owned_recording(
    corpus: CorpusStore, owner_id: str, recording_id: str | None
) -> PendingRecording | None:
    """Return the recording `recording_id`, or None if the browser `owner_id` has no such recording."""
    recordings = list_owned_recordings(corpus, owner_id)
    return next((recording for recording in recordings if recording.id == recording_id), None)


def update_pending_recording(recording: PendingRecording, **changes: Any) -> bool:
    """Store `changes` to fields of `recording`, and return whether they were stored.

    Nothing is stored if the recording was deleted, or if its owner or one of those fields has been modified
    since `recording` was read.
    """
    with _lock_directory(recording.path.parent):
        if not recording.sidecar_path.exists():
            return False
        stored_recording = _read_sidecar(recording.path)
        compared_fields = ("owner_id", *changes)
        if any(getattr(stored_recording, field) != getattr(recording, field) for field in compared_fields):
            return False
        _write_sidecar(replace(stored_recording, **changes))
    return True


def renew_ownership(corpus: CorpusStore, owner_id: str) -> None:
    """Restart the owner timeout, which runs from the sidecar's mtime, for the recordings of `owner_id`."""
    for recording in list_owned_recordings(corpus, owner_id):
        with suppress(FileNotFoundError):
            os.utime(recording.sidecar_path)


def _is_unclaimed(recording: PendingRecording) -> bool:
    if not recording.path.exists() or _is_audio_locked(recording.path):
        return False
    if recording.owner_id is None:
        return True
    return time.time() - recording.sidecar_path.stat().st_mtime > _OWNER_TIMEOUT_S


def list_unclaimed_recordings(corpus: CorpusStore) -> list[PendingRecording]:
    """Return the recordings that have no owner, or whose owner has been absent for `OWNER_TIMEOUT_DAYS`."""
    recordings = list_pending_recordings(corpus)
    if not recordings:
        return []
    with _lock_directory(corpus.pending_directory):
        return [recording for recording in recordings if _is_unclaimed(recording)]


def claim_recording(recording: PendingRecording, owner_id: str) -> bool:
    """Assign `recording` to the browser `owner_id` if it is still unclaimed, and return whether it was."""
    with _lock_directory(recording.path.parent):
        stored_recording = _read_sidecar(recording.path)
        if not _is_unclaimed(stored_recording):
            return False
        _write_sidecar(replace(stored_recording, owner_id=owner_id, is_claimed=True))
    return True


def discard_pending_recording(recording: PendingRecording) -> None:
    """Delete `recording`, if it still exists."""
    with _lock_directory(recording.path.parent):
        _delete_files(recording.path)


@contextmanager
def lock_pending_audio(recording: PendingRecording) -> Iterator[None]:
    """Hold the audio lock of `recording`, so that it is imported only once.

    Raises:
        EarmarkError: If the recording no longer exists, or is being written or imported.
    """
    with _lock_directory(recording.path.parent):
        lock = _try_lock_audio(recording.path) if recording.path.exists() else None
    if lock is None:
        raise EarmarkError(
            f"{recording.name} has been kept or discarded already, or is in use in another tab."
        )
    try:
        yield
    finally:
        lock.release()
