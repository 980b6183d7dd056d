"""Seemann's fixed-length windows."""

import numpy as np
import pytest
from helpers.factories import make_tone
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.audio.waveform import Waveform
from earmark.core.components.preprocessors.fixed_window import FixedWindowPreprocessor
from earmark.core.tracing.dispatch import get_namespace

PREPROCESSOR = FixedWindowPreprocessor(normalise=False)


def test_fixed_window_finds_late_onset_below_onset_level():
    tone = 0.005 * np.sin(2 * np.pi * 440 * np.arange(3200) / 8000) * np.hanning(3200)
    samples = np.r_[np.zeros(20_000), tone].astype(np.float32)

    (window,) = PREPROCESSOR.preprocess_waveform(Waveform(samples, 8000))

    assert window @ window == pytest.approx(samples @ samples, rel=0.01)


def test_fixed_window_covers_long_clip():
    samples = np.tile(make_tone(440).samples, 20)

    assert len(PREPROCESSOR.preprocess_waveform(Waveform(samples, 8000))) >= 7


def test_fixed_window_starts_before_each_onset_and_drops_weak_windows():
    samples = np.zeros(60_000, np.float32)
    samples[[2000, 10_000, 30_000, 50_000]] = 1, -1, 0.11, -0.5

    windows = PREPROCESSOR.preprocess_waveform(Waveform(samples, 8000))

    # The second window can't begin a full lead before its onset, because the first ends at 9,392.
    assert [np.abs(window).argmax() for window in windows] == [800, 608, 800]


@pytest.mark.parametrize("settings", [{}, {"normalise": False, "lead_ms": 0}, {"onset": 0}], ids=str)
def test_fixed_window_traces(settings):
    preprocessor = FixedWindowPreprocessor(**settings)
    envelope = np.repeat([0, 1, 0.01, 0.01, 0.01, 0.1, 0, 0, 0.7, 1, 1], 4000)
    bursts = (envelope * np.random.default_rng(0).normal(0, 0.2, len(envelope))).astype(np.float32)

    def stack_windows(samples):
        return get_namespace(samples).stack(preprocessor.preprocess_waveform(Waveform(samples, 8000)))

    assert_trace_matches(stack_windows, [bursts, bursts[:9000] / 100, bursts[:100], bursts[-1:]])
