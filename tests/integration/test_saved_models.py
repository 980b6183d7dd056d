"""Every method trains, and its saved model reproduces its run in another process."""

import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from helpers.factories import import_tone_clips, require_dependency

from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.errors import EarmarkError
from earmark.core.inference.methods import METHODS, create_recipe
from earmark.core.tensor_file import deserialize_tensor_file
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run_model
from earmark.services.training import train_recipe

FAST_OVERRIDES = {
    "vgg16-gan": {"most_steps": 1, "width": 2, "min_ssim": 0},
}
# Reads one request per line, so that all methods share the cost of starting one interpreter.
PREDICTOR_SCRIPT = """
import dataclasses, json, sys
import earmark

for line in sys.stdin:
    model_path, *audio_paths = json.loads(line)
    model = earmark.load_model(model_path)
    print(json.dumps([dataclasses.asdict(model.classify(path)) for path in audio_paths]), flush=True)
"""


class SavedModel(NamedTuple):
    run: Run
    data: bytes
    predictions: list[dict]


@pytest.fixture(scope="module")
def load_saved_model(tmp_path_factory):
    """Return a function that trains and saves a method once, and classifies its test clips in a subprocess."""
    directory = tmp_path_factory.mktemp("saved_models")
    corpus = import_tone_clips(CorpusStore(directory / "corpus"))
    clips_by_id = corpus.get_clips_by_id()
    saved_models = {}

    def create_saved_model(name):
        recipe = create_recipe(name, FAST_OVERRIDES.get(name))
        try:
            ensure_dependencies(recipe.iterate_components())
        except EarmarkError as error:
            require_dependency(False, str(error))
        run = train_recipe(corpus, recipe)
        model_path = directory / f"{name}.earmark"
        load_run_model(corpus, run).save(model_path)
        audio_paths = [
            corpus.audio_directory / clips_by_id[clip_id].recording_sha256 for clip_id in run.test.clip_ids
        ]
        print(
            json.dumps([str(path) for path in (model_path, *audio_paths)]), file=predictor.stdin, flush=True
        )
        return SavedModel(run, model_path.read_bytes(), json.loads(predictor.stdout.readline()))

    def get_saved_model(name):
        if name not in saved_models:
            saved_models[name] = create_saved_model(name)
        return saved_models[name]

    command = [sys.executable, "-c", PREDICTOR_SCRIPT]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=directory
    ) as predictor:
        yield get_saved_model


@pytest.fixture(params=METHODS)
def method_name(request):
    return request.param


@pytest.fixture
def saved_model(load_saved_model, method_name):
    return load_saved_model(method_name)


def test_method_learns_tones(saved_model):
    assert saved_model.run.accuracy.value > 0.65


def test_saved_model_reproduces_probabilities(saved_model):
    probabilities = [list(prediction["probabilities"].values()) for prediction in saved_model.predictions]

    np.testing.assert_allclose(probabilities, saved_model.run.test.probabilities, atol=1e-4)


def test_saved_model_reproduces_acceptance(saved_model):
    accepted = [prediction["accepted"] for prediction in saved_model.predictions]

    assert accepted == saved_model.run.compute_acceptance_mask().tolist()


def test_saved_model_omits_private_names(saved_model):
    private_names = [b"speaker", b".wav", b"saved_models"]

    assert [name for name in private_names if name in saved_model.data] == []


def test_saved_model_declares_training_examples(saved_model, method_name):
    header, _ = deserialize_tensor_file(saved_model.data)

    assert header["holds_training_examples"] == (method_name in ("dtw", "hfcc-knn", "mfcc-svm"))
