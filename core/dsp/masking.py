"""Removal and isolation of time-frequency regions of a waveform."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.spectrum import get_window, split_frames

_FRAME_S = 0.032
_MIN_FRAME_LENGTH = 32
_MIN_FRAME_COUNT = 16  # Frames are shortened so that a brief sound spans at least this many.
_MAX_FADE_S = 0.005
# The lower quartile is background even in a tightly cut clip. For noise, the median is this multiple of it.
_MEDIAN_TO_QUARTILE_RATIO = 1.55
_MAX_GAIN = 0.7  # A steady sound is its own background, and is still attenuated.


class Region(NamedTuple):
    """A rectangle of a spectrogram. Times are in seconds from the start of the waveform."""

    start_s: float
    end_s: float
    low_hz: float
    high_hz: float


def _compute_mask_gains(magnitudes: np.ndarray) -> np.ndarray:
    """Return the gain, in [0, `_MAX_GAIN`], that lowers each of (n_frames, n_bins) to the background level."""
    background = _MEDIAN_TO_QUARTILE_RATIO * np.quantile(magnitudes, 0.25, axis=0)
    # The median over frequency keeps a tone that lasts for the whole waveform out of the background.
    radius = len(background) // 8
    smoothed = np.median(split_frames(np.pad(background, radius, "reflect"), 2 * radius + 1, 1), axis=1)
    return np.minimum(_MAX_GAIN, np.minimum(background, smoothed) / (magnitudes + 1e-20))


class RegionMasker:
    """Masks regions of one waveform, by lowering them to its background level.

    Zeroing a region would leave a gap unlike any recording, to which a model reacts wherever the gap lies.
    """

    def __init__(self, waveform: Waveform) -> None:
        self.waveform = waveform
        sample_count = len(waveform.samples)
        max_length = min(_FRAME_S * waveform.rate_hz, 2 * sample_count / _MIN_FRAME_COUNT)
        self._frame_length = 2 ** round(math.log2(max(max_length, _MIN_FRAME_LENGTH)))
        hop_length = self._frame_length // 2
        self._window = np.sqrt(get_window("hann", self._frame_length))
        padded = np.pad(waveform.samples - waveform.samples.mean(), (hop_length, self._frame_length))
        self._spectra = scipy.fft.rfft(split_frames(padded, self._frame_length, hop_length) * self._window)
        self._excess_spectra = self._spectra * (1 - _compute_mask_gains(np.abs(self._spectra)))
        self._last_band: tuple[tuple[float, float], np.ndarray] | None = None

    def mask_region(self, region: Region) -> Waveform:
        """Return the waveform with `region` masked. Consecutive calls for one band share its filtering."""
        band_hz = (region.low_hz, region.high_hz)
        if self._last_band is None or self._last_band[0] != band_hz:
            self._last_band = (band_hz, self._synthesize_band(self._excess_spectra, *band_hz))
        interval, excess = self._cut_interval(self._last_band[1], region)
        samples = self.waveform.samples.copy()
        samples[interval] -= excess
        return Waveform(samples, self.waveform.rate_hz)

    def isolate_region(self, region: Region) -> Waveform:
        """Return the sound inside `region`, with the duration of the region."""
        band_samples = self._synthesize_band(self._spectra, region.low_hz, region.high_hz)
        return Waveform(self._cut_interval(band_samples, region)[1], self.waveform.rate_hz)

    def _synthesize_band(self, spectra: np.ndarray, low_hz: float, high_hz: float) -> np.ndarray:
        """Return the inverse short-time Fourier transform of the bins from `low_hz` to `high_hz`."""
        frequencies_hz = np.fft.rfftfreq(self._frame_length, 1 / self.waveform.rate_hz)
        is_in_band = (frequencies_hz >= low_hz) & (frequencies_hz <= high_hz)
        frames = scipy.fft.irfft(spectra * is_in_band) * self._window
        hop_length = self._frame_length // 2
        samples = frames[:-1, hop_length:] + frames[1:, :hop_length]
        return samples.ravel()[: len(self.waveform.samples)].astype(np.float32)

    def _cut_interval(self, samples: np.ndarray, region: Region) -> tuple[slice, np.ndarray]:
        """Return the slice of `region` and its `samples`, faded at each end that is inside the waveform."""
        rate_hz = self.waveform.rate_hz
        interval = slice(round(region.start_s * rate_hz), round(region.end_s * rate_hz))
        excerpt = samples[interval].copy()
        fade_length = min(round(_MAX_FADE_S * rate_hz), len(excerpt) // 4)
        fade = np.sin(np.linspace(0, np.pi / 2, fade_length)) ** 2
        if interval.start > 0:
            excerpt[:fade_length] *= fade
        if interval.stop < len(samples):
            excerpt[len(excerpt) - fade_length :] *= fade[::-1]
        return interval, excerpt
