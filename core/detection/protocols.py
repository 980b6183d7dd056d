"""What scanning requires of a model. `core.inference` implements these, and calls this package in `Model.scan`."""

from collections.abc import Sequence
from typing import Protocol

from earmark.core.audio.waveform import Waveform
from earmark.core.components.detectors.base import EventScanner


class ClipPrediction(Protocol):
    """The fields of an `Answer` that an `Event` shares."""

    @property
    def label(self) -> str: ...

    @property
    def confidence(self) -> float: ...

    @property
    def accepted(self) -> bool: ...

    @property
    def familiar(self) -> bool: ...


class ClipClassifier(Protocol):
    """See `Model`."""

    @property
    def typical_duration_s(self) -> float: ...

    @property
    def min_peak(self) -> float: ...

    def classify_waveforms(self, waveforms: Sequence[Waveform]) -> Sequence[ClipPrediction]: ...


class EventDetector(Protocol):
    """See `TrainedDetector`."""

    def create_scanner(
        self, rate_hz: int, *, resume_sample: int = 0, is_live: bool = False, max_delay_s: float | None = None
    ) -> EventScanner: ...


class ScanModel(Protocol):
    """See `BaseModel`."""

    @property
    def detector(self) -> EventDetector | None: ...

    def require_classifier(self) -> ClipClassifier: ...
