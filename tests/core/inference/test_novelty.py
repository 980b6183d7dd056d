"""The limits on unfamiliar clips, on synthetic features."""

from dataclasses import replace

import numpy as np
import pytest

from earmark.core.components.extractors.base import FeatureBlock
from earmark.core.components.training_data import TrainingSet
from earmark.core.inference.novelty import compute_familiar_mask
from earmark.core.inference.novelty_fitting import fit_novelty

CLIP_COUNT = 1200
FOLD_IDS = np.arange(CLIP_COUNT) % 4
TARGETS = np.arange(CLIP_COUNT) % 3


def draw_clips(seed, separation, spread=1.0):
    """Return features (n_clips, 1, 40), whose first three columns are the logits."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(CLIP_COUNT, 40))
    rows[:, 3:] *= spread
    rows[:, :3] += separation * np.eye(3)[TARGETS]
    return rows[:, None].astype(np.float32)


def make_training_set(features):
    return TrainingSet(features=list(features), targets=TARGETS, cluster_ids=FOLD_IDS, class_count=3)


def fit_state(separation):
    features = draw_clips(0, separation)
    return fit_novelty(make_training_set(features), FOLD_IDS, None, features[:, 0, :3])[0]


def measure_familiar_rate(state, features):
    return compute_familiar_mask(state, list(features), features[:, 0, :3]).mean()


@pytest.mark.parametrize(("separation", "min_rate"), [(4, 0.87), (30, 0.99)])
def test_novelty_accepts_new_clips_of_known_classes(separation, min_rate):
    assert measure_familiar_rate(fit_state(separation), draw_clips(1, separation)) > min_rate


def test_joint_limit_rejects_clips_that_pass_separate_limits():
    state = fit_state(4)
    separate_state = {name: array for name, array in state.items() if name != "min_familiarity"}
    features = draw_clips(1, separation=2.8, spread=1.15)

    assert measure_familiar_rate(state, features) < measure_familiar_rate(separate_state, features) - 0.15


def test_novelty_rejects_shift_shared_by_correlated_features():
    features = draw_clips(0, separation=8)
    features[..., 3:] += 3 * np.random.default_rng(1).normal(size=(CLIP_COUNT, 1, 1))
    state, _ = fit_novelty(make_training_set(features), FOLD_IDS, None, features[:, 0, :3])
    shifted_features = draw_clips(2, separation=8) + 10 * (np.arange(40) >= 3)

    assert measure_familiar_rate(state, shifted_features) == 0


@pytest.mark.parametrize(("block_weights", "expected_rate"), [((0.8, 0.2), 1), ((0.2, 0.8), 0)])
def test_novelty_measures_distance_in_heaviest_block(block_weights, expected_rate):
    features = draw_clips(0, separation=8)
    blocks = (FeatureBlock(width=20, variant_count=1), FeatureBlock(width=10, variant_count=2))
    training_set = replace(make_training_set(features), blocks=blocks)
    state, _ = fit_novelty(training_set, FOLD_IDS, None, features[:, 0, :3], np.array(block_weights))
    shifted_features = features + 5 * (np.arange(40) >= 20)

    assert measure_familiar_rate(state, shifted_features) == pytest.approx(expected_rate, abs=0.1)


def draw_sectioned_clips(seed, section_targets):
    """Return features (n_clips, 1, 512), whose four sections follow the classes in `section_targets`."""
    means = 0.3 * np.random.default_rng(0).normal(size=(10, 4, 128))
    rows = means[section_targets, np.arange(4)].reshape(CLIP_COUNT, -1)
    return (rows + np.random.default_rng(seed).normal(size=rows.shape))[:, None].astype(np.float32)


def test_discriminant_distance_rejects_clips_with_sections_of_other_classes():
    targets = np.arange(CLIP_COUNT) // 4 % 10
    logits = np.eye(10)[targets] * np.random.default_rng(1).uniform(0.1, 4, (CLIP_COUNT, 1))
    features = draw_sectioned_clips(2, targets[:, None].repeat(4, axis=1))
    training_set = TrainingSet(features=list(features), targets=targets, cluster_ids=FOLD_IDS, class_count=10)
    state, _ = fit_novelty(training_set, FOLD_IDS, None, logits)
    mixed_features = draw_sectioned_clips(3, (targets[:, None] + [0, 0, 1, 2]) % 10)
    new_features = draw_sectioned_clips(4, targets[:, None].repeat(4, axis=1))
    unweighted_state = state | {"discriminant_weight": np.array(0.0)}

    mixed_rate = compute_familiar_mask(state, list(mixed_features), logits).mean()

    assert compute_familiar_mask(state, list(new_features), logits).mean() > 0.85
    assert mixed_rate < compute_familiar_mask(unweighted_state, list(mixed_features), logits).mean() - 0.25


def test_discriminant_distance_has_no_weight_with_two_classes():
    features = draw_clips(0, separation=4)
    training_set = replace(make_training_set(features), targets=TARGETS % 2, class_count=2)

    state, _ = fit_novelty(training_set, FOLD_IDS, None, features[:, 0, :2])

    assert state["discriminant_weight"] == 0


def test_novelty_accepts_clips_equal_to_constant_training_features():
    features = np.full((CLIP_COUNT, 1, 40), 0.3, np.float32)

    _, is_familiar = fit_novelty(make_training_set(features), FOLD_IDS, None, np.eye(3)[TARGETS])

    assert is_familiar.all()
