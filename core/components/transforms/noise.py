"""Augmentation by stationary background noise."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform
from earmark.core.components.transforms.levels import compute_power_ratio
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.dsp.frozen_random import draw_gamma, draw_normal
from earmark.core.dsp.spectrum import split_frames
from earmark.core.tracing.dispatch import get_namespace
from earmark.core.tracing.support import traceable

_FLUCTUATION_FRAME_COUNT = 997


@cache
def _build_fluctuation_table(band_count: int) -> np.ndarray:
    """Return the power of stationary noise in each frame and band, (n_frames, band_count), with mean 1."""
    variates = draw_gamma(seed=0, shape=3, count=_FLUCTUATION_FRAME_COUNT * band_count) / 3
    return variates.reshape(_FLUCTUATION_FRAME_COUNT, band_count).astype(np.float32)


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class NoiseTransform(Transform):
    """Adds steady background noise to half of the variants."""

    name: ClassVar[str] = "noise"
    strengths = (1, -0.5, -1, 0.5, 0.8, -0.3, -0.8, 0.3)
    under_db: Annotated[
        float,
        Param(
            min=0,
            max=80,
            unit="dB",
            advanced=True,
            sweep=(15, 25, 35),
            help="The loudest noise, under the clip's loudest moment.",
        ),
    ] = 25.0

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        if strength <= 0:
            return samples
        peak_power = split_frames(samples**2, rate_hz // 40, rate_hz // 100).mean(axis=1).max()
        noise = draw_normal(seed=len(samples), count=len(samples))
        return samples + np.sqrt(peak_power * compute_power_ratio(self.under_db, strength)) * noise

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        if strength <= 0:
            return bands
        # The stronger variants get low-frequency room noise, and the others high-frequency microphone noise.
        spectral_slope = -0.5 if strength > 0.7 else 0.5
        spectrum = bands.centers_hz**spectral_slope
        # The offset depends only on the clip's length, so the noise is independent of the batch.
        table_indices = bands.clip_frame_indices + bands.repeat_per_frame(bands.frame_counts * 31)
        table = get_namespace(bands.power).asarray(_build_fluctuation_table(len(spectrum)))
        noise = table.take(table_indices % _FLUCTUATION_FRAME_COUNT, axis=0)
        noise *= (spectrum / spectrum.sum() * compute_power_ratio(self.under_db, strength)).astype(np.float32)
        noise *= bands.repeat_per_frame(bands.compute_clip_maxima(bands.frame_power))[:, None]
        noise += bands.power
        return bands.with_power(noise)
