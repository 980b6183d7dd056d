"""Pretrained networks: agreement with the reference implementation, and missing weights or packages."""

import numpy as np
import pytest
from helpers.factories import (
    TONE_FREQUENCIES_HZ,
    import_tone_clips,
    import_waveforms,
    make_tone,
    require_dependency,
)
from helpers.onnx_runtimes import assert_trace_matches, run_model
from scipy.stats import zscore
lazy import torch
lazy from transformers import WhisperFeatureExtractor, WhisperModel

from earmark.core.audio.waveform import Waveform
from earmark.core.components.transforms.base import Variant
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.core.networks.torch_support import describe_missing_torch
from earmark.core.networks.weights import fetch_weights
from earmark.core.networks.whisper import WhisperEncoder, compute_log_mel
from earmark.data.runs import load_saved_model
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe


@pytest.fixture(scope="module")
def whisper_path():
    try:
        return fetch_weights(create_recipe("pretrained").extractor.get_download())
    except EarmarkError as error:
        require_dependency(False, str(error))


@pytest.fixture(scope="module")
def samples():
    """Return Whisper's full context of 30 seconds."""
    return np.tile(make_tone(440, 0, 0.4, 16_000).samples, 90)[:480_000]


@pytest.fixture(scope="module")
def reference_mel(samples):
    require_dependency(not describe_missing_torch(), "PyTorch is not installed")
    return WhisperFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt").input_features


@pytest.fixture
def _disable_downloads(whisper_path, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def test_log_mel_matches_transformers(samples, reference_mel):
    np.testing.assert_allclose(compute_log_mel(samples), reference_mel[0].T, atol=1e-3)


def test_encoder_matches_transformers(whisper_path, samples, reference_mel):
    *_, layers = WhisperEncoder(whisper_path).encode(
        [compute_log_mel(samples[:4000]), compute_log_mel(samples)]
    )

    with torch.no_grad():
        reference = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
        outputs = reference.layer_norm(torch.from_numpy(layers[-1])).numpy()
        expected = reference(reference_mel).last_hidden_state[0].numpy()
    assert np.linalg.norm(outputs - expected) < 0.01 * np.linalg.norm(expected)


def test_silence_keys_bring_states_closer_to_full_context(whisper_path):
    encoder = WhisperEncoder(whisper_path)
    log_mel = compute_log_mel(make_tone(440, 0, 0.4, 16_000).samples)
    padded_log_mel = np.pad(log_mel, ((0, 3000 - len(log_mel)), (0, 0)), constant_values=-0.6)
    unpadded_layers, padded_layers = encoder.encode([log_mel, padded_log_mel], include_last_mlp=False)
    unpadded = zscore(unpadded_layers[-1], axis=1)
    expected = zscore(padded_layers[-1, : len(unpadded)], axis=1)

    ((states,),) = encoder.encode_with_silence([log_mel], [7])

    assert np.linalg.norm(states - expected) < np.linalg.norm(unpadded - expected)


@pytest.mark.parametrize("sounds", ["short", "lasting"])
def test_pretrained_features_are_independent_of_batch(whisper_path, sounds):
    extractor = create_recipe("pretrained", {"sounds": sounds}).extractor
    windows = [make_tone(440, 0, duration_s, 16_000).samples for duration_s in (0.1, 0.31)]

    (expected,) = extractor.extract_batch(windows, 16_000, [Variant()])[1]

    np.testing.assert_allclose(extractor.extract(windows[1], 16_000), expected, rtol=3e-3, atol=3e-3)


@pytest.mark.parametrize("overrides", [{"sounds": "short"}, {"sounds": "lasting", "feature_version": 1}])
def test_traced_pretrained_features_match_numpy(whisper_path, overrides):
    extractor = create_recipe("pretrained", overrides).extractor
    noise = np.random.default_rng(0).standard_normal(2501, np.float32)

    model = assert_trace_matches(
        lambda samples: extractor.extract_batch([samples], 8000, [Variant()])[0],
        [np.zeros(800, np.float32), noise / 5],
        ["reference"],
        rtol=3e-3,
        atol=3e-3,
    )

    assert model.ByteSize() < 16e6


def test_exported_pretrained_model_matches_model(whisper_path, corpus):
    run = train_recipe(
        import_tone_clips(corpus, speakers=3, takes=1), create_recipe("pretrained", {"variants": 0})
    )
    model = load_saved_model(corpus, run.id)
    waveforms = [make_tone(frequency_hz, 900) for frequency_hz in (*TONE_FREQUENCIES_HZ.values(), 1300)]

    results = run_model(model.to_onnx_bytes(), [waveform.samples for waveform in waveforms])

    expected = [list(answer.probabilities.values()) for answer in model.classify_waveforms(waveforms)]
    np.testing.assert_allclose([outputs["probabilities"] for outputs in results], expected, atol=5e-3)


def test_resolve_auto_settings_reads_no_published_weights(whisper_path, monkeypatch):
    require_dependency(whisper_path.is_symlink(), "The hub's cache has no symbolic links")
    extractor = create_recipe("pretrained", {"sounds": "short", "hop_ms": 16}).extractor
    expected = WhisperEncoder(whisper_path).weights_hash
    monkeypatch.delattr("earmark.core.components.extractors.pretrained._read_encoder")

    assert extractor.resolve_auto_settings([]).weights_hash == expected


@pytest.mark.usefixtures("tone_corpus", "_disable_downloads")
def test_train_explains_failed_download(earmark):
    message = earmark("train", "--method", "pretrained", fails=True)

    assert "151 MB" in message
    assert "could not be downloaded" in message
    assert "--weights" in message


@pytest.mark.usefixtures("tone_corpus", "_disable_downloads")
def test_train_reads_weights_directory(earmark, whisper_path):
    assert earmark("train", "--method", "pretrained", "--weights", whisper_path.parent)["accuracy"] == 1


@pytest.mark.usefixtures("tone_corpus", "_disable_downloads")
def test_search_skips_method_without_weights(earmark):
    assert "pretrained" not in str(earmark("search", "--minutes", "0.02"))


def test_train_names_extra_without_torch(tone_corpus, monkeypatch):
    monkeypatch.setattr("earmark.core.networks.torch_support.find_spec", lambda name: None)

    with pytest.raises(EarmarkError, match=r'pip install "\.\[deep\]"'):
        train_recipe(tone_corpus, create_recipe("vgg16-gan"))


def make_ultrasonic_call(frequency_hz, seed):
    audible = make_tone(1000, seed, 0.2, 192_000).samples[:30_000]
    ultrasonic = make_tone(frequency_hz, seed, 0.2, 192_000).samples[:30_000]
    return Waveform(0.8 * audible + 0.2 * ultrasonic, 192_000)


@pytest.mark.parametrize("method_name", ["quick", "pretrained"])
def test_method_uses_frequencies_above_whisper_band(corpus, request, method_name):
    if method_name == "pretrained":
        request.getfixturevalue("whisper_path")
    clips = [
        (make_ultrasonic_call(frequency_hz, frequency_hz + index), str(frequency_hz), None)
        for frequency_hz in (30_000, 45_000, 55_000)
        for index in range(10)
    ]
    import_waveforms(corpus, clips)
    create_split(corpus, SplitConfig(test_fraction=0.5))

    run = train_recipe(corpus, create_recipe(method_name))

    assert run.accuracy.value == 1
    assert run.input_description["band"].endswith("91,200 Hz")
