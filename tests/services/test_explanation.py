"""Explanations find a planted tone, and state which model answered."""

import shutil

import numpy as np
import pytest
from helpers.factories import import_waveforms
from helpers.planted_tones import TONE_END_S, TONE_HZ, TONE_START_S, import_planted_tones, make_noise_clip

from earmark.core.audio.waveform import Waveform
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run
from earmark.reporting.explanation_summaries import format_answering_model, format_neighbor_summary
from earmark.services import explanation as explanation_service
from earmark.services.explanation import Exposure, explain_clip, explain_waveform
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe

RUN_IDS = {"quick": 1, "psd-mlp": 2, "dtw": 3}
FOLDS_RUN_ID = 4


@pytest.fixture(scope="module")
def planted_corpus(tmp_path_factory):
    corpus = import_planted_tones(CorpusStore(tmp_path_factory.mktemp("planted")))
    create_split(corpus, SplitConfig())
    for method_name in RUN_IDS:
        train_recipe(corpus, create_recipe(method_name, {"epochs": 30} if method_name == "psd-mlp" else {}))
    create_split(corpus, SplitConfig(fold_count=3))
    train_recipe(corpus, create_recipe("psd-mlp", {"epochs": 30}))
    return corpus


def find_tone_clip(corpus, run_id, is_tested):
    test_ids = load_run(corpus, run_id).test.clip_ids
    return next(
        clip for clip in corpus.list_clips() if clip.label == "tone" and (clip.id in test_ids) == is_tested
    )


@pytest.fixture(scope="module", params=RUN_IDS)
def explanation(planted_corpus, request):
    run_id = RUN_IDS[request.param]
    return explain_clip(planted_corpus, run_id, find_tone_clip(planted_corpus, run_id, is_tested=True))


def test_explain_clip_locates_planted_tone(explanation):
    bounds = explanation.occlusion.region.bounds

    assert TONE_START_S - 0.1 < bounds.start_s < TONE_END_S
    assert TONE_START_S < bounds.end_s < TONE_END_S + 0.1
    assert TONE_HZ - 1000 < bounds.low_hz < TONE_HZ
    assert TONE_HZ < bounds.high_hz < TONE_HZ + 1000


def test_explain_clip_isolates_planted_tone(explanation):
    isolated = explanation.occlusion.region.isolated
    frequencies_hz = np.fft.rfftfreq(len(isolated.samples), 1 / isolated.rate_hz)

    assert frequencies_hz[np.abs(np.fft.rfft(isolated.samples)).argmax()] == pytest.approx(TONE_HZ, abs=30)


def test_explain_clip_lists_training_clips_of_same_label(explanation):
    assert {neighbor.label for neighbor in explanation.neighbors} == {"tone"}
    assert {neighbor.clip.id for neighbor in explanation.neighbors}.isdisjoint(explanation.run.test.clip_ids)
    assert explanation.exposure is Exposure.NONE


def test_explain_clip_excludes_training_clip_from_neighbors(planted_corpus):
    clip = find_tone_clip(planted_corpus, 2, is_tested=False)

    result = explain_clip(planted_corpus, 2, clip)

    assert clip not in [neighbor.clip for neighbor in result.neighbors]
    assert "learnt from this very clip" in format_answering_model(result)
    assert "The clip itself is left out" in format_neighbor_summary(result)


def test_explain_clip_uses_model_of_testing_fold(planted_corpus):
    result = explain_clip(planted_corpus, FOLDS_RUN_ID, find_tone_clip(planted_corpus, FOLDS_RUN_ID, True))
    test = result.run.test

    assert result.exposure is Exposure.NONE
    assert result.occlusion.answer.confidence == pytest.approx(test.confidence[result.test_row], abs=1e-4)
    assert {item.clip.id for item in result.neighbors}.isdisjoint(test.select_fold(result.fold_id).clip_ids)


def test_explain_clip_discloses_saved_model_without_refit(planted_corpus, monkeypatch):
    monkeypatch.setattr(explanation_service, "_MAX_REFIT_S", 0)
    corpus = CorpusStore(planted_corpus.directory)  # Without cached models.

    text = format_answering_model(explain_clip(corpus, FOLDS_RUN_ID, corpus.list_clips()[0]))

    assert "learnt from this very clip" in text
    assert "another fold's model" in text


def test_explanations_exclude_copy_of_training_clip(planted_corpus, tmp_path):
    corpus = CorpusStore(shutil.copytree(planted_corpus.directory, tmp_path / "copy"))
    original = find_tone_clip(corpus, 2, is_tested=False)
    copy = corpus.load_waveform(original).slice_interval(0.03, 0.5).with_rate(16_000)
    import_waveforms(corpus, [(copy, "tone", None)])

    for result in (explain_waveform(corpus, 2, copy), explain_clip(corpus, 2, corpus.list_clips()[-1])):
        assert result.exposure is Exposure.COPY
        assert result.copy_count == 1
        assert original.id not in [neighbor.clip.id for neighbor in result.neighbors]


def test_explain_waveform_finds_no_copy_of_new_sound(planted_corpus):
    assert explain_waveform(planted_corpus, 2, make_noise_clip(99, True)).exposure is Exposure.NONE


@pytest.mark.parametrize("samples", [np.zeros(4000), np.ones(1), np.linspace(-1, 1, 20)], ids=len)
def test_explain_waveform_accepts_degenerate_audio(planted_corpus, samples):
    result = explain_waveform(planted_corpus, 2, Waveform(samples.astype(np.float32), 8000))

    assert np.isfinite(result.occlusion.effects).all()
