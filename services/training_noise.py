"""Training in noise: noisy copies of the training clips, and the record of their noise in a run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.audio.waveform import Waveform, measure_peak
from earmark.core.clip import Clip
from earmark.core.dsp.noise_mixing import NoiseSource, create_keyed_rng
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.noise import TRAINING_FRACTION, NoiseConfig, select_training_backgrounds
from earmark.core.files import compute_sha256
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import ProgressCallback
from earmark.core.training.run import Run
from earmark.data.cache.noisy_features import Mixture, get_noisy_features
from earmark.data.corpus import CorpusStore
from earmark.services.noise_sources import load_background_noise, load_noise_file

_MAX_STORED_SAMPLE_COUNT = 1_000_000
_MAX_COPY_COUNT = 8000  # In all. A larger corpus gets one copy of each clip.


@dataclass(kw_only=True)
class TrainingNoise:
    """The noise of one training. It implements `NoisyCopyProvider`.

    Attributes:
        record: The value of `Run.training_noise`.
        artifacts: The part of a noise file that is mixed in; empty for background clips. The run stores it,
            so that a later fit or test can use the same noise, or avoid it.
        extraction_s: The wall time that the noisy copies have taken so far.
    """

    corpus: CorpusStore
    record: dict[str, Any]
    artifacts: FittedState
    seed: int
    callback: ProgressCallback
    extraction_s: float = 0.0

    def load_source(self, training_clips: Sequence[Clip]) -> NoiseSource:
        """Return the noise for a fit to `training_clips`. It has no segments if they lack audible background."""
        if self.artifacts:
            return NoiseSource(tuple(deserialize_noise_segments(self.artifacts)))
        return load_background_noise(self.corpus, select_training_backgrounds(training_clips))

    def get_noisy_copies(
        self, recipe: Recipe, clips: Sequence[Clip], training_clips: Sequence[Clip]
    ) -> list[list[np.ndarray]]:
        """Return lists of features, each with one noisy copy of every clip, at a different SNR in each list."""
        start_time = time.perf_counter()
        source = self.load_source(training_clips)
        if not source.segments:
            return []
        snrs_db = self.record["snr_db"]
        copy_count = min(len(snrs_db), max(1, _MAX_COPY_COUNT // len(training_clips)))
        clip_snrs_db = [create_keyed_rng(self.seed, clip.content_key).permutation(snrs_db) for clip in clips]
        mixtures = [
            Mixture(clip, float(ordered_snrs_db[copy_index]))
            for copy_index in range(copy_count)
            for clip, ordered_snrs_db in zip(clips, clip_snrs_db, strict=True)
        ]
        features = get_noisy_features(
            self.corpus, recipe, mixtures, source=source, seed=self.seed, callback=self.callback
        )
        self.extraction_s += time.perf_counter() - start_time
        return [features[start : start + len(clips)] for start in range(0, len(features), len(clips))]


def _serialize_training_part(source: NoiseSource, rate_hz: int) -> FittedState:
    """Return the first `TRAINING_FRACTION` of a file's noise, or evenly spaced parts of that if it is long."""
    rate_hz = min(rate_hz, source.segments[0].rate_hz)
    remaining_s = TRAINING_FRACTION * source.duration_s
    stored_fraction = min(1.0, _MAX_STORED_SAMPLE_COUNT / (remaining_s * rate_hz))
    parts = []
    for segment in source.segments:
        duration_s = min(segment.duration_s, remaining_s)
        remaining_s -= duration_s
        samples = segment.slice_interval(0, stored_fraction * duration_s).with_rate(rate_hz).samples
        if len(samples) > 1:
            parts.append((samples / measure_peak(samples)).astype(np.float16))
    return {
        "noise_samples": np.concatenate(parts),
        "noise_lengths": np.array([len(part) for part in parts]),
        "noise_rate_hz": np.array([rate_hz]),
    }


def deserialize_noise_segments(artifacts: FittedState) -> list[Waveform]:
    """Return the segments of a noise file in the `artifacts` of a run; none if it was trained without one."""
    if "noise_samples" not in artifacts:
        return []
    parts = np.split(
        artifacts["noise_samples"].astype(np.float32), np.cumsum(artifacts["noise_lengths"])[:-1]
    )
    return [Waveform(part, int(artifacts["noise_rate_hz"][0])) for part in parts]


def create_training_noise(
    corpus: CorpusStore,
    config: NoiseConfig,
    training_clips: Sequence[Clip],
    seed: int,
    callback: ProgressCallback,
) -> TrainingNoise:
    """Return the noise for a new training, or raise `EarmarkError` if its saved model would get none."""
    record: dict[str, Any] = {"source": config.source_name, "snr_db": list(config.snrs_db)}
    artifacts: FittedState = {}
    if config.path:
        max_rate_hz = max(clip.rate_hz for clip in training_clips)
        artifacts = _serialize_training_part(load_noise_file(config.path), max_rate_hz)
        record["sha256"] = compute_sha256(config.path)
    noise = TrainingNoise(corpus=corpus, record=record, artifacts=artifacts, seed=seed, callback=callback)
    if not noise.load_source(training_clips).segments:
        raise EarmarkError(
            "There is no noise to mix in: no training clip is labelled “background” and holds sound. Add at least "
            "two such clips, or give a noise file (--noise FILE)."
        )
    return noise


def restore_training_noise(corpus: CorpusStore, run: Run, callback: ProgressCallback) -> TrainingNoise | None:
    """Return the noise that `run` was trained in, or None if there was none."""
    if not run.training_noise:
        return None
    artifacts = {name: array for name, array in run.artifacts.items() if name.startswith("noise_")}
    return TrainingNoise(
        corpus=corpus, record=run.training_noise, artifacts=artifacts, seed=run.seed, callback=callback
    )
