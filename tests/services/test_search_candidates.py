"""The order and the selection of a search's candidates."""

from earmark.core.inference.methods import list_methods
from earmark.services.model_selection import iterate_search_candidates


def test_search_candidates_follow_priority(tmp_path):
    variation_count = len(list_methods()["quick"].variations)

    names = [recipe.name for recipe in iterate_search_candidates(tmp_path)]

    assert names[: variation_count + 3] == ["quick", "mfcc", *["quick"] * variation_count, "stft"]


def test_search_candidates_exclude_missing_weights(tmp_path):
    names = {recipe.name for recipe in iterate_search_candidates(tmp_path)}

    assert names & {"pretrained", "vgg16", "vgg16-gan"} == set()
