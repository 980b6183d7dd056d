"""The corpora that a server can open."""

import re
from functools import cache
from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.data.backup import is_corpus_empty
from earmark.data.corpus import DATABASE_NAME, CorpusStore, get_corpora_directory, get_default_directory
from earmark.data.permissions import get_current_user
from earmark.server.config import ServerConfig


def list_corpora(config: ServerConfig) -> dict[str, Path]:
    """Return the directory of each corpus that the current user may open, by name, the configured one first."""
    config = config.with_user(get_current_user())
    initial_directory = (config.corpus_directory or get_default_directory()).expanduser().resolve()
    directories = {initial_directory.name or "corpus": initial_directory}
    if not config.offers_other_corpora:
        return directories
    for database_path in sorted(get_corpora_directory().resolve().glob(f"*/{DATABASE_NAME}")):
        directory = database_path.parent
        if directory != initial_directory:
            is_name_in_use = directory.name in directories
            name = f"{directory.name} (in the data folder)" if is_name_in_use else directory.name
            directories[name] = directory
    return directories


def get_new_corpus_directory(config: ServerConfig, name: str) -> Path:
    """Return the directory for a new corpus called `name`, which must be valid and unused."""
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise EarmarkError("Name the corpus with up to 60 letters, digits, spaces and hyphens.")
    if name.casefold() in map(str.casefold, list_corpora(config)):
        raise EarmarkError(f"There is already a corpus called {name}.")
    return get_corpora_directory() / name


def find_empty_corpus(config: ServerConfig, name: str) -> Path | None:
    """Return the directory of the corpus called `name`, in any letter case, if it holds no clips."""
    for existing_name, directory in list_corpora(config).items():
        if existing_name.casefold() == name.casefold() and is_corpus_empty(get_shared_corpus(directory)):
            return directory
    return None


def find_corpus(config: ServerConfig, name: str) -> CorpusStore | None:
    """Return the corpus called `name`, or None if the server does not offer it."""
    directory = list_corpora(config).get(name)
    return get_shared_corpus(directory) if directory else None


@cache
def get_shared_corpus(directory: Path) -> CorpusStore:
    """Return the one store of `directory`, so that all sessions share its lock and its cache."""
    return CorpusStore(directory)
