"""Augmentation by low-pass filtering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self, override

import numpy as np
import soxr

from earmark.core.clip import Clip
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform, fix_length
from earmark.core.dsp.band_fitting import count_labels_above
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.tracing.support import traceable

_ULTRASOUND_HZ = 24_000


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class LowpassTransform(Transform):
    """Takes the highs out of some variants, as a telephone or a low sample rate would."""

    name: ClassVar[str] = "narrow"
    strengths = (-1, 1, -1, 1, -1, -1, -1, 1)
    cutoff_hz: Annotated[
        int,
        Param(min=1000, max=_ULTRASOUND_HZ, unit="Hz", advanced=True, help="Ultrasound is never narrowed."),
    ] = 4000
    keep_high_sounds: Annotated[
        bool,
        Param(
            advanced=True, legacy=False, help="Narrow nothing if a label's whole sound is above the cutoff."
        ),
    ] = True

    @override
    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        if self.keep_high_sounds and count_labels_above(clips, self.cutoff_hz):
            return self.with_settings(cutoff_hz=_ULTRASOUND_HZ)
        return self

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        low_rate_hz = 2 * self.cutoff_hz
        if strength <= 0 or not low_rate_hz < rate_hz <= 2 * _ULTRASOUND_HZ:
            return samples
        downsampled = soxr.resample(samples, rate_hz, low_rate_hz)
        return fix_length(soxr.resample(downsampled, low_rate_hz, rate_hz), len(samples))

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        if strength <= 0 or not self.cutoff_hz < bands.centers_hz[-1] <= _ULTRASOUND_HZ:
            return bands
        is_in_passband = bands.centers_hz < 0.98 * self.cutoff_hz
        return bands.with_power(bands.power * is_in_passband.astype(np.float32))
