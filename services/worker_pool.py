"""Long-lived processes that each hold a model, for an asyncio server.

Unlike an executor's, a worker can be killed in mid-task and is replaced alone, and it uses no named semaphore or
file.
"""

import asyncio
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from earmark.core.errors import EarmarkError
from earmark.core.parallel import initialize_child_worker, limit_blas_threads
lazy from earmark.core.inference.model import AnyModel

_BACKGROUND_NICENESS = 10


class WorkerError(Exception):
    """A task failed for a reason other than its input. The message is safe to show to a client."""


class PoolUnavailableError(WorkerError):
    """The pool is full or closed, so the task was not completed."""


def _serve_tasks(connection: Connection, is_background: bool) -> None:
    """Receive the model, then answer each (function, arguments) with its result or its exception."""
    initialize_child_worker()
    if is_background and hasattr(os, "nice"):
        os.nice(_BACKGROUND_NICENESS)
    try:
        model = connection.recv()
        while True:
            connection.send(_run_task(model, *connection.recv()))
    except EOFError, OSError:  # The parent has exited.
        return


def _run_task(model: AnyModel, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        with limit_blas_threads():
            return function(model, *arguments)
    except EarmarkError as error:
        return error
    except MemoryError:
        return WorkerError("The server does not have enough memory for this sound.")
    except Exception:
        traceback.print_exc()
        return WorkerError("The model failed on this sound. The server's terminal has the details.")


def _block_interrupts() -> None:
    """Keep Ctrl+C from this thread, and so from the processes that it starts, even during their imports."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


class _Worker:
    """One process, started on demand. `run_task` blocks, and one thread calls it at a time.

    Attributes:
        is_cancelled: Set by `kill_process`, so that it also ends a task whose thread has yet to start a process.
    """

    def __init__(self, model: AnyModel, is_background: bool) -> None:
        self._model = model
        self._is_background = is_background
        self._process: BaseProcess | None = None
        self.is_cancelled = False

    def _start_process(self) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would inherit the server's sockets and locks.
        self._connection, child_connection = context.Pipe()
        process = context.Process(
            target=_serve_tasks, args=(child_connection, self._is_background), daemon=True
        )
        with child_connection:
            _block_interrupts()
            process.start()
        self._process = process
        if self.is_cancelled:
            self.kill_process()
        self._connection.send(self._model)

    def run_task(self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float) -> Any:
        """Return the task's result, or its exception."""
        process = self._process
        try:
            if process is None or not process.is_alive():
                self._start_process()
            self._connection.send((function, arguments))
            if self._connection.poll(timeout_s):
                return self._connection.recv()
            message = f"The model did not finish within the limit of {timeout_s:g} s."
        except EOFError, OSError:
            message = "A worker process was terminated, perhaps for lack of memory. Try again."
        self.kill_process()
        return WorkerError(message)

    def kill_process(self) -> None:
        """End any current task with a `WorkerError`. The next task starts a new process."""
        self.is_cancelled = True
        if process := self._process:
            self._process = None
            process.kill()


class WorkerPool:
    """Runs `function(model, *arguments)` in worker processes, in order of arrival. Use it from one event loop.

    Args:
        max_task_count: The number of tasks that may be running or waiting.
        timeout_s: The longest that a task may run.
        is_background: The workers yield the CPU to other processes.
    """

    def __init__(
        self,
        model: AnyModel,
        *,
        worker_count: int,
        max_task_count: int,
        timeout_s: float,
        is_background: bool,
    ) -> None:
        self.worker_count = worker_count
        self._max_task_count = max_task_count
        self._timeout_s = timeout_s
        self._task_count = 0
        self._is_closed = False
        self._workers = [_Worker(model, is_background) for _ in range(worker_count)]
        self._idle_workers = list(self._workers)  # A stack, so that only concurrent tasks start a process.
        self._idle_semaphore = asyncio.Semaphore(worker_count)
        self._threads = ThreadPoolExecutor(worker_count)

    def _require_open(self) -> None:
        if self._is_closed:
            raise PoolUnavailableError("The server is stopping.")

    def require_capacity(self, waiting_count: int = 0) -> None:
        """Raise `PoolUnavailableError` if a task would be refused after `waiting_count` further ones."""
        self._require_open()
        if self._task_count + waiting_count >= self._max_task_count:
            raise PoolUnavailableError(
                f"The server is at its limit of {self._max_task_count} such requests at once. Try again shortly."
            )

    async def run_task[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return the result, or raise `EarmarkError` or `WorkerError`. Cancellation kills the task's process."""
        self.require_capacity()
        self._task_count += 1
        try:
            async with self._idle_semaphore:
                self._require_open()
                result: Result | Exception = await self._run_in_idle_worker(function, arguments)
        finally:
            self._task_count -= 1
        if isinstance(result, Exception):
            self._require_open()
            raise result
        return result

    async def _run_in_idle_worker(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        worker = self._idle_workers.pop()
        worker.is_cancelled = False
        loop = asyncio.get_running_loop()
        future = loop.run_in_executor(self._threads, worker.run_task, function, arguments, self._timeout_s)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            worker.kill_process()
            await future  # The worker is busy until its thread returns.
            raise
        finally:
            self._idle_workers.append(worker)

    def close(self) -> None:
        """Kill the processes. Running and waiting tasks raise `PoolUnavailableError`."""
        self._is_closed = True
        for worker in self._workers:
            worker.kill_process()
        self._threads.shutdown(wait=False)
