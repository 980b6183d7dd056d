"""Decoding of 16-bit mono PCM that arrives in pieces of any size."""

import struct

import numpy as np

from earmark.core.audio.waveform import convert_pcm_to_float
from earmark.core.errors import EarmarkError

_SAMPLE_DTYPE = np.dtype("<i2")
_RIFF_HEADER_BYTES = 12
_CHUNK_HEADER = struct.Struct("<4sI")
_FORMAT_FIELDS = struct.Struct("<HHI6xH")  # The format tag, channel count, sample rate and bits per sample.
_PCM_FORMAT_TAGS = (1, 0xFFFE)  # Plain and extensible.
_MAX_HEADER_BYTES = 1 << 20
_FORMAT_BY_SIGNATURE = frozendict(
    {
        b"fLaC": "FLAC",
        b"OggS": "Ogg",
        b"ID3\x03": "MP3",
        b"ID3\x04": "MP3",
        b"FORM": "AIFF",
        b".snd": "AU",
        b"\x1aE\xdf\xa3": "Matroska",
    }
)


class PcmDecoder:
    """Converts little-endian 16-bit mono PCM at `rate_hz` to floats. A WAV header that agrees is skipped."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._pending_data = b""
        self._has_started = False

    def decode_bytes(self, data: bytes) -> np.ndarray:
        """Return the samples that `data` completes, as float32 (n_samples,).

        Raises:
            EarmarkError: If the stream starts with the header of any other format.
        """
        data = self._pending_data + data
        if not self._has_started:
            offset = self._find_first_sample(data)
            if offset is None:
                self._pending_data = data
                return np.zeros(0, np.float32)
            self._has_started = True
            data = data[offset:]
        sample_count = len(data) // _SAMPLE_DTYPE.itemsize
        self._pending_data = data[sample_count * _SAMPLE_DTYPE.itemsize :]
        return convert_pcm_to_float(np.frombuffer(data, _SAMPLE_DTYPE, sample_count))

    def _find_first_sample(self, data: bytes) -> int | None:
        """Return the offset of the first sample, or None if `data` may end inside a header."""
        if len(data) < _RIFF_HEADER_BYTES:
            return None
        if name := _FORMAT_BY_SIGNATURE.get(data[:4]):
            raise self._create_format_error(f"a file in {name} format")
        if data[8:12] != b"WAVE":
            return 0
        offset = _RIFF_HEADER_BYTES
        while offset + _CHUNK_HEADER.size <= len(data):
            chunk_id, size = _CHUNK_HEADER.unpack_from(data, offset)
            offset += _CHUNK_HEADER.size
            if chunk_id == b"data":
                return offset  # Its size is ignored, since a program that writes to a pipe can't know it.
            if chunk_id == b"fmt " and offset + _FORMAT_FIELDS.size <= len(data):
                self._validate_format(*_FORMAT_FIELDS.unpack_from(data, offset))
            offset += size + size % 2
        if offset > _MAX_HEADER_BYTES:
            raise self._create_format_error(f"a WAV header of over {_MAX_HEADER_BYTES:,} bytes")
        return None

    def _validate_format(self, format_tag: int, channel_count: int, rate_hz: int, bit_count: int) -> None:
        if format_tag not in _PCM_FORMAT_TAGS or (channel_count, rate_hz, bit_count) != (
            1,
            self._rate_hz,
            16,
        ):
            raise self._create_format_error(
                f"a WAV file with {bit_count} bits, {channel_count} channel(s) and {rate_hz} Hz"
            )

    def _create_format_error(self, description: str) -> EarmarkError:
        return EarmarkError(
            f"The stream must be raw 16-bit mono PCM at {self._rate_hz} Hz; got {description}. "
            "Convert it, or use `scan` for a file."
        )
