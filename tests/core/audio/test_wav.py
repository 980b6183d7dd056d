"""The extent and the sample formats of WAV files."""

import numpy as np
import pytest
from helpers.containers import build_wav, decode_report

from earmark.core.audio.decode_report import Fault
from earmark.core.audio.decoding import decode_audio
from earmark.core.clip import Decoding
from earmark.core.errors import DecodeError

PCM = np.random.default_rng(0).integers(-9000, 9000, 4000).astype("<i2")
LIST_CHUNK = b"LIST\x0e\x00\x00\x00INFOINAM\x02\x00\x00\x00a\x00"
TRAILERS = {
    "none": b"",
    "list": LIST_CHUNK,
    "list_then_id3": LIST_CHUNK + b"id3 \xe9\x03\x00\x00" + b"x" * 1002,
    "id3v1": b"TAG".ljust(128),
    "id3v2": b"ID3\x03\x00\x00\x00\x00\x08\x00" + b"x" * 1024,
}


@pytest.mark.parametrize("trailer_name", TRAILERS)
@pytest.mark.parametrize("declared_size", [0, 3000, 8000, 0xFFFFFFFF])
def test_decode_audio_finds_true_end_of_wav(declared_size, trailer_name):
    data = build_wav(PCM.tobytes(), declared_size=declared_size, trailer=TRAILERS[trailer_name])

    np.testing.assert_array_equal(decode_audio(data).samples, PCM / 32768)


@pytest.mark.parametrize("trailer", [bytes(4096), b"\x01\xfe" * 20, b"abcd\x00\x04\x00\x00" + b"x" * 1024])
def test_decode_audio_ignores_bytes_after_complete_wav(trailer):
    np.testing.assert_array_equal(
        decode_audio(build_wav(PCM.tobytes(), trailer=trailer)).samples, PCM / 32768
    )


def test_decode_audio_finds_true_end_of_compressed_wav():
    data = build_wav(PCM.tobytes(), declared_size=100, trailer=LIST_CHUNK, bit_depth=8, format_tag=7)

    assert decode_audio(data).duration_s == 1


@pytest.mark.parametrize(
    ("declared_size", "expected"),
    [(0, [Fault.UNDERSTATED_LENGTH]), (8000, []), (16_000, [Fault.DAMAGED_END]), (0xFFFFFFFF, [])],
)
def test_report_lists_wrong_wav_length(declared_size, expected):
    assert decode_report(build_wav(PCM.tobytes(), declared_size=declared_size)).faults == expected


@pytest.mark.parametrize(
    ("data", "bit_depth", "format_tag"),
    [
        (PCM.astype(">i2").tobytes(), 16, 1),
        (b"".join((value << 8).to_bytes(3, signed=True) for value in PCM.tolist()), 24, 1),
        ((PCM.astype(int) << 16).astype(">i4").tobytes(), 32, 1),
        ((PCM / 32768).astype(">f4").tobytes(), 32, 3),
    ],
    ids=["int16", "int24", "int32", "float32"],
)
def test_decode_audio_reads_big_endian_wav(data, bit_depth, format_tag):
    waveform = decode_audio(build_wav(data, bit_depth=bit_depth, format_tag=format_tag, order=">"))

    np.testing.assert_array_equal(waveform.samples, PCM / 32768)


@pytest.mark.parametrize("channel", range(4))
def test_decode_audio_selects_channel(channel):
    waveform = decode_audio(build_wav(PCM.tobytes(), channel_count=4), Decoding(channel=channel))

    np.testing.assert_array_equal(waveform.samples, PCM[channel::4] / 32768)


@pytest.mark.parametrize("channel_count", [1, 2])
def test_decode_audio_rejects_missing_channel(channel_count):
    with pytest.raises(DecodeError, match=f"no channel 3; its channel count is {channel_count}"):
        decode_audio(build_wav(PCM.tobytes(), channel_count=channel_count), Decoding(channel=2))
