"""Reads of sample ranges in any order."""

import numpy as np

from earmark.core.audio.encoding import encode_float_wav
from earmark.core.audio.random_access import SampleReader
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Decoding


def test_read_samples_equals_slice_in_any_order(tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.uniform(-1, 1, 3_500_000).astype(np.float32)
    (tmp_path / "a.wav").write_bytes(encode_float_wav(Waveform(samples, 8000)))
    reader = SampleReader(tmp_path / "a.wav", Decoding())

    for start, end in np.sort(rng.integers(4_000_000, size=(12, 2))).tolist():
        np.testing.assert_array_equal(reader.read_samples(start, end), samples[start:end])
