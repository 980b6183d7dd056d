"""Merging of a table's columns into existing clips, matched by file or by group."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from earmark.core.clip import Clip, compute_group_key
from earmark.core.errors import ParseError
from earmark.core.opinions import Opinion, collect_votes, resolve_opinions, sort_labels
from earmark.core.text import format_count
from earmark.data.corpus import CorpusStore
from earmark.data.edits import apply_edit_in_transaction
from earmark.data.formats.clip_spec import ClipSpec, convert_to_seconds
from earmark.data.formats.encoding import validate_encoding
from earmark.data.formats.headings import remove_annotator_cells
from earmark.data.formats.reader import ReaderOptions, ReaderResult
from earmark.data.formats.sources import SourceFile
from earmark.data.formats.tables import read_label_table, validate_column_roles
from earmark.data.importing.matching import RecordingMatcher
from earmark.data.importing.row_assignment import get_spellings
from earmark.data.opinions import list_opinions, read_all_opinions, read_annotator_names

_START_TOLERANCE_S = 0.01
_TABLE_PATH = PurePosixPath("table")  # Listed paths are relative to the root of the clips' paths.

type _SpecsByClip = dict[Clip, list[ClipSpec]]
type _Records = list[dict[str, str]]


@dataclass(kw_only=True)
class MetadataMerge:
    """The effect of merging a table.

    Attributes:
        matched_count: Number of clips that at least one row matches.
        changes: New column values by clip ID.
        opinions: New opinions of named annotators by clip ID. Their clips are in `changes`.
        unmatched: A {row, reason} record for each row that matches no clip.
        conflicts: A {clip, column, now, table} record for each conflicting value.
        notes: Sentences for the user about how the table was read.
    """

    matched_count: int = 0
    changes: dict[int, dict[str, Any]] = field(default_factory=dict)
    opinions: dict[int, list[Opinion]] = field(default_factory=dict)
    unmatched: _Records = field(default_factory=list)
    conflicts: _Records = field(default_factory=list)
    notes: Sequence[str] = ()

    def describe(self) -> str:
        """Return the counts as text for the user."""
        return (
            f"Matched {format_count(self.matched_count, 'clip')}, with something new for "
            f"{len(self.changes):,}. No clip matches {format_count(len(self.unmatched), 'row')}. "
            f"Conflicting values: {len(self.conflicts):,}."
        )


def _match_by_group(clips: Sequence[Clip], specs: Sequence[ClipSpec]) -> tuple[_SpecsByClip, _Records]:
    """Return the rows of each matched clip, and the records of the unmatched rows."""
    clips_by_group = defaultdict(list)
    for clip in clips:
        clips_by_group[compute_group_key(clip.group or "")].append(clip)
    specs_by_clip = defaultdict(list)
    unmatched = []
    for spec in specs:
        matches = clips_by_group[compute_group_key(spec.group or "")]
        if not matches:
            unmatched.append({"row": spec.group or "", "reason": "no clip has this group"})
        for clip in matches:
            specs_by_clip[clip].append(spec)
    return specs_by_clip, unmatched


def _match_by_file(clips: Sequence[Clip], specs: Sequence[ClipSpec]) -> tuple[_SpecsByClip, _Records]:
    """Return the rows of each matched clip, and the records of the unmatched or ambiguous rows."""
    clips_by_path = defaultdict(list)
    for clip in clips:
        clips_by_path[PurePosixPath(clip.path).with_name(PurePosixPath(clip.name).name)].append(clip)
    matcher = RecordingMatcher(clips_by_path, [])
    specs_by_clip = defaultdict(list)
    unmatched = []
    for spec in specs:
        paths = matcher.find_listed_file(get_spellings(spec), _TABLE_PATH).paths if spec.file else ()
        matches = [clip for path in paths for clip in clips_by_path[path] if _is_same_interval(clip, spec)]
        if len({clip.recording_sha256 for clip in matches}) != 1:
            reason = "several files have this name" if matches else "no clip has this name"
            unmatched.append({"row": spec.file, "reason": reason})
            continue
        for clip in matches:
            specs_by_clip[clip].append(spec)
    return specs_by_clip, unmatched


def _is_same_interval(clip: Clip, spec: ClipSpec) -> bool:
    """Return whether `spec` gives no times, or starts where `clip` does, on its channel."""
    if spec.start is None:
        return True
    if None not in (spec.channel, clip.channel) and spec.channel != clip.channel:
        return False
    (converted_spec,) = convert_to_seconds([spec], clip.rate_hz, clip.end)
    return abs(clip.start - (converted_spec.start or 0)) < _START_TOLERANCE_S


def _read_table(table: SourceFile, options: ReaderOptions, by_person: bool) -> ReaderResult:
    """Return the rows of `table`. One without a file column is read by person, if it has a column for that."""
    try:
        content = None if by_person else read_label_table(table, options, "file")
        if content is None and (by_person or "file" not in options.columns):
            content = read_label_table(table, options, "group")
    except ParseError as error:
        raise ParseError(error.reason, table.path.name) from None
    is_by_person = content is not None and content.key_role == "group"
    # Only an explicit request allows several rows for one person.
    if content is None or (is_by_person and not by_person and _has_repeated_group(content.specs)):
        key_name = "person" if by_person else "file"
        raise ParseError(f"no column names the {key_name}; say which does", table.path.name)
    return content


def _has_repeated_group(specs: Sequence[ClipSpec]) -> bool:
    return len({spec.group for spec in specs}) < len(specs)


def _collect_table_values(
    clip: Clip, specs: Sequence[ClipSpec], has_confirmed_spec: bool
) -> dict[str, set[str]]:
    """Return the distinct, non-empty values that `specs` give for each column."""
    # An unconfirmed label never replaces, or conflicts with, a confirmed one.
    has_confirmed_label = has_confirmed_spec or (bool(clip.labels) and clip.confirmed)
    group_spellings = {compute_group_key(clip.group or ""): clip.group}
    values_by_column: dict[str, set[str]] = defaultdict(set)
    for spec in specs:
        row = spec.metadata | {
            "label": spec.label if spec.confirmed or not has_confirmed_label else None,
            "group": spec.group and group_spellings.setdefault(compute_group_key(spec.group), spec.group),
            "split": spec.subset,
            "fold": spec.folds[0] if spec.folds else None,
        }
        for column, value in row.items():
            values_by_column[column] |= {value} if value else set()
    return values_by_column


def _collect_opinions(specs: Sequence[ClipSpec], spellings: dict[str, str]) -> list[Opinion]:
    """Return the opinion of each named annotator. `spellings` maps the key of a name to its first spelling."""
    labels_by_name = defaultdict(list)
    for spec in specs:
        if spec.annotator and spec.label and spec.confirmed:
            name = spellings.setdefault(compute_group_key(spec.annotator), spec.annotator)
            labels_by_name[name].append(spec.label)
    return [Opinion(name, sort_labels(labels)) for name, labels in labels_by_name.items()]


def _select_new_opinions(
    clip: Clip, opinions: Sequence[Opinion], stored: Sequence[Opinion], overwrite: bool
) -> tuple[list[Opinion], _Records]:
    """Return the opinions to store, and a conflict for each annotator whose stored opinion differs."""
    votes = collect_votes(stored)
    if len(opinions) == 1 and clip.labels and clip.confirmed and not any(row.annotator for row in stored):
        # One person against a label without an author is an ordinary conflict.
        votes = {} if opinions[0].labels == clip.labels else {opinions[0].annotator or "": clip.labels}
    new_opinions = []
    conflicts = []
    for opinion in opinions:
        labels = votes.get(opinion.annotator or "")
        if labels and labels != opinion.labels:
            conflicts.append(
                {
                    "clip": clip.name,
                    "column": "label",
                    "now": " / ".join(labels),
                    "table": " / ".join(opinion.labels),
                }
            )
        if not labels or (overwrite and labels != opinion.labels):
            new_opinions.append(opinion)
    return new_opinions, conflicts


def _merge_clip(
    clip: Clip, specs: Sequence[ClipSpec], overwrite: bool, is_tie: bool
) -> tuple[dict[str, Any], _Records]:
    """Return the change to the columns of `clip`, and the records of its conflicts."""
    has_confirmed_spec = any(spec.confirmed and spec.label for spec in specs)
    current_values: dict[str, str | None] = {
        **clip.metadata,
        "label": " / ".join(clip.labels) or ("a tie" if is_tie else None),
        "group": clip.group,
    }
    if has_confirmed_spec and not clip.confirmed:
        current_values["label"] = None
    new_values = {}
    conflicts = []
    for column, values in _collect_table_values(clip, specs, has_confirmed_spec).items():
        current_value = current_values.get(column)
        if (
            not values
            or values == {current_value}
            or (column == "label" and clip.confirmed and values == set(clip.labels))
        ):
            continue
        if current_value or len(values) > 1:
            table_text = " / ".join(sorted(values))
            conflicts.append(
                {"clip": clip.name, "column": column, "now": current_value or "", "table": table_text}
            )
        if len(values) == 1 and (overwrite or not current_value):
            new_values[column] = values.pop()
    change: dict[str, Any] = {
        column: new_values.pop(column) for column in ("label", "group") if column in new_values
    }
    if "label" in change:
        change["confirmed"] = has_confirmed_spec
    if new_values:
        change["metadata_json"] = json.dumps(clip.metadata | new_values)
    return change, conflicts


def preview_metadata_merge(
    corpus: CorpusStore,
    table: SourceFile,
    columns: Mapping[str, str],
    by_person: bool,
    overwrite: bool = False,
    encoding: str | None = None,
) -> MetadataMerge:
    """Return the effect of merging `table`, without changing the corpus.

    Args:
        columns: The table heading of each role, where the default headings don't apply.
        by_person: Match rows to groups instead of files, as is done anyway if no column names files.
        overwrite: Apply values that conflict with a clip's current value.
        encoding: The text encoding of `table`; None to detect it.
    """
    validate_column_roles(columns)
    validate_encoding(encoding)
    content = _read_table(table, ReaderOptions(columns=columns, encoding=encoding), by_person)
    match_specs = _match_by_group if content.key_role == "group" else _match_by_file
    specs_by_clip, unmatched = match_specs(corpus.list_clips(), content.specs)
    merge = MetadataMerge(matched_count=len(specs_by_clip), unmatched=unmatched, notes=content.notes)
    with corpus.open_database() as db:
        named_ids = [
            clip.id for clip, specs in specs_by_clip.items() if any(spec.annotator for spec in specs)
        ]
        stored_opinions = {**list_opinions(corpus), **read_all_opinions(db, named_ids)}
        spellings = {compute_group_key(name): name for name in read_annotator_names(db)}
    for clip, matched_specs in specs_by_clip.items():
        stored = stored_opinions.get(clip.id, [])
        clip_specs = matched_specs
        if opinions := _collect_opinions(matched_specs, spellings):
            clip_specs = [
                replace(spec, label=None, metadata=remove_annotator_cells(spec.metadata))
                for spec in matched_specs
            ]
            new_opinions, conflicts = _select_new_opinions(clip, opinions, stored, overwrite)
            merge.conflicts += conflicts
            if new_opinions:
                merge.opinions[clip.id] = new_opinions
        change, conflicts = _merge_clip(clip, clip_specs, overwrite, resolve_opinions(stored).is_tie)
        merge.conflicts += conflicts
        if change or clip.id in merge.opinions:
            merge.changes[clip.id] = change
    return merge


def merge_metadata(
    corpus: CorpusStore,
    table: SourceFile,
    columns: Mapping[str, str],
    by_person: bool,
    overwrite: bool = False,
    encoding: str | None = None,
) -> MetadataMerge:
    """Apply the result of `preview_metadata_merge` as one undoable edit, and return it."""
    with corpus.acquire_lock():  # No other edit may occur between the read and the write.
        merge = preview_metadata_merge(corpus, table, columns, by_person, overwrite, encoding)
        with corpus.open_transaction() as db:
            apply_edit_in_transaction(db, merge.changes, "attach a table", opinions=merge.opinions)
    return merge
