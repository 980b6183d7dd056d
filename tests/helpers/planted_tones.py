"""Noise clips, half of which hold a tone at a known time and frequency."""

import numpy as np

from earmark.core.audio.waveform import Waveform
from helpers.factories import import_waveforms

RATE_HZ = 8000
TONE_HZ = 2500
TONE_START_S = 0.3
TONE_END_S = 0.38


def make_noise_clip(seed, has_tone):
    samples = np.random.default_rng([seed, has_tone]).normal(0, 0.03, RATE_HZ // 2)
    times_s = np.arange(len(samples)) / RATE_HZ
    is_in_tone = has_tone & (times_s >= TONE_START_S) & (times_s < TONE_END_S)
    samples += 0.2 * is_in_tone * np.sin(2 * np.pi * TONE_HZ * times_s + seed)
    return Waveform(samples.astype(np.float32), RATE_HZ)


def import_planted_tones(corpus):
    import_waveforms(
        corpus,
        [
            (make_noise_clip(seed, has_tone), "tone" if has_tone else "noise", f"group{seed % 6}")
            for seed in range(18)
            for has_tone in (False, True)
        ],
    )
    return corpus
