"""The audio on which a saved model is evaluated: labeled clips, annotated recordings and negative audio."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.core.annotation import Annotation, is_background_label
from earmark.core.clip import Clip, group_by_recording
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.files import compute_sha256
from earmark.core.intervals import Interval
from earmark.core.progress import ProgressCallback
from earmark.core.text import format_count
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import SkippedFile
from earmark.data.importing.importer import execute_import_plan
from earmark.data.importing.planner import ImportPlan, PlannedFile

# A larger negative file is scanned without being imported as a clip, which would have to fit in memory.
_MAX_NEGATIVE_CLIP_BYTES = 4 << 20


@dataclass(frozen=True, kw_only=True)
class EvaluationRecording:
    """A recording to scan. Times are in seconds.

    Attributes:
        hashes: Those of the file and of the recordings that it was cut from.
        annotated_intervals: Where every event is annotated; None for the whole recording.
        is_partial: Whether it has `references` but no complete interval, so that only recall can be measured.
    """

    name: str
    path: Path
    hashes: tuple[str, ...]
    groups: tuple[str, ...]
    duplicate_group_ids: tuple[int, ...] = ()
    references: tuple[Annotation, ...] = ()
    annotated_intervals: tuple[Interval, ...] | None = None
    is_partial: bool = False


@dataclass(frozen=True, kw_only=True)
class EvaluationAudio:
    """Everything that is scored, and what was left out.

    Attributes:
        corpus: A temporary corpus that holds the clips.
        clips: The clips to classify. Each has one confirmed label.
        recordings: The annotated and the negative recordings.
        import_notes: The import's sentences for the user.
    """

    corpus: CorpusStore
    clips: list[Clip]
    recordings: list[EvaluationRecording]
    skipped: list[SkippedFile]
    import_notes: list[str]
    diagnostics: list[Diagnostic]


def load_evaluation_audio(
    corpus: CorpusStore,
    plan: ImportPlan,
    model_labels: Collection[str],
    has_classifier: bool,
    callback: ProgressCallback,
) -> EvaluationAudio:
    """Import `plan` into the empty `corpus`, and divide its audio by the way in which it is scored.

    Background clips are negative audio. So is every file without times, if no label in `plan` is in
    `model_labels`.
    """
    labels = {spec.label for file in plan.files for spec in file.specs if spec.label}
    confirmed_labels = {spec.label for file in plan.files for spec in file.specs if spec.confirmed}
    foreground_labels = {label for label in labels if not is_background_label(label)}
    is_all_negative = foreground_labels.isdisjoint(model_labels) and labels <= confirmed_labels

    def is_negative(item: ClipSpec | Clip) -> bool:
        return item.confirmed and (is_all_negative or is_background_label(item.label or ""))

    imported_files = []
    long_recordings = {}
    for file in plan.files:
        is_whole_negative = all(is_negative(spec) and not spec.has_interval for spec in file.specs)
        if file.specs and is_whole_negative and file.source_file.size > _MAX_NEGATIVE_CLIP_BYTES:
            recording = _copy_negative_file(file, corpus.audio_directory)
            long_recordings[recording.path] = recording
        else:
            imported_files.append(file)
    result = execute_import_plan(corpus, replace(plan, files=imported_files), callback)

    annotated_recordings = list(_iterate_annotated_recordings(corpus))
    annotated_paths = {recording.path for recording in annotated_recordings}
    isolated_clips = [
        clip
        for clip in corpus.list_clips()
        if corpus.audio_directory / clip.recording_sha256 not in annotated_paths
    ]
    negative_recordings = [
        *_iterate_negative_recordings(corpus, list(filter(is_negative, isolated_clips))),
        *long_recordings.values(),
    ]
    # A detector is scored on the recordings themselves, and not on clips that are cut from them.
    clips = [
        clip
        for clip in (corpus.list_clips() if has_classifier else isolated_clips)
        if clip.label
        and clip.confirmed
        and (clip.label in model_labels or not is_background_label(clip.label))
    ]
    diagnostics = []
    if is_all_negative and negative_recordings:
        diagnostics.append(_diagnose_assumed_negatives(len(negative_recordings), bool(foreground_labels)))
    unscored_count = sum(
        not (is_negative(clip) or (clip.label and clip.confirmed)) for clip in isolated_clips
    )
    if unscored_count:
        message = f"The scores leave out {format_count(unscored_count, 'clip')} without one confirmed label."
        diagnostics.append(Diagnostic("unlabeled_clips", Severity.NOTE, message))
    return EvaluationAudio(
        corpus=corpus,
        clips=clips,
        recordings=[
            *(
                recording
                for recording in annotated_recordings
                if recording.annotated_intervals or recording.is_partial
            ),
            *negative_recordings,
        ],
        skipped=[SkippedFile(**item) for item in result.skipped],
        import_notes=result.notes,
        diagnostics=diagnostics,
    )


def _diagnose_assumed_negatives(recording_count: int, has_labels: bool) -> Diagnostic:
    cause = "No label is one of the model's" if has_labels else "No event is labelled"
    message = (
        f"{cause}, so this is taken as negative audio: every detection in "
        f"{format_count(recording_count, 'recording')} counts as a false alarm."
    )
    return Diagnostic("assumed_negative", Severity.NOTE, message)


def _copy_negative_file(file: PlannedFile, directory: Path) -> EvaluationRecording:
    """Copy `file`, which may be in an archive, to `directory` under its hash."""
    path = directory / "negative"
    with file.source_file.open() as source, path.open("wb") as destination:
        shutil.copyfileobj(source, destination)
    sha256 = compute_sha256(path)
    return EvaluationRecording(
        name=file.source_file.path.name,
        path=path.replace(directory / f"{sha256}.negative"),
        hashes=(
            sha256,
            *(spec.source_recording_sha256 for spec in file.specs if spec.source_recording_sha256),
        ),
        groups=tuple(spec.group for spec in file.specs if spec.group),
    )


def _iterate_annotated_recordings(corpus: CorpusStore) -> Iterator[EvaluationRecording]:
    clips_by_id = corpus.get_clips_by_id()
    for recording in list_annotated_recordings(corpus, include_partial=True):
        yield EvaluationRecording(
            name=recording.name,
            path=corpus.audio_directory / recording.sha256,
            hashes=(recording.sha256, *recording.source_recording_hashes),
            groups=recording.groups,
            duplicate_group_ids=tuple(
                clips_by_id[clip_id].duplicate_group_id for clip_id in recording.clip_ids
            ),
            references=recording.events,
            annotated_intervals=recording.annotated_intervals or recording.background_intervals,
            is_partial=bool(recording.events) and not recording.annotated_intervals,
        )


def _iterate_negative_recordings(corpus: CorpusStore, clips: Sequence[Clip]) -> Iterator[EvaluationRecording]:
    for sha256, recording_clips in group_by_recording(clips).items():
        yield EvaluationRecording(
            name=recording_clips[0].name,
            path=corpus.audio_directory / sha256,
            hashes=(sha256, *(clip.source_recording_sha256 for clip in recording_clips)),
            groups=tuple(clip.group for clip in recording_clips if clip.group),
            duplicate_group_ids=tuple(clip.duplicate_group_id for clip in recording_clips),
            annotated_intervals=tuple((clip.start, clip.end) for clip in recording_clips),
        )
