"""The audio that a detector is trained from."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.annotation import Annotation


@dataclass(frozen=True, kw_only=True)
class AudioSource:
    """Audio that is read on demand.

    Attributes:
        read_samples: Returns the mono float samples in [start_sample, end_sample), with a full scale of 1.
        cluster: Sources with equal clusters stay on one side of the held-out split.
    """

    read_samples: Callable[[int, int], np.ndarray]
    sample_count: int
    rate_hz: int
    cluster: Hashable

    @property
    def duration_s(self) -> float:
        return self.sample_count / self.rate_hz

    def read_interval(self, start_s: float, end_s: float) -> np.ndarray:
        """Return the part of the interval that exists as float32, with zeros for non-finite samples."""
        start_sample = min(self.sample_count, max(0, round(start_s * self.rate_hz)))
        end_sample = min(self.sample_count, max(start_sample, round(end_s * self.rate_hz)))
        samples = np.asarray(self.read_samples(start_sample, end_sample), np.float32)
        return np.nan_to_num(samples, nan=0, posinf=0, neginf=0)


@dataclass(frozen=True, kw_only=True)
class AnnotatedSource(AudioSource):
    """A recording with events, which may overlap.

    Attributes:
        annotated_intervals: The (start_s, end_s) pairs in which every event is annotated. Audio outside these
            and outside every event is neither trained on nor scored.
    """

    events: Sequence[Annotation]
    annotated_intervals: Sequence[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class IsolatedSource(AudioSource):
    """A clip of one sound, with any silence around it. A clip without labels is background."""

    labels: Sequence[str]
