"""Mixing of noise at an SNR, and recognition of noise that occurs in other audio."""

import numpy as np
import pytest
from helpers.factories import encode_with_codec

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.noise_matching import remove_shared_noise
from earmark.core.dsp.noise_mixing import NoiseSource, add_noise

RATE_HZ = 16_000


def make_noise(duration_s, rate_hz=RATE_HZ, seed=0):
    samples = np.random.default_rng(seed).normal(0, 0.1, round(duration_s * rate_hz))
    return Waveform(samples.astype(np.float32), rate_hz)


def make_padded_tone(padding_s):
    tone = 0.2 * np.sin(2 * np.pi * 500 * np.arange(round(0.4 * RATE_HZ)) / RATE_HZ)
    padding_count = round(padding_s * RATE_HZ)
    waveform = Waveform(np.pad(tone, padding_count).astype(np.float32), RATE_HZ)
    return waveform, slice(padding_count, padding_count + len(tone))


@pytest.mark.parametrize("snr_db", [20, 0, -7.5])
@pytest.mark.parametrize("padding_s", [0, 2])
@pytest.mark.parametrize(("noise_s", "noise_rate_hz"), [(9, RATE_HZ), (0.15, 8000), (1, 44_100)])
def test_add_noise_matches_snr_formula_on_active_samples(snr_db, padding_s, noise_s, noise_rate_hz):
    waveform, active = make_padded_tone(padding_s)
    source = NoiseSource.from_waveforms([make_noise(noise_s, noise_rate_hz)])

    mixture = add_noise(waveform, source.draw_matched_noise(waveform, np.random.default_rng(0)), snr_db)

    noise_power = np.mean((mixture.samples - waveform.samples)[active] ** 2)
    assert 10 * np.log10(0.2**2 / 2 / noise_power) == pytest.approx(snr_db, abs=0.01)


def test_draw_excerpt_preserves_frequency_at_another_rate():
    hum = Waveform(np.sin(2 * np.pi * 1000 * np.arange(88_200) / 44_100).astype(np.float32), 44_100)

    excerpt = NoiseSource.from_waveforms([hum]).draw_excerpt(8000, 8000, np.random.default_rng(0))

    assert np.abs(np.fft.rfft(excerpt)).argmax() == 1000


def test_noise_source_omits_silence_and_offset():
    padded = Waveform(np.pad(make_noise(1).samples, 3 * RATE_HZ) + np.float32(0.3), RATE_HZ)
    silence = Waveform(np.zeros(RATE_HZ, np.float32), RATE_HZ)

    assert NoiseSource.from_waveforms([padded, silence]).duration_s == pytest.approx(1)


def test_draw_matched_noise_leaves_silent_clip_unchanged():
    silence = Waveform(np.zeros(100, np.float32), RATE_HZ)

    assert not NoiseSource((make_noise(1),)).draw_matched_noise(silence, np.random.default_rng(0)).any()


def test_remove_shared_noise_recognizes_reencoded_interval():
    noise = make_noise(8)
    copy = decode_audio(encode_with_codec(noise.slice_interval(0, 5).with_rate(44_100), "mp3", "libmp3lame"))

    (remainder,) = remove_shared_noise(NoiseSource((noise,)), [copy]).segments

    assert remainder.duration_s == pytest.approx(3, abs=0.06)
    np.testing.assert_array_equal(remainder.samples[-100:], noise.samples[-100:])


def test_remove_shared_noise_keeps_other_recording_of_same_hum():
    hum = 0.5 * np.sin(2 * np.pi * 100 * np.arange(8 * RATE_HZ) / RATE_HZ).astype(np.float32)
    first, second = (Waveform(make_noise(8, seed=seed).samples + hum, RATE_HZ) for seed in (1, 2))

    assert remove_shared_noise(NoiseSource((first,)), [second]).duration_s == 8
