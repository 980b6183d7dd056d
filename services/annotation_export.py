"""Export of annotations and detections for Raven, Audacity, Praat and spreadsheets.

The root of an export holds a manifest, and each recording beside its annotation file. `earmark import` reads it.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum, auto
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from earmark.core.audio.decoding import AUDIO_SUFFIXES, decode_audio, matches_default_decoding
from earmark.core.audio.encoding import encode_float_wav
from earmark.core.clip import DEFAULT_DECODING, Clip, Decoding, group_by_recording
from earmark.core.errors import DecodeError, EarmarkError
from earmark.core.files import compute_sha256
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.annotated_recordings import (
    EventFreeRecording,
    list_annotated_recordings,
    list_event_free_recordings,
)
from earmark.data.annotation_queries import read_annotation_records
from earmark.data.annotator_boxes import list_coverages
from earmark.data.corpus import CorpusStore, translate_audio_errors
from earmark.data.formats.annotation_records import RecordingAnnotations, format_annotation_csv
from earmark.data.formats.audacity import format_audacity_annotations
from earmark.data.formats.manifest import MANIFEST_NAME, format_manifest
from earmark.data.formats.praat import format_textgrid
from earmark.data.formats.raven import format_raven_annotations
from earmark.data.recordings import read_recording_durations
from earmark.services.exporting import ExportFile, write_export_directory

_CSV_NAME = "annotations.csv"
_MAX_STEM_BYTES = 200
_UNSAFE_CHARACTERS = re.compile(r'[<>:"\\|?*\x00-\x1f]')
# Names that an import ignores or reads as something else, and those of devices on Windows.
_RESERVED_NAME = re.compile(
    r"[.~].*|(readme|licen[sc]e|copying|citation|changelog)\b.*|metadata|meta|annotations|__macosx"
    r"|(testing|validation)_list|con|prn|aux|nul|(com|lpt)\d|",
    re.IGNORECASE,
)


class AnnotationFormat(StrEnum):
    """A file format for annotations."""

    RAVEN = auto()
    AUDACITY = auto()
    TEXTGRID = auto()
    CSV = auto()


# The suffix and the writer of each format that has a file for each recording.
_WRITERS: frozendict[AnnotationFormat, tuple[str, Callable[[RecordingAnnotations], str]]] = frozendict(
    {
        AnnotationFormat.RAVEN: (".Table.1.selections.txt", format_raven_annotations),
        AnnotationFormat.AUDACITY: (".txt", format_audacity_annotations),
        AnnotationFormat.TEXTGRID: (".TextGrid", format_textgrid),
    }
)


class ExportedRecording(NamedTuple):
    """The annotations of a recording, and its audio.

    Attributes:
        audio_path: None if the audio is no longer available.
        decoding: The decoding to which the times refer.
    """

    annotations: RecordingAnnotations
    audio_path: Path | None
    sha256: str
    decoding: Decoding = DEFAULT_DECODING


def get_format_suffix(output_format: AnnotationFormat) -> str:
    """Return the ending of the name of a file in `output_format`."""
    return ".csv" if output_format == AnnotationFormat.CSV else _WRITERS[output_format][0]


def _sanitize_name(name: str) -> str:
    safe_name = _UNSAFE_CHARACTERS.sub("_", name).encode()[:_MAX_STEM_BYTES].decode(errors="ignore").strip()
    return f"_{safe_name}" if _RESERVED_NAME.fullmatch(safe_name) else safe_name


def assign_export_paths(names: Sequence[str]) -> list[PurePosixPath]:
    """Return a relative audio path for each of `names`. Their stems are unique, and valid on every file system."""
    use_counts: defaultdict[str, int] = defaultdict(int)
    paths = []
    for name in names:
        *directories, file_name = name.split("/")
        suffix = PurePosixPath(file_name).suffix
        suffix = suffix if suffix.lower() in AUDIO_SUFFIXES else ".wav"
        base = "/".join(map(_sanitize_name, [*directories, file_name.removesuffix(suffix)]))
        stem = base
        while use_counts[stem.casefold()]:
            use_counts[base.casefold()] += 1
            stem = f"{base}-{use_counts[base.casefold()]}"
        use_counts[stem.casefold()] += 1
        paths.append(PurePosixPath(stem + suffix))
    return paths


def collect_annotations(corpus: CorpusStore) -> list[ExportedRecording]:
    """Return each recording of the corpus that has a label or a complete interval, sorted by path.

    Pending and rejected proposals are no labels. The interval of an unlabeled clip does not count as complete.
    """
    with corpus.open_database() as db:
        clips_by_hash = group_by_recording(corpus.list_clips())
        event_free_by_hash = {row.recording_sha256: row for row in list_event_free_recordings(corpus)}
        intervals_by_hash = {row.sha256: row.annotated_intervals for row in list_annotated_recordings(corpus)}
        records_by_hash = read_annotation_records(db, corpus.get_clips_by_id())
        durations_s = read_recording_durations(db)
        coverages = list_coverages(corpus)
    members_by_hash: dict[str, list[Clip | EventFreeRecording]] = {}
    for sha256 in {
        *records_by_hash,
        *(sha256 for sha256, intervals in intervals_by_hash.items() if intervals),
    }:
        event_free = event_free_by_hash.get(sha256)
        members_by_hash[sha256] = [*clips_by_hash.get(sha256, ()), *([event_free] if event_free else ())]
    if not members_by_hash:
        raise EarmarkError("The corpus has no annotations or labelled clips to export.")
    hashes = sorted(members_by_hash, key=lambda sha256: (members_by_hash[sha256][0].path, sha256))
    # An import would take directories for labels and groups.
    paths = assign_export_paths([PurePosixPath(members_by_hash[sha256][0].path).name for sha256 in hashes])
    recordings = []
    for sha256, path in zip(hashes, paths, strict=True):
        members = members_by_hash[sha256]
        groups = {member.group for member in members}
        source_sha256 = members[0].source_recording_sha256
        annotations = RecordingAnnotations(
            path=path,
            duration_s=durations_s[sha256],
            rate_hz=members[0].rate_hz if isinstance(members[0], Clip) else 0,
            records=[record for record in records_by_hash.get(sha256, ()) if record.label],
            unlabeled_records=[record for record in records_by_hash.get(sha256, ()) if not record.label],
            coverages=coverages.get(sha256, {}),
            complete_intervals=intervals_by_hash.get(sha256, ()),
            group=groups.pop() if len(groups) == 1 else None,
            source_recording_sha256=None if source_sha256 == sha256 else source_sha256,
            synthetic=any(member.synthetic for member in members),
        )
        decoding = Decoding(max(member.decoder_version for member in members))
        recordings.append(ExportedRecording(annotations, corpus.audio_directory / sha256, sha256, decoding))
    return recordings


def format_annotation_files(
    recordings: Sequence[RecordingAnnotations], output_format: AnnotationFormat
) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield the relative path and the content of each annotation file."""
    if output_format == AnnotationFormat.CSV:
        yield PurePosixPath(_CSV_NAME), format_annotation_csv(recordings).encode()
        return
    suffix, format_recording = _WRITERS[output_format]
    for recording in recordings:
        yield recording.path.with_name(recording.path.stem + suffix), format_recording(recording).encode()


def _load_audio(recording: ExportedRecording) -> Path | bytes:
    """Return a file from which an import decodes the audio that was annotated."""
    name = recording.annotations.path.name
    path = recording.audio_path
    if path is None:
        raise EarmarkError(
            f"{name} was moved or changed after its scan. Put it back, or export without audio."
        )
    with translate_audio_errors(name):
        if compute_sha256(path) != recording.sha256:
            raise DecodeError("it is damaged")
        if matches_default_decoding(path, recording.decoding):
            return path
        return encode_float_wav(decode_audio(path, recording.decoding))


def iterate_annotation_export(
    recordings: Sequence[ExportedRecording],
    output_format: AnnotationFormat,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    includes_audio: bool = True,
) -> Iterator[ExportFile]:
    """Yield the files of an export. The manifest is first, so that no annotation file ever exists without it."""
    annotations = [recording.annotations for recording in recordings]
    yield PurePosixPath(MANIFEST_NAME), format_manifest(annotations).encode()
    yield from format_annotation_files(annotations, output_format)
    for index, recording in enumerate(recordings if includes_audio else ()):
        callback.report_progress("Copying the audio", index, len(recordings))
        yield recording.annotations.path, _load_audio(recording)


def _validate_free_space(recordings: Sequence[ExportedRecording], output_directory: Path) -> None:
    paths = (recording.audio_path for recording in recordings)
    required_bytes = sum(path.stat().st_size for path in paths if path and path.exists())
    directory = output_directory.absolute()
    free_bytes = shutil.disk_usage(
        next(path for path in (directory, *directory.parents) if path.exists())
    ).free
    if required_bytes > free_bytes:
        raise EarmarkError(
            f"The audio takes {required_bytes / 1e9:,.1f} GB, and {output_directory} has {free_bytes / 1e9:,.1f} GB "
            "free. Export with --no-audio, or to another disk."
        )


def export_annotation_directory(
    recordings: Sequence[ExportedRecording],
    output_format: AnnotationFormat,
    output_directory: Path,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    includes_audio: bool = True,
) -> None:
    """Write `recordings` into `output_directory`, which must be new or empty."""
    if includes_audio:
        _validate_free_space(recordings, output_directory)
    files = iterate_annotation_export(recordings, output_format, callback, includes_audio=includes_audio)
    write_export_directory(files, output_directory)
