"""Insertion of one batch of staged files into the database, with exact duplicates merged."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from earmark.core.annotation import serialize_labels
from earmark.core.clip import DECODER_VERSION
from earmark.core.intervals import subtract_intervals
from earmark.core.opinions import resolve_opinions
from earmark.data.annotated_recordings import (
    AnnotatedInterval,
    EventFreeRecording,
    insert_annotated_intervals,
    insert_event_free_recordings,
)
from earmark.data.annotations import (
    AnnotationSource,
    ClipAnnotation,
    synchronize_annotations,
)
from earmark.data.clips import delete_clip_rows, insert_clip_rows
from earmark.data.edits import apply_edit_in_transaction
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.importing.clip_identity import LEGACY_CLIP_NOTE, ClipRow
from earmark.data.importing.label_updates import compute_label_change, get_row_labels, has_group_conflict
from earmark.data.importing.measurement import MeasuredClip
from earmark.data.importing.merging import ResolvedLabels, resolve_labels
from earmark.data.importing.notes import TIE_NOTE, format_conflict_note, format_dispute_note
from earmark.data.importing.opinion_import import OpinionImporter
from earmark.data.importing.planner import LabelOrigin
from earmark.data.importing.queries import (
    IMPORT_EDIT_DESCRIPTION,
    copy_assignments,
)
from earmark.data.importing.staging import StagedFile
from earmark.data.importing.stored_clips import StoredClips
from earmark.data.recordings import Recording, insert_recordings
from earmark.data.sql import Database, allocate_ids

_UNUSABLE_ROW_MARGIN_S = 0.5  # The extent of the event that a point label marks is unknown.


@dataclass(kw_only=True)
class InsertedBatch:
    """The effect of `insert_staged_files`.

    Attributes:
        clip_specs: The ID and a spec of every clip and event-free recording, exact duplicates included.
        filled_count: The number of clips that gained a label or group from an exact duplicate.
        unconfirmed_count: The number of clips that received an unconfirmed label.
        multi_label_count: The number of clips that were added or changed and have several labels.
        replaced_count: The number of whole-file clips that were deleted in favor of annotations.
    """

    added_ids: list[int] = field(default_factory=list)
    clip_specs: list[tuple[int, ClipSpec]] = field(default_factory=list)
    exact_duplicate_count: int = 0
    filled_count: int = 0
    unconfirmed_count: int = 0
    multi_label_count: int = 0
    replaced_count: int = 0
    event_free_count: int = 0
    notes: list[str] = field(default_factory=list)


def _build_clip_row(file: StagedFile, clip: MeasuredClip, spec: ClipSpec, labels: ResolvedLabels) -> ClipRow:
    return {
        "name": spec.name or file.name,
        "path": file.path,
        "recording": file.sha256,
        "take": spec.source_recording_sha256 or file.sha256,
        "start": clip.start,
        "end": clip.end,
        "group": spec.group,
        "confirmed": labels.is_confirmed,
        "synthetic": spec.synthetic,
        "metadata_json": json.dumps(spec.metadata),
        **serialize_labels(labels.labels),
        **clip.to_columns(),
    }


def _build_annotations(clip_id: int, specs: Sequence[ClipSpec]) -> list[ClipAnnotation]:
    return [
        ClipAnnotation(
            clip_id=clip_id,
            label=spec.label,
            source=AnnotationSource.IMPORT if spec.confirmed else AnnotationSource.MODEL,
            has_times=spec.has_interval,
            annotator=spec.annotator,
            low_hz=spec.low_hz,
            high_hz=spec.high_hz,
            confidence=spec.confidence,
        )
        for spec in specs
        if spec.label
    ]


def _inherit_fields(spec: ClipSpec, row: ClipRow | None) -> ClipSpec:
    """Return `spec`, completed by the whole-file clip `row` of the same recording."""
    if row is None:
        return spec
    return replace(
        spec,
        group=spec.group or row["group"],
        source_recording_sha256=spec.source_recording_sha256 or row["take"],
        synthetic=spec.synthetic or row["synthetic"],
        metadata=json.loads(row["metadata_json"]) | spec.metadata,
    )


def _list_annotated_intervals(file: StagedFile) -> list[AnnotatedInterval]:
    """Return the intervals in which every event of `file` is stored: all but the surroundings of unusable rows."""
    if not file.is_complete:
        return []
    usable_indices = {clip.interval_index for clip in file.clips}
    gaps = [
        ((spec.start or 0) - _UNUSABLE_ROW_MARGIN_S, (spec.end or file.duration_s) + _UNUSABLE_ROW_MARGIN_S)
        for index, (spec, *_) in enumerate(file.clip_specs)
        if index not in usable_indices
    ]
    if any(start_s > file.duration_s or start_s > end_s for start_s, end_s in gaps):
        return []  # The annotations don't fit this recording.
    annotators = {spec.annotator for specs in file.clip_specs for spec in specs}
    annotator = annotators.pop() if len(annotators) == 1 else None
    stated_intervals = (file.event_free_spec or file.clip_specs[0][0]).complete_intervals
    gaps += [(-math.inf, 0.0), (file.duration_s, math.inf)]
    intervals = subtract_intervals(stated_intervals or [(0.0, file.duration_s)], gaps)
    return [AnnotatedInterval(file.sha256, start_s, end_s, annotator) for start_s, end_s in intervals]


class _BatchInserter:
    """Collects the rows and changes of a batch, and then writes them."""

    def __init__(self, db: Database, files: Sequence[StagedFile]) -> None:
        self._db = db
        self._files = files
        self._stored = StoredClips(db, [file.sha256 for file in files])
        self._opinions = OpinionImporter(db, files, self._stored.recording_hashes)
        self._unused_ids = iter(allocate_ids(db, "clip", sum(len(file.clips) for file in files)))
        self._batch = InsertedBatch()
        self._rows_by_id: dict[int, ClipRow] = {}  # The added and changed clips, with their new values.
        self._new_rows: list[ClipRow] = []
        self._restored_ids: list[int] = []
        self._changes_by_id: dict[int, ClipRow] = {}
        self._annotations: list[ClipAnnotation] = []
        self._event_free_files: list[tuple[StagedFile, ClipSpec]] = []
        self._replaced_ids: set[int] = set()
        self._placeholder_id_by_new_id: dict[int, int] = {}

    def add_file(self, file: StagedFile) -> None:
        """Collect the clips of the measured `file`."""
        self._batch.notes += [f"{file.path}: {clause}." for clause in file.notes]
        placeholder_rows = self._stored.placeholder_rows.get(file.sha256, [])
        is_annotated = file.sha256 in self._stored.annotated_hashes and not placeholder_rows
        if (
            is_annotated and file.origin == LabelOrigin.PATH
        ):  # Annotations replace the clip that a path implies.
            self._batch.exact_duplicate_count += 1
            return
        is_timed = file.event_free_spec is not None or file.clip_specs[0][0].has_interval
        if not (is_timed and file.origin == LabelOrigin.ANNOTATION_FILE):
            placeholder_rows = []
        placeholder_row = placeholder_rows[0] if placeholder_rows else None
        file = self._opinions.split_file(file, [row[1:3] for row in _list_annotated_intervals(file)])
        clip_ids = {self._add_clip(file, clip, placeholder_row) for clip in file.clips}
        if file.event_free_spec:
            self._event_free_files.append((file, _inherit_fields(file.event_free_spec, placeholder_row)))
        for row in placeholder_rows:
            if row["id"] in clip_ids:
                continue
            if self._stored.get_history(row["id"]).is_edited or row["id"] in self._stored.resolved_ids:
                self._batch.notes.append(
                    f"{file.path} keeps its whole-file clip, whose label was edited here."
                )
            else:
                self._replaced_ids.add(row["id"])

    def write_batch(self) -> InsertedBatch:
        """Write everything that was collected."""
        db = self._db
        batch = self._batch
        recordings = [
            Recording(
                sha256=file.sha256, name=file.name, size_bytes=file.size_bytes, duration_s=file.duration_s
            )
            for file in self._files
        ]
        delete_clip_rows(db, self._restored_ids)
        insert_recordings(db, recordings)
        insert_clip_rows(db, self._new_rows)
        synchronize_annotations(db, self._restored_ids, self._annotations)
        insert_annotated_intervals(db, [*_list_annotated_intervals(file) for file in self._files])
        self._write_event_free_recordings()
        copy_assignments(db, self._placeholder_id_by_new_id)
        deletions = {clip_id: {"deleted": True} for clip_id in self._replaced_ids}
        apply_edit_in_transaction(
            db, self._changes_by_id | deletions, IMPORT_EDIT_DESCRIPTION, is_ruling=False
        )
        opinions = self._opinions.write_opinions()
        if any(resolve_opinions(rows).is_tie for rows in opinions.values()):
            batch.notes.append(TIE_NOTE)
        rows = self._rows_by_id.values()
        batch.notes = list(dict.fromkeys(batch.notes))
        batch.filled_count = len((self._changes_by_id.keys() | opinions.keys()) - set(batch.added_ids))
        batch.replaced_count = len(deletions)
        batch.unconfirmed_count = sum(1 for row in rows if row["label"] and not row["confirmed"])
        batch.multi_label_count = sum(1 for row in rows if row["labels_json"])
        return batch

    def _add_clip(self, file: StagedFile, clip: MeasuredClip, placeholder_row: ClipRow | None) -> int:
        """Collect a new clip, or the changes to its exact duplicate, and return its ID."""
        specs = file.clip_specs[clip.interval_index]
        spec = _inherit_fields(specs[0], placeholder_row)
        labels = resolve_labels(specs)
        if labels.disputed_labels:
            self._batch.notes.append(format_dispute_note(file.path, labels.disputed_labels))
        stored_row = self._stored.index.find_row(file.sha256, clip)
        clip_id: int = stored_row["id"] if stored_row else next(self._unused_ids)
        if stored_row and not stored_row.get("deleted"):
            self._merge_duplicate(self._rows_by_id.get(clip_id, stored_row), file, spec, labels)
        else:
            if stored_row:  # A deleted clip regains its ID, to which runs and splits refer.
                self._restored_ids.append(clip_id)
            elif self._stored.index.supersedes_legacy_clip(file.sha256, clip) and not placeholder_row:
                self._batch.notes.append(f"{file.path}: {LEGACY_CLIP_NOTE}.")
            row = _build_clip_row(file, clip, spec, labels)
            row["id"] = clip_id
            row["family"] = stored_row["family"] if stored_row else clip_id
            self._stored.index.add_row(row)
            self._new_rows.append(row)
            self._rows_by_id[clip_id] = row
            self._batch.added_ids.append(clip_id)
            if placeholder_row:
                self._placeholder_id_by_new_id[clip_id] = placeholder_row["id"]
        # The label that a path implies is no opinion against the one that is stored.
        if file.origin != LabelOrigin.PATH or clip_id in self._rows_by_id:
            self._annotations += _build_annotations(clip_id, specs)
        self._opinions.register_clip(file.sha256, clip, clip_id)
        self._batch.clip_specs.append((clip_id, spec))
        return clip_id

    def _merge_duplicate(
        self, row: ClipRow, file: StagedFile, spec: ClipSpec, labels: ResolvedLabels
    ) -> None:
        """Collect the changes that an exact duplicate makes to `row`, and a note for each conflict."""
        notes = self._batch.notes
        changes = compute_label_change(row, labels, file.origin, self._stored.get_history(row["id"]))
        if row["id"] in self._stored.resolved_ids:  # A label without an author does not outvote people.
            changes = {}
        new_labels = get_row_labels(row | changes)
        for label in labels.labels:
            if label not in new_labels:
                notes.append(format_conflict_note(file.path, "label", "”, “".join(new_labels), label))
        if spec.group and row["group"] is None:
            changes["group"] = spec.group
        elif has_group_conflict(row, spec.group):
            notes.append(format_conflict_note(file.path, "group", row["group"], spec.group or ""))
        if changes:
            self._changes_by_id.setdefault(row["id"], {}).update(changes)
            self._rows_by_id[row["id"]] = row | changes
        self._batch.exact_duplicate_count += 1

    def _write_event_free_recordings(self) -> None:
        recordings = [
            EventFreeRecording(
                recording_sha256=file.sha256,
                path=file.path,
                source_recording_sha256=spec.source_recording_sha256 or file.sha256,
                decoder_version=DECODER_VERSION,
                group=spec.group,
                synthetic=spec.synthetic,
                metadata_json=json.dumps(spec.metadata),
            )
            for file, spec in self._event_free_files
        ]
        ids_by_hash = insert_event_free_recordings(self._db, recordings)
        self._batch.event_free_count = len(recordings)
        for file, spec in self._event_free_files:
            self._batch.clip_specs.append((ids_by_hash[file.sha256], spec))
            for row in self._stored.placeholder_rows.get(file.sha256, [])[:1]:
                self._placeholder_id_by_new_id[ids_by_hash[file.sha256]] = row["id"]


def insert_staged_files(db: Database, files: Sequence[StagedFile]) -> InsertedBatch:
    """Insert the recordings, clips and annotations of measured `files`, within the caller's transaction."""
    inserter = _BatchInserter(db, files)
    for file in files:
        inserter.add_file(file)
    return inserter.write_batch()
