"""The power spectral density in mel bands."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.filterbanks import build_mel_filterbank, get_mel_range_hz
from earmark.core.dsp.spectrum import compute_welch_density, convert_power_to_db


@register
@dataclass(frozen=True, kw_only=True)
class PsdExtractor(Extractor):
    """The average spectrum of the whole sound, by Welch's method, in bands."""

    name: ClassVar[str] = "psd"
    bands: Annotated[
        int, Param(min=4, max=128, sweep=(8, 16, 32, 64), help="Bands, narrower toward the lows.")
    ] = 48
    segment: Annotated[
        Literal[256, 512, 1024, 2048, 4096],
        Param(unit="samples", advanced=True, help="Longer is finer, and noisier."),
    ] = 1024

    @override
    def extract(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        filterbank, _ = build_mel_filterbank(rate_hz, self.segment, self.bands)
        power = compute_welch_density(samples, rate_hz, self.segment) @ filterbank
        return convert_power_to_db(power + 1e-7 * power.max())

    @override
    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        return get_mel_range_hz(rate_hz)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        return FeaturePlot(self.extract(samples, rate_hz), "band", "power (dB)")
