"""Both heads of the VGG16 classifier, and the cache of its activations."""

import numpy as np
import pytest
import safetensors
import scipy.ndimage
from helpers.factories import require_dependency

from earmark.core.components.classifiers.vgg16 import Vgg16Classifier
from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.registry import deserialize_component
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.errors import EarmarkError
from earmark.core.networks.weights import fetch_weights
lazy from earmark.core.networks.vgg import load_first_layers, preprocess_images, run_network
lazy from earmark.core.networks.vgg_embedding import VggEmbedder

RIDGE_CLASSIFIER = Vgg16Classifier()
DENSE_CLASSIFIER = Vgg16Classifier(head="dense", epochs=30, fc6=32, fc7=32, rate=0.003)


@pytest.fixture(scope="module")
def weights_path():
    try:
        ensure_dependencies([RIDGE_CLASSIFIER])
    except EarmarkError as error:
        require_dependency(False, str(error))
    return fetch_weights(RIDGE_CLASSIFIER.get_download())


def make_striped_set(clip_count, seed):
    """Return clips of one or two images, with horizontal stripes for target 0 and vertical ones for 1."""
    rng = np.random.default_rng(seed)
    stripes = np.tile(0.5 + 0.3 * np.sin(np.arange(32)), (32, 1))
    targets = np.arange(clip_count) % 2
    features = [
        (stripes if target else stripes.T) + rng.normal(0, 0.03, (1 + (index < 2), 32, 32))
        for index, target in enumerate(targets)
    ]
    return TrainingSet(features=features, targets=targets, cluster_ids=np.arange(clip_count), class_count=2)


@pytest.mark.usefixtures("weights_path")
@pytest.mark.parametrize("classifier", [RIDGE_CLASSIFIER, DENSE_CLASSIFIER], ids=["ridge", "dense"])
def test_fit_separates_classes(classifier):
    state = classifier.fit(make_striped_set(6, seed=0), FitContext())
    test_set = make_striped_set(4, seed=1)

    np.testing.assert_array_equal(
        classifier.score_clips(state, test_set.features).argmax(axis=1), test_set.targets
    )


@pytest.mark.usefixtures("weights_path")
def test_score_clips_rejects_other_weights():
    training_set = make_striped_set(6, seed=0)
    state = RIDGE_CLASSIFIER.fit(training_set, FitContext()) | {"frozen": np.zeros(32, np.uint8)}

    with pytest.raises(EarmarkError, match="other weights"):
        RIDGE_CLASSIFIER.score_clips(state, training_set.features)


@pytest.mark.usefixtures("weights_path")
def test_fit_tunes_last_block():
    classifier = Vgg16Classifier(tuned_blocks=1, epochs=1, fc6=8, fc7=8)
    with safetensors.safe_open(fetch_weights(classifier.get_download()), "np") as weights_file:
        pretrained_bias = weights_file.get_tensor("features.28.bias")

    state = classifier.fit(make_striped_set(2, seed=0), FitContext())

    # Adam's first step has the size of the learning rate, which is a tenth of `rate` for the blocks.
    assert np.abs(state["network.0.4.bias"] - pretrained_bias).max() == pytest.approx(
        classifier.rate / 10, rel=0.01
    )


def test_released_settings_select_dense_head():
    settings = {"epochs": 10, "tuned_blocks": 0, "fc6": 512, "fc7": 256, "rate": 3e-4}

    classifier = deserialize_component("classifier", {"name": "vgg16", "version": 1, "settings": settings})

    assert classifier.has_dense_head


@pytest.mark.parametrize(
    ("layer_count", "expected_shape"),
    [(2, (64, 32, 32)), (3, (128, 16, 16)), (5, (256, 8, 8)), (13, (512, 2, 2))],
)
def test_first_layers_end_before_pooling(weights_path, layer_count, expected_shape):
    inputs = preprocess_images(np.zeros((1, 32, 32)))

    assert run_network(load_first_layers(weights_path, layer_count), inputs).shape[1:] == expected_shape


def test_first_layer_matches_scipy(weights_path):
    inputs = preprocess_images(np.random.default_rng(0).random((1, 32, 32)))
    with safetensors.safe_open(weights_path, "np") as weights_file:
        kernel = weights_file.get_tensor("features.0.weight")[0]
        bias = weights_file.get_tensor("features.0.bias")[0]

    expected = np.maximum(scipy.ndimage.correlate(inputs[0].numpy(), kernel, mode="constant")[1] + bias, 0)

    np.testing.assert_allclose(
        run_network(load_first_layers(weights_path, 1), inputs)[0, 0], expected, atol=1e-4
    )


def test_embed_images_is_independent_of_cache_contents(weights_path, monkeypatch):
    monkeypatch.setattr("earmark.core.networks.vgg_embedding._CACHE_BYTE_COUNT", 2 * 2048)  # Two vectors.
    images = np.random.default_rng(0).random((4, 32, 32))
    embedder = VggEmbedder(weights_path, 1)
    expected = embedder.embed_images(images)

    order = [3, 0, 0, 2, 1]

    np.testing.assert_allclose(embedder.embed_images(images[order]), expected[order], rtol=2e-3, atol=1e-4)
