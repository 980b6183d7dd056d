"""Segmentation of a recording into clips."""

import numpy as np
import pytest
from helpers.factories import get_digit_path, make_recording, make_tone
from helpers.signals import split_blocks
from helpers.takes import make_filled_recording

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.segmentation import segment_recording


@pytest.fixture(scope="module", params=["george", "nicolas", "theo"])
def spoken_digits(request, shared):
    """A recording of digits, most of them with a stop consonant, and the interval of each."""
    paths = [get_digit_path(digit, request.param, index) for index in range(5) for digit in (6, 8, 7, 2)]
    return make_recording([decode_audio(path) for path in paths])


def test_segment_recording_returns_one_interval_per_word(spoken_digits):
    recording, expected_intervals = spoken_digits

    intervals = segment_recording([recording])

    for interval, (start_s, end_s) in zip(intervals, expected_intervals, strict=True):
        assert start_s - 0.15 < interval.start < (start_s + end_s) / 2
        assert start_s < interval.end < end_s + 0.2


def test_segment_recording_is_independent_of_block_length(spoken_digits):
    recording, _ = spoken_digits

    assert segment_recording(split_blocks(recording, 777)) == segment_recording([recording])


def test_segment_recording_joins_weak_fricative_to_vowel():
    fricative = np.diff(np.random.default_rng(0).normal(0, 0.012, 1601))
    word = np.concatenate([fricative, np.zeros(800), make_tone(300).samples], dtype=np.float32)
    recording, ((start_s, end_s),) = make_recording([Waveform(word, 8000)], noise_db=30)

    (interval,) = segment_recording([recording])

    assert interval.start <= start_s
    assert interval.end >= end_s - 0.03


def test_segment_recording_finds_nothing_in_stationary_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32)

    assert segment_recording([Waveform(noise, 8000)]) == []


def test_segment_recording_accepts_empty_stream():
    assert segment_recording([]) == []


@pytest.mark.parametrize(("pause_s", "expected_count"), [(1.0, 6), (0.25, 5)])
def test_segment_recording_retains_faint_sound_only_if_isolated(pause_s, expected_count):
    loud = make_tone(800, 0)
    faint = Waveform(0.1 * make_tone(800, 1).samples[:1200], 8000)
    recording, _ = make_recording(
        [loud, loud, loud, faint, loud, loud], pauses=(pause_s, pause_s), noise_db=30, levelled=False
    )

    assert len(segment_recording([recording])) == expected_count


def test_segment_recording_retains_soft_words_of_second_speaker():
    loud = make_tone(800, 0)
    soft = Waveform(0.15 * make_tone(800, 1, seconds=0.2).samples, 8000)
    recording, _ = make_recording([loud, soft] * 4, pauses=(0.35, 0.35), noise_db=30, levelled=False)

    assert len(segment_recording([recording])) == 8


def test_segment_recording_retains_neighbors_of_loud_word_in_hum():
    recording, expected_intervals = make_filled_recording("hum")
    recording.slice_interval(*expected_intervals[3]).samples[:] *= 8

    assert len(segment_recording([recording])) == len(expected_intervals)


def test_segment_recording_tracks_rising_background():
    recording, _ = make_recording([make_tone(800, seed) for seed in range(60)], noise_db=40)
    sample_count = len(recording.samples)
    noise = np.random.default_rng(1).normal(0, 1, sample_count) * np.geomspace(0.01, 0.025, sample_count)

    intervals = segment_recording([Waveform((recording.samples + noise).astype(np.float32), 8000)])

    assert len(intervals) == 60


@pytest.mark.parametrize("filler", ["hum", "breath"])
def test_segment_recording_separates_words_whose_pauses_are_filled(filler):
    recording, expected_intervals = make_filled_recording(filler)

    intervals = segment_recording([recording])

    np.testing.assert_allclose([(item.start, item.end) for item in intervals], expected_intervals, atol=0.35)


@pytest.mark.parametrize("decay_db", [0, 24])
def test_segment_recording_keeps_lasting_sound_whole_among_words(decay_db):
    times_s = np.arange(3 * 8000) / 8000
    lasting = 0.1 * np.sin(2 * np.pi * 500 * times_s) * 10 ** (-decay_db / 20 * times_s / 3)
    waveforms = [Waveform(lasting.astype(np.float32), 8000), *(make_tone(800, seed) for seed in range(8))]
    recording, expected_intervals = make_recording(waveforms, noise_db=45, levelled=False)

    interval = segment_recording([recording])[0]

    np.testing.assert_allclose((interval.start, interval.end), expected_intervals[0], atol=0.15)


@pytest.mark.parametrize("rate_hz", [8000, 22_050])
@pytest.mark.parametrize("kind", ["white", "brown", "beating hum", "whine"])
def test_segment_recording_makes_no_cut_in_long_pause(kind, rate_hz):
    words = [make_tone(800, seed, rate=rate_hz, noise=0) for seed in range(2)]
    recording, _ = make_recording(words, pauses=(30, 30), noise_db=200)
    samples = recording.samples[: 34 * rate_hz]
    times_s = np.arange(len(samples)) / rate_hz
    white = np.random.default_rng(0).standard_normal(len(samples))
    noise = {
        "white": white,
        "brown": np.cumsum(white),
        "beating hum": np.sin(200 * np.pi * times_s) + 0.3 * np.sin(203 * np.pi * times_s) + 0.1 * white,
        "whine": np.convolve(white, np.hanning(rate_hz // 30), "same") * np.sin(1400 * np.pi * times_s),
    }[kind]
    pcm16 = encode_wav(Waveform((samples + 0.003 * noise / noise.std()).astype(np.float32), rate_hz))

    assert len(segment_recording([decode_audio(pcm16)])) == 2


def test_segment_recording_finds_words_between_digital_silence():
    recording, _ = make_recording([make_tone(800, seed) for seed in range(12)], noise_db=2000)

    assert len(segment_recording([recording])) == 12
