"""Mel-frequency cepstral coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Variant
from earmark.core.dsp.cepstrum import CEPSTRUM_FRAME_S, CEPSTRUM_HOP_S, compute_cepstra
from earmark.core.dsp.filterbanks import BandPowers, compute_mel_band_powers, get_mel_range_hz
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable


def _silence_cut_frames(bands: BandPowers) -> BandPowers:
    """Return `bands` with no power in the frames outside its `retained_range`, which all its clips share."""
    start_fraction, stop_fraction = bands.retained_range
    if (start_fraction, stop_fraction) == (0, 1):
        return bands
    positions = (bands.clip_frame_indices + 0.5) / bands.repeat_per_frame(bands.frame_counts)
    is_retained = (positions >= start_fraction) & (positions <= stop_fraction)
    return bands.with_power(bands.power * is_retained.astype(np.float32)[:, None])


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class MfccExtractor(Extractor):
    """The shape of the spectrum in each frame, as mel-frequency cepstral coefficients."""

    name: ClassVar[str] = "mfcc"
    kind = "sequence"
    coefficients: Annotated[
        int, Param(min=2, max=40, sweep=(8, 13, 20, 30), help="More keep finer detail of the spectrum.")
    ] = 13
    bands: Annotated[int, Param(min=10, max=128, advanced=True, help="Filters across the spectrum.")] = 30
    derivatives: Annotated[
        int,
        Param(
            min=0, max=2, advanced=True, help="1 adds how fast each coefficient changes; 2 its acceleration."
        ),
    ] = 2
    fast_views: Annotated[
        bool,
        Param(
            advanced=True,
            legacy=False,
            help="Apply the views to the spectrogram, not to the samples. ONNX export requires it.",
        ),
    ] = True

    def compute_band_powers(self, windows: list[Array], rate_hz: int) -> BandPowers:
        """Return the filterbank outputs whose cepstra are the features."""
        return compute_mel_band_powers(
            windows, rate_hz, band_count=self.bands, frame_s=CEPSTRUM_FRAME_S, hop_s=CEPSTRUM_HOP_S
        )

    @override
    def extract_batch(self, windows: list[Array], rate_hz: int, variants: Sequence[Variant]) -> list[Array]:
        original_bands = self.compute_band_powers(windows, rate_hz)
        variant_cepstra = []
        for variant in variants:
            bands = variant.transform_bands(original_bands) if self.fast_views or not variant.steps else None
            if bands is None:
                transformed_windows = [variant.transform_samples(samples, rate_hz) for samples in windows]
                bands = self.compute_band_powers(transformed_windows, rate_hz)
            variant_cepstra.append(
                compute_cepstra(_silence_cut_frames(bands), self.coefficients, self.derivatives)
            )
        xp = get_namespace(*windows)
        return [xp.stack(cepstra, dtype=np.float32) for cepstra in zip(*variant_cepstra, strict=True)]

    @override
    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        return get_mel_range_hz(rate_hz)

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        # Coefficient 0 is the overall level, which would dominate the color scale.
        return FeaturePlot(self.extract(samples, rate_hz)[:, 1 : self.coefficients].T, "frame", "coefficient")
