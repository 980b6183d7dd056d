"""The GAN augmenter: its SSIM threshold, and the images that it adds."""

import numpy as np
import pytest
from helpers.factories import require_dependency

from earmark.core.components.augmenters.gan import GanAugmenter
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.dsp.images import compute_global_ssim
from earmark.core.networks.torch_support import describe_missing_torch
from earmark.reporting.figures.method_artifacts import format_gallery_caption

CLIP_COUNT = 12


def make_images(target, noise_deviation, count=CLIP_COUNT // 2):
    """Return a noisy bright band, which is high for target 0 and low for target 1."""
    profile = 0.2 + 0.6 * np.exp(-(((np.arange(32) - 8 - 16 * target) / 6) ** 2))
    noise = np.random.default_rng(target).normal(0, noise_deviation, (count, 32, 32))
    return (profile[:, None] + noise).clip(0, 1).astype(np.float32)


@pytest.fixture(scope="module")
def training_set():
    require_dependency(not describe_missing_torch(), "PyTorch is not installed")
    images = np.concatenate([make_images(target, 0.12) for target in (0, 1)])
    return TrainingSet(
        features=list(images[:, None]),
        targets=np.repeat([0, 1], CLIP_COUNT // 2),
        cluster_ids=np.arange(CLIP_COUNT),
        class_count=2,
    )


@pytest.fixture(scope="module")
def default_result(training_set):
    return GanAugmenter().augment(training_set, FitContext())


def test_augment_adds_images_to_each_class_by_default(default_result):
    augmented_set, _ = default_result

    assert set(augmented_set.targets[CLIP_COUNT:]) == {0, 1}


def test_generated_images_resemble_their_class(default_result):
    augmented_set, _ = default_result
    generated_images = np.concatenate(augmented_set.features[CLIP_COUNT:])

    is_lower_half_brighter = generated_images[:, 16:].mean(axis=(1, 2)) > generated_images.mean(axis=(1, 2))

    np.testing.assert_array_equal(is_lower_half_brighter, augmented_set.targets[CLIP_COUNT:])


def test_generated_images_are_not_copies(default_result):
    images = np.concatenate(default_result[0].features)

    assert compute_global_ssim(images[CLIP_COUNT:], images[:CLIP_COUNT]).max() < 0.95


def test_generated_images_approach_real_images(default_result):
    mean_similarities = default_result[1]["stage_ssim"].mean(axis=0)

    assert mean_similarities[-1] > mean_similarities[0] + 0.5


def test_caption_counts_added_images(default_result):
    augmented_set, artifacts = default_result

    assert f"kept {len(augmented_set) - CLIP_COUNT} of" in format_gallery_caption(artifacts)


def test_filter_rejects_images_of_untrained_generator(training_set):
    augmented_set, _ = GanAugmenter(most_steps=1, width=2, gan_rate=1e-6).augment(training_set, FitContext())

    assert len(augmented_set) == CLIP_COUNT


@pytest.mark.parametrize(("noise_deviation", "count"), [(0.01, 6), (0.3, 1)], ids=["similar", "single"])
def test_automatic_min_ssim_is_that_of_paper(noise_deviation, count):
    assert GanAugmenter().resolve_min_ssim(make_images(0, noise_deviation, count)) == 0.85


def test_automatic_min_ssim_is_similarity_of_diverse_real_images():
    images = make_images(0, 0.2, 2)

    correlation = np.corrcoef(images.reshape(2, -1))[0, 1]

    assert GanAugmenter().resolve_min_ssim(images) == pytest.approx(correlation, abs=0.01)


def test_automatic_min_ssim_excludes_self_in_local_windows():
    assert GanAugmenter(ssim_window="local").resolve_min_ssim(make_images(0, 0.2, 2)) < 0.5


def test_explicit_min_ssim_is_unchanged():
    assert GanAugmenter(min_ssim=0.85).resolve_min_ssim(make_images(0, 0.3)) == 0.85
