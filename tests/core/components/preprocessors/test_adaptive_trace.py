import numpy as np
import pytest
from helpers.factories import add_room_noise, make_tone
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.audio.waveform import Waveform
from earmark.core.components.preprocessors.adaptive import AdaptivePreprocessor
from earmark.core.tracing.control_flow import map_items
from earmark.core.tracing.dispatch import get_namespace
from earmark.core.tracing.primitives import pad_axis

RATE_HZ = 8000
WORD = add_room_noise(make_tone(400), seconds=0.5).samples
FAINT_CHIRP = np.pad(0.02 * np.sin(np.arange(200) * 1.5) * np.hanning(200), (700, len(WORD) - 900))
SIGNALS = [
    np.zeros(1, np.float32),
    np.zeros(3000, np.float32),
    WORD[:300],
    WORD,
    (WORD + FAINT_CHIRP).astype(np.float32),
    np.pad(WORD, 900),
    np.concatenate([WORD, WORD[:4000] / 100, WORD[:4001] / 100, WORD]),  # Its quiet pieces are dropped.
]


@pytest.mark.parametrize(
    "settings",
    [
        {"piece_s": 0.5},
        {"trim_db": 0, "normalise": False, "strip_padding": False},
        {"keep_events": False, "band_limit_hz": 3000},
    ],
)
def test_prepare_windows_trace_matches_numpy(settings):
    preprocessor = AdaptivePreprocessor(rate_hz=RATE_HZ, **settings)

    def join_windows(samples):
        windows = preprocessor.prepare_windows(Waveform(samples, RATE_HZ))
        # The appended zeros mark where each window ends.
        return get_namespace(samples).concat(map_items(lambda window: pad_axis(window, 0, 5), windows))

    assert_trace_matches(join_windows, SIGNALS, ["node"], atol=1e-4)
