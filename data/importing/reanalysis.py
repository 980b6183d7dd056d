"""Repeated analysis of stored clips, after `ANALYSIS_VERSION` has changed since their import."""

from collections.abc import Sequence
from itertools import batched, groupby
from pathlib import Path
from typing import Any, NamedTuple

from earmark.core.files import compute_sha256
from earmark.core.parallel import parallel_map
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.clips import update_clip_columns
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.importing.analysis_queries import ClipInterval, has_unchecked_clips, read_outdated_intervals
from earmark.data.importing.duplicates import link_near_duplicates
from earmark.data.importing.measurement import (
    ANALYSIS_VERSION,
    MeasurementRequest,
    compute_task_size,
    measure_recordings,
)
from earmark.data.permissions import Action, is_permitted

_CLIPS_PER_COMMIT = 4000
_CPU_S_PER_CLIP = 0.001
_CPU_S_PER_AUDIO_S = 0.002


def _is_intact(path: Path) -> bool:
    """Return whether the stored recording at `path` still has the hash that is its name."""
    try:
        return compute_sha256(path) == path.name
    except OSError:
        return False


def _analyze_recordings(
    audio_directory: Path, intervals_per_recording: Sequence[Sequence[ClipInterval]]
) -> dict[int, dict[str, Any]]:
    """Return the new column values, by clip ID, of the clips whose recording is intact."""
    requests = []
    intact_intervals = []
    for intervals in intervals_per_recording:
        path = audio_directory / intervals[0].recording_sha256
        if _is_intact(path):
            request = MeasurementRequest(
                path,
                intervals=[(interval.start, interval.end) for interval in intervals],
                channels=[interval.channel for interval in intervals],
                decoder_version=intervals[0].decoder_version,
            )
            requests.append(request)
            intact_intervals.append(intervals)
    return {
        intervals[clip.interval_index].clip_id: clip.to_columns()
        for intervals, recording in zip(intact_intervals, measure_recordings(requests), strict=True)
        for clip in recording.clips
    }


class _PendingWork(NamedTuple):
    outdated_intervals: list[ClipInterval]
    has_unchecked_clips: bool  # For near-duplicates, among the clips whose analysis is current.


@cache_per_revision
def _find_pending_work(corpus: CorpusStore) -> _PendingWork:
    with corpus.open_database() as db:
        return _PendingWork(
            read_outdated_intervals(db, ANALYSIS_VERSION), has_unchecked_clips(db, ANALYSIS_VERSION)
        )


def _update_intervals(
    corpus: CorpusStore, intervals: Sequence[ClipInterval], callback: ProgressCallback
) -> None:
    """Store a new analysis of `intervals`, which are sorted by recording."""
    intervals_per_recording = [
        list(group)
        for _, group in groupby(intervals, lambda item: (item.recording_sha256, item.decoder_version))
    ]
    task_size = compute_task_size(len(intervals_per_recording))
    tasks = [
        (corpus.audio_directory, batch) for batch in batched(intervals_per_recording, task_size, strict=False)
    ]
    estimated_cpu_s = sum(
        _CPU_S_PER_CLIP + _CPU_S_PER_AUDIO_S * (item.end - item.start) for item in intervals
    )
    results = parallel_map(_analyze_recordings, tasks, estimated_cpu_s=estimated_cpu_s)
    pending_values: dict[int, dict[str, Any]] = {}
    for completed_count, values_by_clip_id in enumerate(results, start=1):
        pending_values |= values_by_clip_id
        is_last = completed_count == len(tasks) or callback.is_cancelled()
        if pending_values and (is_last or len(pending_values) >= _CLIPS_PER_COMMIT):
            with corpus.open_transaction() as db:
                update_clip_columns(db, pending_values)
            pending_values = {}
        callback.report_progress("Rechecking stored clips", completed_count, len(tasks))


def _is_writable(corpus: CorpusStore) -> bool:
    return not corpus.is_read_only and is_permitted(Action.MANAGE)


def measure_outdated_clips(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> None:
    """Measure every clip, deleted or not, whose analysis is outdated.

    The next call resumes an interrupted one. A clip with missing or damaged audio retains its old values
    until the audio is repaired.
    """
    if _is_writable(corpus) and (intervals := _find_pending_work(corpus).outdated_intervals):
        _update_intervals(corpus, intervals, callback)


def link_pending_duplicates(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> None:
    """Link the near-duplicates of the clips that were measured or added without that step."""
    if _is_writable(corpus) and _find_pending_work(corpus).has_unchecked_clips:
        link_near_duplicates(corpus, callback)


def update_clip_analysis(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> None:
    """Bring the measurements and the duplicate groups of all clips up to date."""
    measure_outdated_clips(corpus, callback)
    link_pending_duplicates(corpus, callback)
