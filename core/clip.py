"""A clip's metadata, and operations on lists of clips."""

import json
import statistics
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from earmark.core.annotation import deserialize_labels
from earmark.core.text import normalize_label

LONG_SOUND_MIN_S = 1.6
# A stored clip keeps its decoder version, so a change in the audio that any file gives requires a new one.
LEGACY_DECODER_VERSION = 1
DECODER_VERSION = 2


class Decoding(NamedTuple):
    """How a recording becomes mono audio: by which decoder version, and from which channel.

    Attributes:
        channel: Zero-based, and counted through all tracks in order. None stands for the mix.
    """

    version: int = DECODER_VERSION
    channel: int | None = None

    def format_key(self, recording_sha256: str) -> str:
        """Return a key that identifies the decoded audio of a recording. Format 1 used the hash alone."""
        if self.version == LEGACY_DECODER_VERSION:
            return recording_sha256
        key = f"{recording_sha256}:v{self.version}"
        return key if self.channel is None else f"{key}:c{self.channel}"


DEFAULT_DECODING = Decoding()


class Clip(NamedTuple):
    """An interval of a recording, with its label. A tuple, because every page view loads all clips.

    Attributes:
        path: The file's path within the directory or archive that it came from.
        recording_sha256: Hash of the stored file.
        source_recording_sha256: Hash of the recording that the audio was first cut from. It equals
            `recording_sha256` unless a table says otherwise.
        start: Seconds from the start of the recording, as is `end`.
        confirmed: False while the label is a model's prediction that no person has confirmed.
        duplicate_group_id: Shared by near-duplicates.
        active_s: Duration without the quiet at either end.
        peak: Largest absolute amplitude, where full scale is 1.
        clipped_fraction: Fraction of the samples that are clipped at full scale.
        cutoff_hz: The recording chain passed nothing above this. It and the next three fields are None for
            a clip of a format-1 corpus, until the clip is analyzed again.
        noise_floor_db: Level of the quietest frames, relative to the loudest.
        unpadded_s: Duration without the digital silence at either end.
        low_edge_hz: The signal lies above this.
        channel: The zero-based channel of the recording, or None for the mix of all channels.
        decoder_version: The decoder that the clip was imported with, which defines its audio and its times.
        labels_json: The labels of a multi-label clip, whose `label` is None.
    """

    id: int
    name: str
    path: str
    recording_sha256: str
    source_recording_sha256: str
    start: float
    end: float
    label: str | None
    group: str | None
    confirmed: bool
    duplicate_group_id: int
    synthetic: bool
    rate_hz: int
    bandwidth_hz: float
    active_s: float
    peak: float
    clipped_fraction: float
    metadata_json: str
    cutoff_hz: float | None = None
    noise_floor_db: float | None = None
    unpadded_s: float | None = None
    low_edge_hz: float | None = None
    channel: int | None = None
    decoder_version: int = DECODER_VERSION
    labels_json: str | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The sorted labels: none for an unlabeled clip, several for a multi-label one."""
        return deserialize_labels(self.label, self.labels_json)

    @property
    def duration(self) -> float:
        """Length in seconds."""
        return self.end - self.start

    @property
    def decoding(self) -> Decoding:
        """How the recording is decoded for this clip."""
        return Decoding(self.decoder_version, self.channel)

    @property
    def waveform_key(self) -> str:
        """A key that identifies the decoded recording from which the clip is cut."""
        return self.decoding.format_key(self.recording_sha256)

    @property
    def content_key(self) -> str:
        """A key that identifies the audio, whatever its label or corpus."""
        return f"{self.waveform_key}:{self.start:.6f}:{self.end:.6f}"

    @property
    def metadata(self) -> dict[str, str]:
        """The other columns of the table that described the clip."""
        columns: dict[str, str] = json.loads(self.metadata_json)
        return columns


def has_long_median_duration(clips: Sequence[Clip]) -> bool:
    """Return whether the median active duration exceeds `LONG_SOUND_MIN_S`, as for rain and unlike words."""
    return statistics.median(clip.active_s for clip in clips) > LONG_SOUND_MIN_S


def compute_group_key(group: str) -> str:
    """Return a key that is equal for group names that differ only in letter case or whitespace."""
    return "".join(unicodedata.normalize("NFKC", normalize_label(group) or "").casefold().split())


def unify_group_spellings(clips: Iterable[Clip]) -> list[Clip]:
    """Return `clips` with each group under the spelling of its first clip."""
    spelling_by_key: dict[str, str] = {}
    spellings: dict[str | None, str | None] = {None: None}
    unified_clips = []
    for clip in clips:
        if clip.group is not None and clip.group not in spellings:
            spellings[clip.group] = spelling_by_key.setdefault(compute_group_key(clip.group), clip.group)
        group = spellings[clip.group]
        unified_clips.append(clip if group == clip.group else clip._replace(group=group))
    return unified_clips


def group_by_recording(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Return the clips of each recording, sorted by start. Recordings are in order of first occurrence."""
    clips_by_recording: dict[str, list[Clip]] = {}
    for clip in clips:
        clips_by_recording.setdefault(clip.recording_sha256, []).append(clip)
    for recording_clips in clips_by_recording.values():
        recording_clips.sort(key=lambda clip: clip.start)
    return clips_by_recording
