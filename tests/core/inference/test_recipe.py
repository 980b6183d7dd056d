"""Recipes: overrides, stored JSON and cache keys."""

import json

import pytest

from earmark.core.errors import EarmarkError
from earmark.core.inference.methods import METHODS, compute_overrides, create_recipe
from earmark.core.inference.recipe import Recipe


@pytest.mark.parametrize("name", METHODS)
def test_recipe_round_trips_through_json(name):
    recipe = create_recipe(name)

    assert Recipe.from_json(json.loads(json.dumps(recipe.to_json()))) == recipe


@pytest.mark.parametrize("name", METHODS)
def test_compute_overrides_is_empty_for_default_recipe(name):
    assert compute_overrides(create_recipe(name)) == {}


def test_compute_overrides_reproduces_recipe():
    recipe = create_recipe("quick", {"classifier": "knn", "neighbours": 3, "views": "warp", "percent": 2})

    assert create_recipe("quick", compute_overrides(recipe)) == recipe


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.variations])
def test_method_variations_differ_from_default(name):
    assert create_recipe(name) not in [
        create_recipe(name, overrides) for overrides in METHODS[name].variations
    ]


def test_feature_key_depends_on_feature_settings():
    overrides_list = [
        {},
        {"filters": 8},
        {"filter_seed": 1},
        {"warp.percent": 3},
        {"views": "none"},
        {"rate_hz": 8000},
        {"variants": 1},
    ]

    keys = {create_recipe("quick", overrides).compute_feature_key() for overrides in overrides_list}

    assert len(keys) == len(overrides_list)


def test_feature_key_ignores_classifier():
    recipe = create_recipe("quick")

    assert recipe.with_overrides({"classifier": "knn"}).compute_feature_key() == recipe.compute_feature_key()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"color": 1}, "no setting 'color'"),
        ({"percent": 1}, "warp.percent or shift.percent"),
        ({"classifier": "dtw"}, "takes sequence"),
        ({"extractor": "unknown"}, "Choose from"),
    ],
)
def test_with_overrides_names_invalid_key(overrides, message):
    with pytest.raises(EarmarkError, match=message):
        create_recipe("quick").with_overrides(overrides)
