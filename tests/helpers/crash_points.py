"""Deterministic crash injection.

A copy of a directory, taken just before a file-system call or around a database statement, is the state that a
SIGKILL at that point leaves: written bytes are present, buffered ones are absent, and no lock is held.
"""

import hashlib
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from unittest import mock

from earmark.data.connection import connect_database

_FILE_EVENTS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir"}
_active_callbacks = []


def _notify_callback():
    if _active_callbacks and threading.current_thread() is threading.main_thread():
        callback = _active_callbacks.pop()  # The copy must not trigger itself.
        try:
            callback()
        finally:
            _active_callbacks.append(callback)


def _handle_audit_event(event, arguments):
    if not _active_callbacks:
        return
    if event in _FILE_EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        _notify_callback()


sys.addaudithook(_handle_audit_event)


class _ObservedConnection:
    def __init__(self, connection):
        self._connection = connection

    def __getattr__(self, name):
        _notify_callback()
        return getattr(self._connection, name)


@contextmanager
def _connect_observed_database(path):
    with connect_database(path) as connection:
        yield _ObservedConnection(connection)
        _notify_callback()
    _notify_callback()


def _hash_tree(directory):
    digest = hashlib.sha256()
    for path in sorted(directory.rglob("*")):
        if path.is_file() and path.name not in (".lock", ".revision"):
            digest.update(bytes(path) + path.read_bytes())
    return digest.digest()


def collect_crash_states(directory, operation, output_directory):
    """Run `operation`, and return a copy of each distinct state that `directory` passes through."""
    states = {}

    def copy_state():
        key = _hash_tree(directory)
        if key not in states:
            states[key] = shutil.copytree(directory, output_directory / str(len(states)))

    with mock.patch("earmark.data.corpus.connect_database", _connect_observed_database):
        _active_callbacks.append(copy_state)
        try:
            operation()
        finally:
            _active_callbacks.clear()
    return list(states.values())
