"""Takes whose pauses are not quiet."""

import numpy as np

from earmark.core.audio.waveform import Waveform
from helpers.factories import make_recording, make_tone


def make_filled_recording(filler):
    """Return eight tones and their intervals. "hum" or "breath" lasts from the second tone to the sixth."""
    recording, intervals = make_recording(
        [make_tone(800, seed) for seed in range(8)], pauses=(0.5, 0.9), noise_db=45
    )
    times_s = np.arange(len(recording.samples)) / recording.rate_hz
    if filler == "hum":
        gain = np.interp(times_s, [*intervals[1], *intervals[5]], [0, 0.04, 0.04, 0])
        noise = sum(np.sin(2 * np.pi * 50 * order * times_s) / order for order in range(1, 12))
    else:
        edges_s = np.ravel(intervals[1:6])[1:-1].reshape(-1, 2)
        gain = sum(0.02 * np.interp(times_s, np.linspace(*edges, 4), [0, 1, 1, 0]) for edges in edges_s)
        noise = np.random.default_rng(0).standard_normal(len(times_s))
    return Waveform((recording.samples + gain * noise).astype(np.float32), recording.rate_hz), intervals
