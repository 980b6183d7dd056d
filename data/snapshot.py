"""A throwaway copy of a corpus's database, for reading a corpus without even migrating it."""

import shutil
from pathlib import Path

from earmark.data.corpus import DATABASE_NAME, CorpusStore


def create_corpus_snapshot(corpus_directory: Path, snapshot_directory: Path) -> CorpusStore | None:
    """Return a corpus that reads the audio and models of the original, or None if there is no original.

    Only its database is a copy, so it must not be used to add or remove files.
    """
    if not (corpus_directory.expanduser() / DATABASE_NAME).is_file():
        return None
    corpus = CorpusStore(corpus_directory)
    snapshot = CorpusStore(snapshot_directory)
    with corpus.acquire_lock():
        for name in (DATABASE_NAME, f"{DATABASE_NAME}.wal"):
            if (corpus.directory / name).exists():
                shutil.copyfile(corpus.directory / name, snapshot.directory / name)
    snapshot.audio_directory = corpus.audio_directory
    snapshot.model_directory = corpus.model_directory
    snapshot.bump_revision()  # Enables the revision cache.
    return snapshot
