"""Detection and removal of the files that a killed process left."""

import hashlib
import shutil

from helpers.factories import (
    make_wav_bytes,
)

from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.integrity import check_integrity
from earmark.data.leftovers import create_import_staging_directory
from earmark.services.importing import import_recordings

AUDIO = make_wav_bytes(2000, 78)


def test_check_reports_only_abandoned_staging_directory(corpus, tmp_path):
    with create_import_staging_directory(corpus) as staging_directory:
        (staging_directory / "0").write_bytes(AUDIO)
        killed = CorpusStore(shutil.copytree(corpus.directory, tmp_path / "killed"))

        assert check_integrity(corpus) == []
    assert [problem["file"] for problem in check_integrity(killed)] == [f"audio/{staging_directory.name}"]


def test_import_keeps_audio_whose_database_was_lost(corpus):
    import_recordings(corpus, [("old.wav", AUDIO, [ClipSpec()])])
    (corpus.directory / "corpus.duckdb").unlink()

    import_recordings(CorpusStore(corpus.directory), [("new.wav", make_wav_bytes(), [ClipSpec()])])

    assert len(list(corpus.audio_directory.iterdir())) == 2


def test_check_command_removes_leftovers_on_request(corpus, earmark):
    orphan = corpus.audio_directory / hashlib.sha256(AUDIO).hexdigest()
    orphan.write_bytes(AUDIO)

    assert orphan.name in earmark("check", fails=True)
    assert earmark("check", "--remove-leftovers") == {"ok": True, "problems": []}
    assert not orphan.exists()
