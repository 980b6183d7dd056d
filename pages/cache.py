"""A bounded cache for values that pages derive from a corpus. All sessions share it."""

import operator
from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, Concatenate, NamedTuple

from earmark.data.corpus import CorpusStore

MAX_ENTRIES_PER_CORPUS = 48


class _RevisionCache(NamedTuple):
    revision: str
    call_cached: Callable[..., Any]


_caches: dict[Path, _RevisionCache] = {}


def cache_page_value[**P, T](
    function: Callable[Concatenate[CorpusStore, P], T],
) -> Callable[Concatenate[CorpusStore, P], T]:
    """Cache `function(corpus, *hashable_arguments)` until the corpus changes. Callers must not mutate the result.

    All decorated functions share `MAX_ENTRIES_PER_CORPUS` entries; the least recently used is evicted.
    """

    @wraps(function)
    def wrapper(corpus: CorpusStore, /, *args: P.args, **kwargs: P.kwargs) -> T:
        revision = corpus.get_revision()
        cache = _caches.get(corpus.directory)
        # Without a revision, a change can't be detected.
        if cache is None or cache.revision != revision or not revision:
            cache = _RevisionCache(revision, lru_cache(MAX_ENTRIES_PER_CORPUS)(operator.call))
            _caches[corpus.directory] = cache
        value: T = cache.call_cached(function, corpus, *args, **kwargs)
        return value

    return wrapper


def clear_page_cache(corpus: CorpusStore) -> None:
    """Release every value that was derived from `corpus`."""
    _caches.pop(corpus.directory, None)
