"""Tests in noise and training in noise, and the independence of their noise."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers.detection import shrink_generated_audio, write_annotated_recordings
from helpers.detector_corpora import import_annotated_tones
from helpers.factories import import_tone_clips, import_waveforms, make_clip, make_tone

import earmark
from earmark.cli import run_command
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.noise import (
    NoiseConfig,
    parse_noise_config,
    select_test_backgrounds,
    select_training_backgrounds,
)
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.detector import create_detector
from earmark.core.inference.methods import create_recipe
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run, load_run_model, load_saved_model, save_detector_run
from earmark.services import noise_sources, training_noise
from earmark.services.fold_fitting import load_fold_model
from earmark.services.noise_testing import evaluate_runs_in_noise
from earmark.services.splitting import create_split
from earmark.services.tasks import train_task
from earmark.services.training import train_recipe

RECIPE = create_recipe("mfcc", {"solver": "ridge", "penalty": 0.02})
BACKGROUND_NOISE = NoiseConfig(snrs_db=(100, -30))


def make_noise(seed, duration_s=0.5):
    samples = np.random.default_rng(seed).normal(0, 0.1, round(8000 * duration_s))
    return Waveform(samples.astype(np.float32), 8000)


def write_noise(path, seed=99):
    path.write_bytes(encode_wav(make_noise(seed, 4)))
    return path


def list_codes(test):
    return [diagnostic.code for diagnostic in test.diagnostics]


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    corpus = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("noise")), split=False)
    import_waveforms(corpus, [(make_noise(seed), "background", f"speaker{seed % 5}") for seed in range(15)])
    create_split(corpus, SplitConfig())
    train_recipe(corpus, RECIPE)
    return corpus.directory


@pytest.fixture
def trained_corpus(trained_directory, tmp_path):
    return CorpusStore(shutil.copytree(trained_directory, tmp_path / "trained"))


@pytest.fixture
def loaded_noise_ids(monkeypatch):
    """The IDs of the background clips in each source that is loaded, by training and by tests."""
    loaded_ids = {"training": [], "test": []}
    load_background_noise = noise_sources.load_background_noise
    for name, module in (("training", training_noise), ("test", noise_sources)):

        def record_clips(corpus, clips, name=name):
            loaded_ids[name].append({clip.id for clip in clips})
            return load_background_noise(corpus, clips)

        monkeypatch.setattr(module, "load_background_noise", record_clips)
    return loaded_ids


def test_evaluate_runs_in_noise_spans_clean_score_to_chance(trained_corpus):
    (test,) = evaluate_runs_in_noise(trained_corpus, [1], BACKGROUND_NOISE)

    clean, inaudible, overwhelming = test.clip_scores
    assert clean.accuracy == load_run(trained_corpus, 1).accuracy
    assert inaudible == clean
    assert overwhelming.accuracy.value == 0.25  # Only the background clips.
    assert not test.diagnostics


def test_noise_is_never_shared_by_training_and_test_of_a_fold(trained_corpus, loaded_noise_ids):
    create_split(trained_corpus, SplitConfig(fold_count=3))
    run = train_recipe(trained_corpus, RECIPE, noise=NoiseConfig(snrs_db=(10,)))

    evaluate_runs_in_noise(trained_corpus, [run.id], BACKGROUND_NOISE)

    for fold_id in range(3):
        test_ids = set(run.test.select_fold(fold_id).clip_ids.tolist())
        assert loaded_noise_ids["test"][fold_id - 3] <= test_ids
        assert loaded_noise_ids["training"][fold_id - 3] == loaded_noise_ids["training"][fold_id - 6]
        assert loaded_noise_ids["training"][fold_id - 3].isdisjoint(test_ids)


def test_load_fold_model_reproduces_fold_after_noise_file_and_cache_are_gone(trained_corpus, tmp_path):
    create_split(trained_corpus, SplitConfig(fold_count=3))
    path = write_noise(tmp_path / "noise.wav")
    run = train_recipe(trained_corpus, RECIPE, noise=NoiseConfig(path=path, snrs_db=(0,)))
    path.unlink()
    shutil.rmtree(trained_corpus.cache_directory)
    expected = run.test.select_fold(1)
    clips = [trained_corpus.get_clips_by_id()[clip_id] for clip_id in expected.clip_ids]

    model = load_fold_model(trained_corpus, load_run(trained_corpus, run.id), 1)

    answers = model.classify_waveforms(list(map(trained_corpus.load_waveform, clips)))
    probabilities = [list(answer.probabilities.values()) for answer in answers]
    np.testing.assert_allclose(probabilities, expected.probabilities, atol=1e-4)


@pytest.mark.parametrize("validation_fraction", [0, 0.2])
def test_train_recipe_in_noise_scores_only_clean_clips(trained_corpus, validation_fraction):
    create_split(trained_corpus, SplitConfig(validation_fraction=validation_fraction))

    plain_run = train_recipe(trained_corpus, RECIPE)
    noisy_run = train_recipe(trained_corpus, RECIPE, noise=NoiseConfig())

    np.testing.assert_array_equal(noisy_run.held_out.clip_ids, plain_run.held_out.clip_ids)
    assert (
        load_run_model(trained_corpus, noisy_run).recipe == load_run_model(trained_corpus, plain_run).recipe
    )


def test_train_recipe_in_noise_caches_by_noise_content(trained_corpus, tmp_path):
    def train_in_noise(seed):
        config = NoiseConfig(path=write_noise(tmp_path / "noise.wav", seed), snrs_db=(0,))
        return train_recipe(trained_corpus, RECIPE, noise=config).test.probabilities

    first, second, cached = map(train_in_noise, (50, 51, 50))

    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(first, cached)


def test_training_noise_raises_accuracy_in_its_reserved_quarter(trained_corpus, tmp_path):
    config = NoiseConfig(path=write_noise(tmp_path / "noise.wav"), snrs_db=(-8,))
    run = train_recipe(trained_corpus, RECIPE, noise=config)

    plain_test, noisy_test = evaluate_runs_in_noise(trained_corpus, [1, run.id], config)

    assert noisy_test.noise_duration_s == pytest.approx(1, abs=0.01)
    assert list_codes(noisy_test) == ["noise_partly_seen"]
    assert noisy_test.clip_scores[1].accuracy.value > plain_test.clip_scores[1].accuracy.value


def test_evaluate_runs_in_noise_warns_of_file_that_is_a_training_clip(trained_corpus, tmp_path):
    run = load_run(trained_corpus, 1)
    clip = next(
        clip
        for clip in trained_corpus.list_clips()
        if clip.label == "background" and clip.id not in run.test.clip_ids
    )
    path = tmp_path / "copy.wav"
    path.write_bytes(encode_wav(trained_corpus.load_waveform(clip).with_rate(22_050)))

    (test,) = evaluate_runs_in_noise(trained_corpus, [1], NoiseConfig(path=path, snrs_db=(0,)))

    assert list_codes(test) == ["noise_seen_in_training"]


def test_select_test_backgrounds_falls_back_to_clips_that_were_never_mixed_in():
    clips = [make_clip(index, "background", recording="take", start=index) for index in range(8)]

    selected, diagnostics = select_test_backgrounds(clips, clips, select_training_backgrounds(clips))

    assert selected == clips[6:]
    assert [diagnostic.severity for diagnostic in diagnostics] == ["warning"]


def test_evaluate_command_equals_api_for_run_and_for_model(trained_corpus, tmp_path, capsys):
    (tmp_path / "new/low").mkdir(parents=True)
    (tmp_path / "new/low/0.wav").write_bytes(encode_wav(make_tone(300, 12_345)))
    corpus = earmark.Corpus(trained_corpus.directory)
    corpus.model(1).save(tmp_path / "model")
    options = ["--snr", "30,-30", "--corpus", str(trained_corpus.directory), "--json"]

    run_command(["evaluate", "1", *options])
    run_command(["evaluate", str(tmp_path / "model"), str(tmp_path / "new"), *options])

    run_record, model_record = map(json.loads, capsys.readouterr().out.splitlines())
    assert run_record["noise"] == corpus.evaluate(1, snr=[30, -30])["noise"]
    assert [level["accuracy"] for level in model_record["noise"]["levels"]] == [1, 0]


@pytest.mark.parametrize(
    "content", [encode_wav(Waveform(np.zeros(8000, np.float32), 8000)), b"text"], ids=len
)
def test_evaluate_runs_in_noise_names_unusable_file(trained_corpus, tmp_path, content):
    (tmp_path / "bad.wav").write_bytes(content)

    with pytest.raises(EarmarkError, match=r"bad\.wav"):
        evaluate_runs_in_noise(trained_corpus, [1], NoiseConfig(path=tmp_path / "bad.wav"))


def test_train_recipe_in_noise_requires_background_clips(tone_corpus):
    with pytest.raises(EarmarkError, match="background"):
        train_recipe(tone_corpus, RECIPE, noise=NoiseConfig())


@pytest.mark.parametrize("snr", ["", "loud", "nan", "1e9", [], [None], True, range(20)])
def test_parse_noise_config_rejects_invalid_snr(snr):
    with pytest.raises(EarmarkError, match="snr must be"):
        parse_noise_config(None, snr)


def test_detector_is_tested_in_noise_only_on_recordings_that_it_never_learnt(corpus, tmp_path):
    import_annotated_tones(corpus, tmp_path / "input")
    config = NoiseConfig(path=write_noise(tmp_path / "noise.wav"), snrs_db=(100, -40))
    create_split(corpus, SplitConfig())
    with shrink_generated_audio():
        run = train_task(corpus, RECIPE, create_detector({"steps": 40}), task=Task.DETECTION)
    refitted_run = save_detector_run(
        corpus, replace(run, is_checkpoint_scored=True), load_saved_model(corpus, run.id)
    )
    sources = write_annotated_recordings(tmp_path / "new", seeds=[77], labels=("low", "high"))

    (test,) = evaluate_runs_in_noise(corpus, [run.id], config)
    record = earmark.Corpus(corpus.directory).evaluate(run, sources, noise=config.path, snr=100)

    clean, inaudible, overwhelming = test.event_scores
    assert inaudible == clean == run.scores
    assert overwhelming.event_f1.value < clean.event_f1.value
    assert record["noise"]["levels"][0]["detection"]["n_matches"] == record["detection"]["n_matches"]
    with pytest.raises(EarmarkError, match="learnt from its test recordings"):
        evaluate_runs_in_noise(corpus, [refitted_run.id], config)
