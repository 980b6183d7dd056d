"""Decoder settings and scored candidates, from audio that the network was not trained on."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.frame_detection.decoding import DecoderSettings, decode_events
from earmark.core.frame_detection.examples import Example, Role
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.frame_detection.mixer import SceneMixer
from earmark.core.frame_detection.network import FRAME_STRIDE, Weights
from earmark.core.frame_detection.operating_points import (
    HeldOutScores,
    Split,
    choose_f1_threshold,
    score_candidates,
)
from earmark.core.frame_detection.probabilities import compute_span_probabilities

SCENE_FRAMES = 1024
SCENE_DENSITY = 0.4
SCENE_COUNT = 48
MAX_SCORED_FRAMES = 400_000
MAX_SCORED_VALUES = 30_000_000
MAX_SMOOTHING_RADIUS = 16
MAX_GAP_FRAMES = 32
NO_SPLIT_THRESHOLD = 10.0  # An onset threshold that no probability reaches.

# The first value is the default. Smoothing and gap are fractions of a label's median duration, and min_duration
# of its 10th percentile. Sharing these factors lets a label with few held-out events benefit from the others.
SEARCH_SPACE = {
    "smoothing": (0.03, 0.12),
    "onset_threshold": (0.8, 0.4, NO_SPLIT_THRESHOLD),
    "gap": (0.1, 0.0, 0.3),
    "activity_threshold": (0.25, 0.1, 0.4),
    "min_duration": (1.0, 0.5),
}
MIN_F1_GAIN = 0.005


class ScoredAudio(NamedTuple):
    """The network's output for a completely annotated segment or a simulated scene."""

    probabilities: np.ndarray
    reference: list[Annotation]
    duration_s: float
    cluster: Hashable
    is_simulated: bool


def score_examples(
    weights: Weights, examples: Sequence[Example], labels: Sequence[str], settings: FrameSettings, seed: int
) -> Iterator[ScoredAudio]:
    """Run the network on scenes mixed from the examples, then on a bounded random sample of their recordings."""
    rng = np.random.default_rng(seed)

    def score_power(power: np.ndarray, rows: Sequence, cluster: Hashable, is_simulated: bool) -> ScoredAudio:
        probabilities = compute_span_probabilities(weights, power, 0, len(power)).astype(np.float16)
        reference = [
            Annotation(
                max(0, start) * settings.hop_s, min(len(power), end) * settings.hop_s, labels[int(index)]
            )
            for start, end, index in rows
        ]
        return ScoredAudio(probabilities, reference, len(power) * settings.hop_s, cluster, is_simulated)

    has_foregrounds = any(example.role is Role.FOREGROUND for example in examples)
    if has_foregrounds:
        mixer = SceneMixer(examples, settings, rng, is_augmented=False)
        for index in range(SCENE_COUNT):
            scene = mixer.simulate_scene(SCENE_FRAMES, SCENE_DENSITY)
            yield score_power(scene.power, scene.events, (SceneMixer, index), True)
    remaining_frames = min(MAX_SCORED_FRAMES, MAX_SCORED_VALUES // len(labels))
    for index in rng.permutation(len(examples)):
        example = examples[index]
        if remaining_frames > 0 and (example.role is Role.RECORDING or not has_foregrounds):
            remaining_frames -= len(example.root_power)
            yield score_power(example.get_power(), example.events.tolist(), example.cluster, False)


def measure_durations(examples: Sequence[Example], label_count: int) -> np.ndarray:
    """Return the 10th and 50th percentiles of each label's event duration in output frames, as (2, n_labels)."""
    rows = np.concatenate([example.events for example in examples])
    durations = (rows[:, 1] - rows[:, 0]) / FRAME_STRIDE
    by_label = [durations[rows[:, 2] == index] for index in range(label_count)]
    return np.array([np.quantile(values, (0.1, 0.5)) if len(values) else (1, 1) for values in by_label]).T


def build_decoder_settings(
    factors: dict[str, float], durations: np.ndarray, labels: Sequence[str], hop_s: float
) -> DecoderSettings:
    """Return the settings for one point of SEARCH_SPACE, given the result of `measure_durations`."""
    short, median = durations
    return DecoderSettings(
        labels=list(labels),
        hop_s=hop_s,
        activity_threshold=factors["activity_threshold"],
        onset_threshold=factors["onset_threshold"],
        smoothing_radii=np.rint(median * factors["smoothing"])
        .clip(0, MAX_SMOOTHING_RADIUS)
        .astype(int)
        .tolist(),
        max_gaps=np.rint(median * factors["gap"]).clip(0, MAX_GAP_FRAMES).astype(int).tolist(),
        min_durations=np.minimum(short * factors["min_duration"], 256).round(2).tolist(),
    )


def tune_decoder(
    scored: Sequence[ScoredAudio],
    durations: np.ndarray,
    labels: Sequence[str],
    hop_s: float,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> DecoderSettings:
    """Return the settings with the best event F1 after one pass of coordinate search over SEARCH_SPACE."""
    references = [audio.reference for audio in scored]
    reference_count = sum(map(len, references))

    def compute_f1(factors: dict[str, float]) -> float:
        settings = build_decoder_settings(factors, durations, labels, hop_s)
        candidates = [decode_events(audio.probabilities.astype(np.float32), settings) for audio in scored]
        return choose_f1_threshold(*score_candidates(references, candidates), reference_count)[1]

    search_space = dict(SEARCH_SPACE)
    if all(audio.is_simulated for audio in scored):
        # Simulated events of one label never touch, so an onset inside a run belongs to another sound.
        search_space["onset_threshold"] = (NO_SPLIT_THRESHOLD,)
    best_factors = {name: values[0] for name, values in search_space.items()}
    best_f1 = compute_f1(best_factors)
    trials = [(name, value) for name, values in search_space.items() for value in values[1:]]
    for index, (name, value) in enumerate(trials):
        report_progress(index / len(trials))
        f1 = compute_f1(best_factors | {name: value})
        # A gain of about one event is noise, and does not justify leaving a default.
        if f1 > best_f1 + max(MIN_F1_GAIN, 1 / max(1, reference_count)):
            best_factors[name] = value
            best_f1 = f1
    return build_decoder_settings(best_factors, durations, labels, hop_s)


def collect_scores(scored: Sequence[ScoredAudio], settings: DecoderSettings, split: Split) -> HeldOutScores:
    """Decode the audio and match its candidates."""
    candidates = [decode_events(audio.probabilities.astype(np.float32), settings) for audio in scored]
    confidences, is_match = score_candidates([audio.reference for audio in scored], candidates)
    label_indices = {label: index for index, label in enumerate(settings.labels)}
    cluster_indices = {
        key: index for index, key in enumerate(dict.fromkeys(audio.cluster for audio in scored))
    }
    clusters = [cluster_indices[audio.cluster] for audio in scored]
    reference_counts = np.zeros((len(cluster_indices), len(label_indices)), np.int32)
    for cluster, audio in zip(clusters, scored, strict=True):
        for event in audio.reference:
            reference_counts[cluster, label_indices[event.label]] += 1
    return HeldOutScores(
        confidences=confidences,
        is_match=is_match,
        label_indices=np.array(
            [label_indices[event.label] for events in candidates for event in events], np.int32
        ),
        cluster_indices=np.repeat(clusters, [len(events) for events in candidates]).astype(np.int32),
        reference_counts=reference_counts,
        durations_s=np.bincount(clusters, [audio.duration_s for audio in scored]),
        split=split,
        is_simulated=any(audio.is_simulated for audio in scored),
    )
