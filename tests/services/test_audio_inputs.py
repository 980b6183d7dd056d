"""Measurement of lost microphone audio."""

import numpy as np
import pytest

from earmark.services.audio_inputs import LossMeter

BLOCK_S = 0.02
TIMES_S = np.arange(0, 60, BLOCK_S)
IS_STALLED = (TIMES_S > 20.5) & (TIMES_S < 23.5)


@pytest.mark.parametrize(
    ("arrival_times_s", "expected_s"),
    [(TIMES_S * 1.01, 0), (np.where(IS_STALLED, 23.5, TIMES_S), 0), (TIMES_S[~IS_STALLED], 3)],
    ids=["drift", "late", "dropped"],
)
def test_loss_meter_counts_only_dropped_audio(arrival_times_s, expected_s):
    meter = LossMeter()

    for time_s in arrival_times_s:
        meter.add_block(BLOCK_S, time_s)

    assert meter.lost_s == pytest.approx(expected_s, abs=0.05)
