"""The `annotations` table: one row for each opinion on the label of an interval.

A clip holds the resolved labels of its interval. Every write to them is followed, in the same transaction, by
`synchronize_annotations`, which depends on the clip's state only. An undo therefore needs no separate history.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple

from earmark.core.annotation import AnnotationStatus, deserialize_labels
from earmark.core.opinions import Opinion, OpinionKind
from earmark.data.permissions import get_current_user
from earmark.data.sql import (
    IN_ID_LIST,
    IN_TEXT_LIST,
    Database,
    allocate_ids,
    bind_list,
    format_columns,
    insert_rows,
    update_rows,
)

# True if a row of `clips`, joined with `recordings`, omits more than a millisecond at either end.
IS_PARTIAL_SPAN = '(start > 0.001 OR "end" < seconds - 0.001)'
# True if such a row locates an event. A label for a whole recording does not.
IS_TIMED_CLIP = f"({IS_PARTIAL_SPAN} OR id IN (SELECT clip FROM annotations WHERE has_times AND clip > 0))"


class AnnotationSource(StrEnum):
    """The origin of an annotation. A confirmed prediction keeps `MODEL`."""

    PERSON = auto()
    IMPORT = auto()
    MODEL = auto()


class ClipAnnotation(NamedTuple):
    """An opinion on the label of a clip, from which it takes its recording, interval and channel.

    Attributes:
        has_times: False if the label describes the whole recording, and does not locate an event.
        low_hz: Lower edge of the frequency range, as `high_hz` is the upper; None for all frequencies.
        confidence: A model's probability of `label`, in [0, 1].
    """

    clip_id: int
    label: str
    source: AnnotationSource
    has_times: bool
    annotator: str | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    confidence: float | None = None


class _ClipState(NamedTuple):
    recording: str
    start: float
    end: float
    channel: int | None
    is_confirmed: bool
    is_deleted: bool
    is_partial_span: bool
    labels: tuple[str, ...]

    def resolve_status(self, label: str) -> AnnotationStatus:
        """Return the status of this clip's annotations that have `label`."""
        if self.is_deleted or label not in self.labels:
            return AnnotationStatus.SUPERSEDED
        return AnnotationStatus.ACCEPTED if self.is_confirmed else AnnotationStatus.PROPOSED


class _StoredAnnotation(NamedTuple):
    id: int
    status: str
    annotation: ClipAnnotation


_COLUMNS = ("clip", *ClipAnnotation._fields[1:])


def _read_annotations(db: Database, condition: str, parameter: str) -> list[_StoredAnnotation]:
    sql = f"SELECT id, status, {format_columns(_COLUMNS)} FROM annotations WHERE {condition} ORDER BY id"
    rows = db.execute(sql, [parameter]).fetchall()
    return [_StoredAnnotation(row[0], row[1], ClipAnnotation._make(row[2:])) for row in rows]


def _read_clip_states(db: Database, clip_ids: Iterable[int]) -> dict[int, _ClipState]:
    sql = (
        f'SELECT id, recording, start, "end", channel, confirmed, deleted, {IS_PARTIAL_SPAN}, label, labels_json '
        f"FROM clips LEFT JOIN recordings ON recording = sha256 WHERE id {IN_ID_LIST}"
    )
    return {
        clip_id: _ClipState._make([*values, deserialize_labels(label, labels_json)])
        for clip_id, *values, label, labels_json in db.execute(sql, [bind_list(clip_ids)]).fetchall()
    }


def _create_missing_annotations(
    clip_id: int, clip: _ClipState, annotations: Sequence[ClipAnnotation], opinions: Sequence[Opinion]
) -> list[ClipAnnotation]:
    """Return an annotation for each label of an opinion, and then of `clip`, that `annotations` lack."""
    source = AnnotationSource.PERSON if clip.is_confirmed else AnnotationSource.MODEL
    # Relabeling keeps the time-frequency box.
    template = annotations[-1] if annotations else ClipAnnotation(clip_id, "", source, clip.is_partial_span)
    template = template._replace(source=source, confidence=None)
    given_labels = {(annotation.annotator, annotation.label) for annotation in annotations}
    additions = []
    for opinion in opinions:
        for label in opinion.labels if opinion.annotator and opinion.kind != OpinionKind.ABSENCE else ():
            # A ruling for a label that someone has given is no further box.
            is_adopted = opinion.kind == OpinionKind.RULING and any(label == name for _, name in given_labels)
            if not is_adopted and (opinion.annotator, label) not in given_labels:
                given_labels.add((opinion.annotator, label))
                own = template._replace(
                    label=label, source=AnnotationSource.PERSON, annotator=opinion.annotator
                )
                additions += [
                    own._replace(has_times=True, low_hz=box.low_hz, high_hz=box.high_hz)
                    for box in opinion.boxes
                    if box.label == label
                ] or [own]
    author = get_current_user().name if clip.is_confirmed and not opinions else None
    stored_labels = {label for _, label in given_labels}
    return additions + [
        template._replace(label=label, annotator=author)
        for label in clip.labels
        if label not in stored_labels
    ]


def _build_row(annotation_id: int, annotation: ClipAnnotation, clip: _ClipState) -> dict[str, Any]:
    return {
        "id": annotation_id,
        "recording": clip.recording,
        "start": clip.start,
        "end": clip.end,
        "channel": clip.channel,
        "status": clip.resolve_status(annotation.label),
        **dict(zip(_COLUMNS, annotation, strict=True)),
    }


def synchronize_annotations(
    db: Database,
    clip_ids: Iterable[int],
    new_annotations: Sequence[ClipAnnotation] = (),
    opinions: Mapping[int, Sequence[Opinion]] = frozendict(),
) -> None:
    """Store `new_annotations`, and make the annotations of their clips and of `clip_ids` agree with the clips.

    An annotation that is already stored is not repeated. One whose label its clip lacks is superseded, and a
    label of a clip that has no annotation receives one, by its authors in `opinions` or else the current user.
    """
    all_clip_ids = {*clip_ids, *(annotation.clip_id for annotation in new_annotations)}
    if not all_clip_ids:
        return
    clips = _read_clip_states(db, all_clip_ids)
    annotations_by_clip_id: defaultdict[int, list[ClipAnnotation]] = defaultdict(list)
    status_changes = []
    for stored in _read_annotations(db, f"clip {IN_ID_LIST}", bind_list(clips)):
        annotations_by_clip_id[stored.annotation.clip_id].append(stored.annotation)
        status = clips[stored.annotation.clip_id].resolve_status(stored.annotation.label)
        if stored.status not in (status, AnnotationStatus.REJECTED):
            status_changes.append({"id": stored.id, "status": status})
    update_rows(db, "annotations", status_changes)
    additions = []
    for annotation in new_annotations:
        if annotation not in annotations_by_clip_id[annotation.clip_id]:
            annotations_by_clip_id[annotation.clip_id].append(annotation)
            additions.append(annotation)
    for clip_id, clip in clips.items():
        annotations = annotations_by_clip_id[clip_id]
        if clip_id in opinions or not {annotation.label for annotation in annotations}.issuperset(
            clip.labels
        ):
            additions += _create_missing_annotations(clip_id, clip, annotations, opinions.get(clip_id, ()))
    if additions:
        numbered = zip(allocate_ids(db, "annotation", len(additions)), additions, strict=True)
        rows = [_build_row(row_id, annotation, clips[annotation.clip_id]) for row_id, annotation in numbered]
        insert_rows(db, "annotations", rows)


def copy_renamed_annotations(db: Database, old_names: Sequence[str], new_name: str) -> None:
    """Store a copy under `new_name` of each annotation with one of `old_names`. Call it before the rename.

    The copy keeps the annotator, source and frequency range. The original is retained for an undo.
    """
    condition = f"label {IN_TEXT_LIST} AND clip IS NOT NULL AND status IN ('accepted', 'proposed')"
    originals = _read_annotations(db, condition, bind_list(old_names))
    synchronize_annotations(db, (), [stored.annotation._replace(label=new_name) for stored in originals])


def rename_clipless_annotations(db: Database, old_names: Sequence[str], new_name: str) -> None:
    """Rename the proposals and rejections that have one of `old_names`, so that accepting one revives no name."""
    sql = f"UPDATE annotations SET label = ? WHERE clip IS NULL AND label {IN_TEXT_LIST}"
    db.execute(sql, [new_name, bind_list(old_names)])


def move_annotations(db: Database, clip_ids: Sequence[int]) -> None:
    """Point the annotations of `clip_ids` to the separate audio file that each clip has been given."""
    db.execute(
        f'UPDATE opinions SET start = NULL, "end" = NULL WHERE clip {IN_ID_LIST}', [bind_list(clip_ids)]
    )
    db.execute(
        'UPDATE annotations SET recording = clips.recording, start = clips.start, "end" = clips."end", '
        "channel = clips.channel, has_times = false FROM clips "
        f"WHERE clip = clips.id AND annotations.recording != clips.recording AND clip {IN_ID_LIST}",
        [bind_list(clip_ids)],
    )


def read_superseded_labels(db: Database, clip_ids: Iterable[int]) -> Mapping[int, set[str]]:
    """Return the labels that each of `clip_ids` has lost. Clips that have lost none are omitted."""
    sql = f"SELECT clip, list(label) FROM annotations WHERE status = 'superseded' AND clip {IN_ID_LIST} GROUP BY clip"
    return {clip_id: set(labels) for clip_id, labels in db.execute(sql, [bind_list(clip_ids)]).fetchall()}
