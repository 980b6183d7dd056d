"""Registration of plug-ins, and the checks on their definitions."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest
from helpers.factories import make_clip, make_tone

import earmark
from earmark.core.components import registry
from earmark.core.errors import EarmarkError
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import METHODS, create_recipe, list_methods


@pytest.fixture(autouse=True)
def _isolate_registry(monkeypatch):
    monkeypatch.setitem(
        registry._classes_by_role, "extractor", dict(registry.iterate_components("extractor"))
    )


@dataclass(frozen=True, kw_only=True)
class ConstantExtractor(earmark.Extractor):
    """A constant vector."""

    name = "constant"
    width: Annotated[int, earmark.Param(min=1, max=50, help="The number of features.")] = 4

    def extract(self, samples, rate_hz):
        return np.ones(self.width)


def extract_tone_features(method_name, overrides=None):
    recipe = create_recipe(method_name, overrides).resolve_auto_settings([make_clip(1, "a")])
    return extract_features(recipe, [make_tone(440)])[0]


def test_register_creates_method_from_extractor():
    earmark.register(ConstantExtractor)

    np.testing.assert_array_equal(extract_tone_features("constant", {"width": 8}), np.ones((1, 8)))


def test_list_methods_omits_builtin_extractors_without_method():
    assert list_methods() == dict(METHODS)


def test_list_methods_includes_plugin_with_package_prefix():
    earmark.register(type("Prefixed", (ConstantExtractor,), {"__module__": "earmark.core.contrib"}))

    assert "constant" in list_methods()


def test_register_rejects_name_of_other_module():
    with pytest.raises(EarmarkError, match="already"):
        earmark.register(type("Duplicate", (ConstantExtractor,), {"name": "mfcc"}))


def test_register_rejects_missing_abstract_method():
    class IncompleteExtractor(earmark.Extractor):
        name = "incomplete"

    with pytest.raises(EarmarkError, match="methods: extract"):
        earmark.register(IncompleteExtractor)


def test_extractor_derives_extract_from_extract_batch():
    class LengthExtractor(earmark.Extractor):
        def extract_batch(self, windows, rate_hz, variants):
            return [np.full((len(variants), 1), len(samples)) for samples in windows]

    assert LengthExtractor().extract(np.zeros(7), 8000).tolist() == [7]


@pytest.mark.parametrize(
    ("output", "message"), [(np.ones((2, 3)), r"shape \(2, 3\)"), (np.full(2, np.nan), "NaN")]
)
def test_extract_features_rejects_invalid_plugin_output(output, message):
    earmark.register(type("Invalid", (ConstantExtractor,), {"extract": lambda *_: output}))

    with pytest.raises(EarmarkError, match=message):
        extract_tone_features("constant")


def test_deserialize_component_rejects_other_version():
    with pytest.raises(EarmarkError, match="version 99"):
        registry.deserialize_component("extractor", {"name": "mfcc", "version": 99, "settings": {}})
