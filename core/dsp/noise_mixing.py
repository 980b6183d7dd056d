"""Mixing of recorded noise into a clip at a given signal-to-noise ratio (SNR).

The SNR is `10 log10(mean(clip²) / mean(noise²))`, with both means over the active samples of the clip, so the
silence around a sound has no effect on it.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.core.audio.waveform import Waveform, remove_offset
from earmark.core.errors import EarmarkError

MIXER_VERSION = 1  # Part of the cache keys; increment it whenever a mixture changes.
ACTIVE_RANGE_DB = 20
MIN_NOISE_DURATION_S = 0.1
_FRAME_S = 0.02
_SILENCE_RANGE_DB = 60
_RESAMPLING_MARGIN_S = 0.02
_MAX_DRAW_COUNT = 16
# Of an excerpt's power. With less in the active samples, the rest would be far louder than the SNR implies.
_MIN_ACTIVE_POWER_FRACTION = 0.25


def _compute_frame_variances(waveform: Waveform) -> np.ndarray:
    """Return, for each sample, the variance of its 20 ms frame, (n_samples,)."""
    samples = waveform.samples.astype(float)
    starts = np.arange(0, len(samples), max(2, round(_FRAME_S * waveform.rate_hz)))
    lengths = np.diff(starts, append=len(samples))
    deviations = samples - np.repeat(np.add.reduceat(samples, starts) / lengths, lengths)
    return np.repeat((np.add.reduceat(deviations**2, starts) / lengths).astype(np.float32), lengths)


def compute_active_mask(waveform: Waveform) -> np.ndarray:
    """Return which samples, (n_samples,), are in 20 ms frames within `ACTIVE_RANGE_DB` of the loudest frame."""
    variances = _compute_frame_variances(waveform)
    return variances >= variances.max() * 10 ** (-ACTIVE_RANGE_DB / 10)


def compute_mean_power(samples: np.ndarray) -> float:
    """Return the mean square of `samples`, (n_samples,)."""
    return float(np.mean(np.square(samples, dtype=float)))


def add_noise(waveform: Waveform, noise: np.ndarray, snr_db: float) -> Waveform:
    """Return the mixture at `snr_db`, where `noise` (n_samples,) has an SNR of 0 dB. It is never clipped."""
    return Waveform((waveform.samples + noise * 10 ** (-snr_db / 20)).astype(np.float32), waveform.rate_hz)


def create_keyed_rng(seed: int, key: str) -> np.random.Generator:
    """Return a generator that depends only on `seed` and `key`, and so not on the order of the clips."""
    return np.random.default_rng([seed, *hashlib.sha256(key.encode()).digest()[:16]])


@dataclass(frozen=True)
class NoiseSource:
    """Segments of noise, at any rates, from which excerpts are drawn."""

    segments: tuple[Waveform, ...]

    @staticmethod
    def from_waveforms(waveforms: Iterable[Waveform]) -> NoiseSource:
        """Return `waveforms` without their offsets and silent frames. The result may have no segments."""
        segments = []
        for waveform in waveforms:
            if waveform.duration_s >= MIN_NOISE_DURATION_S:
                variances = _compute_frame_variances(waveform)
                is_audible = variances > variances.max() * 10 ** (-_SILENCE_RANGE_DB / 10)
                segments.append(Waveform(remove_offset(waveform.samples[is_audible]), waveform.rate_hz))
        return NoiseSource(tuple(item for item in segments if item.duration_s >= MIN_NOISE_DURATION_S))

    @cached_property
    def _end_times_s(self) -> np.ndarray:
        return np.cumsum([0.0, *(segment.duration_s for segment in self.segments)])

    @property
    def duration_s(self) -> float:
        """The total duration of the segments."""
        return float(self._end_times_s[-1])

    @cached_property
    def content_hash(self) -> str:
        """A hash of the samples and the rates."""
        digest = hashlib.sha256()
        for segment in self.segments:
            digest.update(f"{segment.rate_hz} {len(segment.samples)}".encode())
            digest.update(segment.samples.tobytes())
        return digest.hexdigest()

    def draw_excerpt(self, sample_count: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
        """Return a random excerpt (sample_count,) at `rate_hz`. A segment that is too short is repeated."""
        segment_index = np.searchsorted(self._end_times_s[1:], rng.uniform(0, self.duration_s))
        segment = self.segments[segment_index]
        margin_count = round(_RESAMPLING_MARGIN_S * rate_hz) + 2
        input_count = (sample_count + 2 * margin_count) * segment.rate_hz // rate_hz + 2
        spare_count = len(segment.samples) - input_count
        start = rng.integers(spare_count + 1 if spare_count >= 0 else len(segment.samples))
        # Every other repetition is reversed, which avoids a step between repetitions.
        missing_count = max(0, start + input_count - len(segment.samples))
        samples = np.pad(segment.samples, (0, missing_count), "reflect") if missing_count else segment.samples
        excerpt = Waveform(samples[start : start + input_count], segment.rate_hz).with_rate(rate_hz)
        return remove_offset(excerpt.samples[margin_count : margin_count + sample_count])

    def draw_matched_noise(self, waveform: Waveform, rng: np.random.Generator) -> np.ndarray:
        """Return an excerpt, as long as `waveform` and at its rate, whose SNR is 0 dB. Silence gets zeros."""
        is_active = compute_active_mask(waveform)
        signal_power = compute_mean_power(remove_offset(waveform.samples)[is_active])
        if not np.ptp(waveform.samples) > 0:
            return np.zeros_like(waveform.samples)
        candidates = []
        for _ in range(_MAX_DRAW_COUNT):
            excerpt = self.draw_excerpt(len(waveform.samples), waveform.rate_hz, rng)
            if active_power := compute_mean_power(excerpt[is_active]):
                power_fraction = active_power / compute_mean_power(excerpt)
                candidates.append((power_fraction, excerpt * (signal_power / active_power) ** 0.5))
                if power_fraction >= _MIN_ACTIVE_POWER_FRACTION:
                    break
        if not candidates:
            raise EarmarkError(f"The noise has no power at a clip's sample rate of {waveform.rate_hz:,} Hz.")
        return max(candidates, key=lambda candidate: candidate[0])[1]
