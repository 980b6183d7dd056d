"""Decoding of intervals across block boundaries."""

import numpy as np
import pytest

from earmark.core.audio.decoding import decode_audio, decode_intervals
from earmark.core.audio.encoding import encode_float_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.errors import DecodeError

NOISE = Waveform(np.random.default_rng(0).normal(0, 0.1, 80_000).astype(np.float32), 8000)


@pytest.mark.parametrize("seed", range(3))
def test_decode_intervals_equals_slices(seed, monkeypatch):
    monkeypatch.setattr("earmark.core.audio.blocks.BLOCK_SAMPLES", 5000)
    rng = np.random.default_rng(seed)
    intervals = [(start_s, start_s + rng.uniform(0.1, 3)) for start_s in np.sort(rng.uniform(0, 9, 8))]

    waveforms = decode_intervals(encode_float_wav(NOISE), intervals)

    for waveform, interval in zip(waveforms, intervals, strict=True):
        np.testing.assert_array_equal(waveform.samples, NOISE.slice_interval(*interval).samples)


def test_decode_audio_rejects_clip_over_sample_limit(monkeypatch):
    monkeypatch.setattr("earmark.core.audio.decoding.MAX_CLIP_SAMPLES", 50_000)

    with pytest.raises(DecodeError, match="50,000 samples"):
        decode_audio(encode_float_wav(NOISE))
