"""Measurement of the band that a clip's signal occupies, and of the passband of its recording chain.

Clips of one sample rate are measured together, because NumPy's overhead exceeds the arithmetic of a short one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from earmark.core.dsp.spectral_events import (
    MAX_RUMBLE_HZ,
    compute_event_floors,
    compute_frame_length,
    exceeds_background,
    sample_frames,
)
from earmark.core.dsp.spectrum import POWER_FLOOR, get_window, split_frames

_BLOCK_SAMPLE_COUNT = 1 << 16
_CLIPPED_FRAME_PEAK = 0.98

_MIN_CUTOFF_HZ = 3000  # No recording chain is narrower than a telephone's.
_MIN_DROP_DB = 20
_MIN_QUIET_DROP_DB = 40
_DIGITAL_FLOOR_DB = -88  # White noise, in dBFS. Dithered 16-bit quantization is at -96.


@dataclass(frozen=True, kw_only=True)
class SpectrumSummary:
    """Statistics over time of power spectrograms in which white noise of variance 1 has power 1.

    Attributes:
        mean_power: Mean over all frames, (n_clips, n_bins).
        max_power: Maximum over all frames, (n_clips, n_bins).
        has_event: Whether some frame holds an event, (n_clips, n_bins).
        sampled_power: For each clip, evenly spaced frames (n_sampled, n_bins) without the clipped ones.
    """

    rate_hz: int
    mean_power: np.ndarray
    max_power: np.ndarray
    has_event: np.ndarray
    sampled_power: list[np.ndarray]

    @property
    def bin_hz(self) -> float:
        """Return the spacing of the frequency bins."""
        return self.rate_hz / compute_frame_length(self.rate_hz)


def _compute_spectrograms(clips: Sequence[np.ndarray], frame_length: int) -> list[np.ndarray]:
    """Return the power spectrogram (n_frames, n_bins) of each clip, which takes as much memory as its samples."""
    hop_length = frame_length // 2
    hop_offsets = list(accumulate((max(len(samples) // hop_length, 2) for samples in clips), initial=0))
    hop_ranges = list(pairwise(hop_offsets))
    joined = np.zeros(hop_offsets[-1] * hop_length, np.float32)
    for samples, (start, stop) in zip(clips, hop_ranges, strict=True):
        length = min(len(samples), (stop - start) * hop_length)
        joined[start * hop_length :][:length] = samples[:length]
    frames = split_frames(joined, frame_length, hop_length)
    window = get_window("hann", frame_length) * np.float32(0.375**-0.5)
    power = np.empty((len(frames), hop_length + 1), np.float32)
    block_frame_count = _BLOCK_SAMPLE_COUNT // frame_length
    for offset in range(0, len(frames), block_frame_count):
        block = slice(offset, offset + block_frame_count)
        # NumPy computes in single precision only if the normalization factor is a float32.
        magnitudes = np.abs(np.fft.rfft(frames[block] * window, norm="ortho"))
        np.square(magnitudes, out=power[block])
    return [power[start : stop - 1] for start, stop in hop_ranges]  # The omitted frames span two clips.


def _sample_unclipped_frames(power: np.ndarray, samples: np.ndarray, frame_length: int) -> np.ndarray:
    """Return sampled rows of `power`. Clipping after a resampler would spread power over the entire band."""
    frames = sample_frames(split_frames(samples, frame_length, frame_length // 2))
    is_unclipped = np.abs(frames).max(axis=1) < _CLIPPED_FRAME_PEAK
    return sample_frames(power)[is_unclipped if is_unclipped.any() else slice(None)]


def summarize_spectra(clips: Sequence[np.ndarray], peaks: Sequence[float], rate_hz: int) -> SpectrumSummary:
    """Summarize every frame of the zero-mean `clips`, whose largest absolute samples are `peaks`."""
    frame_length = compute_frame_length(rate_hz)
    spectrograms = _compute_spectrograms(clips, frame_length)
    frame_counts = np.array([len(power) for power in spectrograms])
    max_power = np.array([np.maximum.reduce(power) for power in spectrograms])
    is_prominent = np.array(list(map(exceeds_background, max_power, spectrograms, strict=True)))
    return SpectrumSummary(
        rate_hz=rate_hz,
        mean_power=np.array([np.add.reduce(power) for power in spectrograms]) / frame_counts[:, None],
        max_power=max_power,
        has_event=is_prominent & (max_power > compute_event_floors(max_power)),
        sampled_power=[
            sample_frames(power)
            if peak < _CLIPPED_FRAME_PEAK
            else _sample_unclipped_frames(power, samples, frame_length)
            for power, samples, peak in zip(spectrograms, clips, peaks, strict=True)
        ],
    )


def _find_rolloff_bins(power: np.ndarray, fraction: float) -> np.ndarray:
    """Return the first bin at which each row of `power` has accumulated `fraction` of its sum."""
    cumulative_power = np.cumsum(power, axis=1)
    return (cumulative_power >= fraction * cumulative_power[:, -1:]).argmax(axis=1)


def measure_bandwidths_hz(summary: SpectrumSummary) -> np.ndarray:
    """Return the 99.9% roll-off frequency of each tilted spectrum, or that of the highest event if greater."""
    bins = np.arange(summary.mean_power.shape[1])
    rolloff_bins = _find_rolloff_bins(summary.mean_power * bins, 0.999)
    return np.maximum(rolloff_bins, (summary.has_event * bins).max(axis=1)) * summary.bin_hz


def measure_low_edges_hz(summary: SpectrumSummary) -> np.ndarray:
    """Return the 5% roll-off frequency of each clip's events above `MAX_RUMBLE_HZ`, or else of the clip."""
    bins_hz = np.arange(summary.mean_power.shape[1]) * summary.bin_hz
    has_event = summary.has_event & (bins_hz >= MAX_RUMBLE_HZ)
    power = np.where(has_event.any(axis=1, keepdims=True), summary.max_power * has_event, summary.mean_power)
    return bins_hz[_find_rolloff_bins(power, 0.05)]


class _CutoffCandidates(NamedTuple):
    """Candidate bins, (n,), and the matrices (n_bins, n) that average a spectrum below and above each."""

    bins: np.ndarray
    passband_weights: np.ndarray
    stopband_weights: np.ndarray


@lru_cache(maxsize=32)
def _build_cutoff_candidates(rate_hz: int) -> _CutoffCandidates:
    frame_length = compute_frame_length(rate_hz)
    last_bin = frame_length // 2
    first_bin = max(12, _MIN_CUTOFF_HZ * frame_length / rate_hz)
    candidates = np.exp(np.arange(np.log(first_bin), np.log(0.93 * last_bin), 0.02)).round()
    candidates = candidates[np.diff(candidates, prepend=0) > 0]  # `np.unique` would import `numpy.ma`.
    bins = np.arange(last_bin + 1)[:, None]
    is_passband = (bins >= 0.8 * candidates) & (bins <= 0.93 * candidates)
    is_stopband = (bins >= 1.07 * candidates) & (bins <= 1.2 * candidates)
    return _CutoffCandidates(
        bins=candidates,
        passband_weights=np.divide(is_passband, is_passband.sum(axis=0), dtype=np.float32),
        stopband_weights=np.divide(is_stopband, is_stopband.sum(axis=0), dtype=np.float32),
    )


def _compute_mean_level_db(spectrograms: Sequence[np.ndarray]) -> np.ndarray:
    """Return the level (n_clips, n_bins) of the mean frame of each of `spectrograms`."""
    frame_counts = np.array([len(power) for power in spectrograms], np.float32)
    mean_power = np.array([np.add.reduce(power) for power in spectrograms]) / frame_counts[:, None]
    return 10 * np.log10(mean_power + POWER_FLOOR**2)


def _select_quiet_frames(power: np.ndarray) -> np.ndarray:
    """Return the quietest quarter of the frames `power`."""
    return power[np.add.reduce(power, axis=1).argsort()[: max(1, len(power) // 4)]]


def measure_cutoffs_hz(summary: SpectrumSummary) -> np.ndarray:
    """Return each clip's lowest low-pass cutoff of a resampler or a codec, or else the Nyquist frequency.

    Such a cutoff has a continuous spectrum below it and no acoustic noise above it. A signal that is merely
    low-pitched has a gradual slope, gaps, or room noise on both sides.
    """
    candidates, passband_weights, stopband_weights = _build_cutoff_candidates(summary.rate_hz)
    level_db = _compute_mean_level_db(summary.sampled_power)
    passband_db = level_db @ passband_weights
    stopband_db = level_db @ stopband_weights
    drop_db = passband_db - stopband_db
    is_cutoff = drop_db >= _MIN_DROP_DB
    if len(indices := np.flatnonzero(is_cutoff.any(axis=1))):
        quiet_db = _compute_mean_level_db(
            [_select_quiet_frames(summary.sampled_power[index]) for index in indices]
        )
        quiet_stopband_db = quiet_db @ stopband_weights
        quiet_drop_db = quiet_db @ passband_weights - quiet_stopband_db
        is_cutoff[indices] &= (quiet_stopband_db <= _DIGITAL_FLOOR_DB) | (quiet_drop_db >= _MIN_QUIET_DROP_DB)
    cutoffs_hz = np.full(len(level_db), summary.rate_hz / 2)
    for index in np.flatnonzero(is_cutoff.any(axis=1)):
        is_lowest = is_cutoff[index] & (candidates <= 1.25 * candidates[is_cutoff[index].argmax()])
        best = (drop_db[index] * is_lowest).argmax()
        min_occupied_db = max(stopband_db[index, best] + 10, passband_db[index, best] - 30)
        is_occupied = level_db[index, : int(0.93 * candidates[best])] > min_occupied_db
        if np.count_nonzero(is_occupied) / len(is_occupied) >= 0.8:
            is_passed = level_db[index, : int(1.07 * candidates[best])] >= passband_db[index, best] - 10
            cutoffs_hz[index] = is_passed.nonzero()[0][-1] * summary.bin_hz
    return cutoffs_hz
