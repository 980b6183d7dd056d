"""Each annotator's own boxes and complete intervals in a recording, which no other annotator sees.

A box is a row of `opinions` with times, on the clip of the event that it marks. A recording is shared once it has a
row in `annotator_intervals`, where a row without times states that an annotator has begun it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from earmark.core.annotation import AnnotationStatus, Box, BoxChange
from earmark.core.box_assignment import MarkedEvent, SpanKey, assign_boxes, compute_span_key
from earmark.core.intervals import Interval, merge_intervals, subtract_intervals
from earmark.core.opinions import Coverage, Opinion, sort_labels
from earmark.data.annotations import IS_TIMED_CLIP
from earmark.data.box_clips import find_span_clip, insert_span_clip
from earmark.data.box_edits import SpanMeasurements, compute_box_key
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.implicit_opinions import AUTHOR, read_implicit_opinions
from earmark.data.opinions import (
    delete_opinions,
    read_all_opinions,
    read_opinion_clip_ids,
    store_opinions,
    update_resolved_labels,
)
from earmark.data.sql import IN_ID_LIST, IN_TEXT_LIST, Database, bind_list, fetch_column, insert_rows

type Coverages = dict[str, dict[str, Coverage]]  # By recording hash, then by annotator.

_SELECT_TIMED_CLIPS = (
    'SELECT id, start, "end", channel FROM clips JOIN recordings ON recording = sha256 '
    f"WHERE recording = ? AND NOT (deleted AND withdrawn) AND {IS_TIMED_CLIP} ORDER BY deleted DESC, id DESC"
)


def read_coverages(db: Database, recording_hashes: Iterable[str] | None = None) -> Coverages:
    """Return the coverage of each annotator who has begun a shared recording; by default, of any."""
    sql = 'SELECT recording, annotator, start, "end", is_stated FROM annotator_intervals'
    parameters = []
    if recording_hashes is not None:
        sql += f" WHERE recording {IN_TEXT_LIST}"
        parameters.append(bind_list(recording_hashes))
    coverages: Coverages = defaultdict(dict)
    for sha256, annotator, start, end, is_stated in db.execute(f"{sql} ORDER BY ALL", parameters).fetchall():
        intervals = coverages[sha256].get(annotator, Coverage()).intervals
        new_intervals = () if start is None else ((start, end),)
        coverages[sha256][annotator] = Coverage(intervals + new_intervals, is_stated)
    return dict(coverages)


def write_coverages(db: Database, coverages: Coverages) -> None:
    """Replace the coverages of all annotators of the recordings in `coverages`."""
    db.execute(f"DELETE FROM annotator_intervals WHERE recording {IN_TEXT_LIST}", [bind_list(coverages)])
    no_intervals: Sequence[tuple[float | None, float | None]] = [(None, None)]
    rows = [
        {"recording": sha256, "annotator": name, "start": start, "end": end, "is_stated": coverage.is_stated}
        for sha256, coverage_by_name in coverages.items()
        for name, coverage in coverage_by_name.items()
        for start, end in merge_intervals(coverage.intervals) or no_intervals
    ]
    insert_rows(db, "annotator_intervals", rows)


def share_recording(db: Database, recording_sha256: str) -> dict[str, Coverage]:
    """Return the coverages of a recording, for the caller to extend and write.

    If it is not shared yet, the boxes and complete intervals that it has become their authors' opinions.
    """
    if coverages := read_coverages(db, [recording_sha256]).get(recording_sha256):
        return coverages
    clip_ids = [row[0] for row in db.execute(_SELECT_TIMED_CLIPS, [recording_sha256]).fetchall()]
    opinions = read_implicit_opinions(db, clip_ids)
    store_opinions(db, {clip_id: () for clip_id, opinion in opinions.items() if opinion.boxes})
    sql = (
        f"SELECT {AUTHOR} AS author, list((start, \"end\")), bool_and(source = 'person') FROM annotated_intervals "
        "WHERE recording = ? AND author IS NOT NULL GROUP BY author"
    )
    rows = db.execute(sql, [recording_sha256]).fetchall()
    return {name: Coverage(tuple(intervals), is_stated) for name, intervals, is_stated in rows}


def read_marked_events(db: Database, recording_sha256: str) -> tuple[list[MarkedEvent], dict[SpanKey, int]]:
    """Return the events of a recording, and their clip IDs by key. An event that an owner deleted is included."""
    rows = db.execute(_SELECT_TIMED_CLIPS, [recording_sha256]).fetchall()
    opinions = read_all_opinions(db, [row[0] for row in rows]) if rows else {}
    events = {}
    clip_ids = {}
    for clip_id, start, end, channel in rows:
        event = MarkedEvent(start=start, end=end, channel=channel)
        for opinion in opinions.get(clip_id, ()):
            event.labels.update(opinion.labels)
            event.drawn_spans.update(
                (opinion.annotator or "", compute_span_key(*box.span)) for box in opinion.boxes
            )
        events[event.key] = event
        clip_ids[event.key] = clip_id
    return list(events.values()), clip_ids


def read_box_clip_ids(db: Database, recording_hashes: Iterable[str]) -> set[int]:
    """Return the IDs of the recordings' clips that have a box, whose labels depend on the coverages."""
    sql = f"SELECT id FROM clips WHERE recording {IN_TEXT_LIST} AND id IN (SELECT clip FROM opinions WHERE start >= 0)"
    return set(fetch_column(db, sql, [bind_list(recording_hashes)]))


def _read_own_rows(db: Database, annotator: str, recording_sha256: str | None) -> list[tuple[int, str, Box]]:
    """Return the row ID, the recording hash and the value of each box of `annotator`, in one recording or all."""
    sql = (
        "SELECT opinions.id, recording, opinions.start, opinions.\"end\", coalesce(opinions.label, ''), "
        "low_hz, high_hz, channel FROM opinions JOIN clips ON clip = clips.id WHERE annotator = ? "
        "AND opinions.start IS NOT NULL AND recording = coalesce(?, recording) ORDER BY opinions.start, opinions.id"
    )
    rows = db.execute(sql, [annotator, recording_sha256]).fetchall()
    return [(row_id, sha256, Box(*values)) for row_id, sha256, *values in rows]


@cache_per_revision
def list_own_boxes(corpus: CorpusStore, annotator: str) -> dict[str, list[Box]]:
    """Return the boxes of `annotator` by recording hash, sorted by start, whatever others made of them."""
    boxes = defaultdict(list)
    with corpus.open_database() as db:
        for _, sha256, box in _read_own_rows(db, annotator, None):
            boxes[sha256].append(box)
    return dict(boxes)


@cache_per_revision
def list_coverages(corpus: CorpusStore) -> Coverages:
    """Return the result of `read_coverages` for all shared recordings."""
    with corpus.open_database() as db:
        return read_coverages(db)


@cache_per_revision
def list_recording_annotators(corpus: CorpusStore) -> dict[str, set[str]]:
    """Return who has begun each recording, or has completed any of it, by recording hash."""
    sql = (
        "SELECT recording, list(annotator) FROM (SELECT recording, annotator FROM annotator_intervals UNION "
        f"SELECT recording, {AUTHOR} FROM annotated_intervals) WHERE annotator IS NOT NULL GROUP BY recording"
    )
    return {sha256: set(names) for sha256, names in corpus.fetch_rows(sql)}


class AnnotatorBoxWriter:
    """Changes one annotator's boxes in one recording, within the caller's transaction.

    Args:
        measurements: Must hold the span of every new box.
    """

    def __init__(
        self, db: Database, recording_sha256: str, annotator: str, measurements: SpanMeasurements
    ) -> None:
        self._db = db
        self._sha256 = recording_sha256
        self._annotator = annotator
        self._measurements = measurements

    def apply_edit(
        self, changes: Sequence[BoxChange], completed: Sequence[Interval], reopened: Sequence[Interval]
    ) -> bool:
        """Apply everything; or nothing, and return False, if a replaced box is not one of the annotator's."""
        db = self._db
        own_rows = _read_own_rows(db, self._annotator, self._sha256)
        own_keys = {compute_box_key(box) for _, _, box in own_rows}
        removed_keys = {compute_box_key(before) for before, _ in changes if before}
        new_boxes = {compute_box_key(after): after for _, after in changes if after}
        if not removed_keys <= own_keys or any(
            box.status != AnnotationStatus.ACCEPTED for box in new_boxes.values()
        ):
            return False
        coverages = share_recording(db, self._sha256)
        intervals = [*coverages.get(self._annotator, Coverage()).intervals, *completed]
        coverages[self._annotator] = Coverage(tuple(subtract_intervals(intervals, reopened)))
        write_coverages(db, {self._sha256: coverages})
        clip_ids = self._remove_boxes(
            [key for key, _, box in own_rows if compute_box_key(box) in removed_keys]
        )
        retained_keys = own_keys - removed_keys
        clip_ids |= self._add_boxes([box for key, box in new_boxes.items() if key not in retained_keys])
        # An inferred coverage depends on all boxes of its annotator.
        if completed or reopened or not all(coverage.is_stated for coverage in coverages.values()):
            clip_ids |= read_box_clip_ids(db, [self._sha256])
        update_resolved_labels(db, clip_ids)
        return True

    def _remove_boxes(self, row_ids: Sequence[int]) -> set[int]:
        """Delete rows, withdraw the clips that existed only for them, and return the IDs of their clips."""
        if not row_ids:
            return set()
        clip_ids = delete_opinions(self._db, f"id {IN_ID_LIST}", [bind_list(row_ids)])
        unused_ids = clip_ids - read_opinion_clip_ids(self._db, clip_ids)
        sql = f"UPDATE clips SET deleted = true, withdrawn = true WHERE id {IN_ID_LIST}"
        self._db.execute(sql, [bind_list(unused_ids)])
        return clip_ids

    def _add_boxes(self, boxes: Sequence[Box]) -> set[int]:
        """Store `boxes`, and return the IDs of their clips."""
        if not boxes:
            return set()
        events, clip_ids = read_marked_events(self._db, self._sha256)
        stored_ids = set(clip_ids.values())
        boxes_by_clip_id = defaultdict(list)
        for box, event in zip(boxes, assign_boxes(events, self._annotator, boxes), strict=True):
            if event.key not in clip_ids:
                clip_ids[event.key] = self._create_clip(box, self._measurements[box.span])
            boxes_by_clip_id[clip_ids[event.key]].append(box)
        for is_new_clip in (False, True):
            opinions = {
                clip_id: [Opinion(self._annotator, sort_labels(box.label for box in own), boxes=tuple(own))]
                for clip_id, own in boxes_by_clip_id.items()
                if (clip_id not in stored_ids) == is_new_clip
            }
            store_opinions(self._db, opinions, omits_implicit=is_new_clip)
        return set(boxes_by_clip_id)

    def _create_clip(self, box: Box, measurements: Mapping[str, int]) -> int:
        """Return the ID of a clip with the span of `box`: a withdrawn one that is restored, or a new one."""
        clip_id = find_span_clip(self._db, self._sha256, box, measurements["decoder_version"])
        if clip_id is None:
            return insert_span_clip(self._db, self._sha256, box, measurements)
        self._db.execute(
            "UPDATE clips SET deleted = false, withdrawn = false WHERE id = ? AND withdrawn", [clip_id]
        )
        return clip_id
