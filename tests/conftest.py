import gc
import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from types import LazyImportType

import pytest
from helpers.corpus_cache import enable_corpus_cache
from helpers.factories import SHARED_DIRECTORY, import_demo_clips, import_tone_clips, require_dependency
from threadpoolctl import threadpool_limits
lazy from helpers.browser import find_chromium

from earmark.data.corpus import CorpusStore

_MAIN_MODULE = sys.modules["__main__"]


def pytest_configure(config):
    gc.set_threshold(100_000)  # As in the command: imports allocate many objects and little garbage.
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    cleanup.enter_context(enable_corpus_cache())


class LazyImportModule(pytest.Module):
    """Hides a test module's lazy imports from the search for fixtures, which would resolve each in every worker."""

    def collect(self):
        namespace = vars(self.obj)
        eager_names = [name for name, value in namespace.items() if not isinstance(value, LazyImportType)]
        namespace["__dir__"] = lambda: eager_names
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return LazyImportModule.from_parent(parent, path=module_path)


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full garbage collection would traverse all modules and test items.


@pytest.fixture(scope="session", autouse=True)
def prevent_forking():
    """Keep a second thread alive, so that `parallel_map` selects the backends that it does in the app.

    Forking is unsafe here: pytest-xdist and PyTorch start threads that `threading.active_count` omits.
    Commands in a subprocess cover the fork backend.
    """
    is_finished = threading.Event()
    threading.Thread(target=is_finished.wait, daemon=True).start()
    yield
    is_finished.set()


@pytest.fixture(scope="session", autouse=True)
def limit_blas_threads():
    """Idle BLAS threads spin, which slows the other test workers several times over."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def restore_main_module():
    """AppTest leaves its script as `__main__`, which a spawned process would then run."""
    yield
    sys.modules["__main__"] = _MAIN_MODULE


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data home"))
    for name in [name for name in os.environ if name.startswith("EARMARK_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared():
    require_dependency(SHARED_DIRECTORY.is_dir(), "../shared is not here")
    return SHARED_DIRECTORY


@pytest.fixture
def needs_chromium():
    require_dependency(find_chromium(), "Chromium is not installed")


@pytest.fixture
def corpus(tmp_path):
    return CorpusStore(tmp_path / "corpus")


@pytest.fixture
def demo(tmp_path):
    return import_demo_clips(CorpusStore(tmp_path / "demo"))


@pytest.fixture
def tone_corpus(corpus):
    """Three easy labels from five speakers, split by speaker."""
    return import_tone_clips(corpus)


@pytest.fixture
def earmark(tmp_path):
    """A function that runs the CLI in a subprocess and returns its JSON, or its message if it `fails`."""

    def run_command(*arguments, corpus=None, fails=False, text=False):
        directory = corpus.directory if corpus else tmp_path / "corpus"
        command = [sys.executable, "-m", "earmark", *map(str, arguments), "--corpus", str(directory)]
        if not text:
            command.append("--json")
        process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert "Traceback" not in process.stderr, process.stderr
        assert bool(process.returncode) == fails, process.stderr
        if fails:
            return process.stderr + process.stdout
        return process.stdout if text else json.loads(process.stdout)

    return run_command
