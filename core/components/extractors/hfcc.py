"""Human-factor cepstral coefficients."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.components.extractors.mfcc import MfccExtractor
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.cepstrum import CEPSTRUM_FRAME_S, CEPSTRUM_HOP_S
from earmark.core.dsp.filterbanks import BandPowers, build_hfcc_filterbank
from earmark.core.dsp.spectrum import compute_power_spectrogram


@register
@dataclass(frozen=True, kw_only=True)
class HfccExtractor(MfccExtractor):
    """Cepstral coefficients from filters as wide as the ear's own: human-factor cepstral coefficients."""

    name: ClassVar[str] = "hfcc"
    erb_factor: Annotated[
        float, Param(min=0.25, max=8, sweep=(0.5, 1, 2, 4), help="Wider filters smooth the spectrum more.")
    ] = 1.0

    @override
    def compute_band_powers(self, windows: list[np.ndarray], rate_hz: int) -> BandPowers:
        frame_size = 1 << round(CEPSTRUM_FRAME_S * rate_hz).bit_length()
        hop_size = round(CEPSTRUM_HOP_S * rate_hz)
        filterbank = build_hfcc_filterbank(rate_hz, frame_size, self.bands, self.erb_factor)
        powers = [
            compute_power_spectrogram(samples, frame_size, hop_size, window_name="hamming") @ filterbank
            for samples in windows
        ]
        return BandPowers(
            power=np.concatenate(powers),
            frame_counts=np.array([len(power) for power in powers]),
            centers_hz=filterbank.argmax(axis=0) * rate_hz / frame_size,
        )
