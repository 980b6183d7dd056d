"""Seemann's wavelet power spectrum."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.extractors.word_parameters import Wavelet
from earmark.core.components.registry import register
from earmark.core.dsp.word_transforms import compute_block_powers, compute_detail_bands

_BAND_COUNT = 13


@register
@dataclass(frozen=True, kw_only=True)
class WaveletSpectrumExtractor(Extractor):
    """The power of each of 13 wavelet bands over the whole word, whatever their order in time."""

    name: ClassVar[str] = "wavelet-spectrum"
    wavelet: Wavelet = "db2"

    @override
    def extract(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        bands = compute_detail_bands(samples, self.wavelet, _BAND_COUNT)
        return np.concatenate([compute_block_powers(band, 1) for band in bands])

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        return FeaturePlot(self.extract(samples, rate_hz)[::-1], "wavelet band, low to high", "log power")
