"""The test in noise of stored runs, on their own test audio."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.detection_result import EventScores, score_recording
from earmark.core.evaluation.noise import (
    ClipScores,
    NoiseConfig,
    NoiseTest,
    compute_clip_scores,
    select_training_backgrounds,
)
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.detection_items import list_detection_items
from earmark.data.runs import (
    has_classifier,
    is_detector_run_stale,
    is_run_stale,
    load_detector_run,
    load_run,
    load_saved_model,
)
from earmark.services.fold_fitting import build_run_fold, load_fold_model
from earmark.services.noise_scoring import NoiseScorer, NoisyRecording
from earmark.services.noise_sources import (
    SelectedNoise,
    TrainingAudio,
    read_clips_by_id,
    select_background_noise,
    select_noise,
)
from earmark.services.run_audio import collect_training_audio, list_run_clips
from earmark.services.training import validate_seed
lazy from earmark.services.detector_training import load_test_waveform


class _NoiseSummary(NamedTuple):
    duration_s: float
    diagnostics: list[Diagnostic]


def _summarize_noise(noise: SelectedNoise) -> _NoiseSummary:
    """Return what a result needs, so that the samples of each fold's noise can be freed."""
    return _NoiseSummary(noise.source.duration_s, noise.diagnostics)


class _RunTester:
    """Tests runs in noise that none of them was trained on, so that their scores are comparable."""

    def __init__(
        self,
        corpus: CorpusStore,
        run_ids: Sequence[int],
        config: NoiseConfig,
        seed: int,
        weights_directory: Path | None,
        callback: ProgressCallback,
    ) -> None:
        self._corpus = corpus
        self._config = config
        self._seed = seed
        self._weights_directory = weights_directory
        self._callback = callback
        self._noise = select_noise(corpus, config, collect_training_audio(corpus, run_ids))

    def test_run(self, run_id: int) -> NoiseTest:
        """Test the classifier of run `run_id`, and its detector if that has test audio which it never saw."""
        run = load_run(self._corpus, run_id) if has_classifier(self._corpus, run_id) else None
        detector_run = load_detector_run(self._corpus, run_id)
        clip_scores: list[ClipScores] = []
        event_scores: list[EventScores] = []
        summaries: list[_NoiseSummary] = []
        diagnostics: list[Diagnostic] = []
        if run:
            clip_scores, summaries = self._score_clips(run)
            diagnostics += _diagnose_run(self._corpus, run)
        if detector_run and (reason := _describe_untestable_detector(self._corpus, detector_run)):
            diagnostics.append(Diagnostic("detector_not_tested", Severity.NOTE, reason))
        elif detector_run:
            event_scores = self._score_events(detector_run)
            summaries.append(_summarize_noise(self._noise))
        return NoiseTest(
            title=next(item.title for item in (run, detector_run) if item),
            config=self._config,
            seed=self._seed,
            noise_duration_s=min(summary.duration_s for summary in summaries),
            clip_scores=clip_scores,
            event_scores=event_scores,
            diagnostics=list(dict.fromkeys([*[*item.diagnostics for item in summaries], *diagnostics])),
        )

    def _create_scorer(self, noise: SelectedNoise) -> NoiseScorer:
        return NoiseScorer(
            source=noise.source, snrs_db=self._config.snrs_db, seed=self._seed, callback=self._callback
        )

    def _select_fold_noise(self, run: Run, fold_id: int, clips: Sequence[Clip]) -> SelectedNoise:
        """In cross-validation, each fold has other background clips that its model never saw."""
        if self._config.path or not run.uses_folds:
            return self._noise
        training_clips = [clips[index] for index in build_run_fold(run, fold_id).train]
        mixed_clips = select_training_backgrounds(training_clips)
        return select_background_noise(
            self._corpus, TrainingAudio(clips=training_clips, mixed_clips=mixed_clips)
        )

    def _score_clips(self, run: Run) -> tuple[list[ClipScores], list[_NoiseSummary]]:
        clips = list_run_clips(run, read_clips_by_id(self._corpus))
        clips_by_id = {clip.id: clip for clip in clips}
        fold_predictions: list[list[PredictionSet]] = [[] for _ in self._config.snrs_db]
        summaries = []
        for fold_id in np.unique(run.test.fold_ids).tolist():
            self._callback.report_progress("Preparing the model")
            model = load_fold_model(self._corpus, run, fold_id, self._callback, self._weights_directory)
            noise = self._select_fold_noise(run, fold_id, clips)
            summaries.append(_summarize_noise(noise))
            clean = run.test.select_fold(fold_id)
            test_clips = [clips_by_id[clip_id] for clip_id in clean.clip_ids.tolist()]
            snr_answers = self._create_scorer(noise).classify_clips(model, self._corpus, test_clips)
            for predictions, answers in zip(fold_predictions, snr_answers, strict=True):
                rows = [[answer.probabilities.get(label, 0.0) for label in run.labels] for answer in answers]
                familiar = np.array([answer.familiar for answer in answers])
                predictions.append(replace(clean, probabilities=np.array(rows), familiar=familiar))
        noisy_runs = [replace(run, test=PredictionSet.concatenate(sets)) for sets in fold_predictions]
        scores = [
            compute_clip_scores(item.test, item.compute_acceptance_mask(), run.final_held_out)
            for item in (run, *noisy_runs)
        ]
        return scores, summaries

    def _score_events(self, run: DetectorRun) -> list[EventScores]:
        items_by_hash = {
            item.sha256: item for item in list_detection_items(self._corpus) if not item.is_isolated
        }

        def read_blocks(index: int) -> Iterator[Waveform]:
            recording = run.test.recordings[index]
            if recording.sha256 is None:
                yield load_test_waveform(self._corpus, run, index, 0, recording.duration_s)
            else:
                path = self._corpus.audio_directory / recording.sha256
                yield from stream_audio(path, items_by_hash[recording.sha256].decoding)

        recordings = [
            NoisyRecording(
                key=item.sha256 or item.name,
                references=item.references,
                read_blocks=partial(read_blocks, index),
            )
            for index, item in enumerate(run.test.recordings)
        ]
        model = load_saved_model(self._corpus, run.id)
        scores = [run.scores]
        for detections in self._create_scorer(self._noise).scan_recordings(model, recordings):
            scored_recordings = tuple(
                score_recording(
                    name=item.name,
                    cluster_id=item.cluster_id,
                    references=item.references,
                    candidates=events,
                    annotated_intervals=items_by_hash[item.sha256].annotated_intervals
                    if item.sha256
                    else [(0.0, item.duration_s)],
                )
                for item, events in zip(run.test.recordings, detections, strict=True)
            )
            scores.append(replace(run.test, recordings=scored_recordings).compute_scores())
        return scores


def _diagnose_run(corpus: CorpusStore, run: Run) -> Iterator[Diagnostic]:
    if run.fold_methods and not run.fold_recipe_jsons:
        message = (
            "The run did not store each fold's settings, so every fold uses those that the search selected on "
            "all clips, and the scores in noise may be too high. Run the search again."
        )
        yield Diagnostic("fold_recipes_unknown", Severity.WARNING, message)
    if is_run_stale(corpus, run):
        message = (
            f"Clips have changed since run {run.id}. The test uses the clips and labels that the run had."
        )
        yield Diagnostic("stale_run", Severity.NOTE, message)


def _describe_untestable_detector(corpus: CorpusStore, run: DetectorRun) -> str:
    """Return why the saved detector can't be scored on the run's test audio, or ""."""
    test_hashes = {recording.sha256 for recording in run.test.recordings}
    if run.is_checkpoint_scored or not test_hashes.isdisjoint(run.trained_recording_hashes):
        cause = "it has also learnt from its test recordings"
    elif not run.scores.reference_count:
        cause = "its test audio has no event"
    elif is_detector_run_stale(corpus, run):
        cause = "the annotations have changed"
    else:
        return ""
    return (
        f"The detector of run {run.id} can't be tested in noise on this corpus, since {cause}. Make a split and "
        f"train again, or name new annotated recordings: `earmark evaluate {run.id} SOURCE --noise FILE`."
    )


def evaluate_runs_in_noise(
    corpus: CorpusStore,
    run_ids: Sequence[int],
    config: NoiseConfig,
    *,
    seed: int = 0,
    weights_directory: Path | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> list[NoiseTest]:
    """Score each run on its own test audio, in noise. No clip is scored by a model that was trained on it.

    Args:
        seed: Determines the excerpt of noise that each clip gets.
    """
    validate_seed(seed)
    for run_id in run_ids:
        detector_run = None if has_classifier(corpus, run_id) else load_detector_run(corpus, run_id)
        if detector_run and (reason := _describe_untestable_detector(corpus, detector_run)):
            raise EarmarkError(reason)
    tester = _RunTester(corpus, run_ids, config, seed, weights_directory, callback)
    return [tester.test_run(run_id) for run_id in run_ids]
