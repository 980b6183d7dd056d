"""Lookup of files by the paths that tables give for them."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from earmark.core.audio.decoding import AUDIO_SUFFIXES
from earmark.data.formats.sources import normalize_path

EXACT_RANK = math.inf
_FOREIGN_PREFIX = re.compile(r"\s*([/\\~]|\.\.[/\\]|[a-z][a-z0-9+.-]*:[/\\])", re.IGNORECASE)


class PathMatch(NamedTuple):
    """The files that a query matches equally well.

    Attributes:
        rank: `EXACT_RANK` if all directories of the query match; otherwise the number that do.
    """

    paths: Sequence[PurePosixPath] = ()
    rank: float = EXACT_RANK


@dataclass
class _SuffixNode:
    """A node of a trie of reversed directory names. `complete_paths` have no further directories."""

    paths: list[PurePosixPath] = field(default_factory=list)
    complete_paths: list[PurePosixPath] = field(default_factory=list)
    children: dict[str, _SuffixNode] = field(default_factory=dict)


def is_foreign_path(text: str) -> bool:
    """Return whether `text` is an absolute path or a URL, or leads out of its directory."""
    return bool(_FOREIGN_PREFIX.match(text))


def get_directory_names(path: PurePosixPath) -> tuple[str, ...]:
    """Return the case-folded directory names of `path`, outermost first."""
    return tuple(map(str.casefold, path.parts[:-1]))


def _build_trie(paths: Iterable[PurePosixPath]) -> _SuffixNode:
    root = _SuffixNode()
    for path in paths:
        node = root
        node.paths.append(path)
        for name in reversed(get_directory_names(path)):
            node = node.children.setdefault(name, _SuffixNode())
            node.paths.append(path)
        node.complete_paths.append(path)
    return root


class PathIndex:
    """Looks up paths by case-insensitive name, and audio files also by stem. It never accesses the file system.

    The time of a lookup is independent of the number of files that share a name.
    """

    def __init__(self, paths: Iterable[PurePosixPath]) -> None:
        self._paths = dict.fromkeys(paths)  # An ordered set.
        self._paths_by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self._tries_by_name: dict[str, _SuffixNode] = {}
        for path in self._paths:
            name = path.name.casefold()
            self._paths_by_name[name].append(path)
            stem, suffix = posixpath.splitext(name)
            if suffix in AUDIO_SUFFIXES:
                self._paths_by_name[stem].append(path)

    @cached_property
    def directory_names(self) -> frozenset[str]:
        """The case-folded names of all directories."""
        return frozenset([*get_directory_names(path) for path in self._paths])

    def find_by_name(self, name: str) -> Sequence[PurePosixPath]:
        """Return the paths that have `name`, in any directory."""
        return self._paths_by_name.get(name.casefold(), ())

    def find_by_location(self, path: PurePosixPath) -> Sequence[PurePosixPath]:
        """Return the paths that have the name and all the directories of `path`."""
        if path in self._paths:
            return [path]
        names = get_directory_names(path)
        nodes = self._walk_trie(path.name, names)
        return nodes[-1].complete_paths if len(nodes) > len(names) else ()

    def find_matches(self, query: str, base_directory: PurePosixPath) -> PathMatch:
        """Return the path `base_directory / query`, or else those with the longest common suffix."""
        query_path = normalize_path(query)
        candidates = self.find_by_name(query_path.name)
        if not candidates or (len(candidates) == 1 and len(query_path.parts) == 1):
            return PathMatch(candidates)
        if paths := self.find_by_location(PurePosixPath(posixpath.normpath(base_directory / query_path))):
            return PathMatch(paths)
        names = get_directory_names(query_path)
        nodes = self._walk_trie(query_path.name, names)
        depth = len(nodes) - 1
        node = nodes[depth]
        if depth == len(names):
            return PathMatch(node.complete_paths if depth and node.complete_paths else node.paths)
        # A directory can have another name on another machine, but dogs/1.wav is never cats/1.wav.
        unmatched_name = names[-depth - 1]
        is_renamed = is_foreign_path(query) and (
            unmatched_name not in self.directory_names
            or (len(node.paths) == 1 and unmatched_name in get_directory_names(node.paths[0]))
        )
        if is_renamed and not node.complete_paths:
            return PathMatch(node.paths, depth)
        rank = max((index for index in range(len(nodes)) if nodes[index].complete_paths), default=0)
        return PathMatch(nodes[rank].complete_paths, rank)

    def _walk_trie(self, file_name: str, directory_names: Sequence[str]) -> list[_SuffixNode]:
        """Return the root for `file_name`, and a node for each trailing directory name that matches."""
        key = file_name.casefold()
        if key not in self._tries_by_name:
            self._tries_by_name[key] = _build_trie(self.find_by_name(key))
        nodes = [self._tries_by_name[key]]
        for name in reversed(directory_names):
            if name not in nodes[-1].children:
                break
            nodes.append(nodes[-1].children[name])
        return nodes
