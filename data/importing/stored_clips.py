"""The clips that the corpus already has for the recordings of an import."""

from collections import defaultdict
from collections.abc import Iterable

from earmark.data.annotated_recordings import read_event_free_recordings
from earmark.data.annotations import read_superseded_labels
from earmark.data.importing.clip_identity import ClipRow, ClipRowIndex
from earmark.data.importing.label_updates import LabelHistory
from earmark.data.importing.queries import read_edited_labels, read_placeholder_ids, read_recording_clip_rows
from earmark.data.opinions import read_opinion_clip_ids
from earmark.data.sql import Database


class StoredClips:
    """The stored clips of a batch's recordings, as they were before the batch.

    Attributes:
        placeholder_rows: The clips that cover a whole recording for lack of times, by recording hash.
        annotated_hashes: The recordings that have clips with times, or are event-free.
        recording_hashes: The recordings that have any clip, or are event-free.
        resolved_ids: The clips whose labels follow from their opinions.
    """

    def __init__(self, db: Database, recording_hashes: Iterable[str]) -> None:
        rows = read_recording_clip_rows(db, recording_hashes)
        self.index = ClipRowIndex(rows)
        live_rows = {row["id"]: row for row in rows if not row["deleted"]}
        self._edited_labels = read_edited_labels(db, live_rows) if live_rows else {}
        self._superseded_labels = read_superseded_labels(db, live_rows) if live_rows else {}
        placeholder_ids = read_placeholder_ids(db, live_rows) if live_rows else set()
        self.placeholder_rows: dict[str, list[ClipRow]] = defaultdict(list)
        self.annotated_hashes = {recording.recording_sha256 for recording in read_event_free_recordings(db)}
        self.recording_hashes = {row["recording"] for row in rows} | self.annotated_hashes
        self.resolved_ids = read_opinion_clip_ids(db, live_rows) if live_rows else set()
        for clip_id, row in live_rows.items():
            if clip_id in placeholder_ids:
                self.placeholder_rows[row["recording"]].append(row)
            else:
                self.annotated_hashes.add(row["recording"])

    def get_history(self, clip_id: int) -> LabelHistory:
        """Return the label history of a clip."""
        removed_labels = {*self._edited_labels.get(clip_id, ()), *self._superseded_labels.get(clip_id, ())}
        return LabelHistory(clip_id in self._edited_labels, removed_labels)
