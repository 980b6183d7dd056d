"""Augmentation by clipping distortion."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform
from earmark.core.components.transforms.levels import compute_power_ratio, compute_relative_frame_power
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.tracing.dispatch import get_namespace
from earmark.core.tracing.support import traceable

_DISTORTION_CORNER_HZ = 2500


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class ClippingTransform(Transform):
    """Distorts the loudest moments of some variants, as a microphone that is too close would."""

    name: ClassVar[str] = "overload"
    strengths = (-1, -1, 1, 0.5, -1, -1, 1, 0.5)
    distortion_db: Annotated[
        float,
        Param(min=8, max=60, unit="dB", advanced=True, help="The worst distortion, under the sound itself."),
    ] = 15.0

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        if strength <= 0:
            return samples
        # Clipping a small fraction of the samples removes about that fraction of the power.
        clipping_level = np.quantile(np.abs(samples), 1 - compute_power_ratio(self.distortion_db, strength))
        return np.clip(samples, -clipping_level, clipping_level)

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        if strength <= 0:
            return bands
        # Frames within 6 dB of the peak are fully distorted, and weaker ones in proportion to their power.
        frame_weights = get_namespace(bands.power).minimum(1, 4 * compute_relative_frame_power(bands))
        spectrum = 1 / (1 + (bands.centers_hz / _DISTORTION_CORNER_HZ) ** 2)
        power_ratio = compute_power_ratio(self.distortion_db, strength)
        distortion = (spectrum / spectrum.sum() * power_ratio).astype(np.float32)
        power = (bands.frame_power * frame_weights)[:, None] * distortion
        power += bands.power
        return bands.with_power(power)
