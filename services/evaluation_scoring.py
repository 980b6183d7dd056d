"""Scores of a saved model on the clips and recordings of an evaluation, as they are and in noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, compress

import numpy as np

from earmark.core.annotation import Event
from earmark.core.audio.decoding import stream_audio
from earmark.core.clip import Clip, compute_group_key, group_by_recording
from earmark.core.evaluation.clusters import compute_cluster_ids, find_connected_components
from earmark.core.evaluation.confidence_intervals import UNDEFINED_ESTIMATE
from earmark.core.evaluation.detection_result import (
    DetectionResult,
    EventScores,
    ScoredRecording,
    score_recording,
)
from earmark.core.evaluation.event_metrics import match_events
from earmark.core.evaluation.noise import ClipScores, compute_clip_scores
from earmark.core.evaluation.predictions import FINAL_FOLD, PredictionSet
from earmark.core.inference.clip_prediction import predict_waveforms
from earmark.core.inference.model import Answer, AnyModel
from earmark.core.parallel import parallel_map
from earmark.core.progress import ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.services.evaluation_audio import EvaluationAudio, EvaluationRecording
from earmark.services.noise_scoring import NoiseScorer, NoisyRecording
from earmark.services.prediction import CPU_S_PER_BATCH, get_batch_size
from earmark.services.scanning import ScanResult

_NO_EVENT_PROBABILITY = 1e-30  # Wins only where a detector has no candidate at all.


@dataclass(frozen=True, kw_only=True)
class ClipEvaluation:
    """Predictions for labeled clips.

    Attributes:
        labels: The classes of `predictions`: the model's labels, then the unknown ones, then "" for no event.
        is_accepted: (n_clips,).
    """

    labels: list[str]
    predictions: PredictionSet
    is_accepted: np.ndarray


def evaluate_clips(
    model: AnyModel, corpus: CorpusStore, clips: Sequence[Clip], callback: ProgressCallback
) -> ClipEvaluation:
    """Classify `clips`, each of which has one label."""
    clips_by_recording = group_by_recording(clips).values()
    clips = [*recording_clips for recording_clips in clips_by_recording]
    waveforms = (*corpus.iterate_waveforms(recording_clips) for recording_clips in clips_by_recording)
    batch_size = get_batch_size(model)
    tasks = ((model, batch) for batch in batched(waveforms, batch_size, strict=False))
    answers = []
    estimated_cpu_s = CPU_S_PER_BATCH * len(clips) / batch_size
    for batch_answers in parallel_map(
        predict_waveforms, tasks, estimated_cpu_s=estimated_cpu_s, prefetch_count=2
    ):
        answers += batch_answers
        callback.report_progress("Classifying", len(answers), len(clips))
    return _build_clip_evaluation(model, clips, answers)


def _build_clip_evaluation(
    model: AnyModel, clips: Sequence[Clip], answers: Sequence[Answer]
) -> ClipEvaluation:
    clip_labels = [clip.label or "" for clip in clips]
    labels = [*model.labels, *sorted(set(clip_labels).difference(model.labels)), ""]
    probabilities = np.array([[answer.probabilities.get(label, 0) for label in labels] for answer in answers])
    probabilities[:, -1] = _NO_EVENT_PROBABILITY
    predictions = PredictionSet(
        clip_ids=np.array([clip.id for clip in clips]),
        fold_ids=np.full(len(clips), FINAL_FOLD),
        cluster_ids=compute_cluster_ids(clips),
        targets=np.array(list(map(labels.index, clip_labels))),
        probabilities=probabilities,
        familiar=np.array([answer.familiar for answer in answers]),
    )
    is_accepted = np.array([answer.accepted for answer in answers])
    return ClipEvaluation(labels=labels, predictions=predictions, is_accepted=is_accepted)


def _compute_recording_clusters(recordings: Sequence[EvaluationRecording]) -> np.ndarray:
    """Return a cluster ID for each recording. A single group gives no variance, and is divided into recordings."""
    for uses_groups in (True, False):
        rows = [(index, None) for index in range(len(recordings))] + [
            (index, key)
            for index, recording in enumerate(recordings)
            for key in (
                *recording.hashes,
                *recording.duplicate_group_ids,
                *(compute_group_key(group) for group in recording.groups if uses_groups),
            )
        ]
        cluster_ids = find_connected_components(zip(*rows, strict=True), len(rows))[: len(recordings)]
        if cluster_ids.max() > 0:
            break
    return cluster_ids


def _score_scan(recording: EvaluationRecording, scan: ScanResult, cluster_id: int) -> ScoredRecording:
    intervals = recording.annotated_intervals
    scored = score_recording(
        name=recording.name,
        cluster_id=cluster_id,
        references=recording.references,
        candidates=scan.detections,
        annotated_intervals=[(0, scan.duration_s)] if intervals is None else intervals,
    )
    if not recording.is_partial:
        return scored
    # An unmatched detection outside the background intervals may be an event that was not annotated.
    is_match = match_events(scan.detections, recording.references)
    candidates: dict[Event, None] = dict.fromkeys([*compress(scan.detections, is_match), *scored.candidates])
    return replace(scored, references=recording.references, candidates=tuple(candidates))


def evaluate_recordings(scanned: Sequence[tuple[EvaluationRecording, ScanResult]]) -> DetectionResult:
    """Match the detections of each scan with the references of its recording."""
    cluster_ids = _compute_recording_clusters([recording for recording, _ in scanned]).tolist()
    recordings = (
        _score_scan(*pair, cluster_id) for pair, cluster_id in zip(scanned, cluster_ids, strict=True)
    )
    # The scans have applied the model's thresholds already.
    return DetectionResult(recordings=tuple(recordings), threshold=0.0)


def mask_undefined_scores(scores: EventScores, is_partial: bool) -> EventScores:
    """Return `scores` without F1 and precision if the annotations are partial."""
    if not is_partial:
        return scores
    return replace(scores, event_f1=UNDEFINED_ESTIMATE, precision=UNDEFINED_ESTIMATE)


def score_in_noise(
    model: AnyModel,
    scorer: NoiseScorer,
    audio: EvaluationAudio,
    clean_clips: ClipEvaluation | None,
    scanned: Sequence[tuple[EvaluationRecording, ScanResult]],
) -> tuple[list[ClipScores], list[EventScores]]:
    """Return the clean scores and then those at each SNR, of the clips and of recordings with events."""
    evaluations = []
    if clean_clips:
        snr_answers = scorer.classify_clips(model, audio.corpus, audio.clips)
        evaluations = [
            clean_clips,
            *(_build_clip_evaluation(model, audio.clips, item) for item in snr_answers),
        ]
    recordings = [
        NoisyRecording(
            key=item.hashes[0], references=item.references, read_blocks=partial(stream_audio, item.path)
        )
        for item, _ in scanned
    ]
    noisy_scans = [
        [
            (item, replace(scan, events=tuple(events)))
            for (item, scan), events in zip(scanned, detections, strict=True)
        ]
        for detections in scorer.scan_recordings(model, recordings)
    ]
    is_partial = any(item.is_partial for item, _ in scanned)
    results = map(evaluate_recordings, [scanned, *noisy_scans] if noisy_scans else [])
    return (
        [compute_clip_scores(item.predictions, item.is_accepted) for item in evaluations],
        [mask_undefined_scores(result.compute_scores(), is_partial) for result in results],
    )
