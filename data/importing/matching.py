"""Search for the recording that an annotation file names, or is named after."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from earmark.core.audio.decoding import AUDIO_SUFFIXES
from earmark.data.formats.label_studio import normalize_upload_name
from earmark.data.formats.sources import normalize_path
from earmark.data.importing.path_index import PathIndex, PathMatch, get_directory_names

RENAMED_RANK = -1  # The recording's name differs from the listed one.
_ANNOTATION_WORD = (
    r"(labels?|label[ _-]track|annotations?|annot|selections?|events|segments|detections|results)"
)
_NAME_SUFFIX = re.compile(rf"(\.[^.]*|[ _-]+{_ANNOTATION_WORD})$", re.IGNORECASE)
_NAME_PREFIX = re.compile(rf"^{_ANNOTATION_WORD}[ _.-]+", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_CELL_SEPARATOR = re.compile(r'[\t\r\n,;"<>/\\]+')

type _TreeKey = frozenset[str]


def has_annotation_word(name: str) -> bool:
    """Return whether the file name `name` contains a word such as “labels”."""
    return bool(re.search(_ANNOTATION_WORD, name, re.IGNORECASE))


def _iterate_recording_names(annotation_path: PurePosixPath) -> Iterator[str]:
    """Yield names that end in `a` for `a.txt`, `a.wav.txt`, `labels_a.txt` or `a.Table.1.selections.txt`."""
    for name in dict.fromkeys([annotation_path.stem, _NAME_PREFIX.sub("", annotation_path.stem)]):
        previous_name = None
        while name.strip(".") and name != previous_name:
            yield name
            previous_name = name
            name = _NAME_SUFFIX.sub("", name)


def _decode_url(text: str) -> str:
    return unquote(text.partition("?")[0]) if _URL.match(text) else text


class RecordingMatcher:
    """Finds recordings for the annotation files at `annotation_paths`.

    Equal names are told apart by their tree key: the directory names that occur above both recordings and
    annotation files. `audio/north/a.wav` and `results/north/a.txt` both have the key {north}.
    """

    def __init__(self, paths: Collection[PurePosixPath], annotation_paths: Iterable[PurePosixPath]) -> None:
        self._paths = paths
        self._index = PathIndex(paths)
        directories = {get_directory_names(path) for path in annotation_paths}
        self._annotation_directories = {
            names[: length + 1] for names in directories for length in range(len(names))
        }
        annotation_names = {names[-1] for names in self._annotation_directories}
        self._shared_names = (
            self._index.directory_names & annotation_names if annotation_names else frozenset()
        )
        self._paths_by_name_and_key: dict[str, dict[_TreeKey, list[PurePosixPath]]] = {}

    @cached_property
    def recordings_by_directory(self) -> dict[PurePosixPath, list[PurePosixPath]]:
        """The audio files that lie directly in each directory, sorted by name."""
        recordings = defaultdict(list)
        for path in sorted(self._paths, key=lambda path: path.name.casefold()):
            if path.suffix.lower() in AUDIO_SUFFIXES:
                recordings[path.parent].append(path)
        return dict(recordings)

    @cached_property
    def _directories_by_key(self) -> dict[_TreeKey, list[PurePosixPath]]:
        directories = defaultdict(list)
        for directory, paths in self.recordings_by_directory.items():
            directories[self._compute_tree_key(paths[0])].append(directory)
        return dict(directories)

    @cached_property
    def _paths_by_upload_name(self) -> dict[str, list[PurePosixPath]]:
        paths = defaultdict(list)
        for path in self._paths:
            paths[normalize_upload_name(path.name)].append(path)
        return dict(paths)

    def find_directories(self, annotation_path: PurePosixPath) -> Sequence[PurePosixPath]:
        """Return the directory of `annotation_path` if it has recordings, or else the parallel ones that do."""
        if annotation_path.parent in self.recordings_by_directory:
            return [annotation_path.parent]
        return self._directories_by_key.get(self._compute_tree_key(annotation_path), ())

    def find_namesakes(self, annotation_path: PurePosixPath) -> Sequence[PurePosixPath]:
        """Return the recordings that `annotation_path` is named after. More than one is an ambiguity."""
        for name in _iterate_recording_names(annotation_path):
            if self._index.find_by_name(name):
                return self._find_in_parallel_tree(name, annotation_path)
        return ()

    def find_listed_file(self, spellings: Sequence[str], annotation_path: PurePosixPath) -> PathMatch:
        """Return the match for the first of `spellings` that has one. An empty spelling means a namesake."""
        ambiguous_match = None
        for index, spelling in enumerate(spellings):
            match = self._find_spelling(spelling, annotation_path)
            if len(match.paths) == 1:
                return match._replace(rank=min(match.rank, 0)) if index else match
            if match.paths and not ambiguous_match:
                ambiguous_match = match
        if ambiguous_match:
            return ambiguous_match
        return PathMatch(self._find_renamed_file(spellings[0], annotation_path), RENAMED_RANK)

    def find_mentioned_files(
        self, text: str, annotation_path: PurePosixPath
    ) -> list[Sequence[PurePosixPath]]:
        """Return the matches for each audio file name in `text`, the content of a file that can't be parsed."""
        names = dict.fromkeys(
            normalize_path(name).name
            for cell in _CELL_SEPARATOR.split(text)
            for name in (cell, *cell.split())
            if f".{name.strip().rpartition('.')[2].lower()}" in AUDIO_SUFFIXES
        )
        return [paths for name in names if (paths := self._find_in_parallel_tree(name, annotation_path))]

    def mentions_stems(self, text: str) -> bool:
        """Return whether most lines of `text` have a cell that is the stem of a recording and not a number."""
        cells = {cell.strip() for cell in _CELL_SEPARATOR.split(text)}
        stem_count = sum(1 for cell in cells if not cell.isdigit() and self._index.find_by_name(cell))
        return stem_count > 0 and 2 * stem_count >= len(text.splitlines())

    def _find_spelling(self, spelling: str, annotation_path: PurePosixPath) -> PathMatch:
        if not spelling:
            return PathMatch(self.find_namesakes(annotation_path))
        if "/" not in spelling and "\\" not in spelling:
            return PathMatch(self._find_in_parallel_tree(normalize_path(spelling).name, annotation_path))
        match = self._index.find_matches(spelling, annotation_path.parent)
        if not match.paths and _decode_url(spelling) != spelling:
            match = self._index.find_matches(_decode_url(spelling), annotation_path.parent)
        if len(match.paths) > 1 and match.rank == 0:  # The listed directories say nothing; the table's may.
            return match._replace(paths=self._find_in_parallel_tree(match.paths[0].name, annotation_path))
        return match

    def _find_renamed_file(self, spelling: str, annotation_path: PurePosixPath) -> Sequence[PurePosixPath]:
        """Return the recordings that were converted to another format, or renamed by Label Studio's upload."""
        path = normalize_path(_decode_url(spelling))
        if path.suffix.lower() not in AUDIO_SUFFIXES or self._index.find_by_name(path.name):
            return ()
        converted_paths = self._find_spelling(str(path.with_suffix("")), annotation_path).paths
        return converted_paths or self._paths_by_upload_name.get(normalize_upload_name(path.name), ())

    def _compute_tree_key(self, path: PurePosixPath) -> _TreeKey:
        return self._shared_names.intersection(get_directory_names(path))

    def _find_in_parallel_tree(self, name: str, annotation_path: PurePosixPath) -> Sequence[PurePosixPath]:
        """Return the recordings called `name` beside `annotation_path`, or else with its tree key."""
        candidates = self._index.find_by_name(name)
        if len(candidates) > 1 and (paths := self._index.find_by_location(annotation_path.parent / name)):
            return paths
        if not candidates or not self._shared_names:
            return candidates
        key = self._compute_tree_key(annotation_path)
        if len(candidates) == 1:
            return candidates if self._is_compatible(candidates[0], annotation_path, key) else ()
        if name not in self._paths_by_name_and_key:
            paths_by_key = defaultdict(list)
            for path in candidates:
                paths_by_key[self._compute_tree_key(path)].append(path)
            self._paths_by_name_and_key[name] = paths_by_key
        return self._paths_by_name_and_key[name].get(key, ())

    def _is_compatible(self, path: PurePosixPath, annotation_path: PurePosixPath, key: _TreeKey) -> bool:
        """Return False if the directories contradict, as for `audio/north/a.wav` and `results/south/a.txt`."""
        recording_key = self._compute_tree_key(path)
        if not key <= recording_key:
            return False
        names = get_directory_names(annotation_path)
        return not any(
            (*names[:length], name) in self._annotation_directories
            for name in recording_key - key
            for length in range(1, len(names))
        )
