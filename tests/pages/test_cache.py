import pytest

from earmark.pages.cache import MAX_ENTRIES_PER_CORPUS, cache_page_value, clear_page_cache


@cache_page_value
def create_value(corpus, key):
    return [key]


@pytest.fixture(autouse=True)
def initialize_revision(corpus):
    corpus.bump_revision()


def test_cache_reuses_value_within_revision(corpus):
    assert create_value(corpus, 0) is create_value(corpus, 0)


def test_cache_recomputes_after_corpus_changes(corpus):
    first_value = create_value(corpus, 0)
    corpus.bump_revision()

    assert create_value(corpus, 0) is not first_value


def test_cache_evicts_least_recently_used_value(corpus):
    values = [create_value(corpus, key) for key in range(MAX_ENTRIES_PER_CORPUS + 1)]

    assert create_value(corpus, 1) is values[1]
    assert create_value(corpus, 0) is not values[0]


def test_clear_page_cache_releases_values(corpus):
    first_value = create_value(corpus, 0)
    clear_page_cache(corpus)

    assert create_value(corpus, 0) is not first_value
