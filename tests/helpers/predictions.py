"""Synthetic predictions, and a corpus with two imperfect runs."""

import numpy as np
from scipy.special import softmax

from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe
from helpers.corpus_cache import cache_corpus
from helpers.factories import import_waveforms, make_tone

FAST_RECIPE = create_recipe("mfcc").with_overrides({"solver": "ridge"})


def make_predictions(targets, probabilities, cluster_ids=None):
    """Return one familiar prediction for each clip. By default, each clip is its own cluster."""
    clip_ids = np.arange(len(targets))
    return PredictionSet(
        clip_ids=clip_ids,
        fold_ids=np.zeros(len(targets), int),
        cluster_ids=clip_ids if cluster_ids is None else cluster_ids,
        targets=np.asarray(targets),
        probabilities=np.asarray(probabilities),
        familiar=np.ones(len(targets), bool),
    )


def make_calibrated_predictions(clip_count, seed=0, class_count=4, logit_scale=3):
    """Return predictions whose targets are sampled from their probabilities."""
    rng = np.random.default_rng(seed)
    probabilities = softmax(logit_scale * rng.normal(size=(clip_count, class_count)), axis=-1)
    targets = (probabilities.cumsum(axis=1) > rng.random((clip_count, 1))).argmax(axis=1)
    return make_predictions(targets, probabilities)


def create_two_run_corpus(directory):
    """Return a corpus of two partly separable labels, with two runs on the same three folds."""
    return _train_two_runs(CorpusStore(directory))


@cache_corpus
def _train_two_runs(corpus):
    frequencies_hz = {"case": 500, "control": 525}
    import_waveforms(
        corpus,
        [
            (make_tone(frequency_hz, seed, noise=0.2), label, None)
            for label, frequency_hz in frequencies_hz.items()
            for seed in range(25)
        ],
    )
    create_split(corpus, SplitConfig(fold_count=3))
    train_recipe(corpus, FAST_RECIPE, target_error=0.2)
    train_recipe(corpus, FAST_RECIPE.with_overrides({"classifier": "knn"}), seed=3)


def list_codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]
