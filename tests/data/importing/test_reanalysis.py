"""Repeated analysis of stored clips."""

from typing import override

import pytest
from helpers.factories import REPOSITORY_ROOT
from helpers.import_inputs import get_duplicate_group_ids, import_audio, make_noise

from earmark.core.audio.encoding import encode_wav
from earmark.core.errors import CancelledError
from earmark.core.progress import ProgressCallback
from earmark.data.backup import restore_corpus
from earmark.data.corpus import CorpusStore
from earmark.data.importing.reanalysis import update_clip_analysis


def test_update_clip_analysis_links_copies_of_interrupted_import(corpus, monkeypatch):
    def cancel_import(*_):
        raise CancelledError

    monkeypatch.setattr("earmark.data.importing.importer.link_near_duplicates", cancel_import)
    with pytest.raises(CancelledError):
        import_audio(corpus, [make_noise(0), make_noise(0).slice_interval(0.1, 0.5)])

    update_clip_analysis(corpus)

    assert get_duplicate_group_ids(corpus) == [1, 1]


@pytest.fixture
def format_1_corpus(tmp_path):
    """The released fixture, whose clip 2 is deleted and is a trimmed copy of clip 1."""
    restore_corpus(REPOSITORY_ROOT / "tests/fixtures/format-1/corpus.zip", tmp_path / "old")
    corpus = CorpusStore(tmp_path / "old")
    original = corpus.list_clips()[0]
    with corpus.open_transaction() as db:
        db.execute(
            'UPDATE clips SET recording = ?, start = ?, "end" = ?, deleted = true WHERE id = 2',
            [original.recording_sha256, original.start + 0.01, original.end],
        )
    return corpus


def test_update_clip_analysis_links_stored_copy(format_1_corpus):
    expected = get_duplicate_group_ids(format_1_corpus)
    expected[1] = 1

    update_clip_analysis(format_1_corpus)

    assert get_duplicate_group_ids(format_1_corpus) == expected


def test_update_clip_analysis_writes_nothing_when_current(format_1_corpus):
    update_clip_analysis(format_1_corpus)
    revision = format_1_corpus.get_revision()

    update_clip_analysis(format_1_corpus)

    assert format_1_corpus.get_revision() == revision


def test_update_clip_analysis_skips_unreadable_audio(format_1_corpus):
    damaged, missing = format_1_corpus.list_clips()[-2:]
    (format_1_corpus.audio_directory / damaged.recording_sha256).write_bytes(encode_wav(make_noise(0)))
    (format_1_corpus.audio_directory / missing.recording_sha256).unlink()

    update_clip_analysis(format_1_corpus)

    assert [clip.id for clip in format_1_corpus.list_clips() if clip.unpadded_s is None] == [
        damaged.id,
        missing.id,
    ]


def test_update_clip_analysis_resumes_after_cancellation(format_1_corpus):
    class CancellingCallback(ProgressCallback):
        @override
        def is_cancelled(self):
            return True

    with pytest.raises(CancelledError):
        update_clip_analysis(format_1_corpus, CancellingCallback())

    update_clip_analysis(format_1_corpus)

    assert get_duplicate_group_ids(format_1_corpus)[:2] == [1, 1]


def test_import_links_copy_of_format_1_clip(format_1_corpus):
    waveform = format_1_corpus.load_waveform(format_1_corpus.list_clips()[-1])

    assert import_audio(format_1_corpus, [waveform.slice_interval(0.05, waveform.duration_s)]).copies == 1
