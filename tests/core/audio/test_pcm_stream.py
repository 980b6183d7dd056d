"""Decoding of PCM from a pipe."""

from itertools import batched

import numpy as np
import pytest
from helpers.factories import encode_with_codec, make_tone

from earmark.core.audio.encoding import encode_float_wav, encode_pcm16, encode_wav
from earmark.core.audio.pcm_stream import PcmDecoder
from earmark.core.errors import EarmarkError

TONE = make_tone(440, seconds=0.05)


def decode_pieces(data, piece_length):
    decoder = PcmDecoder(TONE.rate_hz)
    pieces = batched(data, piece_length, strict=False)
    return np.concatenate([decoder.decode_bytes(bytes(piece)) for piece in pieces])


@pytest.mark.parametrize("piece_length", [1, 7, 10_000])
@pytest.mark.parametrize("data", [encode_pcm16(TONE.samples), encode_wav(TONE)], ids=["raw", "wav"])
def test_pcm_decoder_returns_samples(data, piece_length):
    np.testing.assert_allclose(decode_pieces(data, piece_length), TONE.samples, atol=2**-16)


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (encode_float_wav, "32 bits"),
        (lambda waveform: encode_wav(waveform.with_rate(16_000)), "16000 Hz"),
        (lambda waveform: encode_with_codec(waveform, "mp3", "libmp3lame"), "MP3"),
    ],
)
def test_pcm_decoder_rejects_other_format(encode, message):
    with pytest.raises(EarmarkError, match=message):
        decode_pieces(encode(TONE), 5)
