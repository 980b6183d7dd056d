"""A direct test of whether two waveforms hold the same recording, for audio without a stored fingerprint."""

import numpy as np

from earmark.core.audio.waveform import Waveform, remove_offset
from earmark.core.dsp.coherence import MIN_DUPLICATE_SCORE, measure_coherences

_MIN_SHARED_FRACTION = 0.3


def is_waveform_copy(first: Waveform, second: Waveform) -> bool:
    """Return whether one is a trimmed, padded, resampled or re-encoded version of the other."""
    rate_hz = min(first.rate_hz, second.rate_hz)
    first_samples = remove_offset(first.with_rate(rate_hz).samples)
    second_samples = remove_offset(second.with_rate(rate_hz).samples)
    length = 1 << (len(first_samples) + len(second_samples)).bit_length()
    cross_spectrum = np.fft.rfft(first_samples, length) * np.fft.rfft(second_samples, length).conj()
    # Whitening keeps a tone, which matches at every period, from hiding the true lag.
    correlation = np.fft.irfft(cross_spectrum / (np.abs(cross_spectrum) + 1e-12))
    lag = int(np.abs(correlation).argmax())
    if lag >= len(first_samples):
        lag -= length
    (coherence,) = measure_coherences([(first_samples[max(lag, 0) :], second_samples[max(-lag, 0) :])])
    min_sample_count = _MIN_SHARED_FRACTION * min(len(first_samples), len(second_samples))
    return coherence.score >= MIN_DUPLICATE_SCORE and coherence.sample_count >= min_sample_count
