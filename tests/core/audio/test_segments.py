"""Joined files, damaged Ogg pages and NIST SPHERE."""

import re

import numpy as np
import pytest
from helpers.containers import build_sphere, decode_report, encode_container, find_click_s, make_click

from earmark.core.audio.decode_report import Fault
from earmark.core.audio.decoding import decode_audio
from earmark.core.errors import DecodeError

PCM = np.random.default_rng(0).integers(-9000, 9000, 4000).astype("<i2")


@pytest.mark.parametrize(("rate_hz", "layout"), [(48_000, "stereo"), (24_000, "stereo"), (24_000, "mono")])
@pytest.mark.parametrize(
    ("container_format", "codec", "tolerance_s"),
    [
        ("ogg", "libopus", 0.002),
        ("ogg", "flac", 0.002),
        ("flac", "flac", 0.002),
        ("wav", "pcm_s16le", 0.002),
        # As in a player, the encoder's delay and padding stay between the files.
        ("mp3", "libmp3lame", 0.12),
        ("adts", "aac", 0.12),
    ],
)
def test_decode_audio_plays_joined_files_in_sequence(container_format, codec, tolerance_s, rate_hz, layout):
    first = encode_container([make_click(1, 0.5)], container_format, codec, layout="stereo")
    second = encode_container([make_click(2, 1.5, rate_hz)], container_format, codec, layout=layout)

    assert find_click_s(decode_audio(first + second), 1.2) == pytest.approx(2.5, abs=tolerance_s)


def test_decode_audio_skips_picture_between_joined_mp3s():
    data = encode_container([make_click(1, 0.5)], "mp3", "libmp3lame")
    frames = data[data.index(b"\xff\xfb") :]
    tag = b"ID3\x03\x00\x00\x00\x04\x00\x00" + np.random.default_rng(0).bytes(1 << 16)

    waveform = decode_audio(data + b"TAG".ljust(128) + tag + frames)

    np.testing.assert_array_equal(waveform.samples, decode_audio(data + frames).samples)


def test_decode_audio_ignores_padding_between_mp3_frames():
    data = encode_container([make_click(1, 0.5)], "mp3", "libmp3lame")
    header = data[data.rindex(b"\xff\xfb") :][:4]
    middle = data.index(header, len(data) // 2)

    waveform = decode_audio(data[:middle] + bytes(3) + data[middle:])

    np.testing.assert_array_equal(waveform.samples, decode_audio(data).samples)


def test_report_is_empty_for_joined_mp3s():
    data = encode_container([make_click(1, 0.5)], "mp3", "libmp3lame")

    assert decode_report(data * 3).faults == []


@pytest.fixture(scope="module", params=["libopus", "vorbis", "flac"])
def ogg_file(request):
    """Five pages of audio, of a second each, with a click in the fourth."""
    return encode_container([make_click(4.9, 3.5)], "ogg", request.param, layout="stereo")


def flip_bit(data, audio_page_index):
    offsets = [match.start() for match in re.finditer(b"OggS\0", data)][2:]
    damaged = bytearray(data)
    damaged[offsets[audio_page_index] + 400] ^= 1
    return bytes(damaged)


@pytest.mark.parametrize("page_index", [0, 1, 2, 4])
def test_decode_audio_keeps_time_after_corrupt_ogg_page(ogg_file, page_index):
    expected_s = find_click_s(decode_audio(ogg_file))

    assert find_click_s(decode_audio(flip_bit(ogg_file, page_index))) == pytest.approx(expected_s, abs=0.002)


def test_decode_audio_keeps_duration_after_corrupt_penultimate_page(ogg_file):
    assert decode_audio(flip_bit(ogg_file, -2)).duration_s == pytest.approx(4.9, abs=0.03)


@pytest.mark.parametrize(("page_index", "expected"), [(1, Fault.DAMAGE), (-1, Fault.DAMAGED_END)])
def test_report_lists_corrupt_ogg_page(ogg_file, page_index, expected):
    assert decode_report(flip_bit(ogg_file, page_index)).faults == [expected]


@pytest.mark.parametrize(("byte_format", "sample_type"), [("01", "<i2"), ("10", ">i2")])
def test_decode_audio_reads_sphere(byte_format, sample_type):
    waveform = decode_audio(build_sphere(PCM.astype(sample_type).tobytes(), byte_format))

    np.testing.assert_array_equal(waveform.samples, PCM / 32768)


def test_decode_audio_rejects_shorten():
    with pytest.raises(DecodeError, match="compressed with shorten"):
        decode_audio(build_sphere(b"ajkg" + bytes(100), coding="pcm,embedded-shorten-v2.00"))
