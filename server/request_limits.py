"""Limits on the rate and the size of requests."""

import math
import time
from collections import OrderedDict, deque

from starlette.requests import ClientDisconnect, HTTPConnection, Request

_WINDOW_S = 60


class RateLimiter:
    """Allows each key `max_count` events in any minute. Use it from the event loop only."""

    def __init__(self, max_count: int) -> None:
        self._max_count = max_count
        self._times_by_key: OrderedDict[str, deque[float]] = OrderedDict()  # By the time of the last event.

    def get_delay_s(self, key: str) -> int:
        """Return the seconds until `key` may have another event, or 0."""
        times = self._times_by_key.get(key, deque())
        if len(times) < self._max_count:
            return 0
        return max(0, math.ceil(times[0] + _WINDOW_S - time.monotonic()))

    def record_event(self, key: str) -> None:
        """Count one event of `key`, and forget the keys without a recent one."""
        now = time.monotonic()
        self._times_by_key.setdefault(key, deque(maxlen=self._max_count)).append(now)
        self._times_by_key.move_to_end(key)
        while next(iter(self._times_by_key.values()))[-1] < now - _WINDOW_S:
            self._times_by_key.popitem(last=False)


def get_client_address(connection: HTTPConnection) -> str:
    """Return the peer's IP address. Uvicorn takes it from `X-Forwarded-For` if the peer is on loopback."""
    return connection.client.host if connection.client else ""


async def read_limited_body(request: Request, max_bytes: int) -> bytes | None:
    """Return the body, or None if it is incomplete or as soon as it exceeds `max_bytes`."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                return None
    except ClientDisconnect:
        return None
    return bytes(body)
