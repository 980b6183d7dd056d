"""The recordings of a corpus as input files, for annotations that arrive in a later import."""

from collections import Counter
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from earmark.data.corpus import CorpusStore
from earmark.data.formats.sources import SourceFile, normalize_path
from earmark.data.importing.queries import read_recording_paths


class StoredRecording(NamedTuple):
    """A stored recording under the path that it was imported from, and whether a clip covers all of it."""

    file: SourceFile
    has_whole_clip: bool


def _open_audio(path: Path) -> IO[bytes]:
    return path.open("rb")


def list_stored_recordings(corpus: CorpusStore) -> dict[PurePosixPath, StoredRecording]:
    """Return the recordings that are in use, by path. Those with equal paths get a directory each."""
    with corpus.open_database() as db:
        rows = read_recording_paths(db)
    path_counts = Counter(row.path for row in rows)
    recordings = {}
    for row in rows:
        path = normalize_path(row.path)
        file = SourceFile(path, row.size_bytes, partial(_open_audio, corpus.audio_directory / row.sha256))
        key = path if path_counts[row.path] == 1 else row.sha256 / path
        recordings[key] = StoredRecording(file, row.has_whole_clip)
    return recordings
