"""Removal of the intervals of a noise that also occur in other audio, at any level, rate or codec."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy

from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.noise_mixing import MIN_NOISE_DURATION_S, NoiseSource
from earmark.core.intervals import Interval, subtract_intervals

_RATE_HZ = 2000
_PROBE_LENGTH = _RATE_HZ
_TAPER_LENGTH = 40
# In standard deviations of the correlation of independent signs.
_MIN_MATCH_DEVIATIONS = 8


def _compute_whitened_signs(waveform: Waveform) -> np.ndarray:
    """Return ±1 at `_RATE_HZ`. Whitening keeps a hum, and the sign a click, from dominating a correlation."""
    samples = waveform.with_rate(_RATE_HZ).samples
    edge_distances = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    spectrum = scipy.fft.rfft(samples * np.minimum(1, edge_distances / _TAPER_LENGTH))
    return np.sign(scipy.fft.irfft(spectrum / (np.abs(spectrum) + 1e-20), len(samples))).astype(np.float32)


def _iterate_probes(waveforms: Iterable[Waveform]) -> Iterator[np.ndarray]:
    """Yield windows of up to `_PROBE_LENGTH` signs that cover `waveforms`."""
    for waveform in waveforms:
        if waveform.duration_s >= MIN_NOISE_DURATION_S:
            signs = _compute_whitened_signs(waveform)
            yield from np.array_split(signs, -(-len(signs) // _PROBE_LENGTH))


def remove_shared_noise(source: NoiseSource, waveforms: Iterable[Waveform]) -> NoiseSource:
    """Return `source` without the intervals that occur in `waveforms`. The result may have no segments."""
    probes = list(_iterate_probes(waveforms))
    if not probes:
        return source
    remainders = []
    for segment in source.segments:
        signs = _compute_whitened_signs(segment)
        fft_length = scipy.fft.next_fast_len(len(signs) + _PROBE_LENGTH, real=True)
        spectrum = scipy.fft.rfft(signs, fft_length)
        shared_intervals: list[Interval] = []
        for probe in probes:
            correlations = scipy.fft.irfft(spectrum * scipy.fft.rfft(probe[::-1], fft_length), fft_length)
            last_indices = np.flatnonzero(np.abs(correlations) > _MIN_MATCH_DEVIATIONS * len(probe) ** 0.5)
            shared_intervals += [
                ((index + 1 - len(probe)) / _RATE_HZ, (index + 1) / _RATE_HZ)
                for index in last_indices.tolist()
            ]
        intervals = subtract_intervals([(0.0, segment.duration_s)], shared_intervals)
        remainders += [segment.slice_interval(*interval) for interval in intervals]
    return NoiseSource(tuple(item for item in remainders if item.duration_s >= MIN_NOISE_DURATION_S))
