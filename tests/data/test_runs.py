"""Loading and caching of stored runs."""

import pytest
from helpers.factories import REPOSITORY_ROOT

from earmark.core.errors import EarmarkError
from earmark.data.backup import restore_corpus
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.integrity import check_integrity
from earmark.data.labels import set_positive_label
from earmark.data.runs import (
    delete_run,
    describe_run,
    list_run_ids,
    load_comparison_groups,
    load_run,
    load_run_model,
    save_run,
)


@pytest.fixture
def corpus(tmp_path):
    return restore_corpus(REPOSITORY_ROOT / "tests/fixtures/format-1/corpus.zip", tmp_path / "corpus")


def test_load_run_reuses_run_after_edit(corpus):
    run = load_run(corpus, 1)
    set_labels(corpus, {1: "changed"})

    assert load_run(corpus, 1) is run


def test_load_run_follows_positive_label(corpus):
    load_run(corpus, 1)
    set_positive_label(corpus, "high")

    assert load_run(corpus, 1).positive_label == "high"


def test_run_cache_drops_run_deleted_by_another_process(corpus):
    load_run(corpus, 1)
    with CorpusStore(corpus.directory).open_transaction() as db:
        db.execute("DELETE FROM runs WHERE id = 1")

    list_run_ids(corpus)

    assert corpus.run_cache == {}


def test_describe_run_sets_title_and_rejects_long_name(corpus):
    describe_run(corpus, 1, name=" Base\nline ", notes="First try")

    with pytest.raises(EarmarkError, match="name must have at most 60"):
        describe_run(corpus, 1, name="x" * 61, notes="")

    assert load_run(CorpusStore(corpus.directory), 1).title == "Base line (run 1)"


def test_deleted_run_still_counts_as_candidate(corpus):
    run = load_run(corpus, 1)
    copy = save_run(corpus, run, load_run_model(corpus, run))
    candidate_count = load_comparison_groups(corpus, [1])[0].candidate_count

    delete_run(corpus, copy.id)

    assert copy.id not in list_run_ids(corpus)
    assert check_integrity(corpus) == []
    assert load_comparison_groups(corpus, [1])[0].candidate_count == candidate_count
