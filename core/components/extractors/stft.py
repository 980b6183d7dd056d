"""Seemann's short-time Fourier transform features."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.extractors.word_parameters import Window
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.word_transforms import WORD_SAMPLES, compute_frame_powers
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable

OCTAVE_BAND_COUNT = 5


@cache
def _build_octave_filters(bin_count: int) -> np.ndarray:
    """Return which bins belong to each band but the lowest, as float32 (bin_count, OCTAVE_BAND_COUNT - 1)."""
    start_bins = bin_count >> np.arange(OCTAVE_BAND_COUNT - 1, 0, -1)
    bins = np.arange(bin_count)[:, None]
    return ((bins >= start_bins) & (bins < 2 * start_bins)).astype(np.float32)


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class StftExtractor(Extractor):
    """The energy in five octave bands from moment to moment, by the short-time Fourier transform."""

    name: ClassVar[str] = "stft"
    divisions: Annotated[
        Literal[15, 35, 70, 75, 155, 315],
        Param(sweep=(15, 35, 70, 155), help="Features in all: five bands for each frame."),
    ] = 155
    window: Window = "hann"

    @override
    def extract(self, samples: Array, rate_hz: int) -> Array:
        frame_count = self.divisions // OCTAVE_BAND_COUNT
        frame_size = 2 ** round(math.log2(2 * WORD_SAMPLES / (frame_count + 1)))  # Frames overlap by half.
        powers = compute_frame_powers(samples, frame_count, frame_size, self.window)
        xp = get_namespace(samples)
        # The thesis sums the magnitudes of its lowest band without squaring them.
        lowest_sums = xp.sqrt(powers[:, : frame_size >> OCTAVE_BAND_COUNT]).sum(axis=1, keepdims=True)
        band_sums = xp.concat([lowest_sums, powers @ _build_octave_filters(frame_size // 2)], axis=1)
        return xp.log10(1 + band_sums).reshape(self.divisions)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        values = self.extract(samples, rate_hz).reshape(-1, OCTAVE_BAND_COUNT).T
        return FeaturePlot(values, "frame", "octave band")
