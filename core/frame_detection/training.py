"""Training of a detector from annotated recordings, isolated clips or both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from statistics import median_high

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.analysis import derive_frame_settings
from earmark.core.frame_detection.calibration import (
    collect_scores,
    measure_durations,
    score_examples,
    tune_decoder,
)
from earmark.core.frame_detection.examples import (
    Example,
    Segment,
    get_segment_labels,
    list_segments,
    load_examples,
)
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.frame_detection.fitting import NetworkFitter
from earmark.core.frame_detection.mixer import SceneMixer
from earmark.core.frame_detection.model import DetectorModel
from earmark.core.frame_detection.network import FRAME_STRIDE
from earmark.core.frame_detection.operating_points import choose_f1_threshold
from earmark.core.frame_detection.sources import AudioSource
from earmark.core.frame_detection.splitting import limit_segments, split_segments
from earmark.core.progress import ProgressCallback

# About 400 MB of spectrograms, and more frames than the default schedule visits.
MAX_STORED_FRAMES = 4_000_000
SEGMENT_RANGE_S = (10.0, 60.0)
CALIBRATION_STEP_FRACTION = 0.65
_HELD_OUT_SEED = 0  # Runs are ranked on their held-out audio, so it must not depend on their seeds.
_READING_TASK = "Reading audio for the detector"
_FITTING_TASK = "Training the detector"
_CALIBRATING_TASK = "Choosing the detector's threshold"


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """Parameters of `train_detector`.

    Attributes:
        step_count: Number of gradient steps. Training time is proportional to it.
        held_out_fraction: Share of the clusters on which the decoder and the threshold are chosen.
    """

    step_count: int
    held_out_fraction: float
    seed: int = 0


def train_detector(
    sources: Sequence[AudioSource],
    deferred_sources: Sequence[AudioSource],
    settings: TrainingSettings,
    callback: ProgressCallback,
) -> tuple[DetectorModel, DetectorModel]:
    """Return the final detector, and the latest state of it that does not depend on `deferred_sources`.

    The decoder and the threshold with the best held-out event F1 are chosen partway through the schedule, and
    the remaining steps use all audio. The held-out scores therefore describe that earlier state of the network.

    Args:
        sources: AnnotatedSource and IsolatedSource objects, in any mixture.
        deferred_sources: Audio that only the steps after calibration use. Its labels must occur in `sources`.
    """
    rng = np.random.default_rng(settings.seed)
    callback.report_progress(_READING_TASK)
    frame_settings = derive_frame_settings(sources, rng)
    segments = _select_segments(sources, MAX_STORED_FRAMES * frame_settings.hop_s, rng)
    labels = sorted({label for segment in segments for label in get_segment_labels(segment)})
    loaded = load_examples(
        segments, labels, frame_settings, lambda fraction: callback.report_progress(_READING_TASK, fraction)
    )
    examples = [example for example in loaded if example is not None]
    if not any(len(example.events) for example in examples):
        raise EarmarkError(
            "Training a detector requires an audible event; all are silent or outside their audio."
        )
    segments = [segment for segment, example in zip(segments, loaded, strict=True) if example is not None]
    is_held_out, split = split_segments(
        segments, settings.held_out_fraction, np.random.default_rng(_HELD_OUT_SEED)
    )
    training_examples = list(compress(examples, ~is_held_out))
    held_out_examples = list(compress(examples, is_held_out)) or examples

    def report_fitting(fraction: float) -> None:
        callback.report_progress(_FITTING_TASK, fraction)

    has_refit = bool(deferred_sources) or split != "none"
    durations = measure_durations(training_examples, len(labels))
    fitter = NetworkFitter(np.maximum(durations[1], 1), settings.step_count, rng)
    end_step = round(settings.step_count * (CALIBRATION_STEP_FRACTION if has_refit else 1))
    fitter.fit_until(end_step, SceneMixer(training_examples, frame_settings, rng), report_fitting)

    scored = []
    weights = fitter.averaged_weights if has_refit else fitter.weights
    for audio in score_examples(weights, held_out_examples, labels, frame_settings, _HELD_OUT_SEED):
        callback.report_progress(_CALIBRATING_TASK)
        scored.append(audio)
    hop_s = frame_settings.hop_s * FRAME_STRIDE
    decoder = tune_decoder(
        scored,
        durations,
        labels,
        hop_s,
        lambda fraction: callback.report_progress(_CALIBRATING_TASK, fraction),
    )
    held_out = collect_scores(scored, decoder, split)
    threshold, _ = choose_f1_threshold(
        held_out.confidences,
        held_out.is_match,
        int(held_out.reference_counts.sum()),
        sum(len(example.events) for example in held_out_examples),
    )

    checkpoint = DetectorModel(
        frame_settings=frame_settings,
        weights={name: weight.copy() for name, weight in weights.items()},
        decoder_settings=decoder,
        threshold=threshold,
        held_out=held_out,
        rate_hz=max(median_high(source.rate_hz for source in sources), math.ceil(2 * frame_settings.high_hz)),
    )

    if has_refit:
        examples += _load_deferred_examples(deferred_sources, labels, frame_settings, rng, callback)
        fitter.fit_until(settings.step_count, SceneMixer(examples, frame_settings, rng), report_fitting)
    report_fitting(1.0)
    model = replace(checkpoint, weights=fitter.weights)
    return model, checkpoint if deferred_sources else model


def _load_deferred_examples(
    sources: Sequence[AudioSource],
    labels: Sequence[str],
    frame_settings: FrameSettings,
    rng: np.random.Generator,
    callback: ProgressCallback,
) -> list[Example]:
    segments = _select_segments(sources, MAX_STORED_FRAMES * frame_settings.hop_s / 4, rng)
    segments = [segment for segment in segments if get_segment_labels(segment) <= set(labels)]
    examples = load_examples(segments, labels, frame_settings, lambda _: callback.raise_if_cancelled())
    return [example for example in examples if example is not None]


def _select_segments(
    sources: Sequence[AudioSource], max_duration_s: float, rng: np.random.Generator
) -> list[Segment]:
    """Divide the sources into segments, which are short if there is little audio, so that some can be held out."""
    segment_s = float(np.clip(sum(source.duration_s for source in sources) / 10, *SEGMENT_RANGE_S))
    segments = [segment for source in sources for segment in list_segments(source, segment_s)]
    return limit_segments(segments, max_duration_s, rng)
