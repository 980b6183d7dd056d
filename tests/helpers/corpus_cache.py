"""Builds each test corpus once for a whole test run, including its workers and child processes."""

import functools
import hashlib
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from filelock import FileLock

from earmark.data.corpus import CorpusStore

_DIRECTORY_VARIABLE = "TEST_CORPUS_CACHE"


@contextmanager
def enable_corpus_cache():
    """Provide a temporary cache directory, unless a parent process already does."""
    if _DIRECTORY_VARIABLE in os.environ:
        yield
        return
    with (
        TemporaryDirectory(prefix="earmark-test-corpora-") as directory,
        patch.dict(os.environ, {_DIRECTORY_VARIABLE: directory}),
    ):
        yield


def cache_corpus(build):
    """Decorate `build(corpus, ...)`, so that an unwritten `corpus` receives a copy of the first result.

    The decorated function returns `corpus`. The result must depend only on the `repr` of the other arguments,
    so a test that patches the code that `build` runs must call `build.__wrapped__`.
    """

    @functools.wraps(build)
    def fill_corpus(corpus, *arguments, **options):
        if corpus.get_revision() or _DIRECTORY_VARIABLE not in os.environ:
            build(corpus, *arguments, **options)
            return corpus
        key = hashlib.sha256(repr((build.__module__, build.__qualname__, arguments, options)).encode())
        directory = Path(os.environ[_DIRECTORY_VARIABLE], key.hexdigest())
        with FileLock(directory.with_suffix(".lock")):
            if not directory.exists():
                with TemporaryDirectory(dir=directory.parent) as staging_directory:
                    original = CorpusStore(Path(staging_directory, "corpus"))
                    build(original, *arguments, **options)
                    original.directory.rename(directory)
        with corpus.acquire_lock():
            shutil.copytree(
                directory, corpus.directory, ignore=shutil.ignore_patterns(".lock"), dirs_exist_ok=True
            )
        return corpus

    return fill_corpus
