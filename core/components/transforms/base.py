"""The transform role, which recipes call `view`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from earmark.core.components.base import Component
from earmark.core.dsp.filterbanks import BandPowers


@dataclass(frozen=True, kw_only=True)
class Transform(Component, ABC):
    """Alters a clip without changing its label, by a `strength` in [-1, 1]."""

    role: ClassVar[str] = "view"
    # The strength for each variant, on which stored models depend. Each transform has a different order, so
    # that the effects are not correlated.
    strengths: ClassVar[tuple[float, ...]] = (-1, 1, -0.5, 0.5, 0.8, -0.8, 0.3, -0.3)

    @abstractmethod
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        """Return the transformed `samples` (n_samples,), with the same length."""

    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers | None:
        """Return a fast approximation of the transform on band powers, or None if there is none.

        Only this method is traced for an export, and never `transform_samples`.
        """
        return None


@dataclass(frozen=True)
class Variant:
    """A chain of transforms, each with its strength. The empty chain is the original clip."""

    steps: tuple[tuple[Transform, float], ...] = ()

    def transform_samples(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        """Apply every step to `samples` (n_samples,)."""
        for transform, strength in self.steps:
            samples = transform.transform_samples(samples, rate_hz, strength).astype(np.float32, copy=False)
        return samples

    def transform_bands(self, bands: BandPowers) -> BandPowers | None:
        """Apply every step to `bands`, or return None if a step works only on samples."""
        for transform, strength in self.steps:
            transformed_bands = transform.transform_bands(bands, strength)
            if transformed_bands is None:
                return None
            bands = transformed_bands
        return bands


def fix_length(samples: np.ndarray, sample_count: int) -> np.ndarray:
    """Return `samples` truncated or zero-padded at the end to `sample_count`."""
    return np.pad(samples, (0, max(0, sample_count - len(samples))))[:sample_count]
