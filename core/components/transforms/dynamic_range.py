"""Augmentation by compression or expansion of the dynamic range."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform
from earmark.core.components.transforms.levels import compute_relative_frame_power
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.dsp.spectrum import split_frames
from earmark.core.tracing.dispatch import Array
from earmark.core.tracing.support import traceable


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class DynamicRangeTransform(Transform):
    """Brings the soft moments up or pushes them down, as automatic gain or a noise gate would."""

    name: ClassVar[str] = "swell"
    strengths = (-0.5, 1, 0.5, -1, 0.2, -0.8, -0.2, 0.8)
    depth: Annotated[
        float,
        Param(
            min=0,
            max=0.9,
            advanced=True,
            sweep=(0, 0.15, 0.3, 0.5),
            help="The largest change in dynamic range.",
        ),
    ] = 0.3

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        frame_size = rate_hz // 40
        hop_size = rate_hz // 100
        frame_power = split_frames(samples**2, frame_size, hop_size).mean(axis=1)
        gains = np.sqrt(self._compute_power_gains(frame_power / (frame_power.max() + 1e-20), strength))
        frame_centers = frame_size / 2 + hop_size * np.arange(len(gains))
        return samples * np.interp(np.arange(len(samples)), frame_centers, gains)

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        gains = self._compute_power_gains(compute_relative_frame_power(bands), strength)
        return bands.with_power(bands.power * gains[:, None])

    def _compute_power_gains(self, relative_power: Array, strength: float) -> Array:
        return (relative_power + 1e-8) ** np.float32(self.depth * strength)
