"""Digital silence at the ends of a clip doesn't change its features, except under a format-1 recipe."""

import numpy as np
import pytest
from helpers.factories import make_clip, make_tone
from helpers.signals import pad_waveform

from earmark.core.audio.waveform import Waveform
from earmark.core.components.registry import deserialize_component
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import METHODS, create_recipe
from earmark.core.inference.recipe import Recipe


def create_resolved_recipe(method):
    return create_recipe(method).resolve_auto_settings([make_clip(1, "a")])


@pytest.fixture
def format_1_json():
    recipe_json = create_resolved_recipe("quick").to_json()
    for name in ("strip_padding", "keep_events"):
        del recipe_json["preparation"]["settings"][name]
    return recipe_json


@pytest.mark.parametrize("method", [name for name in METHODS if name != "pretrained"])
@pytest.mark.parametrize("padding_counts", [(0, 4000), (1, 0), (12_345, 90_000)])
def test_features_ignore_zero_padding(method, padding_counts):
    recipe = create_resolved_recipe(method)
    waveform = make_tone(440, rate=11_025)

    features = extract_features(recipe, [pad_waveform(waveform, *padding_counts)])

    np.testing.assert_array_equal(features, extract_features(recipe, [waveform]))


def test_format_1_recipe_round_trips_without_new_settings(format_1_json):
    assert Recipe.from_json(format_1_json).to_json() == format_1_json


def test_format_1_recipe_retains_padding(format_1_json):
    preprocessor = deserialize_component("preparation", format_1_json["preparation"])
    preprocessor = preprocessor.with_settings(rate_hz=16_000, trim_db=0)
    noise = Waveform(np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32), 16_000)

    (window,) = preprocessor.prepare_windows(pad_waveform(noise, 0, 8000))

    assert len(window) == 24_000


def test_format_1_recipe_has_distinct_feature_key(format_1_json):
    current_key = create_resolved_recipe("quick").compute_feature_key()

    assert Recipe.from_json(format_1_json).compute_feature_key() != current_key
