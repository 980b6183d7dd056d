"""The revision cache and the transactions of a corpus."""

import contextlib

import pytest

from earmark.data.corpus import CorpusStore, cache_per_revision


@cache_per_revision
def create_token(corpus, name="default"):
    return object()


@pytest.fixture
def corpus(corpus):
    corpus.bump_revision()
    return corpus


def test_cache_per_revision_reuses_result(corpus):
    assert create_token(corpus, "a") is create_token(corpus, "a")


def test_cache_per_revision_distinguishes_arguments(corpus):
    tokens = {create_token(corpus), create_token(corpus, "a"), create_token(corpus, name="b")}

    assert len(tokens) == 3


def test_cache_per_revision_is_invalidated_by_another_writer(corpus):
    token = create_token(corpus)
    with CorpusStore(corpus.directory).open_transaction():
        pass

    assert create_token(corpus) is not token


def test_open_transaction_rolls_back_on_error(corpus):
    with contextlib.suppress(ZeroDivisionError), corpus.open_transaction() as db:
        db.execute("INSERT INTO labels (name) VALUES ('one')")
        raise ZeroDivisionError

    assert corpus.fetch_rows("SELECT * FROM labels") == []
