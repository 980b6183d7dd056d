"""Augmentation by room reverberation."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Transform
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.dsp.frozen_random import draw_normal
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.primitives import pad_axis
from earmark.core.tracing.support import traceable

_REVERBERANT_POWER_RATIO = 0.3  # Over the direct sound.


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class ReverberationTransform(Transform):
    """Lets some variants ring on, as a room or a distant microphone would."""

    name: ClassVar[str] = "room"
    strengths = (-1, 1, 0.55, -1, 0.3, -1, -1, 0.8)
    decay_s: Annotated[
        float,
        Param(min=0.1, max=3, unit="s", advanced=True, help="The longest time to fade by 60 dB (RT60)."),
    ] = 0.5

    @override
    def transform_samples(self, samples: np.ndarray, rate_hz: int, strength: float) -> np.ndarray:
        if strength <= 0:
            return samples
        response_length = max(2, round(strength * self.decay_s * rate_hz))
        response = draw_normal(seed=0, count=response_length) * np.geomspace(1, 1e-3, response_length)
        response *= np.sqrt(_REVERBERANT_POWER_RATIO / np.sum(response**2))
        response[0] = 1
        fft_length = 1 << (len(samples) + response_length).bit_length()
        spectrum = np.fft.rfft(samples, fft_length) * np.fft.rfft(response, fft_length)
        return np.fft.irfft(spectrum)[: len(samples)]

    @override
    def transform_bands(self, bands: BandPowers, strength: float) -> BandPowers:
        if strength <= 0:
            return bands
        decay_frame_count = strength * self.decay_s / bands.hop_s
        frame_gain = 1e-6 ** (1 / decay_frame_count)
        power = pad_axis(bands.power, 1, 0)
        frame_indices = pad_axis(bands.clip_frame_indices, 1, 0)
        tail = _delay_frames(power, frame_indices, 1, _REVERBERANT_POWER_RATIO * (1 - frame_gain))
        # Each step doubles the length of the exponential filter.
        for step in range(int(decay_frame_count).bit_length()):
            tail += _delay_frames(tail, frame_indices, 2**step, frame_gain ** (2**step))
        tail += power
        return bands.with_power(tail[1:])


def _delay_frames(power: Array, clip_frame_indices: Array, delay_count: int, gain: float) -> Array:
    """Return `gain` × `power`, `delay_count` frames later within each clip.

    Args:
        power: (1 + n_frames, n_bands). Its first row is 0, and fills the start of each delayed clip.
        clip_frame_indices: The index of each row within its clip, which is 0 for the first row.
    """
    xp = get_namespace(power)
    source_rows = xp.where(clip_frame_indices < delay_count, 0, xp.arange(power.shape[0]) - delay_count)
    delayed = power.take(source_rows, axis=0)
    delayed *= gain
    return delayed
