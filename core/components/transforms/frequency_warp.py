"""Augmentation by scaling the frequency axis."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np
import soxr

from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform, fix_length
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.tracing.support import traceable


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class FrequencyWarpTransform(Transform):
    """Moves every frequency up or down a little, as a smaller or larger source would."""

    name: ClassVar[str] = "warp"
    strengths = (-1, 1, -0.5, 0.5, 0.8, -0.8, -0.3, 0.3)
    percent: Annotated[
        float,
        Param(
            min=0, max=30, unit="%", advanced=True, sweep=(0, 3, 7, 12), help="The largest change in pitch."
        ),
    ] = 7.0

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        resampled = soxr.resample(samples, rate_hz, rate_hz * self._compute_ratio(strength))
        return fix_length(resampled, len(samples))

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        band_indices = np.arange(len(bands.centers_hz))
        source_indices = np.interp(
            bands.centers_hz * self._compute_ratio(strength), bands.centers_hz, band_indices
        )
        interpolation = np.maximum(0, 1 - np.abs(band_indices[:, None] - source_indices)).astype(np.float32)
        return bands.with_power(bands.power @ interpolation)

    def _compute_ratio(self, strength: float) -> float:
        """Return the divisor of every frequency. A positive `strength` lowers the pitch."""
        return 1 + strength * self.percent / 100
