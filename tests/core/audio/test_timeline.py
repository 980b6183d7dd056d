"""Samples are placed at their presentation times."""

import tracemalloc

import numpy as np
import pytest
from helpers.containers import (
    decode_report,
    encode_container,
    encode_webm_with_gap,
    find_click_s,
    make_click,
    make_sine,
    measure_amplitude,
)

from earmark.core.audio.decode_report import Fault
from earmark.core.audio.decoding import decode_audio
from earmark.core.clip import LEGACY_DECODER_VERSION, Decoding

CLICK = make_click(4, 3.0)
LEGACY = Decoding(LEGACY_DECODER_VERSION)


@pytest.mark.parametrize(
    ("container_format", "codec", "has_video"),
    [
        ("mp3", "libmp3lame", False),
        ("ogg", "libopus", False),
        ("ogg", "vorbis", False),
        ("ogg", "flac", False),
        ("webm", "libopus", False),
        ("matroska", "aac", True),
        ("mp4", "aac", False),
        ("mp4", "aac", True),
        ("adts", "aac", False),
        ("flac", "flac", False),
        ("caf", "alac", False),
        ("wav", "pcm_s24le", False),
        ("wav", "pcm_u8", False),
        ("wav", "pcm_f64le", False),
        ("wav", "adpcm_ms", False),
    ],
)
def test_decode_audio_leaves_regular_file_unchanged(container_format, codec, has_video):
    data = encode_container(
        [make_click(1.5, 1)], container_format, codec, layout="stereo", has_video=has_video
    )

    np.testing.assert_array_equal(decode_audio(data).samples, decode_audio(data, LEGACY).samples)


@pytest.mark.parametrize("gap_s", [0.06, 1.0, 30.0])
def test_decode_audio_fills_timestamp_gap(gap_s):
    waveform = decode_audio(encode_webm_with_gap(CLICK, 1.0, gap_s))

    assert find_click_s(waveform) == pytest.approx(3 + gap_s, abs=0.003)


def test_decode_audio_fills_gaps_in_close_succession():
    data = encode_container([CLICK], "webm", "libopus", shift=lambda _, time_s: 0.5 * max(time_s // 0.4, 0))

    assert find_click_s(decode_audio(data)) == pytest.approx(3 + 0.5 * 7, abs=0.005)


def test_legacy_decoding_ignores_timestamp_gap():
    waveform = decode_audio(encode_webm_with_gap(CLICK, 1.0, 1.0), LEGACY)

    assert find_click_s(waveform) == pytest.approx(3, abs=0.003)


def test_decode_audio_drops_overlapping_audio():
    data = encode_container(
        [CLICK], "webm", "libopus", shift=lambda _, time_s: -0.9 * np.clip(time_s - 1, 0, 0.5)
    )

    assert find_click_s(decode_audio(data)) == pytest.approx(3 - 0.45, abs=0.045)


@pytest.mark.parametrize(
    ("container_format", "has_video"), [("mp4", True), ("mp4", False), ("matroska", True)]
)
def test_decode_audio_delays_late_track(container_format, has_video):
    data = encode_container([CLICK], container_format, "aac", shift=lambda *_: 5, has_video=has_video)

    assert find_click_s(decode_audio(data)) == pytest.approx(8, abs=0.003)


@pytest.mark.parametrize("codec", ["libopus", "vorbis", "flac"])
def test_decode_audio_starts_live_capture_at_zero(codec):
    data = encode_container([CLICK], "ogg", codec, layout="stereo", shift=lambda *_: 500)

    assert find_click_s(decode_audio(data)) == pytest.approx(3, abs=0.003)


@pytest.mark.parametrize("jitter_s", [0.009, 0.08])
def test_decode_audio_ignores_timestamp_jitter(jitter_s):
    rng = np.random.default_rng(0)

    def compute_jitter_s(_, time_s):
        return jitter_s * np.sin(10 * time_s) ** 2 + rng.uniform(0, 0.003)

    data = encode_container([make_sine(440, 3)], "webm", "libopus", shift=compute_jitter_s)

    np.testing.assert_array_equal(decode_audio(data).samples, decode_audio(data, LEGACY).samples)


def test_decode_audio_bounds_memory_for_false_gap():
    data = encode_webm_with_gap(CLICK, 1.0, 20 * 3600)

    tracemalloc.start()
    decode_audio(data)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 20e6


@pytest.mark.parametrize(("gap_s", "expected"), [(0, []), (1, [Fault.GAP]), (72_000, [Fault.DISCONTINUITY])])
def test_report_lists_timestamp_fault(gap_s, expected):
    assert decode_report(encode_webm_with_gap(CLICK, 1.0, gap_s)).faults == expected


def overwrite_middle(data, filler):
    middle = len(data) // 2
    return data[:middle] + filler + data[middle + len(filler) :]


@pytest.mark.parametrize(
    ("container_format", "codec", "tolerance_s"),
    [("mp4", "aac", 0.003), ("flac", "flac", 0.003), ("mp3", "libmp3lame", 0.003), ("adts", "aac", 0.05)],
)
@pytest.mark.parametrize("filler", [bytes(1500), b"\x55" * 1500], ids=["zeros", "junk"])
def test_decode_audio_keeps_time_after_damage(container_format, codec, tolerance_s, filler):
    data = encode_container([CLICK], container_format, codec)
    expected_s = find_click_s(decode_audio(data))

    waveform = decode_audio(overwrite_middle(data, filler))

    assert find_click_s(waveform, 2.6) == pytest.approx(expected_s, abs=tolerance_s)


@pytest.mark.parametrize(
    ("container_format", "codec"), [("mp4", "aac"), ("flac", "flac"), ("mp3", "libmp3lame")]
)
def test_report_lists_damage(container_format, codec):
    data = overwrite_middle(encode_container([CLICK], container_format, codec), bytes(1500))

    assert decode_report(data).faults == [Fault.DAMAGE]


@pytest.fixture(scope="module")
def two_track_file():
    tracks = [make_sine(500, 1, 16_000), make_sine(900, 1, 48_000)]
    return encode_container(tracks, "matroska", "flac", shift=lambda index, _: 0.5 * index)


@pytest.mark.parametrize(
    ("interval", "frequency_hz", "expected"),
    [
        ((0, 0.5), 500, 0.2),
        ((0, 0.5), 900, 0),
        ((0.5, 1), 500, 0.2),
        ((0.5, 1.5), 900, 0.2),
        ((1, 1.5), 500, 0),
    ],
)
def test_decode_audio_mixes_tracks_at_their_times(two_track_file, interval, frequency_hz, expected):
    waveform = decode_audio(two_track_file).slice_interval(*interval)

    assert measure_amplitude(waveform, frequency_hz) == pytest.approx(expected, abs=0.01)


def test_decode_audio_counts_channels_through_tracks(two_track_file):
    waveform = decode_audio(two_track_file, Decoding(channel=1)).slice_interval(0.5, 1.5)

    assert measure_amplitude(waveform, 900) == pytest.approx(0.4, abs=0.01)
