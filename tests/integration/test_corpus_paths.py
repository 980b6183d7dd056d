"""A corpus works in a directory whose name means something to DuckDB, SQL or a glob."""

import io
import subprocess
import sys

import pytest
from helpers.import_inputs import import_audio, make_noise

from earmark.core.errors import EarmarkError
from earmark.data.backup import restore_corpus, write_backup
from earmark.data.corpus import CorpusStore
from earmark.services.erasure import erase_group

_CRASH_AFTER_COMMIT = """
import os, sys
from earmark.data.corpus import CorpusStore
corpus = CorpusStore(sys.argv[1])
with corpus.open_database():
    with corpus.open_transaction() as db:
        db.execute("INSERT INTO counters VALUES ('probe', 7)")
    os._exit(0)
"""


@pytest.mark.parametrize("name", ["who? #1 100% it's *[a]: b", "#1 100%41 it's *[a]: b"])
def test_corpus_survives_erasure_then_restore(tmp_path, name):
    corpus = CorpusStore(tmp_path / name)
    import_audio(corpus, [make_noise(0)], group="ann")
    import_audio(corpus, [make_noise(1)], group="bob")
    backup = io.BytesIO()

    erase_group(corpus, "ann")
    write_backup(corpus, backup)

    assert restore_corpus(backup, tmp_path / f"{name} restored").list_groups() == ["bob"]


def test_commit_under_question_mark_leaves_no_log_directory(tmp_path):
    import_audio(CorpusStore(tmp_path / "who?" / "corpus"), [make_noise(0)])

    assert [path.name for path in tmp_path.glob("who*")] == ["who?"]


def test_commit_under_question_mark_survives_crash(tmp_path):
    directory = tmp_path / "who?"

    subprocess.run([sys.executable, "-c", _CRASH_AFTER_COMMIT, directory], check=True)

    assert CorpusStore(directory).fetch_rows("SELECT value FROM counters WHERE name = 'probe'") == [(7,)]


def test_open_database_refuses_to_ignore_log_under_question_mark(tmp_path):
    corpus = CorpusStore(tmp_path / "who?")
    (corpus.directory / "corpus.duckdb.wal").touch()

    with pytest.raises(EarmarkError, match="Move it to a path without"):
        corpus.list_clips()
