"""Assignment of near-duplicate clips to one duplicate group.

Fingerprints select a bounded number of candidates for each clip, and waveform coherence verifies them.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.core.audio.decoding import decode_intervals
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Decoding
from earmark.core.dsp.coherence import MIN_DUPLICATE_SCORE, measure_coherences
from earmark.core.dsp.fingerprint import BAND_RATIO, BASE_RATE_HZ
from earmark.core.dsp.fingerprint_search import Candidate, find_candidates
from earmark.core.errors import DecodeError
from earmark.core.parallel import parallel_map
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.cache.shards import ShardLocation
from earmark.data.cache.waveforms import MAX_CACHED_DURATION_S, load_waveforms, read_waveform_index
from earmark.data.clips import read_clip_columns
from earmark.data.corpus import CorpusStore
from earmark.data.importing.analysis_queries import (
    FingerprintedClip,
    mark_clips_checked,
    read_fingerprinted_clips,
    replace_duplicate_group_ids,
)
from earmark.data.sql import Database

_MAX_EXCERPT_SAMPLES = 1 << 16
# A duplicate trimmed by half retains at least this fraction of the active audio, with an allowance for its ends.
_MIN_SHARED_FRACTION = 0.3
# Sliding windows over a recording overlap by less than this, and must not be chained into one duplicate group.
_MIN_INTERVAL_OVERLAP_FRACTION = 0.8
_CACHED_TASK_SAMPLES = 1 << 20
_UNCACHED_TASK_SAMPLES = 1 << 24  # Larger, because each task decodes a long recording from its start.
_MAX_TASK_LOAD = 2  # In units of the two sample counts above.
_MAX_CACHED_RECORDINGS_PER_TASK = 512
_CPU_S_PER_COMPARISON = 1e-4
_CPU_S_PER_SAMPLE = 3e-8


class _Excerpt(NamedTuple):
    waveform_key: str  # Determines the last two fields, so sorting never compares those.
    start_s: float
    end_s: float
    rate_hz: int  # The rate at which it is compared.
    recording_sha256: str
    decoding: Decoding


class _Comparison(NamedTuple):
    clip_ids: tuple[int, int]
    excerpts: tuple[_Excerpt, _Excerpt]
    sample_count: int
    min_shared_sample_count: float


def _plan_comparison(
    candidate: Candidate, first: FingerprintedClip, second: FingerprintedClip
) -> _Comparison | None:
    """Return the aligned excerpts around the matching anchors, or None if the clips overlap too little."""
    first_anchor_s = first.start + candidate.first_time_s
    second_anchor_s = second.start + candidate.second_time_s
    before_s = min(candidate.first_time_s, candidate.second_time_s)
    after_s = min(first.end - first_anchor_s, second.end - second_anchor_s)
    # Times are comparable only within one decoder version.
    is_same_recording = (
        first.recording_sha256 == second.recording_sha256 and first.decoder_version == second.decoder_version
    )
    if is_same_recording and first.start < second.end and second.start < first.end:
        if (
            first.channel != second.channel
        ):  # Each channel is a microphone; the overlap ties the clips in splits.
            return None
        overlap_s = min(first.end, second.end) - max(first.start, second.start)
        longest_duration_s = max(first.end - first.start, second.end - second.start)
        if overlap_s < _MIN_INTERVAL_OVERLAP_FRACTION * longest_duration_s:
            return None
    rate_hz = min(first.rate_hz, second.rate_hz, 2 * BASE_RATE_HZ * BAND_RATIO**candidate.band)
    max_duration_s = _MAX_EXCERPT_SAMPLES / rate_hz
    duration_s = min(before_s + after_s, max_duration_s)
    active_s = min(first.active_s, second.active_s)
    if before_s + after_s <= _MIN_SHARED_FRACTION * active_s:
        return None
    lead_s = min(before_s, max(duration_s / 2, duration_s - after_s))

    def locate_excerpt(clip: FingerprintedClip, anchor_s: float) -> _Excerpt:
        start_s = max(anchor_s - lead_s, 0)
        waveform_key = clip.decoding.format_key(clip.recording_sha256)
        return _Excerpt(
            waveform_key, start_s, start_s + duration_s, rate_hz, clip.recording_sha256, clip.decoding
        )

    return _Comparison(
        (first.id, second.id),
        (locate_excerpt(first, first_anchor_s), locate_excerpt(second, second_anchor_s)),
        round(duration_s * rate_hz),
        _MIN_SHARED_FRACTION * min(active_s, max_duration_s) * rate_hz,
    )


def _load_excerpts(
    audio_directory: Path, excerpts: Iterable[_Excerpt], shard_locations: Mapping[str, ShardLocation]
) -> dict[_Excerpt, np.ndarray]:
    """Return the samples of each excerpt that can be read. Damaged audio is omitted; `earmark check` reports it."""
    excerpts_by_recording = defaultdict(list)
    for excerpt in sorted(excerpts):
        excerpts_by_recording[excerpt.waveform_key].append(excerpt)
    cached_waveforms = load_waveforms(shard_locations.values())
    samples_by_excerpt = {}
    for waveform_key, recording_excerpts in excerpts_by_recording.items():
        intervals = [(excerpt.start_s, excerpt.end_s) for excerpt in recording_excerpts]
        waveforms: Iterable[Waveform]
        if waveform_key in cached_waveforms:
            waveforms = [cached_waveforms[waveform_key].slice_interval(*interval) for interval in intervals]
        else:
            first = recording_excerpts[0]
            waveforms = decode_intervals(audio_directory / first.recording_sha256, intervals, first.decoding)
        with contextlib.suppress(DecodeError, OSError):
            for excerpt, waveform in zip(recording_excerpts, waveforms, strict=True):
                samples_by_excerpt[excerpt] = waveform.with_rate(excerpt.rate_hz).samples
    return samples_by_excerpt


def _verify_comparisons(
    audio_directory: Path, comparisons: Sequence[_Comparison], shard_locations: Mapping[str, ShardLocation]
) -> list[tuple[int, int]]:
    """Return the clip IDs of the comparisons whose waveforms match."""
    excerpts = {excerpt for comparison in comparisons for excerpt in comparison.excerpts}
    samples_by_excerpt = _load_excerpts(audio_directory, excerpts, shard_locations)
    readable_comparisons = [
        item for item in comparisons if all(excerpt in samples_by_excerpt for excerpt in item.excerpts)
    ]
    coherences = measure_coherences(
        [
            (samples_by_excerpt[item.excerpts[0]], samples_by_excerpt[item.excerpts[1]])
            for item in readable_comparisons
        ]
    )
    return [
        comparison.clip_ids
        for comparison, coherence in zip(readable_comparisons, coherences, strict=True)
        if coherence.score >= MIN_DUPLICATE_SCORE
        and coherence.sample_count >= comparison.min_shared_sample_count
    ]


def _iterate_tasks(
    corpus: CorpusStore, comparisons: Sequence[_Comparison]
) -> Iterator[tuple[Path, list[_Comparison], dict[str, ShardLocation]]]:
    """Yield arguments for `_verify_comparisons`, each with a bounded amount of audio."""
    shard_locations = read_waveform_index(corpus.cache_directory)
    sorted_comparisons = sorted(comparisons, key=lambda comparison: comparison.excerpts)
    task_comparisons: list[_Comparison] = []
    task_locations = {}
    task_load = 0.0
    for comparison in sorted_comparisons:
        task_comparisons.append(comparison)
        for excerpt in comparison.excerpts:
            if location := shard_locations.get(excerpt.waveform_key):
                task_locations[excerpt.waveform_key] = location
            is_long = excerpt.end_s > MAX_CACHED_DURATION_S and not location
            sample_budget = _UNCACHED_TASK_SAMPLES if is_long else _CACHED_TASK_SAMPLES
            task_load += comparison.sample_count / sample_budget
        is_full = task_load >= _MAX_TASK_LOAD or len(task_locations) >= _MAX_CACHED_RECORDINGS_PER_TASK
        if is_full or comparison is sorted_comparisons[-1]:
            yield corpus.audio_directory, task_comparisons, task_locations
            task_comparisons = []
            task_locations = {}
            task_load = 0


def find_near_duplicates(
    corpus: CorpusStore, clips: Sequence[FingerprintedClip], callback: ProgressCallback
) -> list[tuple[int, int]]:
    """Return the IDs of pairs of near-duplicates, of which at least one is unchecked."""
    first_by_digest: dict[str, FingerprintedClip] = {}
    links = []
    for clip in clips:
        first = first_by_digest.setdefault(clip.digest, clip)
        if first.duplicate_group_id != clip.duplicate_group_id:
            links.append((first.id, clip.id))
    distinct_clips = list(first_by_digest.values())
    candidates = find_candidates(
        [clip.fingerprint for clip in distinct_clips],
        np.array([clip.end - clip.start for clip in distinct_clips]),
        np.array([not clip.is_checked for clip in distinct_clips]),
    )
    comparisons = []
    for candidate in candidates:
        first = distinct_clips[candidate.first]
        second = distinct_clips[candidate.second]
        if first.duplicate_group_id == second.duplicate_group_id:
            continue
        if comparison := _plan_comparison(candidate, first, second):
            comparisons.append(comparison)
    if comparisons:
        tasks = list(_iterate_tasks(corpus, comparisons))
        estimated_cpu_s = sum(
            _CPU_S_PER_COMPARISON + _CPU_S_PER_SAMPLE * comparison.sample_count for comparison in comparisons
        )
        for index, task_links in enumerate(
            parallel_map(_verify_comparisons, tasks, estimated_cpu_s=estimated_cpu_s)
        ):
            links += task_links
            callback.report_progress("Looking for copies", index + 1, len(tasks))
    return links


def _merge_duplicate_groups(db: Database, links: Sequence[tuple[int, int]]) -> None:
    """Give the duplicate groups that the clip ID pairs in `links` connect the lowest of their IDs."""
    rows = read_clip_columns(db, [clip_id for link in links for clip_id in link], ["family"])
    group_id_by_clip_id = {clip_id: row["family"] for clip_id, row in rows.items()}
    # Union-find, which avoids the start-up cost of `scipy.sparse.csgraph`.
    parents = {group_id: group_id for group_id in group_id_by_clip_id.values()}

    def find_root(group_id: int) -> int:
        while parents[group_id] != group_id:
            parents[group_id] = parents[parents[group_id]]
            group_id = parents[group_id]
        return group_id

    for link in links:
        # A clip may have been erased concurrently.
        if all(clip_id in group_id_by_clip_id for clip_id in link):
            lower_root, higher_root = sorted(find_root(group_id_by_clip_id[clip_id]) for clip_id in link)
            parents[higher_root] = lower_root
    replace_duplicate_group_ids(db, {group_id: find_root(group_id) for group_id in parents})


def link_near_duplicates(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> None:
    """Compare every unchecked clip with all others, and merge the duplicate groups of near-duplicates.

    Deleted clips are included, because a deletion can be undone. An interrupted call leaves the clips unchecked.
    """
    with corpus.open_database() as db:
        clips = read_fingerprinted_clips(db)
    unchecked_ids = [clip.id for clip in clips if not clip.is_checked]
    if not unchecked_ids:
        return
    links = find_near_duplicates(corpus, clips, callback)
    with corpus.open_transaction() as db:
        if links:
            _merge_duplicate_groups(db, links)
        mark_clips_checked(db, unchecked_ids)
