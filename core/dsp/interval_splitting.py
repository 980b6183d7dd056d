"""Division of an active interval in which hum or breath fills the pauses between short sounds.

Such a pause exceeds the recording's background, so it is recognized by the sounds around it instead: it is far
below the loudest short sound nearby. A lasting sound has no such peaks, and stays whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.ndimage import grey_opening, maximum_filter1d, minimum_filter1d, uniform_filter1d

from earmark.core.dsp.spectrum import convert_power_to_db

# Durations are in frames of about 10 ms.
_FLOOR_FRAMES = 91  # Power that lasts this long in a band is its local floor.
FLOOR_RADIUS_FRAMES = _FLOOR_FRAMES // 2
_FLOOR_SMOOTHING_FRAMES = 9
_SUSTAIN_FRAMES = 9  # A shorter peak is a click.
_MASKING_FRAMES = 241  # The window in which a pause is compared with the loudest short sound.
_MIN_CORE_FRAMES = 6
_MAX_CORE_FRAMES = 100  # A longer core is a lasting sound.
_CORE_EDGE_FRAMES = 10  # Cores are this much further apart than the sounds that they belong to.
_CONSONANT_FRAMES = 25

_FLOOR_GAIN = 2.0  # From the minimum of steady noise to above its mean.
# How far a pause is below the loudest short sound: in total, and without the local floor.
_TOTAL_DEPTH_DB = 8.0
_EXCESS_DEPTH_DB = 14.0
_MIN_PROMINENCE_DB = 6.0
_CONSONANT_SNR_DB = 1.0
_DECAY_DB = 3.0
# The fraction of the cores' energy that may be in lasting sounds: in all intervals, and in one that is split.
_MAX_LASTING_FRACTION = 0.25
_MAX_INTERVAL_LASTING_FRACTION = 0.5

type Run = tuple[int, int]  # The start and stop frame.


class _FrameLevels(NamedTuple):
    """Levels in dB, each (n_frames,).

    Attributes:
        total_db: The power of all bands.
        excess_db: The power above the local floor.
        local_snr_db: The mean over the bands of the ratio to the local floor.
    """

    total_db: np.ndarray
    excess_db: np.ndarray
    local_snr_db: np.ndarray

    def select_frames(self, frames: slice) -> _FrameLevels:
        return _FrameLevels(*(values[frames] for values in self))


def compute_smoothed_db(power: np.ndarray, frame_count: int) -> np.ndarray:
    """Return the moving average of `power`, (n_frames,), over `frame_count` frames, in dB."""
    return convert_power_to_db(np.maximum(uniform_filter1d(power, frame_count), 0))


def find_runs(mask: np.ndarray) -> list[Run]:
    """Return the start and stop index of each run of True."""
    padded_mask = np.zeros(len(mask) + 2, bool)
    padded_mask[1:-1] = mask
    edges = (padded_mask[1:] != padded_mask[:-1]).nonzero()[0].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def merge_runs(runs: Iterable[Run], min_gap_frames: float) -> list[Run]:
    """Return sorted `runs`, joined wherever fewer than `min_gap_frames` separate them."""
    merged_runs: list[Run] = []
    for start, stop in runs:
        if merged_runs and start - merged_runs[-1][1] < min_gap_frames:
            merged_runs[-1] = (merged_runs[-1][0], stop)
        else:
            merged_runs.append((start, stop))
    return merged_runs


def find_loud_frames(band_powers: np.ndarray) -> np.ndarray:
    """Return the indices of the frames of one run, (n_frames, n_bands), that `split_runs` won't take for a pause."""
    powers = band_powers.sum(axis=1)
    # A shorter run has no floor of its own, so its excess power is its total power.
    depth_db = _EXCESS_DEPTH_DB if len(powers) < _FLOOR_FRAMES else _TOTAL_DEPTH_DB
    return (powers >= powers.max() * 10 ** (-depth_db / 10)).nonzero()[0]


def _measure_frame_levels(band_powers: np.ndarray, background: np.ndarray) -> _FrameLevels:
    smoothed_powers = uniform_filter1d(band_powers, _FLOOR_SMOOTHING_FRAMES, axis=0)
    # A morphological opening removes the short sounds, and follows any rise, fall or step of the rest.
    floor = np.maximum(_FLOOR_GAIN * grey_opening(smoothed_powers, size=(_FLOOR_FRAMES, 1)), background)
    return _FrameLevels(
        total_db=compute_smoothed_db(band_powers.sum(axis=1, dtype=float), 3),
        excess_db=compute_smoothed_db(np.maximum(band_powers - floor, 0).sum(axis=1), 3),
        local_snr_db=compute_smoothed_db((band_powers / floor).mean(axis=1), 3),
    )


def _find_cores(levels: _FrameLevels, pause_frames: float, max_peak_db: float = np.inf) -> list[Run]:
    """Return the loud part of each sound: the runs that are neither pauses nor a weak, steady floor.

    Args:
        max_peak_db: A louder sound counts as this level, so that it does not turn its neighbors into pauses.
    """
    sustained_db = minimum_filter1d(levels.excess_db, _SUSTAIN_FRAMES)
    peak_db = np.minimum(maximum_filter1d(sustained_db, _MASKING_FRAMES), max_peak_db)
    is_pause = (levels.total_db < peak_db - _TOTAL_DEPTH_DB) & (levels.excess_db < peak_db - _EXCESS_DEPTH_DB)
    is_prominent = minimum_filter1d(levels.local_snr_db, _MIN_CORE_FRAMES) > _MIN_PROMINENCE_DB
    min_steady_db = sustained_db.max() - _TOTAL_DEPTH_DB
    cores = (
        (start, stop)
        for start, stop in find_runs(~is_pause)
        if stop - start >= _MIN_CORE_FRAMES
        and (is_prominent[start:stop].any() or np.median(levels.total_db[start:stop]) > min_steady_db)
    )
    return merge_runs(cores, pause_frames + _CORE_EDGE_FRAMES)


def _sum_core_energies(levels: _FrameLevels, cores: Iterable[Run]) -> np.ndarray:
    """Return the energy of the lasting cores and that of all cores, (2,)."""
    energies = np.zeros(2)
    for start, stop in cores:
        energy = np.sum(10 ** (levels.total_db[start:stop] / 10))
        energies += (energy if stop - start > _MAX_CORE_FRAMES else 0, energy)
    return energies


def _measure_typical_peak_db(run_levels: Sequence[_FrameLevels], run_cores: Sequence[Sequence[Run]]) -> float:
    """Return the median of the cores' sustained peaks, or infinity if they are too few to have a typical one."""
    peaks_db = [
        minimum_filter1d(levels.excess_db[slice(*core)], _SUSTAIN_FRAMES).max()
        for levels, cores in zip(run_levels, run_cores, strict=True)
        for core in cores
    ]
    return float(np.median(peaks_db)) if len(peaks_db) > 2 else np.inf


def _measure_extension(gap: _FrameLevels, pause_frames: float | None) -> int:
    """Return how many frames of `gap`, which leads away from a core, are the core's consonants or decay.

    Args:
        pause_frames: What must remain of a gap between two cores. None for a gap at the interval's end.
    """
    frame_count = len(gap.total_db)
    if not frame_count:
        return 0
    consonant_frames = np.flatnonzero(gap.local_snr_db[:_CONSONANT_FRAMES] > _CONSONANT_SNR_DB)
    later_minimum_db = minimum_filter1d(
        gap.total_db, _FLOOR_FRAMES, origin=-(_FLOOR_FRAMES // 2), mode="nearest"
    )
    is_decaying = gap.total_db < np.minimum.accumulate(gap.total_db) + _DECAY_DB
    is_decaying &= gap.total_db > later_minimum_db + _DECAY_DB
    extension = int(max(consonant_frames.max(initial=-1) + 1, np.argmin(np.r_[is_decaying, False])))
    if pause_frames is not None:
        return min(extension, int(frame_count - pause_frames) // 2)
    return frame_count if frame_count - extension <= _CONSONANT_FRAMES else extension


def _extend_cores(levels: _FrameLevels, cores: Sequence[Run], pause_frames: float) -> Iterator[Run]:
    for index, (start, stop) in enumerate(cores):
        is_first = index == 0
        is_last = index == len(cores) - 1
        previous_gap = levels.select_frames(slice(0 if is_first else cores[index - 1][1], start))
        next_gap = levels.select_frames(slice(stop, None if is_last else cores[index + 1][0]))
        reversed_gap = previous_gap.select_frames(slice(None, None, -1))
        yield (
            start - _measure_extension(reversed_gap, None if is_first else pause_frames),
            stop + _measure_extension(next_gap, None if is_last else pause_frames),
        )


def split_runs(
    runs: list[Run], band_powers: np.ndarray, background: np.ndarray, pause_frames: float
) -> list[Run]:
    """Return the short sounds in `runs`, at least `pause_frames` apart. Runs of lasting sounds are unchanged.

    Args:
        band_powers: (n_frames, n_bands), as is the recording's `background`.
    """
    if not runs:
        return runs
    levels = _measure_frame_levels(band_powers, background)
    run_levels = [levels.select_frames(slice(*run)) for run in runs]
    run_cores = [_find_cores(item, pause_frames) for item in run_levels]
    lasting_energies, energies = np.transpose(
        list(map(_sum_core_energies, run_levels, run_cores, strict=True))
    )
    if lasting_energies.sum() > _MAX_LASTING_FRACTION * energies.sum():
        return runs
    is_short = lasting_energies < _MAX_INTERVAL_LASTING_FRACTION * energies
    max_peak_db = _measure_typical_peak_db(run_levels, run_cores)
    sounds = []
    for index, run in enumerate(runs):
        if is_short[index]:
            cores = run_cores[index]
            if run_levels[index].excess_db.max() > max_peak_db:
                cores = _find_cores(run_levels[index], pause_frames, max_peak_db) or cores
            parts = _extend_cores(run_levels[index], cores, pause_frames)
            sounds += [(run[0] + start, run[0] + stop) for start, stop in parts]
        else:
            sounds.append(run)
    return sounds
