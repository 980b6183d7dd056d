"""Direct FLAC decoding, against libsndfile."""

import io

import numpy as np
import pytest
import soundfile

from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.flac import decode_short_flac


def encode_flac(channel_count=1, subtype="PCM_16"):
    file = io.BytesIO()
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (10_000, channel_count))
    soundfile.write(file, samples, 8000, subtype, format="FLAC")
    return file.getvalue()


@pytest.mark.parametrize(("channel_count", "subtype"), [(1, "PCM_16"), (2, "PCM_24"), (3, "PCM_S8")])
def test_decode_short_flac_matches_libsndfile(channel_count, subtype):
    data = encode_flac(channel_count, subtype)
    expected, _ = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)

    channels, rate_hz = decode_short_flac(ByteSource(io.BytesIO(data)))

    np.testing.assert_array_equal(channels, expected.T)
    assert rate_hz == 8000


@pytest.mark.parametrize("offset", [-3, -5000, -15_000])
def test_decode_short_flac_declines_flipped_bit(offset):
    data = bytearray(encode_flac())
    data[offset] ^= 1

    assert decode_short_flac(ByteSource(io.BytesIO(data))) is None


@pytest.mark.parametrize("size", [8, 42, 12_000])
def test_decode_short_flac_declines_truncated_file(size):
    assert decode_short_flac(ByteSource(io.BytesIO(encode_flac()[:size]))) is None
