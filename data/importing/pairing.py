"""Pairing of annotation files and label tables with the recordings that they describe."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath

from earmark.core.clip import compute_group_key
from earmark.core.errors import EarmarkError, InputError, ParseError
from earmark.core.evaluation.splitting import Subset
from earmark.data.formats.annotations import read_annotation_file
from earmark.data.formats.clip_spec import ClipSpec, TimeUnit, convert_to_seconds
from earmark.data.formats.encoding import decode_text
from earmark.data.formats.headings import CONFIDENCE_HEADINGS, EXPORT_HEADINGS, normalize_heading
from earmark.data.formats.manifest import MANIFEST_NAME, apply_manifest, apply_recording_fields, read_manifest
from earmark.data.formats.reader import ReaderOptions, ReaderResult
from earmark.data.formats.sources import SkippedFile, SourceFile
from earmark.data.formats.tables import TABLE_SUFFIXES, read_headings
from earmark.data.importing.audio_info import AudioInfo, read_audio_info
from earmark.data.importing.matching import RecordingMatcher
from earmark.data.importing.notes import format_unlabeled_table_note
from earmark.data.importing.row_assignment import AnnotationFile, SelectionResolver, match_recordings

_DOCUMENTATION_NAME = re.compile(
    r"(readme|licen[sc]e|copying|citation|changelog)\b.*|metadata\.parquet", re.IGNORECASE
)
_SUBSET_BY_LIST_NAME = frozendict({"testing_list.txt": Subset.TEST, "validation_list.txt": Subset.VALIDATION})
_UNKNOWN_FORMAT_REASON = "it is not audio, a label table or an annotation file"
_OTHER_TABLE_REASON = "the labels come from the metadata table; attach this one on the Clips page"


@dataclass(kw_only=True)
class Pairing:
    """The contents of a source's annotation files, by recording path.

    Attributes:
        specs: The specs of each annotated recording, in file order and not yet merged. Times are in seconds.
        empty_specs: A spec with the group and split of each recording that a file describes as having no events.
        complete_paths: The recordings whose events a person has listed.
        subsets: The subset of each recording that a list such as `testing_list.txt` names.
        person_tables: The rows of each table that has one for each person, by group key.
        excluded_reasons: Why each recording whose annotations can't be used must not be imported.
        annotated_directories: The directories whose names are no labels, since annotation files describe them.
        skipped: The annotation files that can't be used, and the recordings that they list but are missing.
        notes: Sentences for the user.
    """

    specs: dict[PurePosixPath, list[ClipSpec]] = field(default_factory=dict)
    empty_specs: dict[PurePosixPath, ClipSpec] = field(default_factory=dict)
    complete_paths: set[PurePosixPath] = field(default_factory=set)
    subsets: dict[PurePosixPath, str] = field(default_factory=dict)
    person_tables: dict[PurePosixPath, dict[str, ClipSpec]] = field(default_factory=dict)
    excluded_reasons: dict[PurePosixPath, str] = field(default_factory=dict)
    annotated_directories: set[PurePosixPath] = field(default_factory=set)
    skipped: list[SkippedFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_documentation_file(file: SourceFile) -> bool:
    """Return whether `file` is a README, license or exported `metadata.parquet`, which is ignored silently."""
    return bool(_DOCUMENTATION_NAME.fullmatch(file.path.name))


def _is_metadata_table(file: SourceFile) -> bool:
    is_named_metadata = file.path.stem.lower() == "metadata" and file.suffix in TABLE_SUFFIXES
    return is_named_metadata or file.path.name.lower() == "info.labels"


def _is_model_output(file: AnnotationFile) -> bool:
    """Return whether a detector wrote `file`, in which case a missing row is no evidence of absence."""
    if ".birdnet." in file.path.name.lower():
        return True
    specs = file.content.specs
    headings = set(map(normalize_heading, file.content.headings))
    has_confidence_column = not headings.isdisjoint(CONFIDENCE_HEADINGS)
    if has_confidence_column and (not specs or EXPORT_HEADINGS["confirmed"] in headings):
        return True  # A review confirms detections, but adds none of those that were missed.
    if any(not spec.confirmed and not spec.file for spec in specs):
        return True
    return bool(specs) and not any(spec.confirmed and spec.label for spec in specs)


def _list_empty_specs(content: ReaderResult) -> Sequence[ClipSpec]:
    return content.empty_specs if content.empty_specs or content.specs else [ClipSpec()]


def _read_searchable_text(file: SourceFile) -> str:
    try:
        return decode_text(file.read_table_bytes(), file.path).text
    except ParseError:
        return ""


def _is_readable_table(file: SourceFile) -> bool:
    try:
        read_headings(file)
    except ParseError:
        return False
    return file.suffix in TABLE_SUFFIXES


class _PairingBuilder:
    """Accumulates a `Pairing`."""

    def __init__(
        self,
        annotation_files: Sequence[SourceFile],
        recordings: Mapping[PurePosixPath, SourceFile | None],
        options: ReaderOptions,
    ) -> None:
        self.pairing = Pairing()
        self.matcher = RecordingMatcher(recordings, [file.path for file in annotation_files])
        self._recordings = recordings
        self._options = options
        self._has_metadata_table = any(map(_is_metadata_table, annotation_files))
        self._read_info = cache(self._read_uncached_info)
        # By identity of the matcher's lists, so that many files with one ambiguous name take linear time.
        self._ambiguities: dict[int, tuple[Sequence[PurePosixPath], str]] = {}
        self._directory_lists: dict[int, Sequence[PurePosixPath]] = {}

    def read_duration(self, path: PurePosixPath) -> float:
        """Return the duration of a recording in seconds; 0 if it is unusable, which the import reports."""
        info = self._read_info(path)
        return info.duration_s if info else 0.0

    def read_file(self, file: SourceFile) -> AnnotationFile | None:
        """Return the content of `file` if it has rows to assign to recordings; otherwise record its effect."""
        is_other_table = (
            self._has_metadata_table and file.suffix in TABLE_SUFFIXES and not _is_metadata_table(file)
        )
        try:
            if subset := _SUBSET_BY_LIST_NAME.get(file.path.name.lower()):
                self._add_subset_list(file, subset)
                return None
            content = read_annotation_file(file, self._options)
        except ParseError as error:
            if is_other_table and not self.matcher.find_namesakes(file.path):
                self._skip_file(file.path, _OTHER_TABLE_REASON)
            else:
                self._reject_file(file, error)
            return None
        if content is None:
            self._skip_file(file.path, _UNKNOWN_FORMAT_REASON)
            return None
        is_person_table = content.key_role == "group"
        if is_other_table and not is_person_table and not self.matcher.find_namesakes(file.path):
            self._skip_file(file.path, _OTHER_TABLE_REASON)
            return None
        self.pairing.notes += content.notes
        if is_person_table:
            rows = {compute_group_key(spec.group or ""): spec for spec in content.specs}
            self.pairing.person_tables[file.path] = rows
            return None
        return AnnotationFile(path=file.path, content=content, empty_specs=_list_empty_specs(content))

    def add_file(self, file: AnnotationFile, resolver: SelectionResolver) -> None:
        """Assign the rows of the matched `file` to recordings."""
        pairing = self.pairing
        try:
            sequence = resolver.resolve_file(file)
        except InputError as error:
            self._skip_file(file.path, error.reason)
            self._mark_directories(file.path)
            for match in file.matches.values():
                self._exclude_recordings(match.paths, file.path)
            return
        timed_paths = set(sequence.paths)
        for path, spec in sequence.selections:
            pairing.specs.setdefault(path, []).append(spec)
            if spec.has_interval:
                timed_paths.add(path)
        for path in sequence.paths:
            pairing.empty_specs.setdefault(path, ClipSpec())
        for spec in file.empty_specs:
            if empty_path := file.get_recording(spec):
                pairing.empty_specs[empty_path] = spec
                timed_paths.add(empty_path)
        if not _is_model_output(file):
            pairing.complete_paths |= timed_paths
        if len(timed_paths) > 1 or not self.matcher.find_namesakes(file.path):
            pairing.annotated_directories |= {path.parent for path in timed_paths}
        if sequence.is_ambiguous:
            pairing.notes.append(
                f"{file.path} has no “File Offset (s)”, and its times fit more than one sequence of recordings. "
                "All recordings of the folder were taken in order of name; listen to a clip of the last one."
            )
        if sequence.selections and not all(spec.label for spec in file.content.specs):
            pairing.notes.append(format_unlabeled_table_note(file.path, file.content))
        if not sequence.paths or any(spellings[0] for spellings in file.matches):
            self._report_unmatched_rows(file, is_used=bool(sequence.selections or timed_paths))

    def add_manifest(self, file: SourceFile) -> None:
        """Complete the rows of an export, once all annotation files have been added."""
        pairing = self.pairing
        try:
            recordings = read_manifest(file)
        except ParseError as error:  # Without it, partly annotated recordings would count as complete.
            raise EarmarkError(f"{error} Nothing was added.") from None
        for recording in recordings:
            paths = self.matcher.find_listed_file([str(recording.path)], file.path).paths
            if len(paths) != 1 or not (paths[0] in pairing.specs or paths[0] in pairing.empty_specs):
                continue
            if recording.unlabeled_records:
                pairing.specs.setdefault(paths[0], [])
            apply_manifest(pairing.specs.get(paths[0], []), recording)
            if paths[0] in pairing.empty_specs:
                apply_recording_fields(pairing.empty_specs[paths[0]], recording)
            pairing.complete_paths.discard(paths[0])
            if recording.complete_intervals:
                pairing.complete_paths.add(paths[0])

    def finish_pairing(self) -> Pairing:
        """Return the result, once all files have been added."""
        pairing = self.pairing
        for paths, reason in self._ambiguities.values():
            for path in paths:
                if path not in pairing.specs and path not in pairing.empty_specs:
                    pairing.excluded_reasons.setdefault(path, reason)
        pairing.annotated_directories.update(*self._directory_lists.values())
        for path, specs in pairing.specs.items():
            if any(spec.time_unit != TimeUnit.SECONDS for spec in specs):
                if info := self._read_info(path):
                    specs[:] = convert_to_seconds(specs, info.rate_hz, info.duration_s)
                else:
                    reason = "its annotations count samples, but its sample rate can't be read"
                    pairing.excluded_reasons.setdefault(path, reason)
        return pairing

    def _read_uncached_info(self, path: PurePosixPath) -> AudioInfo | None:
        file = self._recordings[path]
        try:
            return read_audio_info(file) if file else None
        except InputError:
            return None

    def _skip_file(self, path: PurePosixPath | str, reason: str) -> None:
        self.pairing.skipped.append(SkippedFile(str(path), reason))

    def _mark_directories(self, annotation_path: PurePosixPath) -> None:
        directories = self.matcher.find_directories(annotation_path)
        self._directory_lists[id(directories)] = directories

    def _exclude_recordings(self, paths: Sequence[PurePosixPath], annotation_path: PurePosixPath) -> None:
        reason = f"its annotations in {annotation_path.name} can't be read"
        if len(paths) == 1:
            self.pairing.excluded_reasons.setdefault(paths[0], reason)
        else:
            self._ambiguities[id(paths)] = (paths, reason)

    def _add_subset_list(self, file: SourceFile, subset: str) -> None:
        for name in decode_text(file.read_table_bytes(), file.path, self._options.encoding).text.split():
            paths = self.matcher.find_listed_file([name], file.path).paths
            self.pairing.subsets |= dict.fromkeys(paths, subset)

    def _reject_file(self, file: SourceFile, error: ParseError) -> None:
        """Record that `file` is malformed, and prevent its recordings from getting a guessed label."""
        # Without this table, its recordings would get wrong labels, intervals or subsets.
        if _is_metadata_table(file) or (file.suffix in TABLE_SUFFIXES and self._options.columns):
            raise EarmarkError(f"{error} Nothing was added.") from None
        self._skip_file(file.path, error.reason)
        if namesakes := self.matcher.find_namesakes(file.path):
            self._exclude_recordings(namesakes, file.path)
            return
        text = _read_searchable_text(file)
        mentioned_files = self.matcher.find_mentioned_files(text, file.path)
        for paths in mentioned_files:
            self._exclude_recordings(paths, file.path)
        # A readable table that names no recording and has no faulty row can be about anything.
        is_unrelated = (
            error.line_number is None and _is_readable_table(file) and not self.matcher.mentions_stems(text)
        )
        if not (mentioned_files or is_unrelated):
            self._mark_directories(file.path)

    def _report_unmatched_rows(self, file: AnnotationFile, is_used: bool) -> None:
        name = file.path.name
        for spellings, match in file.matches.items():
            if len(match.paths) == 1:
                continue
            subject = spellings[0] or "its name"
            if match.paths:
                reason = f"its annotations in {name} could belong to another recording of the same name"
                self._ambiguities[id(match.paths)] = (match.paths, reason)
                reason = f"{subject} matches several recordings; give their folders"
            elif spellings[0]:
                self._skip_file(spellings[0], f"it is missing: {name} lists it, but there is no such file")
                continue
            else:
                reason = "there is no recording of the same name to go with it"
            if is_used:
                self.pairing.notes.append(f"Some rows of {file.path} were left out: {reason}.")
            else:
                self._skip_file(file.path, reason)
        if file.content.specs and not is_used:
            self._mark_directories(file.path)


def pair_annotations(
    annotation_files: Iterable[SourceFile],
    recordings: Mapping[PurePosixPath, SourceFile | None],
    options: ReaderOptions,
    *,
    allow_any_name: bool = True,
) -> Pairing:
    """Read `annotation_files`, and assign each spec in them to one of `recordings`.

    Args:
        recordings: The candidates by path. They are opened only if a file's times depend on them.
        allow_any_name: Pair a lone annotation file with the lone recording beside it, whatever their names.

    Raises:
        EarmarkError: A manifest is malformed, or the metadata table, or one that `options.columns` refers to.
    """
    source_files = [file for file in annotation_files if not is_documentation_file(file)]
    if not source_files:
        return Pairing()
    manifests = [file for file in source_files if file.path.name == MANIFEST_NAME]
    source_files = [file for file in source_files if file.path.name != MANIFEST_NAME]
    builder = _PairingBuilder(source_files, recordings, options)
    files = [file for source_file in source_files if (file := builder.read_file(source_file))]
    match_recordings(files, builder.matcher, allow_any_name)
    resolver = SelectionResolver(files, builder.matcher, builder.read_duration)
    for file in files:
        builder.add_file(file, resolver)
    for manifest in manifests:
        builder.add_manifest(manifest)
    return builder.finish_pairing()
