"""The pool's failures. A number stands in for the model, so that built-in functions can be tasks."""

import asyncio
import operator
import os
import time
from unittest.mock import Mock

import pytest

from earmark.services.prediction_queue import PredictionQueue
from earmark.services.worker_pool import PoolUnavailableError, WorkerError, WorkerPool

NUMBER = 77  # As an argument of `time.sleep`, it outlasts each test.


def run_with_pool(function, timeout_s=60):
    async def run_function():
        pool = WorkerPool(NUMBER, worker_count=1, max_task_count=2, timeout_s=timeout_s, is_background=False)
        try:
            await function(pool)
        finally:
            pool.close()

    asyncio.run(run_function())


def test_pool_recovers_from_exception_crash_and_cancellation():
    async def check_pool(pool):
        with pytest.raises(WorkerError, match="failed on this sound"):
            await pool.run_task(operator.truediv, 0)
        with pytest.raises(WorkerError, match="terminated"):
            await pool.run_task(os._exit)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.run_task(time.sleep), 0.2)
        assert await pool.run_task(operator.add, 1) == NUMBER + 1

    run_with_pool(check_pool)


def test_pool_ends_task_at_timeout():
    async def check_pool(pool):
        with pytest.raises(WorkerError, match=r"limit of 0\.01 s"):
            await pool.run_task(time.sleep)

    run_with_pool(check_pool, timeout_s=0.01)


def test_pool_refuses_tasks_when_full_or_closed():
    async def check_pool(pool):
        tasks = [asyncio.create_task(pool.run_task(time.sleep)) for _ in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(PoolUnavailableError, match="limit of 2"):
            await pool.run_task(time.sleep)
        pool.close()
        for task in tasks:
            with pytest.raises(PoolUnavailableError, match="stopping"):
                await task

    run_with_pool(check_pool)


def test_prediction_queue_confines_failure_to_its_file():
    batches = []

    async def run_task(_function, files, _max_duration_s):
        batches.append(files)
        if b"bad" in files:
            raise WorkerError
        return [data.upper() for data in files]

    async def predict_files():
        queue = PredictionQueue(Mock(worker_count=1, run_task=run_task), 1)
        return await asyncio.gather(*map(queue.predict_audio, [b"a", b"bad", b"c"]), return_exceptions=True)

    first, second, third = asyncio.run(predict_files())

    assert batches[0] == [b"a", b"bad", b"c"]
    assert (first, third) == (b"A", b"C")
    assert isinstance(second, WorkerError)
