"""Training extracts only the features that the cache lacks."""

import shutil

import numpy as np
import pytest
from helpers.factories import import_waveforms, make_tone

from earmark.core.inference.methods import create_recipe
from earmark.data.edits import set_labels
from earmark.services.training import train_recipe

CLIP_COUNT = 45


def train_quick(corpus):
    return train_recipe(corpus, create_recipe("quick"))


def count_extracted_clips(corpus):
    return train_quick(corpus).timings["clips_extracted"]


@pytest.fixture
def first_run(tone_corpus):
    return train_quick(tone_corpus)


def test_train_extracts_all_clips_initially(first_run):
    assert first_run.timings["clips_extracted"] == CLIP_COUNT


@pytest.mark.usefixtures("first_run")
def test_train_extracts_only_new_clips(tone_corpus):
    import_waveforms(tone_corpus, [(make_tone(300, 900 + index), "low", "speaker0") for index in range(10)])
    set_labels(tone_corpus, {1: "high"})

    assert count_extracted_clips(tone_corpus) == 10


@pytest.mark.usefixtures("first_run")
def test_train_replaces_truncated_shards(tone_corpus):
    for shard_path in tone_corpus.cache_directory.rglob("*.safetensors"):
        shard_path.write_bytes(shard_path.read_bytes()[:1000])

    assert count_extracted_clips(tone_corpus) == CLIP_COUNT


def test_train_repeats_result_after_cache_deletion(tone_corpus, first_run):
    shutil.rmtree(tone_corpus.cache_directory)

    run = train_quick(tone_corpus)

    assert run.timings["clips_extracted"] == CLIP_COUNT
    np.testing.assert_allclose(run.test.probabilities, first_run.test.probabilities, atol=1e-4)


def test_train_repairs_only_corrupt_entry(tone_corpus):
    shutil.rmtree(tone_corpus.cache_directory)
    train_quick(tone_corpus)
    (shard_path,) = tone_corpus.cache_directory.rglob("*.safetensors")
    shard_path.write_bytes(shard_path.read_bytes()[:-8] + b"garbage!")

    assert [count_extracted_clips(tone_corpus) for _ in range(2)] == [1, 0]
