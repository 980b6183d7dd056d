import numpy as np
import pytest
from scipy.signal import chirp

from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.event_band import estimate_event_band

RATE_HZ = 48_000


def make_background(seed):
    """Return 1.2 s of noise under a hum that is louder than any event."""
    times_s = np.arange(round(1.2 * RATE_HZ)) / RATE_HZ
    return 0.01 * np.random.default_rng(seed).standard_normal(len(times_s)) + 0.5 * np.sin(
        2 * np.pi * 120 * times_s
    )


@pytest.mark.parametrize("duration_s", [0.03, 0.2])
def test_estimate_event_band_brackets_sweep(duration_s):
    samples = make_background(0)
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    samples[RATE_HZ // 2 :][: len(times_s)] += 0.1 * chirp(times_s, 4000, duration_s, 7000)

    band = estimate_event_band(Waveform(samples.astype(np.float32), RATE_HZ), 0.5, 0.5 + duration_s)

    assert band == pytest.approx((4000, 7000), abs=600)


def test_estimate_event_band_is_undefined_for_silence():
    assert estimate_event_band(Waveform(np.zeros(RATE_HZ, np.float32), RATE_HZ), 0.5, 0.6) is None
