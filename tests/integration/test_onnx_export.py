"""Exported graphs answer as their models do, and other models are refused."""

import json
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import onnx
import pytest
from helpers.cli import read_cli_json, run_cli
from helpers.detection import get_tone_detector, synthesize_tones
from helpers.factories import REPOSITORY_ROOT, TONE_FREQUENCIES_HZ, import_tone_clips, make_clip, make_tone
from helpers.onnx_runtimes import RUNTIMES, run_model

from earmark import load_model
from earmark.core.audio.waveform import Waveform
from earmark.core.components.extractors.mfcc import MfccExtractor
from earmark.core.errors import EarmarkError
from earmark.core.inference.export_support import (
    EXPORTABLE_METHODS,
    describe_export_refusal,
    select_input_rate_hz,
)
from earmark.core.inference.methods import METHODS, create_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_saved_model
from earmark.services.training import train_recipe

RUN_IDS = {"quick": 1, "mfcc": 2, "dwt": 3, "dtw": 4}
KNOWN_SIGNALS = [make_tone(hz, 900).samples for hz in TONE_FREQUENCIES_HZ.values()]
SIGNALS = [
    *KNOWN_SIGNALS,
    make_tone(1300).samples,
    np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32),
    np.zeros(1, np.float32),
    np.zeros(3000, np.float32),
    np.pad(KNOWN_SIGNALS[0], 2000),
    np.tile(KNOWN_SIGNALS[1], 4),  # Several windows.
]


@pytest.fixture(scope="module")
def trained_corpus(tmp_path_factory):
    corpus = import_tone_clips(CorpusStore(tmp_path_factory.mktemp("export")))
    for method in RUN_IDS:
        overrides = {"epochs": 20} if method == "dwt" else {"piece_s": 1, "rate_hz": 6000}
        train_recipe(
            corpus, create_recipe(method, overrides | ({"variants": 1} if method == "quick" else {}))
        )
    return corpus


@pytest.fixture(scope="module")
def export_method(trained_corpus):
    @cache
    def get_model_and_graph(method):
        model = load_saved_model(trained_corpus, RUN_IDS[method])
        return model, model.to_onnx_bytes()

    return get_model_and_graph


@pytest.fixture
def mfcc_model(export_method):
    return export_method("mfcc")[0]


def read_metadata(graph):
    return {entry.key: json.loads(entry.value) for entry in onnx.load_from_string(graph).metadata_props}


def assert_answers_match(model, graph, signals, runtime="node"):
    answers = model.classify_waveforms(
        [Waveform(item, read_metadata(graph)["sample_rate_hz"]) for item in signals]
    )
    results = run_model(graph, signals, runtime)
    np.testing.assert_allclose(
        [outputs["probabilities"] for outputs in results],
        [list(answer.probabilities.values()) for answer in answers],
        atol=2e-3,
    )
    assert [outputs["accepted"].tolist() for outputs in results] == [answer.accepted for answer in answers]


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("method", ["quick", "mfcc", "dwt"])
def test_graph_matches_model(export_method, method, runtime):
    assert_answers_match(*export_method(method), SIGNALS, runtime)


def test_graph_accepts_only_known_sounds(export_method):
    results = run_model(export_method("quick")[1], [*SIGNALS[:7], np.zeros(0)])

    assert [outputs["accepted"].item() for outputs in results] == [True] * 3 + [False] * 5


def test_graph_is_valid_and_standard(export_method):
    model = onnx.load_from_string(export_method("quick")[1])

    onnx.checker.check_model(model, full_check=True)

    assert [opset.domain for opset in model.opset_import] == [""]
    assert [value.name for value in model.graph.output] == ["probabilities", "accepted"]


def test_graph_of_released_model_matches_model():
    model = load_model(REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark")

    assert_answers_match(model, model.to_onnx_bytes(), SIGNALS)


def test_graph_with_both_parts_applies_thresholds_and_gives_frames(mfcc_model):
    by_label = tuple(1.001 if label == "middle" else 0.0 for label in mfcc_model.labels)
    thresholds = replace(mfcc_model.thresholds, per_label=True, by_label=by_label)
    labels = ("other", "low", "middle")  # The detector's are "high" and "low".
    model = replace(mfcc_model, labels=labels, thresholds=thresholds, detector=get_tone_detector())
    recording = synthesize_tones(2, 9)[0].samples

    graph = model.to_onnx_bytes()
    *clip_results, recording_outputs = run_model(graph, [*KNOWN_SIGNALS, np.zeros(0), recording])

    assert read_metadata(graph)["labels"] == [*labels, "high"]
    assert len(read_metadata(graph)["min_duration_frames"]) == 4
    assert recording_outputs["probabilities"][3] == 0
    assert [outputs["accepted"].item() for outputs in clip_results] == [True, False, True, False]
    for name, expected in model.detector.compute_export_outputs(recording).items():
        np.testing.assert_allclose(recording_outputs[name][:, [3, 1]], expected, atol=1e-3)
        assert not recording_outputs[name][:, [0, 2]].any()


def test_model_command_exports_with_target_error_for_any_letter_case(trained_corpus, mfcc_model, tmp_path):
    path = tmp_path / "strict.ONNX"

    read_cli_json(trained_corpus.directory, "model", RUN_IDS["mfcc"], path, "--target-error", 1e-6)

    graph = path.read_bytes()
    assert read_metadata(graph) == {"sample_rate_hz": 8000, "labels": list(mfcc_model.labels)}
    assert str(trained_corpus.directory).encode() not in graph
    assert not any(outputs["accepted"] for outputs in run_model(graph, KNOWN_SIGNALS))


def test_model_command_refuses_other_method_with_list(trained_corpus, tmp_path):
    result = run_cli(trained_corpus.directory, "model", RUN_IDS["dtw"], tmp_path / "dtw.onnx")

    assert result.exit_code != 0
    assert "classifier dtw" in result.stderr
    assert "quick, pretrained, mfcc, stft, dwt, dwt-b, centroid." in result.stderr
    assert not (tmp_path / "dtw.onnx").exists()


def test_save_keeps_earlier_file_if_export_is_refused(mfcc_model, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"earlier")

    with pytest.raises(EarmarkError, match="setting views"):
        replace(mfcc_model, recipe=create_recipe("stft", {"views": "warp", "variants": 2})).save(path)

    assert path.read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("rates_hz", "expected_hz"),
    [([48_000, 44_100, 44_100], 44_100), ([8000, 8000, 48_000], 48_000), ([8000, 8000, 11_025], 11_025)],
)
def test_select_input_rate_hz_prefers_commonest_rate_that_keeps_band(rates_hz, expected_hz):
    clips = [make_clip(1, "a")._replace(rate_hz=rate_hz) for rate_hz in rates_hz]

    assert select_input_rate_hz(clips, 16_000) == expected_hz


def test_exportable_methods_lists_every_method_that_exports(mfcc_model):
    recipes = [create_recipe(name, {"variants": 2}) for name in METHODS]

    names = [item.name for item in recipes if not describe_export_refusal(replace(mfcc_model, recipe=item))]

    assert names == list(EXPORTABLE_METHODS)


def test_describe_export_refusal_names_subclass_of_traceable_extractor(mfcc_model):
    @dataclass(frozen=True, kw_only=True)
    class CustomExtractor(MfccExtractor):
        name = "custom"

    model = replace(mfcc_model, recipe=replace(mfcc_model.recipe, extractor=CustomExtractor()))

    assert "extractor custom" in describe_export_refusal(model)


def test_with_task_keeps_detector_of_classifier_that_does_not_export(trained_corpus):
    model = replace(load_saved_model(trained_corpus, RUN_IDS["dtw"]), detector=get_tone_detector())

    with pytest.raises(EarmarkError, match="--task"):
        model.to_onnx_bytes()

    assert describe_export_refusal(model.with_task("detection")) == ""
    assert model.with_task("classification").detector is None
