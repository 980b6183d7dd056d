"""Confounders are detected, and chance patterns are not."""

import numpy as np
import pytest
from helpers.factories import make_clip

from earmark.core.evaluation.confounders import find_confounders


def make_clips(labels, values, field="noise_floor_db", groups=None):
    return [
        make_clip(index, str(label), None if groups is None else f"g{groups[index]}")._replace(
            **{field: float(value)}
        )
        for index, (label, value) in enumerate(zip(labels, values, strict=True))
    ]


@pytest.mark.parametrize(
    ("field", "name"),
    [("noise_floor_db", "noise floor"), ("unpadded_s", "duration"), ("cutoff_hz", "bandwidth")],
)
def test_find_confounders_detects_70_percent_predictor(field, name):
    labels = np.arange(120) % 2
    detection_count = 0
    for seed in range(10):
        values = 10 + np.random.default_rng(seed).normal(1.05 * labels)  # The optimal rule is 70% accurate.
        detection_count += [
            confounder.name for confounder in find_confounders(make_clips(labels, values, field))
        ] == [name]

    assert detection_count >= 9


@pytest.mark.parametrize("is_label_per_group", [False, True])
def test_find_confounders_ignores_random_labels(is_label_per_group):
    groups = np.arange(120) // 12
    false_alarm_count = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(10)[groups] % 2 if is_label_per_group else rng.integers(0, 2, 120)
        values = 5 * rng.normal(size=10)[groups] + rng.normal(size=120)
        false_alarm_count += bool(find_confounders(make_clips(labels, values, groups=groups)))

    assert false_alarm_count <= 1


def test_find_confounders_detects_constant_value_inside_range():
    labels = np.arange(100) % 2
    durations_s = np.where(labels, 1.0, np.random.default_rng(0).uniform(0.5, 1.5, 100))

    assert find_confounders(make_clips(labels, durations_s, "unpadded_s"))[0].balanced_accuracy > 0.8


def test_find_confounders_names_one_label_among_many():
    labels = np.arange(400) % 20
    values = np.random.default_rng(0).normal(10 * (labels == 7))

    assert find_confounders(make_clips(labels, values))[0].label == "7"


def test_find_confounders_ignores_zero_padding():
    clips = [
        make_clip(index, "ab"[index % 2])._replace(end=1 + index % 2, unpadded_s=1.0) for index in range(60)
    ]

    assert find_confounders(clips) == []
