"""Progress reporting and cancellation of long-running work."""

from dataclasses import dataclass
from typing import override

from earmark.core.errors import CancelledError


@dataclass(frozen=True)
class EpochMetrics:
    """One point of a learning curve. The validation metrics are None without validation clips."""

    epoch: int
    error: float
    accuracy: float
    validation_error: float | None = None
    validation_accuracy: float | None = None


class ProgressCallback:
    """Receives progress, and can request cancellation. The base class ignores progress and never cancels."""

    def on_progress(self, task: str, completed: float, total: float) -> None:
        """Receive the name of the current task, and how much of `total` is `completed`."""

    def on_epoch(self, metrics: EpochMetrics) -> None:
        """Receive the next point of the learning curve."""

    def is_cancelled(self) -> bool:
        """Return whether the work should be abandoned."""
        return False

    def should_stop_early(self) -> bool:
        """Return whether iterative work should finish now and keep its current result."""
        return False

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if cancellation was requested."""
        if self.is_cancelled():
            raise CancelledError

    def report_progress(self, task: str, completed: float = 0, total: float = 1) -> None:
        """Raise `CancelledError` if cancellation was requested, and call `on_progress` otherwise."""
        self.raise_if_cancelled()
        self.on_progress(task, completed, total)


class CancelOnlyCallback(ProgressCallback):
    """Forwards only cancellation, for nested work whose progress would be misleading."""

    def __init__(self, delegate: ProgressCallback) -> None:
        self.delegate = delegate

    @override
    def is_cancelled(self) -> bool:
        return self.delegate.is_cancelled()


class ForwardingCallback(ProgressCallback):
    """Forwards every call to `delegate`. Subclasses override the calls that they intercept."""

    def __init__(self, delegate: ProgressCallback) -> None:
        self.delegate = delegate

    @override
    def on_progress(self, task: str, completed: float, total: float) -> None:
        self.delegate.on_progress(task, completed, total)

    @override
    def on_epoch(self, metrics: EpochMetrics) -> None:
        self.delegate.on_epoch(metrics)

    @override
    def is_cancelled(self) -> bool:
        return self.delegate.is_cancelled()

    @override
    def should_stop_early(self) -> bool:
        return self.delegate.should_stop_early()


NULL_CALLBACK = ProgressCallback()
