"""A clip that is too long to decode is refused, or else reported."""

import pytest
from helpers.import_inputs import import_audio, make_noise

from earmark.core.errors import EarmarkError
from earmark.core.inference.methods import create_recipe
from earmark.data.cache.features import compute_feature_matrix
from earmark.data.integrity import check_integrity

LIMIT_NAME = "earmark.core.audio.decoding.MAX_CLIP_SAMPLES"


@pytest.fixture
def oversized_corpus(corpus, monkeypatch):
    import_audio(corpus, [make_noise(0, 0.5), make_noise(1, 2)])
    monkeypatch.setattr(LIMIT_NAME, 8000)
    return corpus


def test_import_refuses_oversized_clip(corpus, monkeypatch):
    monkeypatch.setattr(LIMIT_NAME, 8000)

    (skipped,) = import_audio(corpus, [make_noise(0, 2)]).skipped

    assert "too long to be one clip" in skipped["reason"]


def test_clip_at_limit_is_usable(corpus, monkeypatch):
    monkeypatch.setattr(LIMIT_NAME, 8000)

    import_audio(corpus, [make_noise(0, 2)], start=0.5, end=1.5)

    assert corpus.load_waveform(corpus.list_clips()[0]).duration_s == 1


def test_check_integrity_reports_oversized_clip(oversized_corpus):
    assert [problem["file"] for problem in check_integrity(oversized_corpus)] == ["1.wav"]


def test_feature_extraction_names_oversized_clip(oversized_corpus):
    with pytest.raises(EarmarkError, match=r"1\.wav, is too long .* Delete it on the Clips page"):
        compute_feature_matrix(oversized_corpus, create_recipe("quick"), oversized_corpus.list_clips())
