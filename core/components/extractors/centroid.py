"""Seemann's spectral centroid features."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.extractors.word_parameters import Window
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.word_transforms import compute_frame_powers
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable

_FRAME_SIZE = 512
_MIN_INTENSITY_SUM = 1e-9 * math.log(10)


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class CentroidExtractor(Extractor):
    """How bright the sound is from moment to moment: the spectral centroid of each frame."""

    name: ClassVar[str] = "centroid"
    divisions: Annotated[int, Param(min=2, max=256, sweep=(16, 31, 62), help="Frames in the word.")] = 31
    window: Window = "hann"

    @override
    def extract(self, samples: Array, rate_hz: int) -> Array:
        xp = get_namespace(samples)
        magnitudes = xp.sqrt(compute_frame_powers(samples, self.divisions, _FRAME_SIZE, self.window))
        # The thesis's base 10 cancels in the ratio, and the natural logarithm is faster.
        intensities = xp.log(1 + magnitudes)
        frequencies_hz = np.arange(_FRAME_SIZE // 2, dtype=np.float32) * (rate_hz / _FRAME_SIZE)
        return intensities @ frequencies_hz / xp.maximum(intensities.sum(axis=1), _MIN_INTENSITY_SUM)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        return FeaturePlot(self.extract(samples, rate_hz), "frame", "centroid (Hz)")
