"""Seemann's discrete wavelet transform features, with one time resolution for all bands."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.extractors.word_parameters import Wavelet
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.word_transforms import compute_block_powers, compute_detail_bands
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable

_BAND_COUNT = 4


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class DwtBExtractor(Extractor):
    """The energy in four wavelet bands, all cut at the same moments: the thesis's method B."""

    name: ClassVar[str] = "dwt-b"
    divisions: Annotated[
        Literal[16, 32, 64, 128, 256],
        Param(sweep=(16, 32, 64, 128), help="Features in all: four bands for each step in time."),
    ] = 128
    wavelet: Wavelet = "db2"

    @override
    def extract(self, samples: Array, rate_hz: int) -> Array:
        bands = compute_detail_bands(samples, self.wavelet, _BAND_COUNT)
        block_count = self.divisions // _BAND_COUNT
        powers = [compute_block_powers(band, block_count) for band in bands]
        return get_namespace(samples).stack(powers, axis=1).reshape(self.divisions)

    @override
    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        return rate_hz / 2 ** (_BAND_COUNT + 1), rate_hz / 2

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        values = self.extract(samples, rate_hz).reshape(-1, _BAND_COUNT).T[::-1]
        return FeaturePlot(values, "time", "wavelet band")
