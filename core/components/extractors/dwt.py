"""Seemann's discrete wavelet transform features, with a time resolution that follows the band."""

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
class DwtExtractor(Extractor):
    """The energy in four wavelet bands, with finer steps in time for the higher ones."""

    name: ClassVar[str] = "dwt"
    divisions: Annotated[
        Literal[15, 30, 60, 120, 240],
        Param(sweep=(15, 30, 60, 120), help="Features in all: blocks of equally many coefficients."),
    ] = 120
    wavelet: Wavelet = "db2"

    @override
    def extract(self, samples: Array, rate_hz: int) -> Array:
        return get_namespace(samples).concat(self._compute_band_features(samples))

    @override
    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        return rate_hz / 2 ** (_BAND_COUNT + 1), rate_hz / 2

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        rows = [
            np.repeat(powers, 2**level) for level, powers in enumerate(self._compute_band_features(samples))
        ]
        return FeaturePlot(np.stack(rows[::-1]), "time", "wavelet band")

    def _compute_band_features(self, samples: Array) -> list[Array]:
        """Return the block powers of each band, highest first. `divisions` is shared in the ratio 8:4:2:1."""
        bands = compute_detail_bands(samples, self.wavelet, _BAND_COUNT)
        max_block_count = self.divisions // 15 * 8
        return [compute_block_powers(band, max_block_count >> level) for level, band in enumerate(bands)]
