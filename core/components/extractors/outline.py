"""A low-resolution, duration-normalized spectrogram for Rybin's classifiers."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.extractors.base import FeaturePlot
from earmark.core.components.extractors.mel_base import MelExtractor
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.band_statistics import normalize_duration
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.dsp.spectrum import build_pooling_matrix


@register
@dataclass(frozen=True, kw_only=True)
class OutlineExtractor(MelExtractor):
    """A small spectrogram of the sound, stretched to a fixed length. It is never negative, as Rybin's scores need."""

    name: ClassVar[str] = "outline"
    bands: Annotated[int, Param(min=2, max=32, sweep=(8, 16, 32), help="Rows of the picture.")] = 24
    root: Annotated[
        float,
        Param(
            min=0.02, max=1, advanced=True, sweep=(0.05, 0.1, 0.2), help="Lower makes soft parts count more."
        ),
    ] = 0.1

    @override
    def extract_from_bands(self, bands: BandPowers) -> np.ndarray:
        levels, frame_weights = self.compute_log_levels(bands)
        band_pooling = build_pooling_matrix(levels.shape[2], self.bands)
        images = normalize_duration(levels, frame_weights, bands.retained_range) @ band_pooling.T
        return (10 ** (self.root * images)).reshape(len(images), -1)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        values = self.extract(samples, rate_hz).reshape(-1, self.bands).T
        return FeaturePlot(values, "time, without pauses", "band")
