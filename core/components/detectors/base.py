"""The detector role."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from earmark.core.annotation import Event
from earmark.core.arrays import FittedState
from earmark.core.components.base import Component
from earmark.core.errors import EarmarkError
from earmark.core.progress import ProgressCallback
from earmark.core.tracing.dispatch import Array
lazy from earmark.core.frame_detection.operating_points import HeldOutScores
lazy from earmark.core.frame_detection.sources import AudioSource


class EventScanner(Protocol):
    """Detects events in one mono stream. The lengths of the blocks never change the events."""

    @property
    def first_sample(self) -> int:
        """The sample at which the first block must start; 0 unless the scan is resumed."""

    @property
    def resume_sample(self) -> int:
        """The position up to which events have been returned, from which a new scanner can continue."""

    def push_samples(self, samples: np.ndarray) -> list[Event]:
        """Consume a block of any length, and return the events that became final."""

    def push_backlog(self, samples: np.ndarray) -> list[Event]:
        """As `push_samples`, but without the provisional results and the cost of a limit on the delay."""

    def finish_stream(self) -> list[Event]:
        """End the stream and return the remaining events."""


class DetectorState(Protocol):
    """Everything that a detector has fitted."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can report."""

    @property
    def rate_hz(self) -> int:
        """The sample rate of an exported graph's input."""

    @property
    def threshold(self) -> float:
        """The lowest confidence of an accepted event."""

    @property
    def held_out(self) -> HeldOutScores:
        """Scored candidates on held-out training audio, from which thresholds are chosen."""

    def with_threshold(self, threshold: float) -> Self:
        """Return a copy with another threshold in [0, 1]."""

    def to_state(self) -> tuple[dict[str, Any], FittedState]:
        """Return a JSON-serializable header and the fitted arrays."""


@dataclass(frozen=True, kw_only=True)
class Detector[State: DetectorState](Component, ABC):
    """Finds events, which may overlap, in recordings of any length and sample rate."""

    role: ClassVar[str] = "detector"

    @abstractmethod
    def fit(
        self,
        sources: Sequence[AudioSource],
        deferred_sources: Sequence[AudioSource],
        seed: int,
        callback: ProgressCallback,
    ) -> tuple[State, State]:
        """Return the final state, and a state that is independent of `deferred_sources` and is scored on them.

        Without `deferred_sources`, both are the same.
        """

    @abstractmethod
    def load_state(self, header: dict[str, Any], arrays: FittedState) -> State:
        """Return the state that `DetectorState.to_state` described."""

    @abstractmethod
    def create_scanner(
        self,
        state: State,
        rate_hz: int,
        *,
        resume_sample: int,
        is_live: bool,
        max_delay_s: float | None,
        include_rejected: bool,
    ) -> EventScanner:
        """Return a scanner for one stream. `TrainedDetector.create_scanner` describes the arguments."""

    def compute_export_outputs(self, state: State, samples: Array) -> dict[str, Array]:
        """Return the graph's outputs by name, for `samples` at `state.rate_hz`. A `traceable` class overrides this."""
        raise EarmarkError(f"The detector {self.name} has no ONNX export.")

    def get_export_metadata(self, state: State) -> dict[str, Any]:
        """Return the JSON values that a decoder of the graph's outputs requires."""
        return {"detection_threshold": state.threshold}
