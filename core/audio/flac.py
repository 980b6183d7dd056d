"""Direct decoding of a short, intact FLAC file. FFmpeg's demuxer takes as long as the decoding of a word."""

from contextlib import suppress

import av
import numpy as np

from earmark.core.audio.blocks import BLOCK_SAMPLES
from earmark.core.audio.byte_ranges import ByteSource
from earmark.core.audio.frames import CONTAINER_ERRORS, drain_fifo

_MAX_FILE_BYTES = 1 << 20
_STREAM_INFO = slice(8, 42)
_LAST_BLOCK_FLAG = 0x80
_SYNC_CODE_END = 0b1111100  # A frame starts with 0xFF and these seven bits.


def _find_first_frame(data: bytes) -> int:
    """Return the offset after the last metadata block."""
    offset = len(b"fLaC")
    while header := data[offset : offset + 4]:
        offset += 4 + int.from_bytes(header[1:])
        if header[0] & _LAST_BLOCK_FLAG:
            break
    return offset


def decode_short_flac(source: ByteSource) -> tuple[np.ndarray, int] | None:
    """Return the samples (n_channels, n_samples) and the rate of a file that starts with a FLAC header.

    Return None unless the file fits in one block, every checksum is right, and it is as long as its header states.
    """
    if source.size > _MAX_FILE_BYTES:
        return None
    data = source.read_at(0, source.size)
    stream_info = data[_STREAM_INFO]
    max_frame_length = int.from_bytes(stream_info[2:4])
    sample_count = int.from_bytes(stream_info[13:18]) % (1 << 36)
    frames = data[_find_first_frame(data) :]
    # All frames are decoded at once, so a false `sample_count` must not be the only bound on the memory.
    octets = np.frombuffer(frames, np.uint8)
    second_octets = octets[1:][octets[:-1] == 0xFF]
    max_sample_count = np.count_nonzero(second_octets >> 1 == _SYNC_CODE_END) * max_frame_length
    if not 0 < sample_count <= max_sample_count < BLOCK_SAMPLES:
        return None
    decoder = av.CodecContext.create("flac", "r")
    decoder.extradata = stream_info
    decoder.thread_count = 1
    decoder.options = {"err_detect": "crccheck+explode"}
    fifo = av.AudioFifo()
    with suppress(*CONTAINER_ERRORS):
        for frame in decoder.decode(av.Packet(frames)):
            frame.pts = None
            fifo.write(frame)
        if fifo.samples == sample_count:
            rate_hz = fifo.sample_rate
            return drain_fifo(fifo), rate_hz
    return None
