"""Square spectrogram images, after Wang and Xu."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, ClassVar, Literal, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.filterbanks import build_triangular_filters, compute_mel_frequencies, get_mel_range_hz
from earmark.core.dsp.spectrum import build_pooling_matrix, compute_power_spectrogram, convert_power_to_db

FRAME_S = 2048 / 44_100
_RANGE_DB = 70
_MIN_MEL_BAND_COUNT = 64
# A frame's width falls from 1 to `_PAUSE_WIDTH` between these levels, relative to the loudest frame.
_PAUSE_FADE_DB = (-29.5, -20)
_PAUSE_WIDTH = 0.05
_TIME_OVERSAMPLING = 6
_MEAN_REMOVAL_FRACTION = 0.3  # A band's mean reflects both the microphone and the source.
_TARGET_DEVIATION = 0.2
_DEVIATION_FLOOR = 0.01


@lru_cache(maxsize=16)
def _build_mel_filters(
    bin_count: int, bin_hz: float, low_hz: float, high_hz: float, count: int
) -> np.ndarray:
    """Return averaging filters, (bin_count, count). Each spans at least two bins, so that none is empty."""
    edges_hz = compute_mel_frequencies(low_hz, high_hz, count + 2)
    centers_hz = edges_hz[1:-1]
    low_edges_hz = np.minimum(edges_hz[:-2], centers_hz - bin_hz)
    high_edges_hz = np.maximum(edges_hz[2:], centers_hz + bin_hz)
    filters = build_triangular_filters(bin_hz * np.arange(bin_count), low_edges_hz, centers_hz, high_edges_hz)
    return filters / filters.sum(axis=0)


def _shorten_pauses(intensities: np.ndarray, frame_power: np.ndarray, frame_count: int) -> np.ndarray:
    """Resample `intensities` (n_frames, n_bands) to `frame_count` frames, of which pauses receive few."""
    levels_db = convert_power_to_db(frame_power)
    widths = np.interp(levels_db - levels_db.max(), _PAUSE_FADE_DB, (_PAUSE_WIDTH, 1))
    centers = (np.cumsum(widths) - widths / 2) / widths.sum()
    positions = np.interp((np.arange(frame_count) + 0.5) / frame_count, centers, np.arange(len(centers)))
    lower_indices = positions.astype(int)
    upper_indices = np.minimum(lower_indices + 1, len(centers) - 1)
    fractions = (positions - lower_indices).astype(np.float32)[:, None]
    return (1 - fractions) * intensities[lower_indices] + fractions * intensities[upper_indices]


def _normalize_contrast(image: np.ndarray) -> np.ndarray:
    """Return `image` (n_bands, n_frames) with a fixed mean and deviation, and less of each band's mean."""
    image = image - _MEAN_REMOVAL_FRACTION * image.mean(axis=1, keepdims=True)
    standardized = (image - image.mean()) / (image.std() + _DEVIATION_FLOOR)
    return np.clip(0.5 + _TARGET_DEVIATION * standardized, 0, 1)


@register
@dataclass(frozen=True, kw_only=True)
class SpectrogramExtractor(Extractor):
    """A square picture of the spectrum over time, after Wang and Xu, with the highest pitch on top."""

    name: ClassVar[str] = "spectrogram"
    kind = "image"
    size: Annotated[
        Literal[32, 64, 128, 256], Param(unit="pixels", help="The paper's is 256, which needs a GPU.")
    ] = 32
    top_hz: Annotated[
        int, Param(min=500, max=192_000, unit="Hz", advanced=True, help="The top of the picture.")
    ] = 10_000
    pre_emphasis: Annotated[float, Param(min=0, max=1, advanced=True, help="Lifts the highs.")] = 0.97
    frequency_scale: Annotated[
        Literal["mel", "linear"],
        Param(advanced=True, legacy="linear", help="mel gives low pitches more rows. The paper's is linear."),
    ] = "mel"
    shorten_pauses: Annotated[
        bool, Param(advanced=True, legacy=False, help="Give quiet moments few columns. The paper doesn't.")
    ] = True
    auto_contrast: Annotated[
        bool,
        Param(advanced=True, legacy=False, help="Give every picture the same contrast. The paper doesn't."),
    ] = True

    @override
    def extract(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        power = self._compute_band_power(samples, rate_hz)
        levels_db = convert_power_to_db(power)
        intensities = np.clip(1 + (levels_db - levels_db.max()) / _RANGE_DB, 0, 1)
        if self.shorten_pauses:
            min_frame_count = _TIME_OVERSAMPLING * self.size
            intensities = _shorten_pauses(intensities, power.sum(axis=1), max(len(power), min_frame_count))
        frame_count, band_count = intensities.shape
        frequency_pooling = build_pooling_matrix(band_count, self.size)
        time_pooling = build_pooling_matrix(frame_count, self.size)
        image = (frequency_pooling @ intensities.T @ time_pooling.T)[::-1]
        return _normalize_contrast(image) if self.auto_contrast else image

    @override
    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        if self.frequency_scale == "mel":
            return get_mel_range_hz(min(2 * self.top_hz, rate_hz))
        return 0, min(self.top_hz, rate_hz / 2)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        return FeaturePlot(self.extract(samples, rate_hz)[::-1], "time", "frequency")

    def _compute_band_power(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        """Return the power of FFT bins or of mel bands, (n_frames, n_bands)."""
        hop_size = round(FRAME_S * rate_hz / 4)
        frame_size = 4 * hop_size
        emphasized = samples[1:] - self.pre_emphasis * samples[:-1]
        power = compute_power_spectrogram(emphasized, frame_size, hop_size, window_name="hamming")
        low_hz, high_hz = self.get_band_hz(rate_hz)
        power = power[:, : round(high_hz * frame_size / rate_hz) + 1]
        if self.frequency_scale == "linear":
            return power
        band_count = max(_MIN_MEL_BAND_COUNT, self.size)
        return power @ _build_mel_filters(power.shape[1], rate_hz / frame_size, low_hz, high_hz, band_count)
