"""Contracts that every registered component satisfies."""

import json

import numpy as np
import pytest
from helpers.factories import make_clip, make_tone

from earmark.core.audio.waveform import Waveform
from earmark.core.components.registry import ROLES, deserialize_component, iterate_components
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.errors import EarmarkError
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import create_recipe

COMPONENT_CLASSES = [*iterate_components(role).values() for role in ROLES]
CLASSIFIERS_BY_KIND = {"vector": "softmax", "sequence": "dtw", "image": "vgg16"}


def list_offline_names(role):
    return [
        name
        for name, component_class in iterate_components(role).items()
        if not component_class().get_download()
    ]


@pytest.fixture(params=COMPONENT_CLASSES, ids=lambda component_class: component_class.name)
def component_class(request):
    return request.param


def test_component_has_summary(component_class):
    assert not component_class.__doc__.startswith(f"{component_class.__name__}(")
    assert component_class.get_summary().endswith(".")


def test_component_round_trips_through_json(component_class):
    stored = json.loads(json.dumps(component_class().to_json()))

    assert deserialize_component(component_class.role, stored) == component_class()


def test_settings_have_help(component_class):
    assert [setting.name for setting in component_class.list_settings() if not setting.param.help] == []


def test_settings_parse_sweep_values_from_text(component_class):
    for setting in component_class.list_settings():
        for value in setting.get_sweep_values():
            expected = (value,) if setting.is_sequence else value
            assert getattr(component_class(**{setting.name: str(value)}), setting.name) == expected


@pytest.mark.parametrize("value", ["nonsense", float("nan"), 1e12])
def test_settings_reject_invalid_value(component_class, value):
    for setting in component_class.list_settings():
        if setting.type is not str or setting.choices:
            with pytest.raises(EarmarkError, match=setting.name):
                component_class(**{setting.name: value})


@pytest.fixture(scope="module")
def waveforms():
    return [
        make_tone(440),
        make_tone(900, 0, 12),
        make_tone(700, 0, 0.004),
        Waveform(np.zeros(900, np.float32), 8000),
        make_tone(500, 0, 0.4, 44_100),
    ]


@pytest.fixture(
    scope="module",
    params=[
        (name, preprocessor)
        for name in list_offline_names("extractor")
        for preprocessor in ("fitted", "word")
    ],
    ids="-".join,
)
def recipe(request):
    extractor, preprocessor = request.param
    classifier = CLASSIFIERS_BY_KIND[iterate_components("extractor")[extractor].kind]
    overrides = {"extractor": extractor, "classifier": classifier, "preparation": preprocessor}
    return create_recipe("quick", overrides).resolve_auto_settings([make_clip(1, "a")])


@pytest.fixture(scope="module")
def batch_features(recipe, waveforms):
    return extract_features(recipe, waveforms)


def test_extractor_output_is_independent_of_batch(recipe, waveforms, batch_features):
    for waveform, expected in zip(waveforms, batch_features, strict=True):
        np.testing.assert_allclose(extract_features(recipe, [waveform])[0], expected, rtol=3e-3, atol=3e-3)


def test_extractor_output_has_constant_width(batch_features):
    assert len({rows.shape[-1] for rows in batch_features}) == 1


def test_extractor_output_has_one_row_per_variant(batch_features):
    assert len(batch_features[0]) == 5


def test_extractor_plot_is_line_or_heat_map(recipe, waveforms):
    samples = recipe.preparation.preprocess_waveform(waveforms[0])[0]

    assert recipe.extractor.compute_feature_plot(samples, 8000).values.ndim in (1, 2)


@pytest.fixture(params=iterate_components("view"))
def transform(request):
    return iterate_components("view")[request.param]()


def test_transform_preserves_length(transform):
    samples = make_tone(440, 0, 0.4, 16_000).samples

    lengths = {
        len(transform.transform_samples(samples, 16_000, strength)) for strength in transform.strengths
    }

    assert lengths == {len(samples)}


def test_transform_changes_samples_in_default_variants(transform):
    samples = make_tone(440, 0, 0.4, 16_000).samples

    variants = [
        transform.transform_samples(samples, 16_000, strength) for strength in transform.strengths[:4]
    ]

    assert np.abs(np.array(variants) - samples).max() > 1e-3


@pytest.fixture(params=list_offline_names("classifier"))
def classifier(request):
    return iterate_components("classifier")[request.param]()


def make_separable_set(classifier, clip_count, seed):
    rng = np.random.default_rng(seed)
    targets = np.arange(clip_count) % 3
    shape = (2, 7, 5) if classifier.input_kind == "sequence" else (2, 5)
    features = [(1 + np.eye(5)[target] + rng.normal(0, 0.1, shape)).astype(np.float32) for target in targets]
    return TrainingSet(features=features, targets=targets, cluster_ids=np.arange(clip_count), class_count=3)


def test_classifier_fit_is_deterministic(classifier):
    training_set = make_separable_set(classifier, 30, seed=0)

    first, second = (classifier.fit(training_set, FitContext(seed=1)) for _ in range(2))

    assert {type(array) for array in first.values()} == {np.ndarray}
    np.testing.assert_equal(first, second)


def test_classifier_separates_classes(classifier):
    state = classifier.fit(make_separable_set(classifier, 60, seed=0), FitContext(seed=1))
    test_set = make_separable_set(classifier, 30, seed=1)

    np.testing.assert_array_equal(
        classifier.score_clips(state, test_set.features).argmax(axis=1), test_set.targets
    )
