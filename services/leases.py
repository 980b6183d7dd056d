"""Leases on the clips and recordings that people have open, so that nobody else is handed them.

They are held in the server's memory under the person's name, so they survive a reload and cost no write. After a
restart, each window claims what it has open again.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from pathlib import Path

LEASE_DURATION_S = 120


class LeaseTable[Key: Hashable]:
    """The keys that each person holds. Thread-safe. `clock` returns seconds."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._leases: dict[str, tuple[float, list[Key]]] = {}  # The expiry time and the keys, by holder.
        self._lock = threading.Lock()

    def acquire_leases(
        self, holder: str, candidates: Iterable[Key], count: int
    ) -> tuple[list[Key], set[Key]]:
        """Replace the leases of `holder` by the first `count` of `candidates` that nobody else holds.

        Returns:
            Those keys, and the keys that others hold.
        """
        with self._lock:
            now_s = self._clock()
            self._leases = {name: lease for name, lease in self._leases.items() if lease[0] > now_s}
            taken_keys = {*keys for name, (_, keys) in self._leases.items() if name != holder}
            keys = list(islice((key for key in candidates if key not in taken_keys), count))
            self._leases[holder] = (now_s + LEASE_DURATION_S, keys)
            return keys, taken_keys


_clip_leases: dict[Path, LeaseTable[int]] = {}
_recording_leases: dict[Path, LeaseTable[str]] = {}


def get_clip_leases(corpus_directory: Path) -> LeaseTable[int]:
    """Return the leases on clip IDs of one corpus."""
    return _clip_leases.setdefault(corpus_directory, LeaseTable())


def get_recording_leases(corpus_directory: Path) -> LeaseTable[str]:
    """Return the leases on recording hashes of one corpus."""
    return _recording_leases.setdefault(corpus_directory, LeaseTable())
