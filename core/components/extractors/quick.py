"""The default extractor: random convolution filters and band statistics of a mel spectrogram."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self, override

import numpy as np

from earmark.core.clip import Clip, has_long_median_duration
from earmark.core.components.extractors.base import FeaturePlot
from earmark.core.components.extractors.mel_base import MelExtractor
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.band_statistics import (
    compute_band_statistics,
    normalize_duration,
)
from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.dsp.foreground import compute_foreground_power
from earmark.core.dsp.patch_features import compute_shape_responses, compute_texture_responses
from earmark.core.dsp.random_filters import compute_shape_features, compute_texture_features
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable

# Only this fraction of each band's mean is subtracted, since it reflects both the microphone and the source.
_MEAN_REMOVAL_FRACTION = 0.6
_FRAME_S = 0.032
_HOP_MS = 16
_BRIEF_SOUND_HOP_MS = 8
_BRIEF_SOUND_MAX_S = 0.25
_MODULATION_WINDOW_MS = 2048  # Four times this for lasting sounds.
_FILTER_FUNCTIONS = frozendict(
    {
        1: (compute_shape_features, compute_texture_features),
        2: (compute_shape_responses, compute_texture_responses),
    }
)


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class QuickExtractor(MelExtractor):
    """Hundreds of small patterns in the spectrogram, and statistics of its bands and rhythm."""

    name: ClassVar[str] = "quick"
    sounds: Annotated[
        Literal["auto", "short", "lasting"],
        Param(
            sweep=("short", "lasting"),
            help="short listens to the order of things, as in words. lasting listens to texture, as in "
            "rain or "
            "engines. auto goes by the length of the training clips.",
        ),
    ] = "auto"
    filters: Annotated[
        int, Param(min=4, max=64, advanced=True, sweep=(8, 16, 32, 64), help="Random patterns of each size.")
    ] = 32
    filter_seed: Annotated[int, Param(min=0, max=10**6, advanced=True, help="Draws other patterns.")] = 0
    hop_ms: Annotated[
        int,
        Param(
            min=0,
            max=32,
            unit="ms",
            advanced=True,
            legacy=0,
            help="Time between frames. 0 is 16, or 8 if the training sounds last under a quarter of a second.",
        ),
    ] = 0
    feature_version: Annotated[
        int,
        Param(min=1, max=2, advanced=True, legacy=1, help="1 gives the features of Earmark 0.1."),
    ] = 2

    @override
    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        resolved = self
        if self.sounds == "auto":
            resolved = resolved.with_settings(
                sounds="lasting" if has_long_median_duration(clips) else "short"
            )
        if self.feature_version > 1 and not self.hop_ms:
            is_brief = statistics.median(clip.active_s for clip in clips) < _BRIEF_SOUND_MAX_S
            resolved = resolved.with_settings(hop_ms=_BRIEF_SOUND_HOP_MS if is_brief else _HOP_MS)
        return resolved

    @override
    def get_ranges_db(self) -> tuple[float, float]:
        return (75, 40) if self.sounds == "lasting" else super().get_ranges_db()

    @override
    def get_framing_s(self) -> tuple[float, float]:
        if self.feature_version == 1:
            return super().get_framing_s()
        return _FRAME_S, (self.hop_ms or _HOP_MS) / 1000

    @override
    def compute_frame_power(self, bands: BandPowers, padded_power: Array) -> Array:
        # The steady part of a lasting sound, such as an engine, is no background.
        if self.feature_version == 1 or self.sounds == "lasting":
            return super().compute_frame_power(bands, padded_power)
        return compute_foreground_power(padded_power, bands.frame_counts)

    @override
    def extract_from_bands(self, bands: BandPowers) -> Array:
        levels, frame_weights = self.compute_log_levels(bands)
        is_lasting = self.sounds == "lasting"
        images = normalize_duration(levels, frame_weights, bands.retained_range)
        images -= _MEAN_REMOVAL_FRACTION * frame_weights[:, None] @ levels
        shape_filter_count = math.ceil(self.filters / 8) if is_lasting else self.filters
        compute_shapes, compute_textures = _FILTER_FUNCTIONS[self.feature_version]
        features = compute_shapes(images, shape_filter_count, self.filter_seed)
        features += compute_band_statistics(
            levels,
            frame_weights,
            bands.frame_counts,
            modulation_fft_length=self._get_modulation_frame_count(),
            has_correlations=self.feature_version > 1,
        )
        if is_lasting:
            features += compute_textures(levels, frame_weights, self.filters, self.filter_seed)
        rows = [block.reshape(len(block), math.prod(block.shape[1:])) for block in features]
        return get_namespace(levels).concat(rows, axis=1)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        levels, frame_weights = self.compute_log_levels(self.compute_band_powers([samples], rate_hz))
        if self.sounds == "lasting":
            return FeaturePlot(levels[0].T, "time", "mel band")
        (image,) = normalize_duration(levels, frame_weights, (0, 1))
        return FeaturePlot(image.T, "time, without pauses", "mel band")

    def _get_modulation_frame_count(self) -> int:
        frame_count = 256 if self.feature_version == 1 else _MODULATION_WINDOW_MS // (self.hop_ms or _HOP_MS)
        return 4 * frame_count if self.sounds == "lasting" else frame_count
