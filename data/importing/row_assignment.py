"""Assignment of the rows of annotation files to recordings."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PurePosixPath

from earmark.core.errors import InputError
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.reader import ReaderResult
from earmark.data.importing.matching import RecordingMatcher, has_annotation_word
from earmark.data.importing.path_index import EXACT_RANK, PathMatch, is_foreign_path
from earmark.data.importing.sequences import (
    DurationReader,
    ResolvedSequence,
    Selection,
    find_offset_successors,
    resolve_named_sequence,
    resolve_unnamed_sequence,
    split_selection,
)

type Spellings = tuple[str, ...]


def get_spellings(spec: ClipSpec) -> Spellings:
    """Return the names that `spec` gives its recording, best first."""
    return (spec.file, *spec.alternative_files)


@dataclass(kw_only=True)
class AnnotationFile:
    """A parsed annotation file.

    Attributes:
        empty_specs: The rows that name a recording as having no events. An empty file has one, without a name.
        matches: The recordings that match the spellings of each row.
    """

    path: PurePosixPath
    content: ReaderResult
    empty_specs: Sequence[ClipSpec]
    matches: dict[Spellings, PathMatch] = field(default_factory=dict)

    def get_recording(self, spec: ClipSpec) -> PurePosixPath | None:
        """Return the recording of `spec`, or None if there is none or more than one."""
        paths = self.matches[get_spellings(spec)].paths
        return paths[0] if len(paths) == 1 else None


def _iterate_claims(file: AnnotationFile) -> Iterable[tuple[Spellings, PurePosixPath, float]]:
    return ((key, match.paths[0], match.rank) for key, match in file.matches.items() if len(match.paths) == 1)


def _remove_weaker_claims(files: Sequence[AnnotationFile]) -> None:
    """Remove each inexact match to a recording that another listed path matches at least as well.

    If `/data/south/a.wav` is absent, its rows must not go to the recording of `/data/north/a.wav`.
    """
    foreign_ranks: dict[PurePosixPath, float] = {}
    inexact_files = [
        file for file in files if any(match.rank != EXACT_RANK for match in file.matches.values())
    ]
    for file in inexact_files:
        for spellings, path, rank in _iterate_claims(file):
            if is_foreign_path(spellings[0]):
                foreign_ranks[path] = max(rank, foreign_ranks.get(path, rank))
    for file in inexact_files:
        claims = list(_iterate_claims(file))
        rank_counts: dict[PurePosixPath, Counter[float]] = defaultdict(Counter)
        for _, path, rank in claims:
            rank_counts[path][rank] += 1
        for spellings, path, rank in claims:
            best_rank = max(rank_counts[path])
            if is_foreign_path(spellings[0]):
                best_rank = max(best_rank, foreign_ranks[path])
            if rank < best_rank:
                file.matches[spellings] = PathMatch()
            elif rank != EXACT_RANK and rank_counts[path][rank] > 1:
                file.matches[spellings] = PathMatch([path, path], rank)  # Reported as ambiguous.


def _match_sole_recordings(files: Sequence[AnnotationFile], matcher: RecordingMatcher) -> None:
    """Match an annotation file to the only recording beside it, whatever their names."""
    claimed_paths = {
        path for file in files for spellings, path, _ in _iterate_claims(file) if "" in spellings
    }
    orphans_by_recording = defaultdict(list)
    for file in files:
        keys = [key for key, match in file.matches.items() if "" in key and not match.paths]
        is_blank_text = file.path.suffix.lower() == ".txt" and not (
            file.content.specs or file.content.headings
        )
        if not keys or (is_blank_text and not has_annotation_word(file.path.name)):
            continue
        directories = matcher.find_directories(file.path)
        recordings = matcher.recordings_by_directory[directories[0]] if len(directories) == 1 else []
        if len(recordings) == 1 and recordings[0] not in claimed_paths:
            orphans_by_recording[recordings[0]].append((file, keys))
    for recording, orphans in orphans_by_recording.items():
        if len(orphans) == 1:
            file, keys = orphans[0]
            file.matches |= dict.fromkeys(keys, PathMatch([recording]))


def match_recordings(
    files: Sequence[AnnotationFile], matcher: RecordingMatcher, allow_any_name: bool
) -> None:
    """Set the `matches` of `files`. With `allow_any_name`, a lone file matches the lone recording beside it."""
    for file in files:
        for spellings in dict.fromkeys(map(get_spellings, [*file.content.specs, *file.empty_specs])):
            file.matches[spellings] = matcher.find_listed_file(spellings, file.path)
    _remove_weaker_claims(files)
    if allow_any_name:
        _match_sole_recordings(files, matcher)


class SelectionResolver:
    """Converts the rows of matched files to selections, with times that count from the start of a recording."""

    def __init__(
        self, files: Sequence[AnnotationFile], matcher: RecordingMatcher, read_duration: DurationReader
    ) -> None:
        self._files = files
        self._matcher = matcher
        self._read_duration = read_duration

    @cached_property
    def _timed_paths(self) -> set[PurePosixPath]:
        """The recordings that a file with intervals, or an empty one, names or is named after."""
        return {
            path
            for file in self._files
            if file.empty_specs or any(spec.has_interval for spec in file.content.specs)
            for _, path, _ in _iterate_claims(file)
        }

    @cached_property
    def _successors(self) -> Mapping[PurePosixPath, PurePosixPath]:
        """The next recording by name, within each directory."""
        directories = self._matcher.recordings_by_directory.values()
        return dict([*itertools.pairwise(paths) for paths in directories])

    def resolve_file(self, file: AnnotationFile) -> ResolvedSequence:
        """Return the selections of the rows that have a recording. Raise `InputError` if times can't be placed."""
        specs = file.content.specs
        selections = [Selection(path, spec) for spec in specs if (path := file.get_recording(spec))]
        if not any(spec.is_cumulative or spec.sequence_offset_s is not None for spec in specs):
            return ResolvedSequence(selections)
        if not any(spec.file for spec in specs):
            return self._resolve_unnamed_rows(file, selections)
        if selections and all(spec.is_cumulative for spec in specs):
            return self._resolve_cumulative_rows(file, selections)
        return self._resolve_offset_rows(file, selections)

    def _find_free_successor(self, path: PurePosixPath) -> PurePosixPath | None:
        """Return the recording after `path`, unless it has annotations of its own."""
        successor = self._successors.get(path)
        return None if successor in self._timed_paths else successor

    def _resolve_unnamed_rows(self, file: AnnotationFile, selections: list[Selection]) -> ResolvedSequence:
        """Resolve a table without begin files. Raven names it after the first recording of its sequence."""
        specs = file.content.specs
        last_end_s = max((spec.end or 0) + (spec.sequence_offset_s or 0) for spec in specs)
        offsets_s = {round(spec.sequence_offset_s or 0, 1) for spec in specs}
        paths = []
        if selections:
            path = selections[0].path
            paths = [path]
            remaining_s = last_end_s
            while (successor := self._find_free_successor(path)) and self._read_duration(path) < remaining_s:
                remaining_s -= self._read_duration(path)
                path = successor
                paths.append(path)
        elif len(directories := self._matcher.find_directories(file.path)) == 1:
            recordings = self._matcher.recordings_by_directory[directories[0]]
            # Times that fit one recording don't tell which it is.
            if self._timed_paths.isdisjoint(recordings) and last_end_s > max(
                map(self._read_duration, recordings)
            ):
                paths = recordings
        # A detector's last window can exceed its recording, but it never continues in the next.
        is_sequence = len(paths) > 1 and all(spec.confirmed for spec in specs)
        if is_sequence and (sequence := resolve_unnamed_sequence(specs, paths, self._read_duration)):
            return sequence
        if len(offsets_s) > 1:
            raise InputError("it spans several recordings but names none; add “Begin File” in Raven")
        return ResolvedSequence(selections)

    def _resolve_cumulative_rows(self, file: AnnotationFile, selections: list[Selection]) -> ResolvedSequence:
        named_paths = dict.fromkeys(selection.path for selection in selections)
        last_start_s = max(spec.start or 0 for _, spec in selections)
        if any(
            not file.get_recording(spec) and (spec.start or 0) < last_start_s for spec in file.content.specs
        ):
            raise InputError(
                "its times count through a recording that is missing; add it, or “File Offset (s)” in Raven"
            )
        first_path = selections[0].path
        if len(named_paths) == 1 and (
            first_path in self._matcher.find_namesakes(file.path)
            or last_start_s < self._read_duration(first_path)
        ):
            return self._resolve_offset_rows(file, selections)
        directories = dict.fromkeys(path.parent for path in named_paths)
        neighbors = [*self._matcher.recordings_by_directory.get(directory, ()) for directory in directories]
        return resolve_named_sequence(selections, neighbors, self._read_duration)

    def _resolve_offset_rows(self, file: AnnotationFile, selections: list[Selection]) -> ResolvedSequence:
        """Split the selections that continue beyond their begin file."""
        if not any(spec.confirmed or spec.end_file for _, spec in selections):
            return ResolvedSequence(selections)
        successors = find_offset_successors(selections, self._read_duration)

        def find_successor(selection: Selection, path: PurePosixPath) -> PurePosixPath | None:
            spec = selection.spec
            if not spec.end_file:
                return (successors.get(path) or self._find_free_successor(path)) if spec.confirmed else None
            end_paths = self._matcher.find_listed_file([spec.end_file], file.path).paths
            if len(end_paths) != 1 or path == end_paths[0]:
                return None
            both_s = self._read_duration(selection.path) + self._read_duration(end_paths[0])
            is_direct = path == selection.path and (spec.end or 0) <= both_s
            return successors.get(path) or (
                end_paths[0] if is_direct else self._successors.get(path, end_paths[0])
            )

        return ResolvedSequence(
            [
                *split_selection(selection, partial(find_successor, selection), self._read_duration)
                for selection in selections
            ]
        )
