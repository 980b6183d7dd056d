"""The corpus's annotated recordings and isolated clips, as the input of a detector."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from earmark.core.annotation import is_background_label
from earmark.core.clip import Clip, Decoding
from earmark.core.training.detection_data import DetectionItem
from earmark.data.annotated_recordings import (
    AnnotatedRecording,
    get_rejected_intervals,
    list_annotated_recordings,
)
from earmark.data.corpus import CorpusStore, cache_per_revision, translate_audio_errors
lazy from earmark.core.audio.random_access import SampleReader

_OPEN_FILE_COUNT = 4


def _convert_recording(recording: AnnotatedRecording, clips_by_id: Mapping[int, Clip]) -> DetectionItem:
    clips = [clips_by_id[clip_id] for clip_id in recording.clip_ids]
    return DetectionItem(
        ids=recording.assignment_ids,
        sha256=recording.sha256,
        name=recording.name,
        start=0.0,
        end=recording.duration_s,
        rate_hz=clips[0].rate_hz if clips else None,
        decoding=Decoding(recording.decoder_version),
        groups=recording.groups,
        source_recording_hashes=recording.source_recording_hashes,
        duplicate_group_ids=tuple(sorted({clip.duplicate_group_id for clip in clips})),
        synthetic=recording.synthetic,
        events=recording.events,
        annotated_intervals=recording.annotated_intervals,
    )


def _convert_clip(clip: Clip) -> DetectionItem:
    return DetectionItem(
        ids=(clip.id,),
        sha256=clip.recording_sha256,
        name=clip.name,
        start=clip.start,
        end=clip.end,
        rate_hz=clip.rate_hz,
        decoding=clip.decoding,
        groups=(clip.group,) if clip.group else (),
        source_recording_hashes=(clip.source_recording_sha256,),
        duplicate_group_ids=(clip.duplicate_group_id,),
        synthetic=clip.synthetic,
        labels=tuple(label for label in clip.labels if not is_background_label(label)),
    )


@cache_per_revision
def list_detection_items(corpus: CorpusStore) -> list[DetectionItem]:
    """Return the recordings that have an annotated interval, then the confirmed, labeled clips of the others."""
    with corpus.open_database():
        recordings = list_annotated_recordings(corpus)
        clips_by_id = corpus.get_clips_by_id()
        rejections = {
            sha256: tuple(intervals) for sha256, intervals in get_rejected_intervals(corpus).items()
        }
    annotated_hashes = {recording.sha256 for recording in recordings}
    items = [_convert_recording(recording, clips_by_id) for recording in recordings] + [
        _convert_clip(clip)
        for clip in clips_by_id.values()
        if clip.labels and clip.confirmed and clip.recording_sha256 not in annotated_hashes
    ]
    return [
        replace(item, rejected_intervals=rejections[item.sha256]) if item.sha256 in rejections else item
        for item in items
    ]


class CorpusItemReader:
    """An `ItemReader` of the corpus's stored audio. As a context manager, it closes its files on exit."""

    def __init__(self, corpus: CorpusStore) -> None:
        self._open_file = lru_cache(_OPEN_FILE_COUNT)(
            lambda sha256, decoding: SampleReader(corpus.audio_directory / sha256, decoding)
        )

    def __enter__(self) -> CorpusItemReader:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._open_file.cache_clear()

    def get_rate(self, item: DetectionItem) -> int:
        """Return the sample rate in hertz."""
        with translate_audio_errors(item.name):
            return item.rate_hz or self._open_file(item.sha256, item.decoding).rate_hz

    def read_samples(self, item: DetectionItem, start_sample: int, end_sample: int) -> np.ndarray:
        """Return the mono samples in [start_sample, end_sample), counted from the start of `item`."""
        with translate_audio_errors(item.name):
            reader = self._open_file(item.sha256, item.decoding)
            offset = round(item.start * reader.rate_hz)
            return reader.read_samples(offset + start_sample, offset + end_sample)
