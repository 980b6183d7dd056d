"""Spectrogram levels for display, at any zoom, and the noise floor that sets their contrast.

A column holds the maximum over its frames, so a short call stays visible in a view of a whole hour, and two
columns combine exactly into one of the next zoom level. Levels are int16, in steps of 1 / `STEPS_PER_DB` dB.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark.core.dsp.spectrum import compute_power_spectrogram
from earmark.core.errors import EarmarkError

STEPS_PER_DB = 4
SILENCE_LEVEL = -250 * STEPS_PER_DB
WINDOW_LENGTHS = tuple(1 << exponent for exponent in range(5, 16))
MAX_ROW_COUNT = 1024
MIN_ROW_COUNT = 16
_NOISE_QUANTILE = 0.25
_PEAK_QUANTILE = 0.9995
_MAX_FLOOR_DEPTH_DB = 75  # Below the peak; clean audio would otherwise show its window leakage.
_MAX_STOP_BAND_GAIN_DB = 12
_STOP_BAND_DEPTH_DB = 25
_RANGE_LIMITS_DB = (22, 55)


@dataclass(frozen=True)
class Resolution:
    """The frequency axis of a spectrogram.

    Attributes:
        window_length: Samples in a frame; one of `WINDOW_LENGTHS`.
        bin_count: The number of FFT bins that are kept, from 0 Hz up; a power of two.
    """

    window_length: int
    bin_count: int

    def __post_init__(self) -> None:
        is_power_of_two = self.bin_count.bit_count() == 1
        is_in_range = MIN_ROW_COUNT <= self.bin_count <= self.window_length // 2
        if not (self.window_length in WINDOW_LENGTHS and is_power_of_two and is_in_range):
            raise EarmarkError(
                f"window_length must be one of {WINDOW_LENGTHS}, and bin_count a power of two from "
                f"{MIN_ROW_COUNT} to half of it; got {self.window_length} and {self.bin_count}."
            )

    @property
    def row_count(self) -> int:
        """The number of rows; adjacent bins share a row beyond `MAX_ROW_COUNT`."""
        return min(self.bin_count, MAX_ROW_COUNT)


class NoiseProfile(NamedTuple):
    """The contrast of a recording.

    Attributes:
        floor_db: The mean level of the background in each row, (n_rows,).
        range_db: The level above the floor that is drawn brightest.
        used_fraction: The fraction of the rows below the stop band of the recording chain.
    """

    floor_db: np.ndarray
    range_db: float
    used_fraction: float


def compute_sample_range(window_length: int, hop_length: int, columns: range) -> range:
    """Return the sample indices that `columns` depend on. Column `c` is centered on `(c + 0.5) * hop_length`."""
    step = min(hop_length, window_length // 2)
    start = columns.start * hop_length + step // 2 - window_length // 2
    return range(start, start + len(columns) * hop_length - step + window_length)


def compute_levels(samples: np.ndarray, resolution: Resolution, hop_length: int) -> np.ndarray:
    """Return the levels (n_columns, n_rows) of the `samples` of a `compute_sample_range`.

    A full-scale sinusoid has 0 dB. `hop_length` is a power of two.
    """
    window_length = resolution.window_length
    step = min(hop_length, window_length // 2)
    power = compute_power_spectrogram(samples, window_length, step)[:, : resolution.bin_count]
    if hop_length > step:
        power = power.reshape(-1, hop_length // step, resolution.bin_count).max(axis=1)
    if resolution.bin_count > resolution.row_count:
        power = power.reshape(len(power), resolution.row_count, -1).max(axis=2)
    with np.errstate(divide="ignore"):
        levels = 10 * STEPS_PER_DB * np.log10(power * np.float32((4 / window_length) ** 2))
    return np.rint(levels.clip(SILENCE_LEVEL, -SILENCE_LEVEL)).astype(np.int16)


def merge_columns(levels: np.ndarray) -> np.ndarray:
    """Return the levels at twice the hop length, which must be at least half the window length."""
    return np.maximum(levels[0::2], levels[1::2])


def compute_pooling_gain_db(window_length: int, hop_length: int) -> float:
    """Return the rise of the noise level that taking a column's maximum causes: a harmonic number, in dB."""
    frame_count = max(2 * hop_length // window_length, 1)
    return 10 * math.log10(math.log(frame_count) + np.euler_gamma + 1 / (2 * frame_count + 1 / 3))


def estimate_noise_profile(excerpts: Sequence[np.ndarray], resolution: Resolution) -> NoiseProfile:
    """Return the profile of a recording from `excerpts` of its samples. Digital silence is ignored."""
    hop_length = resolution.window_length // 2
    levels = np.concatenate([compute_levels(samples, resolution, hop_length) for samples in excerpts])
    is_audible = levels.max(axis=1) > SILENCE_LEVEL
    if not is_audible.any():
        return NoiseProfile(np.full(resolution.row_count, -100.0), _RANGE_LIMITS_DB[1], 1.0)
    levels_db = levels[is_audible] / np.float32(STEPS_PER_DB)
    # The power of noise in one bin is exponentially distributed, which relates a quantile to the mean.
    floor_db = np.quantile(levels_db, _NOISE_QUANTILE, axis=0) - 10 * math.log10(
        -math.log1p(-_NOISE_QUANTILE)
    )
    # A median across frequency keeps a steady tone out of the floor, so that it is drawn.
    radius = max(resolution.row_count // 32, 4)
    neighborhoods = np.lib.stride_tricks.sliding_window_view(np.pad(floor_db, radius, "edge"), 2 * radius + 1)
    floor_db = np.median(neighborhoods, axis=1)
    pass_band_db = np.quantile(floor_db, 0.75)
    is_used = levels_db.max(axis=0) > pass_band_db - _STOP_BAND_DEPTH_DB / 2
    is_used |= floor_db > pass_band_db - _STOP_BAND_DEPTH_DB
    used_row_count = int(np.flatnonzero(is_used)[-1]) + 1
    min_floor_db = max(
        np.median(floor_db[:used_row_count]) - _MAX_STOP_BAND_GAIN_DB, levels_db.max() - _MAX_FLOOR_DEPTH_DB
    )
    floor_db = np.maximum(floor_db, min_floor_db)
    range_db = np.clip(np.quantile(levels_db - floor_db, _PEAK_QUANTILE), *_RANGE_LIMITS_DB)
    return NoiseProfile(floor_db, float(range_db), used_row_count / resolution.row_count)


def select_resolution(rate_hz: int, pixel_s: float, pixel_hz: float, high_hz: float) -> Resolution:
    """Return the resolution that blurs a pixel of `pixel_s` by `pixel_hz` equally in time and in frequency."""
    length = min(1.4 * rate_hz * math.sqrt(pixel_s / pixel_hz), rate_hz / pixel_hz)
    window_length = min(WINDOW_LENGTHS, key=lambda candidate: abs(math.log(candidate / length)))
    bin_count = 1 << math.ceil(math.log2(max(high_hz / rate_hz * window_length, MIN_ROW_COUNT)))
    return Resolution(window_length, min(bin_count, window_length // 2))
