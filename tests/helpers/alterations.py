"""Ways to make a near-duplicate of a waveform, for tests and benchmarks."""

from collections.abc import Callable

import numpy as np

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from helpers.factories import encode_with_codec


def trim_waveform(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Remove up to half of `waveform`, and often exactly half, from either end or both."""
    removed_count = int(len(waveform.samples) * rng.choice([0.5, rng.uniform(0, 0.5)]))
    start = int(rng.choice([0, removed_count, rng.integers(removed_count + 1)]))
    return Waveform(waveform.samples[start : len(waveform.samples) - removed_count + start], waveform.rate_hz)


def pad_waveform(waveform: Waveform, rng: np.random.Generator, noise_ratio: float = 0) -> Waveform:
    """Add up to 0.5 s at each end, of noise at `noise_ratio` times the level of `waveform`."""
    before, after = (
        rng.normal(0, noise_ratio * waveform.samples.std(), rng.integers(waveform.rate_hz // 2))
        for _ in range(2)
    )
    return Waveform(np.concatenate([before, waveform.samples, after]).astype(np.float32), waveform.rate_hz)


def encode_mp3(waveform: Waveform, bits_per_sample: float) -> bytes:
    """Encode at `bits_per_sample` times the sample rate, up to 64 kbit/s."""
    return encode_with_codec(
        waveform, "mp3", "libmp3lame", min(int(bits_per_sample * waveform.rate_hz), 64_000)
    )


def encode_opus(waveform: Waveform, bit_rate: int) -> bytes:
    """Encode at `bit_rate` bit/s."""
    return encode_with_codec(waveform.with_rate(48_000), "ogg", "libopus", bit_rate)


# By file name, functions that return the bytes of a near-duplicate.
ALTERATIONS: dict[str, Callable[[Waveform, np.random.Generator], bytes]] = {
    "trimmed.wav": lambda waveform, rng: encode_wav(trim_waveform(waveform, rng)),
    "padded with silence.wav": lambda waveform, rng: encode_wav(pad_waveform(waveform, rng)),
    "padded with noise.wav": lambda waveform, rng: encode_wav(pad_waveform(waveform, rng, 0.02)),
    "22 kHz at -12 dB.wav": lambda waveform, _: encode_wav(
        Waveform(waveform.samples / 4, waveform.rate_hz).with_rate(22_050)
    ),
    "1 bit per sample.mp3": lambda waveform, _: encode_mp3(waveform, 1),
    "16 kbps.opus": lambda waveform, _: encode_opus(waveform, 16_000),
    "2 bits per sample.aac": lambda waveform, _: encode_with_codec(
        waveform, "adts", "aac", 2 * waveform.rate_hz
    ),
    "trimmed.mp3": lambda waveform, rng: encode_mp3(trim_waveform(waveform, rng), 3),
    "trimmed and padded.opus": lambda waveform, rng: encode_opus(
        pad_waveform(trim_waveform(waveform, rng), rng, 0.02), 24_000
    ),
}
