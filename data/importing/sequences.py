"""Conversion of Raven selections in a sequence of recordings to intervals of single recordings."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from earmark.core.errors import ParseError
from earmark.data.formats.clip_spec import ClipSpec

_TOLERANCE_S = 0.002  # Tables round their times.
_OFFSET_TOLERANCE_S = 0.1
_MIN_OVERRUN_S = 0.01
_REMEDY = "add the measurements “Begin File” and “File Offset (s)” in Raven"

type DurationReader = Callable[[PurePosixPath], float]
type SuccessorFinder = Callable[[PurePosixPath], PurePosixPath | None]


class Selection(NamedTuple):
    """A spec, and the recording in which it starts."""

    path: PurePosixPath
    spec: ClipSpec


class ResolvedSequence(NamedTuple):
    """Selections with times within their recordings, and the recordings that the sequence certainly contains."""

    selections: list[Selection]
    paths: Sequence[PurePosixPath] = ()
    is_ambiguous: bool = False


def _get_cumulative_start(spec: ClipSpec) -> float:
    return (spec.start or 0) + (spec.sequence_offset_s or 0)


def _shift_spec(spec: ClipSpec, shift_s: float) -> ClipSpec:
    """Return `spec` with `shift_s` subtracted from its times, and its start clamped to 0."""
    return replace(
        spec,
        start=max(0.0, round((spec.start or 0) - shift_s, 6)),
        end=None if spec.end is None else round(spec.end - shift_s, 6),
    )


def split_selection(
    selection: Selection, find_successor: SuccessorFinder, read_duration: DurationReader
) -> Iterator[Selection]:
    """Yield the part of `selection` in each recording that it reaches."""
    path, spec = selection
    while spec.end is not None and (successor := find_successor(path)):
        duration_s = read_duration(path)
        if spec.end < duration_s + _MIN_OVERRUN_S or (spec.start or 0) >= duration_s:
            break
        yield Selection(path, replace(spec, end=duration_s))
        path = successor
        spec = _shift_spec(spec, duration_s)
    yield Selection(path, spec)


class _Timeline:
    """Recordings that follow each other without gaps."""

    def __init__(self, paths: Sequence[PurePosixPath], read_duration: DurationReader) -> None:
        self.paths = paths
        self.boundaries_s = [0.0, *accumulate(map(read_duration, paths))]
        self._read_duration = read_duration
        self._successors = dict(pairwise(paths))

    def find_index(self, spec: ClipSpec) -> int | None:
        """Return the index of the recording in which `spec` starts, or None if it contradicts this timeline."""
        index = bisect_right(self.boundaries_s, _get_cumulative_start(spec) + _TOLERANCE_S) - 1
        if not 0 <= index < len(self.paths):
            return None
        offset_s = spec.sequence_offset_s
        is_consistent = offset_s is None or abs(offset_s - self.boundaries_s[index]) < _OFFSET_TOLERANCE_S
        return index if is_consistent else None

    def resolve_specs(
        self, specs: Sequence[ClipSpec], begin_paths: Sequence[PurePosixPath] = ()
    ) -> ResolvedSequence | None:
        """Return the parts of `specs`, or None unless each starts in the timeline and in its begin path."""
        selections: list[Selection] = []
        last_index = 0
        for spec_index, spec in enumerate(specs):
            index = self.find_index(spec)
            if index is None or (begin_paths and self.paths[index] != begin_paths[spec_index]):
                return None
            shift_s = self.boundaries_s[index] if spec.sequence_offset_s is None else 0.0
            selection = Selection(self.paths[index], _shift_spec(spec, shift_s))
            selections += split_selection(selection, self._successors.get, self._read_duration)
            last_index = max(last_index, index)
        return ResolvedSequence(selections, self.paths[: last_index + 1])


def resolve_named_sequence(
    selections: Sequence[Selection], neighbors: Sequence[PurePosixPath], read_duration: DurationReader
) -> ResolvedSequence:
    """Resolve cumulative times for which the table gives the begin files, but not their offsets.

    A recording without a selection is not named, so each plausible sequence is tested against the begin files.

    Args:
        neighbors: The recordings of the directories of `selections`, in order.

    Raises:
        ParseError: No sequence has every selection in its begin file.
    """
    begin_paths = [selection.path for selection in selections]
    specs = [selection.spec for selection in selections]
    sorted_selections = sorted(selections, key=lambda selection: _get_cumulative_start(selection.spec))
    named_paths = list(dict.fromkeys(selection.path for selection in sorted_selections))
    first_index = neighbors.index(named_paths[0]) if named_paths[0] in neighbors else 0
    candidates = [neighbors[first_index:], neighbors, named_paths]
    results = [
        result
        for paths in candidates
        if (result := _Timeline(paths, read_duration).resolve_specs(specs, begin_paths))
    ]
    if results:
        starts = {tuple(spec.start for _, spec in result.selections if spec.start) for result in results}
        return results[0]._replace(is_ambiguous=len(starts) > 1 and len(named_paths) > 1)
    # Programs that imitate Raven count from the start of each file.
    if all((spec.start or 0) < read_duration(path) for path, spec in selections):
        return ResolvedSequence(list(selections))
    raise ParseError(f"its times don't fit the durations of the recordings that it names; {_REMEDY}")


def resolve_unnamed_sequence(
    specs: Sequence[ClipSpec], paths: Sequence[PurePosixPath], read_duration: DurationReader
) -> ResolvedSequence | None:
    """Return `specs` as selections in the sequence `paths`, or None if their times don't fit it."""
    return _Timeline(paths, read_duration).resolve_specs(specs)


def find_offset_successors(
    selections: Sequence[Selection], read_duration: DurationReader
) -> Mapping[PurePosixPath, PurePosixPath]:
    """Return the recording that starts where each other one ends, according to their sequence offsets."""
    offsets_s = {path: spec.sequence_offset_s or 0.0 for path, spec in selections}
    paths = sorted(offsets_s, key=offsets_s.__getitem__)
    return {
        path: successor
        for path, successor in pairwise(paths)
        if offsets_s[successor] > offsets_s[path]
        and abs(offsets_s[path] + read_duration(path) - offsets_s[successor]) < _OFFSET_TOLERANCE_S
    }
