"""Large files that the app builds on disk before a browser downloads them.

They are stored in the cache, so an erasure removes them.
"""

import contextlib
import hashlib
import re
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from earmark.core.errors import EarmarkError
from earmark.core.files import write_atomically
from earmark.data.corpus import CorpusStore

_MAX_AGE_S = 24 * 3600
_TOKEN_PATTERN = re.compile(r"[0-9a-f]{8}-[0-9a-f]{32}")


def _get_directory(corpus: CorpusStore) -> Path:
    return corpus.cache_directory / "downloads"


def compute_token_prefix(kind: str) -> str:
    """Return what the token of every download of `kind` starts with."""
    return hashlib.sha256(kind.encode()).hexdigest()[:8]


def build_download[Result](
    corpus: CorpusStore, kind: str, write_content: Callable[[IO[bytes]], Result]
) -> tuple[str, Result]:
    """Call `write_content` on a new file, and return the file's unguessable token with the call's result.

    The previous file of the same `kind` and all expired files are removed first.
    """
    directory = _get_directory(corpus)
    directory.mkdir(parents=True, exist_ok=True)
    prefix = compute_token_prefix(kind)
    for path in directory.iterdir():
        with contextlib.suppress(OSError):
            if path.name.startswith(prefix) or time.time() - path.stat().st_mtime > _MAX_AGE_S:
                path.unlink()
    token = f"{prefix}-{secrets.token_hex(16)}"
    try:
        with write_atomically(directory / token) as file:
            result = write_content(file)
    except FileNotFoundError:
        if directory.exists():
            raise
        raise EarmarkError("The cache was cleared while the file was being built. Try again.") from None
    return token, result


def find_download(corpus: CorpusStore, token: str) -> Path | None:
    """Return the file that `token` names, or None if there is none."""
    path = _get_directory(corpus) / token
    return path if _TOKEN_PATTERN.fullmatch(token) and path.is_file() else None
