"""Background jobs, which outlive the page that started them."""

import logging
import threading
from collections.abc import Callable, Hashable
from enum import StrEnum, auto
from typing import Any, override

from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.progress import EpochMetrics, ProgressCallback
from earmark.data.permissions import act_as, get_current_user


class JobKind(StrEnum):
    """The use case that a job runs."""

    IMPORT = auto()
    TRAIN = auto()
    SEARCH = auto()
    SWEEP = auto()
    SAMPLE_SIZE_CURVE = auto()
    LABELING_QUEUE = auto()
    SUGGESTIONS = auto()
    SUSPECTS = auto()
    SIMILARITY_MAP = auto()
    SCAN = auto()
    NOISE_TEST = auto()
    PROPOSALS = auto()
    FETCH_WEIGHTS = auto()
    BUILD_DOWNLOAD = auto()
    CHECK = auto()
    RESTORE = auto()


class Job[T](ProgressCallback):
    """Runs `work(job)` as the current user in a daemon thread, at once. `work` must not call Streamlit.

    Attributes:
        task: Name of the current step.
        fraction: Progress of that step, in [0, 1].
        partial_results: Intermediate results, appended by work that produces several.
        result: Return value of `work`; None while it runs, and after a failure or a cancellation.
        error: Message of the exception that `work` raised, or "".
    """

    def __init__(self, title: str, work: Callable[[Job[T]], T]) -> None:
        self.title = title
        self.task = "Starting"
        self.fraction = 0.0
        self.learning_curve: list[EpochMetrics] = []
        self.partial_results: list[Any] = []
        self.result: T | None = None
        self.error = ""
        self.cancel_requested = False
        self.early_stop_requested = False
        self._user = get_current_user()
        self._thread = threading.Thread(target=self._run_work, args=(work,), daemon=True)
        self._thread.start()

    def _run_work(self, work: Callable[[Job[T]], T]) -> None:
        try:
            with act_as(self._user):
                self.result = work(self)
        except CancelledError:
            self.cancel_requested = True
        except (EarmarkError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", self.title)
            self.error = f"Something went wrong inside Earmark: {error!r}"

    @property
    def is_running(self) -> bool:
        """Whether `work` has neither returned nor raised."""
        return self._thread.is_alive()

    def wait(self, timeout_s: float | None = None) -> None:
        """Block until the job ends, or for at most `timeout_s` seconds."""
        self._thread.join(timeout_s)

    @override
    def on_progress(self, task: str, completed: float, total: float) -> None:
        self.task = task
        self.fraction = min(1.0, completed / total) if total else 0.0

    @override
    def on_epoch(self, metrics: EpochMetrics) -> None:
        if self.learning_curve and metrics.epoch <= self.learning_curve[-1].epoch:  # A new fit has begun.
            self.learning_curve = []
        self.learning_curve.append(metrics)

    @override
    def is_cancelled(self) -> bool:
        return self.cancel_requested

    @override
    def should_stop_early(self) -> bool:
        return self.early_stop_requested


class JobRegistry:
    """The latest job of each kind on one corpus. Thread-safe, since all sessions share it.

    `key` distinguishes concurrent jobs of one kind, such as the scans of different runs.
    """

    def __init__(self) -> None:
        self._jobs: dict[tuple[JobKind, Hashable], Job[Any]] = {}
        self._lock = threading.RLock()

    def get_job(self, kind: JobKind, key: Hashable = None) -> Job[Any] | None:
        """Return the latest job, running or finished, or None."""
        return self._jobs.get((kind, key))

    def is_running(self, kind: JobKind, key: Hashable = None) -> bool:
        """Return whether the latest job is running."""
        job = self.get_job(kind, key)
        return job is not None and job.is_running

    def list_running_jobs(self) -> list[Job[Any]]:
        """Return the running jobs of all kinds."""
        with self._lock:
            return [job for job in self._jobs.values() if job.is_running]

    def start_job[T](
        self, kind: JobKind, title: str, work: Callable[[Job[T]], T], key: Hashable = None
    ) -> Job[T]:
        """Start `work` and return its job. If the latest job is still running, return that one instead."""
        with self._lock:
            if not self.is_running(kind, key):
                self._jobs[kind, key] = Job(title, work)
            return self._jobs[kind, key]

    def remove_job(self, kind: JobKind, key: Hashable = None) -> None:
        """Discard the latest job and its result, without cancelling it."""
        with self._lock:
            self._jobs.pop((kind, key), None)

    def clear(self) -> None:
        """Discard all jobs and their results, without cancelling them."""
        with self._lock:
            self._jobs.clear()
