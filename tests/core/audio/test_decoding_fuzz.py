"""Any bytes decode to usable audio, or raise `DecodeError`."""

import contextlib
import os

import numpy as np
import pytest
from helpers.containers import build_sphere, build_wav, encode_container, make_click

from earmark.core.audio.decoding import stream_audio
from earmark.core.errors import DecodeError

MUTATION_COUNT = int(os.environ.get("EARMARK_FUZZ_COUNT", "60"))
CLICK = make_click(0.4, 0.2, 16_000)
ENCODERS = {
    "wav": lambda: encode_container([CLICK], "wav", "pcm_f32le", layout="stereo"),
    "adpcm": lambda: encode_container([CLICK], "wav", "adpcm_ima_wav"),
    "rifx": lambda: build_wav(CLICK.samples.tobytes(), bit_depth=24, order=">"),
    "sphere": lambda: build_sphere(CLICK.samples.tobytes()),
    "flac": lambda: encode_container([CLICK], "flac", "flac"),
    "ogg": lambda: encode_container([make_click(2.5, 1, 8000)], "ogg", "libopus") * 2,
    "mp3": lambda: encode_container([CLICK], "mp3", "libmp3lame") * 2,
    "adts": lambda: encode_container([CLICK], "adts", "aac"),
    "mp4": lambda: encode_container([CLICK, CLICK], "mp4", "aac"),
    "webm": lambda: encode_container([CLICK], "webm", "libopus"),
    "aiff": lambda: encode_container([CLICK], "aiff", "pcm_s16be"),
}


def mutate_bytes(data, rng):
    mutated = bytearray(data)
    for _ in range(rng.integers(1, 5)):
        # Headers and indices lie at either end.
        distance = int(len(mutated) ** rng.random())
        start = rng.choice([distance, max(len(mutated) - distance, 0)])
        size = int(rng.choice([1, 1, 2, 4, 300]))
        replacements = [rng.bytes(size), bytes(size), b"\xff" * size, b"", data[:size] * 2]
        mutated[start : start + size] = replacements[rng.integers(len(replacements))]
    return bytes(mutated)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format_name", ENCODERS)
def test_stream_audio_survives_mutation(format_name):
    original = ENCODERS[format_name]()
    rng = np.random.default_rng(0)
    is_block_usable = []

    for _ in range(MUTATION_COUNT):
        with contextlib.suppress(DecodeError):
            for block in stream_audio(mutate_bytes(original, rng)):
                samples = block.samples
                is_block_usable.append(
                    len(samples) and samples.dtype == np.float32 and np.isfinite(samples).all()
                )

    assert set(is_block_usable) == {True}
