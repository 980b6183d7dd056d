"""Batching of concurrent predictions. Most of the cost of one short clip is that of the call."""

import asyncio
from collections import deque
from typing import NamedTuple

from earmark.core.inference.model import Answer
from earmark.services.request_audio import predict_batch
from earmark.services.worker_pool import WorkerPool

_MAX_BATCH_SIZE = 16
_MAX_BATCH_BYTES = 2_000_000  # A long file would delay the short ones of its batch.


class _Request(NamedTuple):
    data: bytes
    future: asyncio.Future[Answer]


class PredictionQueue:
    """Gives a free worker all waiting files at once. No file waits for a batch to fill."""

    def __init__(self, pool: WorkerPool, max_duration_s: float) -> None:
        self._pool = pool
        self._max_duration_s = max_duration_s
        self._requests: deque[_Request] = deque()
        self._consumers: set[asyncio.Task[None]] = set()

    def require_capacity(self) -> None:
        """Raise `PoolUnavailableError` if a further file would be refused."""
        self._pool.require_capacity(waiting_count=len(self._requests))

    async def predict_audio(self, data: bytes) -> Answer:
        """Return the prediction for the contents of a file, or raise `EarmarkError` or `WorkerError`."""
        self.require_capacity()
        request = _Request(data, asyncio.get_running_loop().create_future())
        self._requests.append(request)
        self._consumers = {task for task in self._consumers if not task.done()}
        if len(self._consumers) < self._pool.worker_count:
            self._consumers.add(asyncio.create_task(self._consume_requests()))
        return await request.future

    def _take_batch(self) -> list[_Request]:
        batch = [self._requests.popleft()]
        byte_count = len(batch[0].data)
        while self._requests and len(batch) < _MAX_BATCH_SIZE:
            byte_count += len(self._requests[0].data)
            if byte_count > _MAX_BATCH_BYTES:
                break
            batch.append(self._requests.popleft())
        return batch

    async def _consume_requests(self) -> None:
        while self._requests:
            batch = self._take_batch()
            for request, result in zip(batch, await self._run_batch(batch), strict=True):
                if request.future.cancelled():
                    continue
                if isinstance(result, Exception):
                    request.future.set_exception(result)
                else:
                    request.future.set_result(result)

    async def _run_batch(self, batch: list[_Request]) -> list[Answer | Exception]:
        files = [request.data for request in batch]
        try:
            return list(await self._pool.run_task(predict_batch, files, self._max_duration_s))
        except Exception as error:
            if len(batch) == 1:
                return [error]
            # One client's file must not fail the others.
            return [*await self._run_batch([request]) for request in batch]
