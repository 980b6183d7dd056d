"""WAV files: the true extent of their audio, and direct reading of PCM samples.

FFmpeg trusts the length in the header, which a recorder that lost power never updated, and it reads the samples
of a big-endian file as little-endian.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from earmark.core.audio.blocks import BLOCK_SAMPLES, select_channel, validate_float_samples, validate_rate
from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.decode_report import DecodeReport, Fault
from earmark.core.audio.waveform import Waveform, convert_pcm_to_float

type _ByteOrder = Literal["<", ">"]

_BYTE_ORDERS: frozendict[bytes, _ByteOrder] = frozendict(
    {b"RIFF": "<", b"RF64": "<", b"BW64": "<", b"RIFX": ">"}
)
_EXTENSIBLE_FORMAT_TAG = 0xFFFE
# NumPy type codes by format tag and bytes per sample. NumPy has no "i3", so `_convert_samples` widens it.
_SAMPLE_TYPES = frozendict(
    {(1, 1): "u1", (1, 2): "i2", (1, 3): "i3", (1, 4): "i4", (3, 4): "f4", (3, 8): "f8"}
)
_MAX_CHUNK_COUNT = 256
_MAX_READ_BYTES = 1 << 25
_MAX_TRAILER_BYTES = 1 << 22
_MAX_CHUNK_SIZE = 0xFFFFFFFF
_MIN_PLACEHOLDER_SIZE = 0x7FFF0000  # Writers that can't seek declare a size near 2**31 or 2**32.
_MIN_SURPLUS_S = 0.02  # Fewer bytes than this after the declared end are more likely junk than audio.
_CHUNK_ID = re.compile(rb"[\w ]{4}")
_METADATA_ID = re.compile(rb"LIST|id3 |ID3[ \x02-\x04]|cue |bext|iXML|_PMX|guan|wamd|smpl|JUNK|APETAGEX")
ID3V1_BYTES = 128


@dataclass(frozen=True, kw_only=True)
class WavLayout:
    """The format and the location of the audio in a WAV file.

    Attributes:
        header: The offsets from the start of the file to the size field of the data chunk.
        data: The offsets of the audio.
        declared_size: The size of the audio in bytes, according to the header.
        sample_type: A value of `_SAMPLE_TYPES`, or None if the audio is compressed.
    """

    header: range
    data: range
    declared_size: int
    byte_order: _ByteOrder
    sample_type: str | None
    channel_count: int
    rate_hz: int
    bytes_per_s: int

    def list_repaired_parts(self) -> list[range | bytes]:
        """Return the parts of an equivalent file whose header states the true size."""
        size_field = struct.pack(f"{self.byte_order}I", min(len(self.data), _MAX_CHUNK_SIZE))
        return [self.header, size_field, self.data]

    def report_length(self, report: DecodeReport) -> None:
        """Add a fault to `report` if the header states a wrong length."""
        surplus_s = (len(self.data) - self.declared_size) / self.bytes_per_s
        if surplus_s > 0:
            report.add_fault(Fault.UNDERSTATED_LENGTH, duration_s=surplus_s)
        elif surplus_s < -_MIN_SURPLUS_S and self.declared_size < _MIN_PLACEHOLDER_SIZE:
            report.add_fault(Fault.DAMAGED_END, len(self.data) / self.bytes_per_s)


def _iterate_chunks(source: ByteSource, offset: int, byte_order: _ByteOrder) -> Iterator[tuple[bytes, range]]:
    """Yield the ID and the declared offsets of the content of each chunk from `offset` on."""
    for _ in range(_MAX_CHUNK_COUNT):
        header = source.read_at(offset, 8)
        if len(header) < 8:
            return
        chunk_id, size = struct.unpack(f"{byte_order}4sI", header)
        yield chunk_id, range(offset + 8, offset + 8 + size)
        offset += 8 + size + size % 2


def _is_metadata_at(source: ByteSource, offset: int, byte_order: _ByteOrder) -> bool:
    """Return whether a chunk or a tag starts at `offset`."""
    header = source.read_at(offset, 8)
    if _METADATA_ID.match(header) or (header.startswith(b"TAG") and source.size - offset == ID3V1_BYTES):
        return True
    chunk = next(_iterate_chunks(source, offset, byte_order), None)
    return chunk is not None and bool(_CHUNK_ID.match(header)) and chunk[1].stop <= source.size


def _is_zero_padding(source: ByteSource, start: int) -> bool:
    offsets = range(start, source.size, 1 << 16)
    return not any(source.read_at(offset, offsets.step).strip(b"\0") for offset in offsets)


def _find_trailer(source: ByteSource, start: int, byte_order: _ByteOrder) -> int:
    """Return the offset, from `start` on, of the metadata that ends the file, or else the file's size."""
    end = source.size
    if end - ID3V1_BYTES >= start and source.read_at(end - ID3V1_BYTES, 3) == b"TAG":
        end -= ID3V1_BYTES
    tail_offset = max(start, end - _MAX_TRAILER_BYTES)
    tail = source.read_at(tail_offset, end - tail_offset)
    for match, _ in zip(_METADATA_ID.finditer(tail), range(_MAX_CHUNK_COUNT), strict=False):
        offset = tail_offset + match.start()
        if (
            match[0] == b"APETAGEX"
            or (tag_size := parse_id3v2_size(source.read_at(offset, 10))) == end - offset
        ):
            return offset
        chunks = _iterate_chunks(source, offset, byte_order)
        if not tag_size and any(0 <= end - content.stop <= 1 for _, content in chunks):
            return offset
    return end


def parse_id3v2_size(header: bytes) -> int:
    """Return the size in bytes of the ID3v2 tag whose 10-byte header is `header`, or 0 if it is not one."""
    if not re.fullmatch(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", header, re.DOTALL):
        return 0
    footer_size = 10 if header[5] & 0x10 else 0
    return 10 + footer_size + sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))


def _find_data_end(source: ByteSource, declared: range, byte_order: _ByteOrder, bytes_per_s: int) -> int:
    surplus_size = source.size - declared.stop
    if surplus_size == 0:
        return declared.stop
    if surplus_size > 0:
        # Not every writer pads a chunk of odd size.
        next_offsets = {declared.stop, declared.stop + len(declared) % 2}
        if (
            any(_is_metadata_at(source, offset, byte_order) for offset in next_offsets)
            or (declared and surplus_size < max(_MIN_SURPLUS_S * bytes_per_s, 2))
            or (declared and _is_zero_padding(source, declared.stop))
        ):
            return declared.stop
    return _find_trailer(source, declared.stop if surplus_size > 0 else declared.start, byte_order)


def parse_wav_layout(source: ByteSource, offset: int = 0) -> WavLayout | None:
    """Return the layout of the WAV file at `offset`, or None if there is none with a regular header."""
    signature = source.read_at(offset, 12)
    byte_order = _BYTE_ORDERS.get(signature[:4])
    if byte_order is None or signature[8:] != b"WAVE":
        return None
    format_fields = b""
    large_size_field = b""
    for chunk_id, content in _iterate_chunks(source, offset + 12, byte_order):
        if chunk_id == b"data":
            break
        if chunk_id == b"fmt ":
            format_fields = source.read_at(content.start, min(len(content), 40))
        elif chunk_id == b"ds64":
            large_size_field = source.read_at(content.start + 8, 8)
    else:
        return None
    if len(format_fields) < 16:
        return None
    format_tag, channel_count, rate_hz, bytes_per_s, frame_size, bit_depth = struct.unpack_from(
        f"{byte_order}HHIIHH", format_fields
    )
    if format_tag == _EXTENSIBLE_FORMAT_TAG and len(format_fields) == 40:
        (format_tag,) = struct.unpack_from(f"{byte_order}I", format_fields, 24)
    sample_size = (bit_depth + 7) // 8
    sample_type = None
    if frame_size == channel_count * sample_size > 0:
        sample_type = _SAMPLE_TYPES.get((format_tag, sample_size))
    bytes_per_s = max(frame_size * rate_hz if sample_type else bytes_per_s, 1)
    if large_size_field:
        content = range(content.start, content.start + int.from_bytes(large_size_field, "little") % (1 << 62))
    return WavLayout(
        header=range(offset, content.start - 4),
        data=range(content.start, _find_data_end(source, content, byte_order, bytes_per_s)),
        declared_size=len(content),
        byte_order=byte_order,
        sample_type=sample_type,
        channel_count=channel_count,
        rate_hz=rate_hz,
        bytes_per_s=bytes_per_s,
    )


def _convert_samples(data: bytes, sample_type: str, byte_order: _ByteOrder) -> np.ndarray:
    """Return the interleaved samples in `data` as float32."""
    if sample_type == "i3":
        triples = np.frombuffer(data, np.uint8).reshape(-1, 3)
        widened = np.zeros((len(triples), 4), np.uint8)
        widened[:, 1:] = triples if byte_order == "<" else triples[:, ::-1]
        return convert_pcm_to_float(widened.view("<i4").ravel())
    samples = np.frombuffer(data, byte_order + sample_type)
    if samples.dtype.kind != "f":
        return convert_pcm_to_float(samples)
    validate_float_samples(samples)
    return samples.astype(np.float32)


def read_pcm_blocks(
    source: ByteSource, layout: WavLayout, channel: int | None, report: DecodeReport
) -> Iterator[Waveform]:
    """Yield `channel` of an uncompressed file, or the mix if it is None."""
    assert layout.sample_type is not None
    validate_rate(layout.rate_hz)
    report.channel_count = max(report.channel_count, layout.channel_count)
    frame_size = layout.channel_count * int(layout.sample_type[1])
    block_size = frame_size * min(BLOCK_SAMPLES, _MAX_READ_BYTES // frame_size)
    for offset in layout.data[::block_size]:
        data = source.read_at(offset, min(block_size, layout.data.stop - offset))
        if data := data[: len(data) - len(data) % frame_size]:
            samples = _convert_samples(data, layout.sample_type, layout.byte_order)
            channels = samples.reshape(-1, layout.channel_count).T
            yield Waveform(select_channel(channels, channel), layout.rate_hz)
