"""Energy-based segmentation of a recording, relative to its time-varying background."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
lazy from scipy.ndimage import minimum_filter1d, uniform_filter1d

from earmark.core.audio.waveform import Waveform
from earmark.core.defaults import DEFAULT_PAUSE_S
from earmark.core.dsp.background import estimate_background
from earmark.core.dsp.filterbanks import build_mel_filterbank
from earmark.core.dsp.interval_splitting import Run, compute_smoothed_db, find_runs, merge_runs, split_runs
from earmark.core.dsp.spectrum import compute_power_spectrogram, convert_power_to_db

LEVEL_BAND_COUNT = 14
_MARGIN_S = 0.07

# Hysteresis thresholds, relative to the background.
_ONSET_DB = 7.0
_SUSTAIN_DB = 3.0
_FAINT_ONSET_DB = 1.9
_MIN_DURATION_S = 0.05

_QUIET_QUANTILES = (0.1, 0.3)  # Their distance is the spread of the background.
_FAINT_SPREAD_FACTOR = 12.0
_FAINT_CONTEXT_FRAMES = 400
_MAX_RELATIVE_BAND_SPREAD = 3.0

# An interval is incidental if it is this far below the level that others hold, and this near to one of them:
# (quantile of the held levels, depth in dB, gap in seconds). A low quantile allows for a take with soft words.
_INCIDENTAL_LIMITS = ((0.6, 23.0, 0.7), (0.3, 15.0, 0.6), (0.3, 10.0, 0.3))
_FRAGMENT_LIMITS = ((1.0, -np.inf, 0.3), (0.6, 19.0, 0.45))  # The same, for an interval that is also short.
_MAX_CLICK_DURATION_S = 0.075
_MAX_CONSONANT_GAP_S = 0.27


@dataclass(frozen=True)
class ActiveInterval:
    """An interval in seconds.

    Attributes:
        strength_db: The level of its loudest 0.1 s, relative to the background.
        held_level_db: The highest total level that it holds for 0.1 s, which is low for a click.
    """

    start: float
    end: float
    strength_db: float = field(default=0.0, compare=False)
    held_level_db: float = field(default=0.0, compare=False)


class LevelMeter:
    """Measures band powers about every 10 ms, from blocks of any size.

    `hop_s` derives from an integer number of samples, so frame times don't drift.
    """

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self.hop_length = max(8, rate_hz // 100)
        self.hop_s = self.hop_length / rate_hz
        self._pending_samples = np.zeros(0, np.float32)

    def count_samples(self, frame_count: int) -> int:
        """Return the number of samples that complete the first `frame_count` frames."""
        return (frame_count + 1) * self.hop_length + 1

    def process_block(self, samples: np.ndarray) -> np.ndarray:
        """Return the band powers of the frames that `samples` complete, (n_frames, LEVEL_BAND_COUNT)."""
        samples = np.concatenate([self._pending_samples, samples])
        frame_count = max(0, (len(samples) - 1) // self.hop_length - 1)
        self._pending_samples = samples[frame_count * self.hop_length :]
        if not frame_count:
            return np.zeros((0, LEVEL_BAND_COUNT), np.float32)
        frame_length = 2 * self.hop_length
        filterbank, centers_hz = build_mel_filterbank(self.rate_hz, frame_length, LEVEL_BAND_COUNT)
        # The first difference removes any DC offset, and low-frequency noise that would leak into every band.
        power = compute_power_spectrogram(np.diff(samples), frame_length, self.hop_length)[:frame_count]
        de_emphasis = 1 / np.sin(np.pi * centers_hz / self.rate_hz).astype(np.float32) ** 2
        return power @ filterbank * de_emphasis


def segment_recording(blocks: Iterable[Waveform], pause_s: float = DEFAULT_PAUSE_S) -> list[ActiveInterval]:
    """Return the active intervals of a recording, with margins. Only band powers are retained in memory.

    Args:
        blocks: Consecutive blocks of the recording, of any size.
        pause_s: The shortest gap that separates two intervals.
    """
    meter = None
    power_blocks = []
    duration_s = 0.0
    for block in blocks:
        meter = meter or LevelMeter(block.rate_hz)
        power_blocks.append(meter.process_block(block.samples))
        duration_s += block.duration_s
    if meter is None:
        return []
    intervals = _find_active_intervals(np.concatenate(power_blocks), meter.hop_s, pause_s)
    margin_s = min(_MARGIN_S, pause_s / 2)
    return [
        replace(
            interval,
            start=round(max(0, interval.start - margin_s), 3),
            end=round(min(duration_s, interval.end + margin_s), 3),
        )
        for interval in _remove_spurious_intervals(intervals)
    ]


def has_onset(band_powers: np.ndarray, background: np.ndarray) -> bool:
    """Return whether a frame exceeds the onset threshold, without which `find_active_runs` finds nothing.

    Args:
        band_powers: (n_frames, n_bands).
        background: (n_bands,).
    """
    return bool((band_powers @ (1 / background)).max(initial=0) > len(background) * 10 ** (_ONSET_DB / 10))


def find_active_runs(
    band_snr: np.ndarray, hop_s: float, pause_s: float, *, include_faint: bool = False
) -> list[Run]:
    """Return the runs that exceed the onset threshold, extended to where they fall to the sustain threshold.

    Args:
        band_snr: The output of a `LevelMeter` divided by its background, (n_frames, n_bands). Each band is
            relative to its own background, so a fricative is detected in spite of low-frequency noise.
        hop_s: The time between frames.
        pause_s: The shortest gap that separates two runs.
        include_faint: Also return runs that are detectable only in a time average of a few bands.
    """
    # The mean over a short axis is several times faster as a product.
    mean_snr = band_snr @ np.full(LEVEL_BAND_COUNT, 1 / LEVEL_BAND_COUNT, band_snr.dtype)
    snr_db = compute_smoothed_db(mean_snr, frame_count=3)
    if include_faint:
        _boost_faint_runs(snr_db, band_snr)
    sustained_runs = (
        (start, stop)
        for start, stop in find_runs(snr_db > _SUSTAIN_DB)
        if stop - start >= 3 and snr_db[start:stop].max() > _SUSTAIN_DB + 1.5
    )
    return [
        (start, stop)
        for start, stop in merge_runs(sustained_runs, pause_s / hop_s)
        if snr_db[start:stop].max() > _ONSET_DB and (stop - start) * hop_s >= _MIN_DURATION_S
    ]


def _find_active_intervals(band_powers: np.ndarray, hop_s: float, pause_s: float) -> list[ActiveInterval]:
    """Return the intervals of a whole recording, given its `band_powers` of shape (n_frames, n_bands)."""
    if len(band_powers) < 3:
        return []
    background = estimate_background(band_powers, hop_s)
    band_snr = band_powers / background
    runs = find_active_runs(band_snr, hop_s, pause_s, include_faint=True)
    sustained_snr_db = compute_smoothed_db(band_snr.mean(axis=1), frame_count=10)
    held_levels_db = minimum_filter1d(compute_smoothed_db(band_powers.sum(axis=1, dtype=float), 3), 10)
    return [
        ActiveInterval(
            start=(start + 0.5) * hop_s,
            end=(stop + 0.5) * hop_s,
            strength_db=float(sustained_snr_db[start:stop].max()),
            held_level_db=float(held_levels_db[start:stop].max()),
        )
        for start, stop in split_runs(runs, band_powers, background, pause_s / hop_s)
    ]


def _boost_faint_runs(snr_db: np.ndarray, band_snr: np.ndarray) -> None:
    """Raise `snr_db` over the onset threshold, in place, where only the three strongest bands show activity."""
    smoothed_snr = uniform_filter1d(band_snr, 13, axis=0).clip(0)
    # A codec can switch a band on and off, which is no activity.
    band_spreads_db = np.ptp(convert_power_to_db(np.quantile(smoothed_snr, _QUIET_QUANTILES, axis=0)), axis=0)
    is_steady = band_spreads_db <= _MAX_RELATIVE_BAND_SPREAD * np.median(band_spreads_db)
    strongest_db = convert_power_to_db(np.sort(smoothed_snr[:, is_steady], axis=1)[:, -3:].mean(axis=1))
    for start, stop in find_runs(strongest_db > _compute_faint_threshold_db(strongest_db)):
        if stop - start >= 7 and snr_db[max(0, start - 5) : stop + 5].max() < _ONSET_DB:
            # In a long pause the background estimate has a lower floor, and so weaker noise shows.
            context_db = strongest_db[max(0, start - _FAINT_CONTEXT_FRAMES) : stop + _FAINT_CONTEXT_FRAMES]
            if strongest_db[start:stop].max() > _compute_faint_threshold_db(context_db):
                snr_db[start:stop] = _ONSET_DB + 1


def _compute_faint_threshold_db(levels_db: np.ndarray) -> float:
    """Return a level above the background's own fluctuation, which is larger for a hum or in narrow bands."""
    low_db, high_db = np.quantile(levels_db, _QUIET_QUANTILES)
    return float(max(0, low_db + max(_FAINT_ONSET_DB, _FAINT_SPREAD_FACTOR * (high_db - low_db))))


def _remove_spurious_intervals(intervals: list[ActiveInterval]) -> list[ActiveInterval]:
    """Remove breaths, clicks and fluctuations of the background.

    A faint interval directly after another is merged into it, as its final consonant. An isolated one may be a
    soft word, and is retained.
    """
    if len(intervals) < 2:
        return intervals
    starts_s = np.array([interval.start for interval in intervals])
    ends_s = np.array([interval.end for interval in intervals])
    strengths_db = np.array([interval.strength_db for interval in intervals])
    durations_s = ends_s - starts_s
    typical_duration_s = np.quantile(durations_s, 0.6)
    typical_strength_db = np.quantile(strengths_db, 0.6)
    is_weak = strengths_db < typical_strength_db - 8
    is_faint = is_weak & (durations_s < 0.65 * typical_duration_s)
    is_faint |= strengths_db < typical_strength_db - 28
    gaps_s = starts_s[1:] - ends_s[:-1]
    neighbor_gaps_s = np.minimum(np.r_[np.inf, gaps_s], np.r_[gaps_s, np.inf])
    held_levels_db = np.array([interval.held_level_db for interval in intervals])

    def is_within_limits(limits: Iterable[tuple[float, float, float]]) -> np.ndarray:
        masks = [
            (held_levels_db < np.quantile(held_levels_db, quantile) - depth_db) & (neighbor_gaps_s < gap_s)
            for quantile, depth_db, gap_s in limits
        ]
        return np.any(masks, axis=0)

    is_fragment = is_faint & (is_within_limits(_FRAGMENT_LIMITS) | (durations_s < _MAX_CLICK_DURATION_S))
    # A breath, or a click with a tail, can last as long as a word, but never holds a word's level.
    is_incidental = is_weak & is_within_limits(_INCIDENTAL_LIMITS)
    is_fluctuation = strengths_db < min(
        typical_strength_db - 24, np.quantile(strengths_db, 0.3) - 22, _ONSET_DB
    )
    spurious_mask = is_fragment | is_incidental | is_fluctuation
    retained_intervals: list[ActiveInterval] = []
    for interval, is_spurious in zip(intervals, spurious_mask, strict=True):
        if not is_spurious:
            retained_intervals.append(interval)
        elif retained_intervals and interval.start - retained_intervals[-1].end < _MAX_CONSONANT_GAP_S:
            retained_intervals[-1] = replace(retained_intervals[-1], end=interval.end)
    return retained_intervals
