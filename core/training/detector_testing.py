"""Scoring of a detector on test recordings, or on scenes that are mixed from test clips."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.audio.waveform import Waveform
from earmark.core.evaluation.detection_result import DetectionResult, ScoredRecording, score_recording
from earmark.core.evaluation.scenes import mix_scene
from earmark.core.inference.detector import TrainedDetector
from earmark.core.progress import ProgressCallback
from earmark.core.training.detection_data import (
    DEPENDENCY_LEVELS,
    DetectionItem,
    ItemReader,
    compute_item_clusters,
)
from earmark.core.training.detector_run import ScenePlan

_TASK = "Testing the detector"
_BLOCK_SAMPLES = 1 << 20
_MIN_SCENE_CLIPS = 4
_MAX_SCENE_CLIPS = 8
_MAX_FOREGROUND_COUNT = 1000
_MAX_BACKGROUND_COUNT = 100
_MAX_CLIP_S = 60.0


class DetectorTest(NamedTuple):
    """A result, and the plans of the scenes among its recordings, which come first."""

    result: DetectionResult
    scenes: list[ScenePlan]


def _compute_independent_clusters(items: Sequence[DetectionItem]) -> list[int]:
    """Return the cluster of each item at the strictest level that gives more than one."""
    for index in range(len(DEPENDENCY_LEVELS) + 1):
        cluster_ids: list[int] = compute_item_clusters(items, DEPENDENCY_LEVELS[index:]).tolist()
        if any(cluster_ids):
            break
    return cluster_ids


def _plan_scenes(clips: Sequence[DetectionItem]) -> list[ScenePlan]:
    """Use each foreground once. Scenes that draw on the same cluster of clips share a `cluster_id`."""
    rng = np.random.default_rng(0)
    shuffled_clips = [clips[index] for index in rng.permutation(len(clips))]
    foregrounds = [clip for clip in shuffled_clips if clip.labels][:_MAX_FOREGROUND_COUNT]
    background_ids = [clip.ids[0] for clip in shuffled_clips if not clip.labels][:_MAX_BACKGROUND_COUNT]
    foregrounds.sort(key=lambda clip: (clip.sha256, clip.start))  # Each file is then decoded once.
    ids_by_cluster: dict[int, list[int]] = {}
    for clip, cluster_id in zip(foregrounds, _compute_independent_clusters(foregrounds), strict=True):
        ids_by_cluster.setdefault(cluster_id, []).append(clip.ids[0])
    blocks: list[list[int]] = []
    for clip_ids in ids_by_cluster.values():
        if not blocks or len(blocks[-1]) >= _MIN_SCENE_CLIPS:
            blocks.append([])
        blocks[-1] += clip_ids
    contents = [
        (index, list(clip_ids))
        for index, block in enumerate(blocks)
        for clip_ids in batched(block, _MAX_SCENE_CLIPS, strict=False)
    ]
    # Each remaining background is a scene without events.
    contents += [(index, []) for index in range(len(contents), len(background_ids))]
    return [
        ScenePlan(
            foreground_ids=clip_ids,
            background_id=background_ids[index % len(background_ids)] if background_ids else None,
            cluster_id=cluster_id,
            seed=index,
        )
        for index, (cluster_id, clip_ids) in enumerate(contents)
    ]


def render_scene(
    plan: ScenePlan, clips_by_id: Mapping[int, DetectionItem], reader: ItemReader
) -> tuple[Waveform, list[Annotation]]:
    """Return the audio and the annotations of a scene."""

    def load_clip(clip_id: int) -> Waveform:
        clip = clips_by_id[clip_id]
        rate_hz = reader.get_rate(clip)
        sample_count = round(min(clip.end - clip.start, _MAX_CLIP_S) * rate_hz)
        return Waveform(reader.read_samples(clip, 0, sample_count), rate_hz)

    foregrounds = [(load_clip(key), clips_by_id[key].event_labels) for key in plan["foreground_ids"]]
    background = None if plan["background_id"] is None else load_clip(plan["background_id"])
    return mix_scene(foregrounds, background, plan["seed"])


def _iterate_blocks(
    item: DetectionItem, reader: ItemReader, callback: ProgressCallback
) -> Iterator[Waveform]:
    rate_hz = reader.get_rate(item)
    sample_count = round((item.end - item.start) * rate_hz)
    for start in range(0, sample_count, _BLOCK_SAMPLES):
        callback.raise_if_cancelled()
        yield Waveform(reader.read_samples(item, start, min(sample_count, start + _BLOCK_SAMPLES)), rate_hz)


def _score_scenes(
    detector: TrainedDetector,
    plans: Sequence[ScenePlan],
    clips: Sequence[DetectionItem],
    reader: ItemReader,
    callback: ProgressCallback,
) -> Iterator[ScoredRecording]:
    clips_by_id = {clip.ids[0]: clip for clip in clips}
    for index, plan in enumerate(plans):
        callback.report_progress(_TASK, index, len(plans))
        waveform, annotations = render_scene(plan, clips_by_id, reader)
        yield score_recording(
            name=f"simulated scene {index + 1}",
            cluster_id=-1 - plan["cluster_id"],  # Distinct from those of the recordings.
            references=annotations,
            candidates=detector.detect_events([waveform], include_rejected=True),
            annotated_intervals=[(0.0, waveform.duration_s)],
        )


def _score_recordings(
    detector: TrainedDetector, items: Sequence[DetectionItem], reader: ItemReader, callback: ProgressCallback
) -> Iterator[ScoredRecording]:
    for index, (item, cluster_id) in enumerate(zip(items, _compute_independent_clusters(items), strict=True)):
        callback.report_progress(_TASK, index, len(items))
        events = detector.detect_events(_iterate_blocks(item, reader, callback), include_rejected=True)
        yield score_recording(
            name=item.name,
            sha256=item.sha256,
            cluster_id=cluster_id,
            references=item.events,
            candidates=[replace(e, start=e.start + item.start, end=e.end + item.start) for e in events],
            annotated_intervals=item.annotated_intervals,
        )


def evaluate_detector(
    detector: TrainedDetector, items: Sequence[DetectionItem], reader: ItemReader, callback: ProgressCallback
) -> DetectorTest:
    """Scan the annotated recordings among `items` and, if they hold no event, scenes mixed from the clips."""
    recordings = [item for item in items if item.annotated_intervals]
    clips = [item for item in items if item.is_isolated]
    plans = [] if any(item.events for item in recordings) else _plan_scenes(clips)
    scored_recordings = (
        *_score_scenes(detector, plans, clips, reader, callback),
        *_score_recordings(detector, recordings, reader, callback),
    )
    result = DetectionResult(
        recordings=scored_recordings, threshold=detector.threshold, is_simulated=bool(plans)
    )
    return DetectorTest(result, plans)
