"""Augmentation by shifting in time, which truncates the start or the end."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.tracing.support import traceable


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class TimeShiftTransform(Transform):
    """Loses a little of the start or of the end, as a hasty cut would, and moves the rest up."""

    name: ClassVar[str] = "shift"
    strengths = (1, -0.5, -1, 0.5, -0.8, 0.3, 0.8, -0.3)
    percent: Annotated[
        float,
        Param(min=0, max=40, unit="%", advanced=True, sweep=(0, 6, 12, 20), help="The most that is lost."),
    ] = 12.0

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        shift_count = round(abs(strength) * self.percent / 100 * len(samples))
        if strength > 0:
            return np.pad(samples[shift_count:], (0, shift_count))
        return np.pad(samples[: len(samples) - shift_count], (shift_count, 0))

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        shift_fraction = strength * self.percent / 100
        return replace(bands, retained_range=(max(shift_fraction, 0), 1 + min(shift_fraction, 0)))
