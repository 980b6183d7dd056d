"""Planning of an import: the clips that each source contains, determined without measuring any audio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import NamedTuple

from earmark.core.audio.decoding import AUDIO_SUFFIXES
from earmark.core.clip import compute_group_key
from earmark.core.errors import ParseError
from earmark.core.evaluation.splitting import Subset
from earmark.data.corpus import DATABASE_NAME, CorpusStore
from earmark.data.formats.annotations import is_annotation_file
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.encoding import validate_encoding
from earmark.data.formats.headings import ColumnOverrides
from earmark.data.formats.path_patterns import PathPattern, read_directory_labels
from earmark.data.formats.reader import ReaderOptions
from earmark.data.formats.sources import SkippedFile, Source, SourceFile, normalize_path
from earmark.data.formats.tables import validate_column_roles
from earmark.data.importing.merging import fill_missing_fields, merge_specs
from earmark.data.importing.notes import format_path_count_note, limit_notes
from earmark.data.importing.pairing import Pairing, is_documentation_file, pair_annotations
from earmark.data.importing.stored_recordings import StoredRecording, list_stored_recordings

_BACKUP_REASON = (
    "it is a backup of a corpus, not a set of clips; use Restore on the Corpus page, or `earmark restore`"
)
_ATTACH_REMEDY = "use “Attach a table” on the Clips page, or `earmark attach`"


class LabelOrigin(Enum):
    """The origin of a planned file's labels, which decides their effect on a recording that is already stored."""

    CALLER = auto()  # Adds to the stored labels.
    ANNOTATION_FILE = auto()  # Also replaces what a path implied.
    PATH = auto()  # Only fills in.


@dataclass
class PlannedFile:
    """A recording, and the clips to create from it.

    Attributes:
        specs: One for each label of each clip.
        is_complete: Whether every event of the recording is in `specs`.
        event_free_spec: The group and split of a recording that has no events, and so no `specs`.
    """

    source_file: SourceFile
    specs: list[ClipSpec]
    origin: LabelOrigin = LabelOrigin.CALLER
    is_complete: bool = False
    event_free_spec: ClipSpec | None = None


@dataclass
class ImportPlan:
    """The recordings to import, the files to leave out, and sentences for the user."""

    files: list[PlannedFile] = field(default_factory=list)
    skipped: list[SkippedFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _PlanOptions(NamedTuple):
    pattern: PathPattern | None
    reader_options: ReaderOptions
    is_partial: bool
    has_several_roots: bool  # `import dogs cats` names two labels; `import recordings` names none.


def _has_audio(source: Source) -> bool:
    return any(file.suffix in AUDIO_SUFFIXES for file in source.files)


def _has_annotations(source: Source) -> bool:
    return any(is_annotation_file(file) and not is_documentation_file(file) for file in source.files)


def _is_backup(source: Source) -> bool:
    return not _has_audio(source) and any(str(file.path) == DATABASE_NAME for file in source.files)


def _partition_sources(sources: Sequence[Source]) -> list[list[tuple[PurePosixPath, Source]]]:
    """Return the sources that are paired together, each with its directory in their common tree.

    A source of annotation files without audio describes the other sources.
    """
    audio_sources = [source for source in sources if _has_audio(source)]
    has_distinct_names = len({source.name for source in audio_sources}) == len(audio_sources)
    if not has_distinct_names or not any(_has_annotations(item) and not _has_audio(item) for item in sources):
        return [[(PurePosixPath(), source)] for source in sources]
    root_source = audio_sources[0] if len(audio_sources) == 1 else None
    if len(sources) == 1:
        root_source = sources[0]
    return [[(PurePosixPath("" if source is root_source else source.name), source) for source in sources]]


class _Planner:
    """Adds the recordings of one `Pairing` to a plan."""

    def __init__(self, plan: ImportPlan, pairing: Pairing, options: _PlanOptions) -> None:
        self._plan = plan
        self._pairing = pairing
        self._options = options
        self._annotated_labels = {spec.label for specs in pairing.specs.values() for spec in specs}
        self._unused_person_tables = dict.fromkeys(pairing.person_tables)
        self._pattern_mismatches: list[PurePosixPath] = []
        self._unannotated_paths: list[PurePosixPath] = []
        self._unconfirmed_empty_paths: list[PurePosixPath] = []

    def add_source(self, directory: PurePosixPath, source: Source) -> None:
        """Plan the recordings of `source`, which lies at `directory` in the tree of the pairing."""
        pairing = self._pairing
        recordings = {}
        for file in source.files:
            if is_annotation_file(file):
                continue
            key = directory / file.path if directory.parts else file.path
            # A file that was selected individually, or that a table lists, is decoded whatever its suffix.
            if not source.name or file.suffix in AUDIO_SUFFIXES or key in pairing.specs:
                recordings[key] = file
            elif not is_documentation_file(file):
                self._skip_file(file.path, "it is not a sound file")
        is_root_label = self._options.has_several_roots and bool(source.name)
        path_specs = read_directory_labels(
            [file.path for file in recordings.values()], source.name, is_root_label
        )
        for (key, file), directory_spec in zip(recordings.items(), path_specs, strict=True):
            if reason := file.read_error or pairing.excluded_reasons.get(key):
                self._skip_file(file.path, reason)
            else:
                self._add_recording(key, file, self._build_path_spec(key, source.name, file, directory_spec))

    def add_stored_recordings(self, recordings: Mapping[PurePosixPath, StoredRecording]) -> None:
        """Plan those of `recordings`, which are in the corpus, that the annotation files describe."""
        pairing = self._pairing
        for key, recording in recordings.items():
            specs = pairing.specs.get(key, [])
            if key in pairing.excluded_reasons or not (specs or key in pairing.empty_specs):
                continue
            if specs and not recording.has_whole_clip and not any(spec.has_interval for spec in specs):
                self._skip_file(recording.file.path, f"it is stored as shorter clips; {_ATTACH_REMEDY}")
            else:
                self._add_recording(key, recording.file, ClipSpec())

    def finish_plan(self) -> None:
        """Add the skipped tables and the notes."""
        plan = self._plan
        plan.notes += limit_notes(self._pairing.notes)
        for path in self._unused_person_tables:
            self._skip_file(
                path,
                "it has no file_name column, and names no group of these recordings; say which column names "
                f"the files, or {_ATTACH_REMEDY}",
            )
        if mismatches := self._pattern_mismatches:
            plan.notes.append(
                f"The pattern doesn't fit {len(mismatches):,} of the names, such as {mismatches[0].name}."
            )
        plan.notes += format_path_count_note(
            self._unannotated_paths, "beside annotated ones got no label, since no annotation file names them"
        )
        plan.notes += format_path_count_note(
            self._unconfirmed_empty_paths,
            "gave no clip, since the annotations have no rows for them. They were not stored, because "
            "partial annotations and a model's detections don't show that nothing is there",
        )

    def _skip_file(self, path: PurePosixPath, reason: str) -> None:
        self._plan.skipped.append(SkippedFile(str(path), reason))

    def _build_path_spec(
        self, key: PurePosixPath, root_name: str, file: SourceFile, spec: ClipSpec
    ) -> ClipSpec:
        """Return the directory's `spec`, combined with the subset lists and the pattern."""
        pairing = self._pairing
        if pairing.subsets:
            spec.subset = pairing.subsets.get(key, Subset.TRAIN)
        person_key = compute_group_key(spec.label or "") if pairing.person_tables else ""
        if not spec.group and any(person_key in rows for rows in pairing.person_tables.values()):
            spec = replace(spec, group=spec.label, label=None)  # The directory is a person's.
        has_guessed_label = (
            bool(pairing.annotated_directories and spec.label)
            and key.parent in pairing.annotated_directories
            and spec.label not in self._annotated_labels
        )
        if has_guessed_label:
            spec.label = None
        pattern = self._options.pattern
        if pattern and (pattern_spec := pattern.parse_path(PurePosixPath(root_name) / file.path)):
            spec = fill_missing_fields(pattern_spec, spec)
        elif pattern:
            self._pattern_mismatches.append(file.path)
        if has_guessed_label and not (spec.label or key in pairing.specs or key in pairing.empty_specs):
            self._unannotated_paths.append(file.path)
        return spec

    def _attach_person_rows(self, spec: ClipSpec) -> ClipSpec:
        """Return `spec`, completed by its group's row in each table of persons."""
        for path, rows in self._pairing.person_tables.items():
            if row := rows.get(compute_group_key(spec.group or "")):
                self._unused_person_tables.pop(path, None)
                spec = fill_missing_fields(replace(spec, has_label_field=bool(spec.label)), row)
        return spec

    def _add_recording(self, key: PurePosixPath, file: SourceFile, path_spec: ClipSpec) -> None:
        pairing = self._pairing
        rows = pairing.specs.get(key, [])
        is_annotated = any(row.label or row.has_interval or row.opinions for row in rows)
        is_complete = key in pairing.complete_paths and not self._options.is_partial
        if key in pairing.empty_specs and not is_annotated:
            if is_complete:
                spec = self._attach_person_rows(merge_specs([*rows, pairing.empty_specs[key]], path_spec)[0])
                self._plan.files.append(PlannedFile(file, [], LabelOrigin.ANNOTATION_FILE, True, spec))
            else:
                self._unconfirmed_empty_paths.append(file.path)
            return
        specs = merge_specs(rows, path_spec)
        if pairing.person_tables:
            specs = list(map(self._attach_person_rows, specs))
        origin = LabelOrigin.ANNOTATION_FILE if is_annotated else LabelOrigin.PATH
        self._plan.files.append(PlannedFile(file, specs, origin, is_complete and specs[0].has_interval))


def _plan_paired_sources(
    plan: ImportPlan,
    sources: Sequence[tuple[PurePosixPath, Source]],
    stored_recordings: Mapping[PurePosixPath, StoredRecording],
    options: _PlanOptions,
) -> None:
    annotation_files = []
    candidates = {key: recording.file for key, recording in stored_recordings.items()}
    for directory, source in sources:
        for file in source.files:
            key = directory / file.path if directory.parts else file.path
            if is_annotation_file(file):
                annotation_files.append(replace(file, path=key))
            else:
                candidates[key] = file
    pairing = pair_annotations(
        annotation_files, candidates, options.reader_options, allow_any_name=not stored_recordings
    )
    plan.skipped += pairing.skipped
    planner = _Planner(plan, pairing, options)
    for directory, source in sources:
        planner.add_source(directory, source)
    planner.add_stored_recordings(stored_recordings)
    planner.finish_plan()


def plan_import(
    sources: Sequence[Source],
    pattern: str | None = None,
    columns: ColumnOverrides | None = None,
    *,
    encoding: str | None = None,
    is_partial: bool = False,
    corpus: CorpusStore | None = None,
) -> ImportPlan:
    """Return the clips that `sources` describe through their paths, tables and annotation files.

    Args:
        sources: The result of `list_path_sources` or `list_upload_sources`.
        pattern: The text of a `PathPattern`, which has priority over directory names.
        columns: The heading that the user selected for each role of a table column.
        encoding: The text encoding of tables and annotation files; None to detect it.
        is_partial: The annotations omit some events, so no recording is marked as completely annotated.
        corpus: Supplies the recordings if `sources` have annotation files but no audio.
    """
    columns = columns or {}
    validate_column_roles(columns)
    validate_encoding(encoding)
    plan = ImportPlan(skipped=[*source.skipped for source in sources])
    plan.skipped += [SkippedFile(source.name, _BACKUP_REASON) for source in sources if _is_backup(source)]
    sources = [source for source in sources if source.files and not _is_backup(source)]
    options = _PlanOptions(
        pattern=PathPattern(pattern) if pattern else None,
        reader_options=ReaderOptions(columns=columns, encoding=encoding),
        is_partial=is_partial,
        has_several_roots=sum(1 for source in sources if source.name and _has_audio(source)) > 1,
    )
    stored_recordings = {}
    if corpus and any(map(_has_annotations, sources)) and not any(map(_has_audio, sources)):
        stored_recordings = list_stored_recordings(corpus)
    for group in _partition_sources(sources):
        _plan_paired_sources(plan, group, stored_recordings, options)
    plan.skipped = list(dict.fromkeys(plan.skipped))
    return plan


def read_recording_annotations(
    recording_names: Sequence[str], files: Sequence[SourceFile], recordings: Sequence[SourceFile] = ()
) -> list[list[ClipSpec]]:
    """Return the intervals, in seconds, that the annotation files among `files` give for each recording.

    Args:
        recordings: The file of each of `recording_names`, for times in samples or over a sequence of files.

    Raises:
        ParseError: A file is malformed, or describes a recording that is not in `recording_names`.
    """
    paths = [normalize_path(name) for name in recording_names]
    candidates: dict[PurePosixPath, SourceFile | None] = dict.fromkeys(paths)
    candidates |= {file.path: file for file in files if not is_annotation_file(file)}
    candidates |= dict(zip(paths, recordings, strict=False))
    annotation_files = filter(is_annotation_file, files)
    pairing = pair_annotations(annotation_files, candidates, ReaderOptions(), allow_any_name=False)
    exclusions = [SkippedFile(str(path), reason) for path, reason in pairing.excluded_reasons.items()]
    if failures := pairing.skipped + exclusions:
        raise ParseError(failures[0].reason, failures[0].file)
    return [
        [spec for spec in merge_specs(pairing.specs.get(path, []), ClipSpec()) if spec.has_interval]
        for path in paths
    ]
