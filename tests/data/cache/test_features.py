"""The feature cache and the feature matrix."""

import numpy as np
import pytest
from helpers.labeling import import_partly_labeled_clips

from earmark.core.inference.methods import create_recipe
from earmark.data.cache.features import FeatureCache, compute_feature_matrix


@pytest.fixture
def corpus(corpus):
    return import_partly_labeled_clips(corpus)


def test_get_features_extracts_only_uncached_clips(corpus):
    clips = corpus.list_clips()
    recipe = create_recipe("mfcc").resolve_auto_settings(clips)
    FeatureCache(corpus).prefetch_features(recipe, clips[:4])
    cache = FeatureCache(corpus)

    cache.get_features(recipe, clips)

    assert cache.statistics.extracted_count == 2


def test_compute_feature_matrix_pools_for_sequence_classifier(corpus, monkeypatch):
    monkeypatch.setattr("earmark.data.cache.features._POOLING_BATCH_DURATION_S", 0.25)
    clips = corpus.list_clips()
    recipe = create_recipe("mfcc", {"classifier": "dtw"})
    expected = compute_feature_matrix(corpus, recipe.with_overrides({"classifier": "softmax"}), clips)

    matrix = compute_feature_matrix(corpus, recipe, clips)

    np.testing.assert_allclose(matrix, expected, rtol=1e-5, atol=1e-5)
