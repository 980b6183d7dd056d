"""Connections to a DuckDB file, at any path.

DuckDB takes a "?" in a path for the start of a URL's query, and inserts the suffix of its write-ahead log before
it: the log of `/a?b/corpus.duckdb` is `/a.wal?b/corpus.duckdb`. It resolves symbolic links first, and needs the
log even for a checkpoint, so that directory is created for the duration of a connection.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from earmark.core.errors import EarmarkError
from earmark.data.sql import Database

_DATABASE_CONFIG: frozendict[str, Any] = frozendict(
    autoinstall_known_extensions=False,
    autoload_known_extensions=False,
    storage_compatibility_version="v1.5.0",
    threads=1,
    async_threads=0,  # An instance outlives its connections, and forking requires a process without threads.
    temp_directory="",
    force_compression="uncompressed",  # Compression saves a fifth of the size, for six times the checkpoint time.
)
# Starting an in-memory instance takes ten times as long as attaching a file to it, so instances are reused.
_idle_instances: list[Database] = []
_instance_by_attached_path: dict[Path, Database] = {}
_paths_with_log_directory: set[Path] = set()


def _has_displaced_log(path: Path) -> bool:
    return "?" in str(path)


@contextmanager
def _provide_log_directory(path: Path) -> Iterator[None]:
    """Create the directory of a displaced log, and remove it once the outermost connection has emptied it."""
    if not _has_displaced_log(path) or path in _paths_with_log_directory:
        yield
        return
    if path.with_name(f"{path.name}.wal").exists():
        raise EarmarkError(
            f"{path.parent} holds changes from an interrupted command, which can't be recovered while its path "
            "contains “?”. Move it to a path without “?”, run `earmark check`, and move it back."
        )
    log_path = Path(str(path).replace("?", ".wal?", 1))
    with suppress(OSError):  # Reading needs no log, and a failed commit names the directory.
        log_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _paths_with_log_directory.add(path)
    try:
        yield
    finally:
        _paths_with_log_directory.remove(path)
        with suppress(OSError):
            for directory in filter(_has_displaced_log, log_path.parents):
                directory.rmdir()


@contextmanager
def _attach_file(path: Path) -> Iterator[Database]:
    """Yield an instance that has `path` attached as `corpus`, until the outermost block for that path ends."""
    if path in _instance_by_attached_path:
        yield _instance_by_attached_path[path]
        return
    try:
        instance = _idle_instances.pop()
    except IndexError:
        instance = duckdb.connect(config=dict(_DATABASE_CONFIG))
    with ExitStack() as cleanup:
        cleanup.callback(instance.close)  # After an error, the instance may be unusable.
        quoted_path = str(path).replace("'", "''")
        instance.execute(f"ATTACH '{quoted_path}' AS corpus")
        _instance_by_attached_path[path] = instance
        try:
            yield instance
        finally:
            del _instance_by_attached_path[path]
        with suppress(duckdb.Error):  # If the checkpoint fails, the log still holds every commit.
            instance.execute("DETACH corpus")
            cleanup.pop_all()
            _idle_instances.append(instance)


@contextmanager
def connect_database(path: Path) -> Iterator[Database]:
    """Connect to the file at the resolved `path`. The caller must hold the corpus lock."""
    with _provide_log_directory(path), _attach_file(path) as instance, instance.cursor() as db:
        db.execute("USE corpus")
        yield db


def commit_durably(db: Database, path: Path) -> None:
    """Commit the transaction of `db`, which is connected to `path`, to files within the corpus directory."""
    db.commit()
    if _has_displaced_log(path):
        db.execute("CHECKPOINT")
