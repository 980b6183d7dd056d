"""The base of extractors that start from mel band powers, so that all variants share one Fourier transform."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import override

import numpy as np

from earmark.core.components.extractors.base import Extractor
from earmark.core.components.transforms.base import Variant
from earmark.core.dsp.filterbanks import (
    BandPowers,
    compute_mel_band_powers,
    concatenate_band_powers,
    get_mel_range_hz,
)
from earmark.core.dsp.half_precision import convert_to_half
from earmark.core.dsp.spectrum import convert_power_to_db
from earmark.core.tracing.dispatch import Array, get_namespace

# Both count the frames of all variants.
_BATCH_FRAME_COUNT = 6000  # Fewer add call overhead, and more add cache misses.
_MAX_PADDING_FRAME_COUNT = 1500  # Keeps one long window from multiplying the cost of many short ones.
_FADE_DB = 10  # The range of levels over which a frame's weight falls from 1 to 0.


def _split_batches(frame_counts: Sequence[int]) -> Iterator[slice]:
    """Split ascending `frame_counts` into batches that are bounded in size, and in padding to their longest."""
    start = 0
    frame_total = 0
    for index, frame_count in enumerate(frame_counts):
        padding_count = (index - start) * frame_count - frame_total
        if frame_total >= _BATCH_FRAME_COUNT or padding_count > _MAX_PADDING_FRAME_COUNT:
            yield slice(start, index)
            start = index
            frame_total = 0
        frame_total += frame_count
    if frame_counts:
        yield slice(start, None)


@dataclass(frozen=True, kw_only=True)
class MelExtractor(Extractor):
    """An extractor of one vector from the mel band powers of a window."""

    @abstractmethod
    def extract_from_bands(self, bands: BandPowers) -> Array:
        """Return the features (n_windows, n_features) of a batch."""

    def get_ranges_db(self) -> tuple[float, float]:
        """Return two distances below the peak: the floor of band levels, and the level of a silent frame."""
        return 65, 25

    def get_framing_s(self) -> tuple[float, float]:
        """Return the length of a spectrogram frame, and the hop between frames."""
        return 0.025, 0.01

    def compute_frame_power(self, bands: BandPowers, padded_power: Array) -> Array:
        """Return the power (n_windows, n_frames) that sets the frame weights, given the padded band powers."""
        return bands.frame_power[bands.padded_frame_indices]

    @override
    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        return get_mel_range_hz(rate_hz)

    def compute_band_powers(self, windows: list[Array], rate_hz: int) -> BandPowers:
        """Return the powers of 32 to 64 mel bands."""
        _, high_hz = get_mel_range_hz(rate_hz)
        # Extends the spacing of 32 bands below 4 kHz to higher frequencies.
        band_count = min(max(round(17.2 * math.log1p(high_hz / 700)), 32), 64)
        frame_s, hop_s = self.get_framing_s()
        return compute_mel_band_powers(
            windows,
            rate_hz,
            band_count=band_count,
            frame_s=max(frame_s, 128 / rate_hz),
            hop_s=hop_s,
        )

    def compute_log_levels(self, bands: BandPowers) -> tuple[Array, Array]:
        """Return levels (n_windows, n_frames, n_bands) and frame weights (n_windows, n_frames).

        Levels are the log10 of the power relative to each window's peak. Weights sum to 1 for each window, and
        are near 0 in silence. Both are padded to the longest window, with weight 0.
        """
        xp = get_namespace(bands.power)
        floor_db, silence_db = self.get_ranges_db()
        # In memory, time is the outermost axis, so that NumPy reduces and broadcasts along it in long runs.
        power = bands.power.take(bands.padded_frame_indices.T, axis=0).swapaxes(0, 1)
        frame_db = convert_power_to_db(self.compute_frame_power(bands, power))
        relative_db = frame_db - frame_db.max(axis=1, keepdims=True)
        frame_weights = xp.clip((relative_db + silence_db) / _FADE_DB + 0.5, 1e-4, 1)
        frame_weights *= xp.arange(power.shape[1]) < bands.frame_counts[:, None]
        frame_weights /= frame_weights.sum(axis=1, keepdims=True)
        peaks = power.max(axis=1, keepdims=True).max(axis=2, keepdims=True) + 1e-20
        power *= np.ones(len(bands.centers_hz), np.float32) / peaks
        power += 10 ** (-floor_db / 10)
        levels = xp.log(power, out=power)  # NumPy's log10 takes four times as long.
        levels *= 1 / math.log(10)
        return levels, frame_weights

    @override
    def extract_batch(self, windows: list[Array], rate_hz: int, variants: Sequence[Variant]) -> list[Array]:
        if len(windows) == 1:  # A traced window has no length to sort by.
            return list(self._extract_variants(windows, rate_hz, variants))
        order = np.argsort([len(samples) for samples in windows])  # Similar lengths need little padding.
        frame_rate_hz = round(1 / self.get_framing_s()[1])
        frame_counts = [len(variants) * len(windows[index]) * frame_rate_hz // rate_hz for index in order]
        features_by_index: dict[int, np.ndarray] = {}
        for ranks in _split_batches(frame_counts):
            indices = order[ranks]
            features = self._extract_variants([windows[index] for index in indices], rate_hz, variants)
            features_by_index.update(zip(indices, features, strict=True))
        return [features_by_index[index] for index in range(len(windows))]

    def _extract_variants(self, windows: list[Array], rate_hz: int, variants: Sequence[Variant]) -> Array:
        """Return (n_windows, n_variants, n_features). The variants of all windows form one batch."""
        original_bands = self.compute_band_powers(windows, rate_hz)
        variant_bands = []
        for variant in variants:
            bands = variant.transform_bands(original_bands)
            if bands is None:
                transformed_windows = [variant.transform_samples(samples, rate_hz) for samples in windows]
                bands = self.compute_band_powers(transformed_windows, rate_hz)
            variant_bands.append(bands)
        features = self.extract_from_bands(concatenate_band_powers(variant_bands))
        row_indices = np.arange(len(variants) * len(windows)).reshape(len(variants), -1).T
        # Half precision is sufficient, and halves the size of the feature cache.
        return convert_to_half(features).take(row_indices, axis=0)
