import io

import av
import numpy as np
import pytest
from helpers.box_corpora import synthesize_calls
from PIL import Image
from scipy.io import wavfile

from earmark.core.audio.decoding import decode_audio
from earmark.core.clip import Decoding
from earmark.core.dsp.display_spectrogram import (
    STEPS_PER_DB,
    Resolution,
    compute_levels,
    compute_sample_range,
)
from earmark.data.cache.audio_access import open_audio
from earmark.reporting.figures.spectrogram_image import encode_interval_png
from earmark.services.excerpts import load_envelope, load_playback, load_tile


def open_samples(corpus, samples, rate_hz, channel=None):
    path = corpus.directory / "input.wav"
    wavfile.write(path, rate_hz, samples.astype(np.float32))
    return open_audio(corpus, path, Decoding(channel=channel))


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s24le"), ("mp3", "mp3"), ("flac", "flac")])
def test_open_audio_reads_any_range_as_decoded_from_start(corpus, suffix, codec):
    path = corpus.directory / f"input.{suffix}"
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=32_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(
            synthesize_calls([], 18, rate_hz=32_000).samples[None], "flt", "mono"
        )
        frame.sample_rate = 32_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    expected_samples = decode_audio(path).samples
    audio = open_audio(corpus, path)

    for start, end in [(530_000, 900_000), (262_000, 263_000), (5, 50), (900_000, 900_001)]:
        np.testing.assert_array_equal(audio.read_samples(start, end), expected_samples[start:end])
        for block_path in corpus.cache_directory.glob("blocks/*-0"):
            block_path.write_bytes(bytes(100))
    assert (corpus.cache_directory / "blocks").exists() == (suffix == "mp3")


def test_load_tile_shows_click_at_its_time_and_tone_at_its_level(corpus):
    samples = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(3_000_000) / 8000)
    samples[2_500_000] = 1
    audio = open_samples(corpus, np.column_stack([np.zeros_like(samples), samples]), 8000, channel=1)
    resolution = Resolution(256, 128)

    levels = load_tile(corpus, audio, resolution, 14, 0)

    assert levels[1:180, 100].argmax() + 1 == 2_500_000 >> 14
    assert levels[50, 32] / STEPS_PER_DB == pytest.approx(-20, abs=0.25)
    indices = compute_sample_range(256, 1 << 14, range(150, 155))
    expected_levels = compute_levels(audio.read_samples(indices.start, indices.stop), resolution, 1 << 14)
    np.testing.assert_allclose(levels[150:155, 30:35], expected_levels[:, 30:35], atol=1)
    assert load_envelope(corpus, audio, 14, 0)[:, 1].argmax() == 2_500_000 >> 14


@pytest.mark.parametrize(("rate_hz", "speed", "expected_hz"), [(384_000, 0.1, 9600), (100, 100, 2500)])
def test_load_playback_shifts_selected_band(corpus, rate_hz, speed, expected_hz):
    phases = 2 * np.pi * np.arange(40_000)
    audio = open_samples(corpus, 0.1 * np.sin(phases / 4) + 0.8 * np.sin(phases / 10), rate_hz)

    waveform = load_playback(audio, (0, speed), (0.2 * rate_hz, 0.3 * rate_hz), speed)

    assert waveform.duration_s == pytest.approx(1, abs=0.001)
    assert np.abs(np.fft.rfft(waveform.samples)).argmax() == expected_hz


def test_encode_interval_png_places_faint_call(corpus):
    samples = np.random.default_rng(0).normal(0, 0.01, 80_000)
    samples[40_000:41_600] += 0.02 * np.sin(2 * np.pi * 3000 * np.arange(1600) / 8000)

    content = encode_interval_png(
        corpus, open_samples(corpus, samples, 8000), (4.6, 5.6), (0, 4000), (200, 100)
    )

    pixels = np.array(Image.open(io.BytesIO(content)))
    assert pixels.mean(axis=1).argmax() == pytest.approx(24.5, abs=1)
    assert np.median(np.flatnonzero(pixels[24] > 0.7 * pixels.max())) == pytest.approx(100, abs=5)
