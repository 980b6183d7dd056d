"""Opening of containers with FFmpeg, and conversion of the frames that it decodes."""

from typing import Any

import av
import numpy as np

from earmark.core.audio.blocks import validate_float_samples, validate_rate
from earmark.core.audio.waveform import convert_pcm_to_float

UNREADABLE_REASON = "it is not audio, or not in a format that can be read"
NO_TRACK_REASON = "it has no sound track"
# PyAV raises the last three for streams that have no decoder, or that appear in mid-file.
CONTAINER_ERRORS = (av.FFmpegError, ValueError, AttributeError, IndexError)
# Without the whitelists, FFmpeg follows playlists to other local files.
_CONTAINER_OPTIONS = frozendict(
    format_whitelist="wav,w64,flac,ogg,mp3,mov,matroska,aiff,amr,aac,caf,au,asf,nistsphere",
    protocol_whitelist="none",
    max_probe_packets="1",
)


def open_container(file: Any, known_format: str | None = None) -> av.container.InputContainer:
    """Open `file`, which has the methods `read`, `seek` and `tell`, with no access to any other file.

    Args:
        known_format: A demuxer whose headers describe each stream completely. It saves detecting the format
            and decoding a trial packet, a tenth of the time of a short file.
    """
    options = dict(_CONTAINER_OPTIONS)
    if known_format:
        options["codec_whitelist"] = "none"  # It applies only to the demuxer's own decoders.
    return av.open(file, "r", known_format, container_options=options)


def convert_frame_to_array(frame: av.AudioFrame) -> np.ndarray:
    """Convert a decoded frame of any sample format to float32, (n_channels, n_samples)."""
    pcm = frame.to_ndarray()
    if not frame.format.is_planar:
        pcm = pcm.reshape(frame.samples, -1).T
    return convert_pcm_to_float(pcm)


def drain_fifo(fifo: av.AudioFifo) -> np.ndarray:
    """Remove all samples from the non-empty `fifo`, and return them validated, (n_channels, n_samples)."""
    frame = fifo.read()
    assert frame is not None
    with np.errstate(over="ignore", invalid="ignore"):
        channels = convert_frame_to_array(frame)
    if frame.format.name.startswith(("flt", "dbl")):
        validate_float_samples(channels)
    validate_rate(frame.sample_rate)
    return channels
