"""The import of several annotators' labels for one recording as separate opinions."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from earmark.core.annotation import Box
from earmark.core.box_assignment import MarkedEvent, SpanKey, assign_boxes, compute_span_key
from earmark.core.clip import compute_group_key
from earmark.core.intervals import Interval, subtract_intervals
from earmark.core.opinions import Coverage, Opinion, OpinionKind, resolve_opinions, sort_labels
from earmark.data.annotator_boxes import (
    Coverages,
    read_marked_events,
    share_recording,
    write_coverages,
)
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.headings import remove_annotator_cells
from earmark.data.importing.measurement import MeasuredClip
from earmark.data.importing.queries import read_annotation_authors, read_recording_authors, read_span_clip_ids
from earmark.data.importing.staging import StagedFile
from earmark.data.opinions import (
    delete_replaced_imports,
    read_all_opinions,
    read_annotator_names,
    read_opinion_clip_ids,
    store_opinions,
    update_resolved_labels,
)
from earmark.data.permissions import get_current_user
from earmark.data.sql import Database


def _is_opinion(spec: ClipSpec) -> bool:
    return bool(spec.annotator and spec.label and spec.confirmed and not spec.opinions)


def _compute_clip_key(clip: MeasuredClip) -> SpanKey:
    return compute_span_key(clip.start, clip.end, clip.decoding.channel)


def _list_specs(file: StagedFile) -> list[ClipSpec]:
    return [*file.clip_specs[clip.interval_index] for clip in file.clips]


class OpinionImporter:
    """Collects the opinions of a batch, and stores them once its clips have been written.

    It handles a recording that, with this batch, has opinions of several people. Any other is imported as usual.

    Args:
        stored_hashes: The recordings of the batch that the corpus has already.
    """

    def __init__(self, db: Database, files: Sequence[StagedFile], stored_hashes: Collection[str]) -> None:
        self._db = db
        self._stored_hashes = stored_hashes
        self._spellings: dict[str, str] = {}
        self._coverages: Coverages = {}
        self._events: dict[str, list[MarkedEvent]] = {}
        self._opinions: defaultdict[tuple[str, SpanKey], list[Opinion]] = defaultdict(list)
        self._exported_opinions: dict[tuple[str, SpanKey], Sequence[Opinion]] = {}
        self._clip_ids: dict[tuple[str, SpanKey], int] = {}
        if named_specs := [spec for file in files for spec in _list_specs(file) if spec.annotator]:
            self._spellings = {compute_group_key(name): name for name in read_annotator_names(db)}
        for spec in named_specs:
            spec.annotator = self._get_spelling(spec.annotator or "")
        self._recording_hashes = self._select_recordings(files)

    def _select_recordings(self, files: Sequence[StagedFile]) -> set[str]:
        """Return the hashes of the recordings that have, or will have, rows in `opinions`."""
        names_by_hash = defaultdict(set)
        exported_hashes = set()
        for file in files:
            for spec in _list_specs(file):
                if spec.opinions:
                    exported_hashes.add(file.sha256)
                elif _is_opinion(spec):
                    names_by_hash[file.sha256].update([spec.annotator, *spec.coverages])
        resolved_hashes = set()
        for sha256, name, has_rows in read_recording_authors(self._db, self._stored_hashes):
            if has_rows:
                resolved_hashes.add(sha256)
            if sha256 in names_by_hash:
                names_by_hash[sha256].add(name)
        shared_hashes = {
            sha256
            for sha256, names in names_by_hash.items()
            if len(set(map(compute_group_key, filter(None, names)))) > 1
        }
        return resolved_hashes | exported_hashes | shared_hashes

    def _get_spelling(self, name: str) -> str:
        """Return the first spelling of `name`, since letter case and spacing don't distinguish people."""
        return self._spellings.setdefault(compute_group_key(name), name)

    def split_file(self, file: StagedFile, complete_intervals: Sequence[Interval]) -> StagedFile:
        """Collect the opinions in `file`, and return it without them, and without boxes that join another's clip."""
        if file.sha256 not in self._recording_hashes:
            return file
        boxes_by_name = defaultdict(list)
        unused_keys = set()
        for clip in file.clips:
            specs = file.clip_specs[clip.interval_index]
            key = _compute_clip_key(clip)
            self._collect_exported_opinions((file.sha256, key), specs)
            labels_by_name = defaultdict(list)
            for spec in filter(_is_opinion, specs):
                name = spec.annotator or ""
                if spec.has_interval:
                    box = Box(clip.start, clip.end, spec.label or "", spec.low_hz, spec.high_hz, key[2])
                    boxes_by_name[name].append(box)
                else:
                    labels_by_name[name].append(spec.label)
            self._opinions[file.sha256, key] += [
                Opinion(name, sort_labels(labels)) for name, labels in labels_by_name.items()
            ]
            if all(_is_opinion(spec) and spec.has_interval for spec in specs):
                unused_keys.add(key)
        self._collect_coverages(file, list(boxes_by_name), complete_intervals)
        for name, boxes in boxes_by_name.items():
            unused_keys -= self._collect_boxes(file.sha256, name, boxes)
        return replace(
            file,
            clips=[clip for clip in file.clips if _compute_clip_key(clip) not in unused_keys],
            clip_specs=[list(map(_remove_opinion, specs)) for specs in file.clip_specs],
        )

    def _collect_exported_opinions(self, key: tuple[str, SpanKey], specs: Sequence[ClipSpec]) -> None:
        """Collect the opinions that an export lists. A label that was edited in the export becomes a ruling."""
        if opinions := next((spec.opinions for spec in specs if spec.opinions), None):
            labels = sort_labels(spec.label for spec in specs)
            ruling = Opinion(get_current_user().name, labels, OpinionKind.RULING)
            is_edited = labels != resolve_opinions(opinions).labels
            self._exported_opinions[key] = [*opinions, ruling] if is_edited else opinions

    def _collect_coverages(
        self, file: StagedFile, names: Sequence[str], intervals: Sequence[Interval]
    ) -> None:
        stated = {**spec.coverages for spec in _list_specs(file)}
        if not (names or stated):
            return
        if file.sha256 not in self._coverages:
            is_stored = file.sha256 in self._stored_hashes
            self._coverages[file.sha256] = share_recording(self._db, file.sha256) if is_stored else {}
        coverages = self._coverages[file.sha256]
        inferred = dict.fromkeys(names, Coverage(tuple(intervals), is_stated=False))
        incomplete_intervals = subtract_intervals([(0.0, math.inf)], intervals)
        for name, coverage in (inferred | {self._get_spelling(key): stated[key] for key in stated}).items():
            new_intervals = coverage.intervals
            if any(end_s == math.inf for _, end_s in new_intervals):  # All of the recording that is usable.
                new_intervals = tuple(subtract_intervals(new_intervals, incomplete_intervals))
            earlier = coverages.get(name, Coverage(is_stated=False))
            coverages[name] = Coverage(
                earlier.intervals + new_intervals, earlier.is_stated or coverage.is_stated
            )

    def _collect_boxes(self, sha256: str, name: str, boxes: Sequence[Box]) -> set[SpanKey]:
        """Collect one annotator's `boxes`, and return the keys of their events."""
        if sha256 not in self._events:
            self._events[sha256] = (
                read_marked_events(self._db, sha256)[0] if sha256 in self._stored_hashes else []
            )
        boxes_by_key = defaultdict(list)
        for box, event in zip(boxes, assign_boxes(self._events[sha256], name, boxes), strict=True):
            boxes_by_key[event.key].append(box)
        for key, own in boxes_by_key.items():
            opinion = Opinion(name, sort_labels(box.label for box in own), boxes=tuple(dict.fromkeys(own)))
            self._opinions[sha256, key].append(opinion)
        return set(boxes_by_key)

    def register_clip(self, sha256: str, clip: MeasuredClip, clip_id: int) -> None:
        """Record the ID that a clip of a file was given."""
        if sha256 in self._recording_hashes:
            self._clip_ids[sha256, _compute_clip_key(clip)] = clip_id

    def write_opinions(self) -> dict[int, list[Opinion]]:
        """Store what is not stored yet, update the labels, and return all opinions on each clip that gained any."""
        if not self._recording_hashes:
            return {}
        db = self._db
        clip_ids = read_span_clip_ids(db, self._recording_hashes) | self._clip_ids
        given_labels = read_annotation_authors(db, self._recording_hashes)
        new_opinions: defaultdict[int, list[Opinion]] = defaultdict(list)
        stored = read_all_opinions(db, [clip_ids[key] for key in self._exported_opinions])
        for key, opinions in self._exported_opinions.items():
            sources = {(opinion.annotator, opinion.kind) for opinion in stored.get(clip_ids[key], ())}
            new_opinions[clip_ids[key]] += [
                row for row in opinions if (row.annotator, row.kind) not in sources
            ]
        for key, opinions in self._opinions.items():
            for opinion in opinions:
                # A label that the annotator has ever given stays as it is now, renamed or corrected.
                triples = {(clip_ids[key], opinion.annotator, label) for label in opinion.labels}
                if not triples <= given_labels:
                    given_labels |= triples
                    new_opinions[clip_ids[key]].append(opinion)
        additions = {clip_id: opinions for clip_id, opinions in new_opinions.items() if opinions}
        store_opinions(db, dict.fromkeys(additions, ()))
        delete_replaced_imports(db, additions)
        store_opinions(db, additions, omits_implicit=True)
        write_coverages(db, self._coverages)
        update_resolved_labels(db, read_opinion_clip_ids(db, clip_ids.values()))
        return read_all_opinions(db, additions)


def _remove_opinion(spec: ClipSpec) -> ClipSpec:
    if not (spec.opinions or _is_opinion(spec)):
        return spec
    return replace(spec, label=None, confirmed=True, metadata=remove_annotator_cells(spec.metadata))
