"""A joblib backend of forked workers, which start with every module and weight already loaded.

joblib's own process backends either start fresh interpreters or return no result until the last is ready.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, override

import joblib


class ForkBackend(joblib.ParallelBackendBase):
    """Runs tasks in forked processes. This is safe only on Linux, in a process with one thread."""

    supports_retrieve_callback = True

    def __init__(self, initializer: Callable[[], None]) -> None:
        super().__init__(nesting_level=0)
        self._initializer = initializer

    @override
    def effective_n_jobs(self, n_jobs: int) -> int:
        return int(joblib.cpu_count())

    @override
    def start_call(self) -> None:
        self._pool = ProcessPoolExecutor(
            max_workers=joblib.cpu_count(),
            mp_context=multiprocessing.get_context("fork"),
            initializer=self._initializer,
        )

    @override
    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = self._pool.submit(func)
        future.add_done_callback(callback)
        return future

    @override
    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    @override
    def stop_call(self) -> None:
        self._pool.shutdown(cancel_futures=True)
