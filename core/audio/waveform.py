"""Mono waveforms, sample format conversion and level measurements."""

from dataclasses import dataclass

import numpy as np
import soxr

from earmark.core.audio.channel_mixing import compute_mix_gains
from earmark.core.tracing.dispatch import Array, is_traced
from earmark.core.tracing.primitives import compute_maximum, convert_to_scalar
lazy from earmark.core.tracing.resampling import trace_resampling

CLIPPING_LEVEL = 0.99
MAX_RATE_HZ = 768_000
MAX_AMPLITUDE = 1e10


@dataclass(frozen=True)
class Waveform:
    """Mono float32 samples, (n_samples,), with a full scale of ±1."""

    samples: np.ndarray
    rate_hz: int

    @property
    def duration_s(self) -> float:
        """Return the duration in seconds."""
        return len(self.samples) / self.rate_hz

    def slice_interval(self, start_s: float, end_s: float) -> Waveform:
        """Return a view of the samples from `start_s` to `end_s`."""
        start_sample = round(start_s * self.rate_hz)
        stop_sample = round(end_s * self.rate_hz)
        return Waveform(self.samples[start_sample:stop_sample], self.rate_hz)

    def with_rate(self, rate_hz: int) -> Waveform:
        """Return the waveform resampled to `rate_hz`, or itself if it has that rate."""
        if rate_hz == self.rate_hz:
            return self
        resample = trace_resampling if is_traced(self.samples) else soxr.resample
        return Waveform(resample(self.samples, self.rate_hz, rate_hz), rate_hz)


def convert_to_mono(channels: np.ndarray) -> np.ndarray:
    """Average `channels` (n_channels, n_samples), inverting any that would cancel the loudest one."""
    if len(channels) == 1:
        return channels[0]
    stride = 1 + 2 * (channels.shape[1] // 40_000)
    decimated = channels[:, ::stride]
    centered = decimated - decimated.mean(axis=1, keepdims=True)
    return compute_mix_gains(centered @ centered.T) @ channels


def convert_pcm_to_float(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as float32. Integers are scaled to ±1, unsigned ones about their midpoint."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scaled = samples.astype(np.float32)
    scaled *= 2.0 ** (1 - 8 * samples.itemsize)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def count_clipped_samples(samples: np.ndarray) -> int:
    """Return the number of full-scale samples that follow another full-scale sample."""
    is_full_scale = np.abs(samples) >= CLIPPING_LEVEL
    return int(np.count_nonzero(is_full_scale[1:] & is_full_scale[:-1]))


def remove_offset(samples: Array) -> Array:
    """Return `samples` minus their mean. An empty array is returned unchanged."""
    return samples - samples.sum() / compute_maximum(samples.shape[0], 1)


def measure_peak(samples: Array, min_peak: float = 1e-9) -> float:
    """Return the largest absolute value of `samples`, or `min_peak` if larger, so that it is a safe divisor."""
    return compute_maximum(convert_to_scalar(abs(samples).max()), min_peak)
