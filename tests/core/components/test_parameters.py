"""Parsing of setting values."""

import pytest

from earmark.core.components.classifiers.mlp import MlpClassifier
from earmark.core.components.extractors.cellular import CellularExtractor
from earmark.core.components.preprocessors.adaptive import AdaptivePreprocessor
from earmark.core.errors import EarmarkError


@pytest.mark.parametrize("value", [True, 1, "1", "true", " Yes ", "ON"])
def test_boolean_setting_parses_true(value):
    assert AdaptivePreprocessor(normalise=value).normalise is True


@pytest.mark.parametrize("value", [False, 0, "0", "False", "no", "off"])
def test_boolean_setting_parses_false(value):
    assert AdaptivePreprocessor(normalise=value).normalise is False


@pytest.mark.parametrize("value", ["40, 20", "40 20", [40, 20], (40.0, "20")])
def test_sequence_setting_parses_to_tuple(value):
    assert MlpClassifier(hidden=value).hidden == (40, 20)


def test_integer_setting_rejects_fraction():
    with pytest.raises(EarmarkError, match=r"epochs must be a whole number from 1 to 100000, not 2\.5"):
        MlpClassifier(epochs=2.5)


def test_template_setting_rejects_wrong_length():
    with pytest.raises(EarmarkError, match="fold_template must be 19 numbers; got 3"):
        CellularExtractor(fold_template="1 2 3")
