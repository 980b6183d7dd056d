"""Addition of a scan's reviewed detections to the corpus. Only this copies audio out of a scanned file."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import BACKGROUND_LABEL, AnnotationStatus, Box, BoxChange, is_background_label
from earmark.core.audio.decoding import decode_intervals
from earmark.core.audio.encoding import encode_float_wav
from earmark.core.batching import batch_by_size
from earmark.core.detection.review import DetectionTable
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.text import format_count
from earmark.data.boxes import read_boxes
from earmark.data.corpus import CorpusStore
from earmark.data.detections import NO_CLIP_ID, load_detections, mark_reviews_added
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.recording_list import find_recording
from earmark.data.scanned_audio import locate_audio
from earmark.data.scans import ScannedFile, list_scanned_files
from earmark.services.annotating import change_boxes
from earmark.services.importing import import_recordings

_MARGIN_S = 0.1
_MAX_CLIP_DURATION_S = 60
_MAX_BATCH_BYTES = 1 << 27


class _Excerpt(NamedTuple):
    detection_id: int
    name: str
    content: bytes
    label: str


def compute_addable_mask(table: DetectionTable, *, includes_false_alarms: bool) -> np.ndarray:
    """Return whether each detection has a review that is not in the corpus yet."""
    is_selected = table.is_reviewed if includes_false_alarms else table.is_confirmed
    return np.logical_and(is_selected, ~table.is_added)


def _build_boxes(table: DetectionTable, indices: Sequence[int]) -> dict[int, Box]:
    """Return the reviewed detections `indices` of one file by ID, without the false alarms that are no negatives."""
    is_event = (table.file_ids == table.file_ids[indices[0]]) & ~table.is_false_alarm
    event_starts_s = table.starts[is_event]
    event_ends_s = table.ends[is_event]
    boxes = {}
    for index in indices:
        box = Box(
            float(table.starts[index]), float(table.ends[index]), table.labels[table.reviewed_indices[index]]
        )
        if table.is_false_alarm[index]:
            # It can coincide with a true event of another label, which must not be learnt as background.
            if np.any((event_starts_s < box.end + _MARGIN_S) & (event_ends_s > box.start - _MARGIN_S)):
                continue
            box = box._replace(label=BACKGROUND_LABEL)
        boxes[int(table.ids[index])] = box
    return boxes


def _is_annotated(box: Box, stored_boxes: Sequence[Box]) -> bool:
    """Return whether a stored box already marks the event of `box`, or contradicts its background label."""
    return any(
        other.start < box.end
        and box.start < other.end
        and (other.label == box.label or is_background_label(box.label))
        for other in stored_boxes
    )


def _annotate_recording(corpus: CorpusStore, sha256: str, boxes: Mapping[int, Box]) -> dict[int, int]:
    """Add `boxes` to a recording of the corpus, and return the new clips' IDs by detection ID."""
    with corpus.open_database() as db:
        stored_boxes = [
            row.box for row in read_boxes(db, sha256) if row.box.status == AnnotationStatus.ACCEPTED
        ]
    new_boxes = {key: box for key, box in boxes.items() if not _is_annotated(box, stored_boxes)}
    change_boxes(corpus, sha256, [BoxChange(None, box) for box in new_boxes.values()])
    with corpus.open_database() as db:
        clip_ids = {
            (round(row.box.start, 3), row.box.label): row.clip_id
            for row in read_boxes(db, sha256)
            if row.clip_id
        }
    return {key: clip_ids.get((round(box.start, 3), box.label), NO_CLIP_ID) for key, box in new_boxes.items()}


def _iterate_excerpts(file: ScannedFile, path: Path, boxes: Mapping[int, Box]) -> Iterator[_Excerpt]:
    intervals = [
        (max(0.0, box.start - _MARGIN_S), min(box.end + _MARGIN_S, box.start + _MAX_CLIP_DURATION_S))
        for box in boxes.values()
    ]
    for (detection_id, box), waveform in zip(boxes.items(), decode_intervals(path, intervals), strict=True):
        name = f"{PurePosixPath(file.name).stem} at {box.start:.2f} s.wav"
        yield _Excerpt(detection_id, name, encode_float_wav(waveform), box.label)


def _import_excerpts(
    corpus: CorpusStore, excerpts: Sequence[tuple[ScannedFile, _Excerpt]], group: str | None
) -> dict[int, int]:
    """Add each excerpt as a clip, and return the clips' IDs by detection ID."""
    # The source recording keeps the clips of one file on one side of every split.
    recordings = [
        (
            excerpt.name,
            excerpt.content,
            [ClipSpec(label=excerpt.label, group=group, source_recording_sha256=file.sha256)],
        )
        for file, excerpt in excerpts
    ]
    import_recordings(corpus, recordings)
    clip_ids = {clip.recording_sha256: clip.id for clip in corpus.list_clips()}
    return {
        excerpt.detection_id: clip_ids.get(hashlib.sha256(excerpt.content).hexdigest(), NO_CLIP_ID)
        for _, excerpt in excerpts
    }


def add_reviewed_detections(
    corpus: CorpusStore,
    scan_id: int,
    group: str | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    includes_false_alarms: bool = False,
) -> str:
    """Add the confirmed detections of a scan as labeled clips, and return a message for the user.

    In a recording of the corpus they become annotations. From any other file, each is copied as a clip.

    Args:
        group: The group of the copied clips.
        includes_false_alarms: Whether to add the false alarms too, as background clips.
    """
    with corpus.open_database():
        table = load_detections(corpus, scan_id)
        files_by_id = {file.id: file for file in list_scanned_files(corpus, scan_id)}
    indices = np.flatnonzero(
        compute_addable_mask(table, includes_false_alarms=includes_false_alarms)
    ).tolist()
    clip_ids: dict[int, int] = {}
    missing_names = []

    def store_clip_ids(new_clip_ids: Mapping[int, int]) -> None:
        if new_clip_ids:
            mark_reviews_added(corpus, scan_id, new_clip_ids)
            clip_ids.update(new_clip_ids)

    external_files = []
    for file_id, index_iterator in groupby(indices, table.file_ids.__getitem__):
        callback.report_progress("Adding clips", len(clip_ids), len(indices))
        file = files_by_id[file_id]
        file_indices = list(index_iterator)
        path = locate_audio(corpus, file)
        if path is None:
            missing_names.append(file.name)
            continue
        boxes = _build_boxes(table, file_indices)
        omitted_ids = dict.fromkeys(table.ids[file_indices].tolist(), NO_CLIP_ID)
        if find_recording(corpus, str(file.sha256)):
            store_clip_ids(omitted_ids | _annotate_recording(corpus, str(file.sha256), boxes))
        else:
            store_clip_ids({key: NO_CLIP_ID for key in omitted_ids if key not in boxes})
            external_files.append((file, path, boxes))
    excerpts = (
        (file, excerpt)
        for file, path, boxes in external_files
        for excerpt in _iterate_excerpts(file, path, boxes)
    )
    for batch in batch_by_size(excerpts, lambda item: len(item[1].content), _MAX_BATCH_BYTES):
        callback.report_progress("Adding clips", len(clip_ids), len(indices))
        store_clip_ids(_import_excerpts(corpus, batch, group))
    return _format_outcome(list(clip_ids.values()), missing_names)


def _format_outcome(clip_ids: Sequence[int], missing_names: Sequence[str]) -> str:
    omitted_count = clip_ids.count(NO_CLIP_ID)
    message = f"Added {format_count(len(clip_ids) - omitted_count, 'clip')} to the corpus."
    if omitted_count:
        message += (
            f" Left out {omitted_count:,}: already annotated, or a false alarm that touches another sound."
        )
    if missing_names:
        message += f" {format_count(len(missing_names), 'recording')} could not be found, such as {missing_names[0]}."
    return message
