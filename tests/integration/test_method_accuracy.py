"""Accuracy with few clips, and with very unequal classes."""

import pytest
from helpers.factories import get_digit_path, import_waveforms, make_tone

from earmark.core.evaluation.metrics import compute_recall
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe


@pytest.mark.usefixtures("shared")
def test_quick_learns_digits_from_five_clips_per_label(corpus):
    paths = [get_digit_path(digit, "jackson", index) for digit in range(10) for index in range(15)]
    import_paths(corpus, paths, "{label}_{}_{take}")
    create_split(corpus, SplitConfig(clips_per_label=5))

    assert train_recipe(corpus, create_recipe("quick")).accuracy.value >= 0.95


@pytest.fixture(scope="module")
def imbalanced_corpus(tmp_path_factory):
    corpus = CorpusStore(tmp_path_factory.mktemp("imbalanced"))
    common_clips = [(make_tone(500, seed, 0.2, 8000, 0.4), "common", None) for seed in range(1000)]
    rare_clips = [(make_tone(640, seed, 0.2, 8000, 0.4), "rare", None) for seed in range(10)]
    import_waveforms(corpus, common_clips + rare_clips)
    create_split(corpus, SplitConfig(test_fraction=0.5))
    return corpus


@pytest.mark.parametrize("method_name", ["quick", "mfcc"])
def test_method_recalls_both_classes_at_100_to_1(imbalanced_corpus, method_name):
    run = train_recipe(imbalanced_corpus, create_recipe(method_name))

    assert compute_recall(run.test, 0).value > 0.95
    assert compute_recall(run.test, 1).value >= 0.8
