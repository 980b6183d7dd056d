"""An ordered parallel map over the local cores or a Dask cluster, through joblib."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import chain, islice, starmap
from typing import Any, Literal
lazy import multiprocessing

import numpy as np
lazy import joblib
lazy from threadpoolctl import ThreadpoolController

from earmark.core.errors import EarmarkError
lazy from earmark.core.fork_backend import ForkBackend

# Estimated CPU seconds from which each kind of worker process repays its start-up time.
_MIN_FORK_CPU_S = 0.15
_MIN_LOKY_CPU_S = 3
_on_cluster = ContextVar("on_cluster", default=False)


@contextmanager
def use_dask_cluster(address: str | None) -> Iterator[None]:
    """Send the parallel work of the block to the Dask scheduler at `address`, if one is given."""
    if not address:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise EarmarkError(
            'Dask is not installed. In Earmark\'s directory, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=10)
    except OSError, ValueError:
        raise EarmarkError(f"No Dask scheduler responds at {address}. Check the address.") from None
    token = _on_cluster.set(True)
    try:
        with client, joblib.parallel_config(backend="dask"):
            yield
    finally:
        _on_cluster.reset(token)


def is_on_cluster() -> bool:
    """Return whether the caller is inside `use_dask_cluster`, whose workers can't read local files."""
    return _on_cluster.get()


@lru_cache(maxsize=1)
def _find_thread_pools(_module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries, which takes milliseconds. Only the import of a module can add one."""
    return ThreadpoolController()


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context in which the BLAS and OpenMP libraries that are loaded use one thread."""
    limiter: AbstractContextManager[Any] = _find_thread_pools(len(sys.modules)).limit(limits=1)
    return limiter


def select_backend(
    estimated_cpu_s: float, thread_count: int, platform: str
) -> Literal["fork", "loky", "threading"]:
    """Return the local backend for a job of `estimated_cpu_s`, in a process with `thread_count` threads.

    Threads contend for the GIL on small arrays, so processes are used once they are worth starting.
    """
    if estimated_cpu_s > _MIN_FORK_CPU_S and platform == "linux" and thread_count == 1:
        return "fork"
    return "loky" if estimated_cpu_s > _MIN_LOKY_CPU_S else "threading"


def _raise_mmap_threshold() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of mapping new pages for each."""
    np.empty(30 << 20, np.uint8)


def _initialize_worker() -> None:
    """Prepare a worker process: ignore interrupts, and tune the collector and the allocator."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the parent reports an interrupt.
    gc.freeze()  # Otherwise each collection would copy the pages shared with the parent.
    _raise_mmap_threshold()


def initialize_child_worker() -> None:
    """Prepare a worker that `multiprocessing` started, and make it exit with its parent, even a killed one."""
    parent = multiprocessing.parent_process()
    assert parent

    def exit_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    _initialize_worker()


def _get_backend_options(estimated_cpu_s: float) -> dict[str, Any]:
    if is_on_cluster():
        return {}
    match select_backend(estimated_cpu_s, threading.active_count(), sys.platform):
        case "fork":
            return {"backend": ForkBackend(initialize_child_worker)}
        case "loky":
            return {"backend": "loky", "max_nbytes": None, "initializer": _initialize_worker}
        case "threading":
            return {"backend": "threading"}


def parallel_map[Result](
    function: Callable[..., Result],
    tasks: Iterable[tuple[Any, ...]],
    *,
    estimated_cpu_s: float = 0,
    prefetch_count: int = 3,
    requires_threads: bool = False,
) -> Iterator[Result]:
    """Yield `function(*task)` for each task, in order.

    Args:
        estimated_cpu_s: Estimated CPU time of all tasks, which selects the backend.
        prefetch_count: Tasks to dispatch ahead for each worker. A generator of tasks is never held whole.
        requires_threads: The tasks share objects with the caller, so they never go to a process or a cluster.
    """
    _raise_mmap_threshold()
    remaining_tasks = iter(tasks)
    first_tasks = list(islice(remaining_tasks, 2))
    if len(first_tasks) < 2 and not is_on_cluster():  # Loading joblib takes longer than a small task.
        with limit_blas_threads():
            results = list(starmap(function, first_tasks))
        yield from results
        return
    tasks = chain(iter(first_tasks), remaining_tasks)
    del first_tasks  # The iterator releases the tasks once they are dispatched.
    calls = (joblib.delayed(function)(*task) for task in tasks)
    options = {
        "n_jobs": -1,
        "batch_size": 1,
        "pre_dispatch": f"{prefetch_count}*n_jobs",
    } | ({"backend": "threading"} if requires_threads else _get_backend_options(estimated_cpu_s))
    # Each worker already has a core, and joblib warns when a generator is closed early.
    with limit_blas_threads(), warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            yield from joblib.Parallel(return_as="generator", **options)(calls)
        except BrokenExecutor:
            raise EarmarkError(
                "A worker process was terminated, perhaps for lack of memory. Try again."
            ) from None
