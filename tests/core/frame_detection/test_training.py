"""The parts of the detector's training, and its thresholds."""

import numpy as np
import pytest
from helpers.detection import describe_waveform

from earmark.core.annotation import Annotation
from earmark.core.audio.waveform import Waveform
from earmark.core.frame_detection.examples import Role, list_segments
from earmark.core.frame_detection.features import BAND_COUNT
from earmark.core.frame_detection.network import NetworkPass, initialize_weights
from earmark.core.frame_detection.operating_points import (
    HeldOutScores,
    choose_f1_threshold,
    choose_false_alarm_threshold,
    choose_recall_threshold,
)
from earmark.core.frame_detection.sources import AnnotatedSource, IsolatedSource
from earmark.core.frame_detection.splitting import split_segments
from earmark.core.frame_detection.targets import compute_frame_targets


def describe_samples(samples, cluster):
    return describe_waveform(Waveform(samples, 8000), cluster)


def test_list_segments_omits_unannotated_audio():
    events = [Annotation(1, 2, "a"), Annotation(3.5, 4.5, "a"), Annotation(7, 8, "b")]
    recording = AnnotatedSource(
        **describe_samples(np.zeros(80000), 0), events=events, annotated_intervals=[(0, 4)]
    )

    actual = [(segment.start_s, segment.end_s, segment.role) for segment in list_segments(recording)]

    assert actual == [(0, 4.5, Role.RECORDING), (7, 8, Role.FOREGROUND)]


def test_split_segments_keeps_clusters_whole():
    clips = [
        IsolatedSource(**describe_samples(np.ones(80), i % 10), labels=["a"] * (i % 3 > 0)) for i in range(60)
    ]
    segments = [segment for clip in clips for segment in list_segments(clip)]

    is_held_out, _ = split_segments(segments, 0.2, np.random.default_rng(0))

    assert sorted(is_held_out.reshape(6, 10).sum(axis=0)) == [0] * 8 + [6] * 2


def test_compute_frame_targets_gives_coverage_of_overlapping_labels():
    targets = compute_frame_targets(np.array([(0.5, 3, 0), (2, 3.25, 1)]), 5, 2)

    assert targets[:, 0].T.tolist() == [[0.5, 1, 1, 0, 0], [0, 0, 1, 0.25, 0]]


def test_network_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    weights = {name: weight.astype(float) for name, weight in initialize_weights(3, rng).items()}
    features = rng.normal(size=(96, BAND_COUNT, 2))
    coefficients = rng.normal(size=(48, 2, 3))
    network = NetworkPass(weights, is_training=True)
    loss = (network.compute_logits(features) * coefficients).sum()
    gradients = {name: np.zeros_like(weight) for name, weight in weights.items()}
    network.accumulate_gradients(gradients, coefficients)

    for name, weight in weights.items():
        step = rng.normal(0, 1e-9, weight.shape)
        perturbed = NetworkPass(weights | {name: weight + step}, is_training=True)
        change = (perturbed.compute_logits(features) * coefficients).sum() - loss
        assert change == pytest.approx((gradients[name] * step).sum(), rel=1e-3), name


HALF_HOUR_SCORES = HeldOutScores(
    confidences=np.array([0.9, 0.8, 0.7, 0.6, 0.5]),
    is_match=np.array([True, False, True, False, True]),
    label_indices=np.zeros(5, int),
    cluster_indices=np.zeros(5, int),
    reference_counts=np.array([[4]]),
    durations_s=np.array([1800.0]),
    split="cluster",
    is_simulated=False,
)


@pytest.mark.parametrize(("rate", "expected_count"), [(0, 1), (1.9, 1), (2, 3), (4, 5)])
def test_choose_false_alarm_threshold_keeps_the_most_detections(rate, expected_count):
    threshold = choose_false_alarm_threshold(HALF_HOUR_SCORES, rate)

    assert (HALF_HOUR_SCORES.confidences >= threshold).sum() == expected_count


def test_choose_recall_threshold_returns_the_highest():
    assert choose_recall_threshold(HALF_HOUR_SCORES, 0.5) == 0.7


@pytest.mark.parametrize(
    ("distinct_event_count", "expected_range"), [(10, (0.42, 0.5)), (10_000, (0.1, 0.3))]
)
def test_choose_f1_threshold_shrinks_toward_prior_with_few_sounds(distinct_event_count, expected_range):
    confidences = np.r_[np.full(95, 0.9), np.full(5, 0.35), np.full(50, 0.05)]

    threshold, _ = choose_f1_threshold(confidences, np.arange(150) < 100, 100, distinct_event_count)

    assert expected_range[0] <= threshold <= expected_range[1]
