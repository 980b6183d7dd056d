"""Edits from the annotation editor: applied exactly once, in order, and only to the boxes that were displayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from earmark.core.annotation import AnnotationStatus, Box, BoxChange
from earmark.core.errors import EarmarkError
from earmark.core.intervals import Interval
from earmark.data.annotator_boxes import AnnotatorBoxWriter
from earmark.data.box_clips import update_placeholder
from earmark.data.box_edits import BoxWriter, SpanMeasurements
from earmark.data.completion import update_complete_intervals
from earmark.data.corpus import CorpusStore
from earmark.data.labels import RenameLog, get_rename_log
from earmark.data.permissions import Action, declare_action, get_current_user, is_permitted
from earmark.data.recording_list import find_recording
from earmark.data.sql import Database, allocate_ids, read_counter
from earmark.services.annotating import CONFLICT_MESSAGE, measure_boxes, normalize_changes


def parse_box(values: Sequence[Any] | None) -> Box | None:
    """Return the box whose fields, in order, are `values`."""
    return Box._make([*values[:-1], AnnotationStatus(values[-1])]) if values else None


@dataclass(frozen=True, kw_only=True)
class EditorEdit:
    """One action of a person on one recording. Its changes are applied together or not at all.

    Attributes:
        stream: Random ID of the editor instance.
        sequence: Index in `stream`, counted from 1 without gaps.
        recording_key: The SHA-256 of a stored recording, or the ID of a pending one.
        label_version: Version of the rename log that the labels belong to.
        completed: Intervals to mark as complete, as `reopened` are to be marked as incomplete.
        command: A request that is no change, which the page runs after the earlier edits are stored.
    """

    stream: str
    sequence: int
    recording_key: str
    changes: Sequence[BoxChange] = ()
    label_version: Sequence[int] = ()
    completed: Sequence[Interval] = ()
    reopened: Sequence[Interval] = ()
    command: Mapping[str, Any] | None = None

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Build an edit from its JSON form, in which a box is the list of its fields."""
        changes = [
            BoxChange(parse_box(before), parse_box(after)) for before, after in fields.get("changes", ())
        ]
        intervals: dict[str, Any] = {
            name: [(float(start), float(end)) for start, end in fields.get(name, ())]
            for name in ("completed", "reopened")
        }
        return cls(**{**fields, **intervals, "changes": changes})

    def with_current_labels(self, rename_log: RenameLog) -> Self:
        """Return a copy whose labels follow the renames since `label_version`."""

        def rename_box(box: Box | None) -> Box | None:
            return box and box._replace(label=rename_log.resolve(box.label, self.label_version) or box.label)

        return replace(self, changes=[BoxChange(*map(rename_box, change)) for change in self.changes])


class EditOutcome(NamedTuple):
    """An edit that was processed for the first time. `error` is empty if it was applied."""

    edit: EditorEdit
    error: str = ""


def _prepare_edit(corpus: CorpusStore, edit: EditorEdit) -> tuple[EditOutcome, SpanMeasurements]:
    """Validate and measure `edit`. This reads audio, so it runs before the corpus is locked."""
    recording = find_recording(corpus, edit.recording_key)
    if recording is None:
        return EditOutcome(edit, "That recording is no longer in the corpus."), {}
    try:
        changes = normalize_changes(
            edit.with_current_labels(get_rename_log(corpus)).changes, recording.duration_s
        )
        measurements = measure_boxes(corpus, recording, (change.after for change in changes if change.after))
    except EarmarkError as error:
        return EditOutcome(edit, str(error)), {}
    completed = [(max(start, 0), min(end, recording.duration_s)) for start, end in edit.completed]
    return EditOutcome(replace(edit, changes=changes, completed=completed)), measurements


def _apply_boxes(db: Database, edit: EditorEdit, measurements: SpanMeasurements) -> bool:
    """Change the corpus's boxes for an owner, and an annotator's own otherwise. Return False on a conflict."""
    if is_permitted(Action.MANAGE):
        return BoxWriter(db, edit.recording_key, measurements).apply_changes(edit.changes)
    writer = AnnotatorBoxWriter(db, edit.recording_key, get_current_user().name, measurements)
    return writer.apply_edit(edit.changes, edit.completed, edit.reopened)


@declare_action(Action.LABEL)
def save_edits(corpus: CorpusStore, edits: Sequence[EditorEdit]) -> list[EditOutcome]:
    """Apply those of `edits` that were not processed before, and return their outcomes.

    A counter for each stream is committed with the edits, so they can be resent after a crash.
    """
    prepared_edits = [_prepare_edit(corpus, edit) for edit in edits]
    outcomes = []
    with corpus.open_transaction() as db:
        for (edit, error), measurements in prepared_edits:
            counter = f"presses {edit.stream}"
            stored_sequence = read_counter(db, counter)
            if edit.sequence <= stored_sequence:
                continue
            allocate_ids(db, counter, edit.sequence - stored_sequence)
            if error or not _apply_boxes(db, edit, measurements):
                outcomes.append(EditOutcome(edit, error or CONFLICT_MESSAGE))
                continue
            update_complete_intervals(db, edit.recording_key, edit.completed, edit.reopened)
            if edit.changes:
                update_placeholder(db, edit.recording_key)
            outcomes.append(EditOutcome(edit))
    return outcomes
