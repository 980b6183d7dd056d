"""The public API converts arrays correctly, rejects bad input with EarmarkError, and saves atomically."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.factories import (
    REPOSITORY_ROOT,
    import_tone_clips,
    make_recording,
    make_tone,
    make_wav_bytes,
    write_files,
)

import earmark
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.loading import load_waveform
from earmark.data.corpus import CorpusStore


@pytest.fixture(scope="module")
def api_corpus(tmp_path_factory):
    store = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("api")), speakers=3, takes=2)
    return earmark.Corpus(store.directory)


@pytest.fixture(scope="module")
def model(api_corpus):
    return api_corpus.model(api_corpus.train("mfcc"))


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("uint8", [0, 128, 192]),
        ("uint16", [0, 32768, 49152]),
        ("int16", [-32768, 0, 16384]),
        ("int32", [-(2**31), 0, 2**30]),
        ("float64", [-1, 0, 0.5]),
    ],
)
def test_load_waveform_normalizes_pcm(dtype, values):
    assert load_waveform(np.array(values, dtype), 8000).samples.tolist() == [-1, 0, 0.5]


def test_add_clip_centers_uint8(corpus):
    samples = make_tone(440).samples

    earmark.Corpus(corpus.directory).add_clip(np.round(samples * 128 + 128).astype(np.uint8), 8000)

    np.testing.assert_allclose(corpus.load_waveform(corpus.list_clips()[0]).samples, samples, atol=1 / 255)


def test_add_clip_links_a_near_duplicate_before_the_clips_are_read(corpus):
    samples = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    api_corpus = earmark.Corpus(corpus.directory)
    api_corpus.add_clip(samples, 8000)
    api_corpus.add_clip(samples[500:] / 2, 8000)

    original, copy = api_corpus.clips()

    assert copy.duplicate_group_id == original.id


@pytest.mark.parametrize("operation", ["add", "add_clip", "classify", "load_model"])
@pytest.mark.parametrize("fault", ["missing", "not_audio", "directory"])
def test_api_names_unusable_file(api_corpus, model, tmp_path, operation, fault):
    path = tmp_path / "input.wav"
    if fault == "not_audio":
        path.write_text("text")
    elif fault == "directory":
        path.mkdir()
    receiver = {"classify": model, "load_model": earmark}.get(operation, api_corpus)

    with pytest.raises(earmark.EarmarkError, match=r"input\.wav"):
        getattr(receiver, operation)(path)


@pytest.mark.parametrize(
    "call",
    [
        lambda corpus, model: earmark.Corpus(3),
        lambda corpus, model: earmark.Corpus(__file__),
        lambda corpus, model: earmark.load_model(None),
        lambda corpus, model: corpus.add(["a.wav"]),
        lambda corpus, model: corpus.add_clip([0.0, 1.0], 8000),
        lambda corpus, model: corpus.set_labels({1: "changed", 999: "low"}),
        lambda corpus, model: corpus.set_labels(["low"]),
        lambda corpus, model: corpus.split("0.2"),
        lambda corpus, model: corpus.train(None),
        lambda corpus, model: corpus.train("mfcc", seed=0.5),
        lambda corpus, model: corpus.train("mfcc", positive_label="absent"),
        lambda corpus, model: corpus.model("1"),
        lambda corpus, model: corpus.model(1, target_error=7),
        lambda corpus, model: model.classify(np.ones(99), "8000"),
        lambda corpus, model: model.classify(np.ones(99), 10**9),
        lambda corpus, model: model.classify(np.array(["a"]), 8000),
        lambda corpus, model: model.classify(np.array([1e300]), 8000),
        lambda corpus, model: model.classify("a\0b"),
        lambda corpus, model: model.save(Path(__file__) / "model.earmark"),
        lambda corpus, model: model.save(Path(__file__).parent),
    ],
)
def test_api_rejects_bad_argument(api_corpus, model, call):
    with pytest.raises(earmark.EarmarkError):
        call(api_corpus, model)


def test_model_save_keeps_previous_file_on_failure(model, tmp_path, monkeypatch):
    def fail_fsync(_descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.earmark"
    path.write_bytes(b"previous")
    monkeypatch.setattr(os, "fsync", fail_fsync)

    with pytest.raises(earmark.EarmarkError, match="No space left"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]


def test_model_save_fsyncs_file_before_directory(model, tmp_path, monkeypatch):
    synced_inodes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_inodes.append(os.fstat(descriptor).st_ino))

    model.save(tmp_path / "model.earmark")

    assert synced_inodes == [(tmp_path / "model.earmark").stat().st_ino, tmp_path.stat().st_ino]


def test_corpus_defaults_to_environment_variable(tone_corpus, monkeypatch):
    monkeypatch.setenv("EARMARK_CORPUS", str(tone_corpus.directory))

    assert earmark.Corpus().clips() == tone_corpus.list_clips()


def test_api_guide_examples_run(tmp_path):
    files = {
        f"sounds/{label}/{seed}.wav": make_wav_bytes(frequency_hz, seed)
        for label, frequency_hz in (("bell", 900), ("hum", 200))
        for seed in range(12)
    }
    files["long.wav"] = encode_wav(make_recording([make_tone(900, 50), make_tone(200, 51)])[0])
    write_files(tmp_path, files)
    guide = (REPOSITORY_ROOT / "docs/api.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL))

    # In a subprocess, because the examples register a component globally.
    process = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    assert process.returncode == 0, process.stderr
    assert "bell" in process.stdout
    assert "crossings" in process.stdout
