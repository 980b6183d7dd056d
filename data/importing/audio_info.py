"""The sample rate and duration of an input file, for annotations whose times depend on them."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.frames import CONTAINER_ERRORS, open_container
from earmark.data.formats.sources import READ_ERRORS, SourceFile

_FORMATS_WITH_SAMPLE_COUNT = frozenset({"wav", "w64", "flac", "aiff"})
_SIZE_TOLERANCE = 0.02


class AudioInfo(NamedTuple):
    """The native sample rate of a recording, and its duration in seconds."""

    rate_hz: int
    duration_s: float


def _read_header(file: SourceFile) -> AudioInfo | None:
    """Return the values in the header of `file`, or None if they can differ from those of the decoded audio."""
    with file.open() as stream, open_container(stream) as container:
        if container.format.name not in _FORMATS_WITH_SAMPLE_COUNT or not container.streams.audio:
            return None
        track = container.streams.audio[0]
        if not (track.duration and track.time_base and track.cctx.rate):
            return None
        duration_s = float(track.duration * track.time_base)
        # The header of an interrupted recording misstates its length.
        is_size_plausible = abs(duration_s * (track.cctx.bit_rate or 0) / 8 / file.size - 1) < _SIZE_TOLERANCE
        return (
            AudioInfo(track.cctx.rate, duration_s) if is_size_plausible or not track.cctx.bit_rate else None
        )


def _decode_info(source: Path) -> AudioInfo:
    sample_count = 0
    rate_hz = 1
    for block in stream_audio(source):
        sample_count += len(block.samples)
        rate_hz = block.rate_hz
    return AudioInfo(rate_hz, sample_count / rate_hz)


def read_audio_info(file: SourceFile) -> AudioInfo:
    """Return the rate and duration of `file`, from its header if possible. Raise `InputError` if it is unusable."""
    try:
        if info := _read_header(file):
            return info
    except (*CONTAINER_ERRORS, *READ_ERRORS):
        pass  # The decoder reads more formats, and gives the reason for the others.
    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(file.iterate_chunks())
        copy.flush()
        return _decode_info(Path(copy.name))
