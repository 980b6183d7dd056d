"""Decoding of the packets of one audio stream into frames with times, past any damage."""

from collections.abc import Iterator

import av

from earmark.core.audio.blocks import validate_rate
from earmark.core.audio.byte_ranges import RangeFile
from earmark.core.audio.frames import CONTAINER_ERRORS

# For any other demuxer, FFmpeg derives timestamps from the first sample rate and the packets that it finds.
_TIMESTAMPED_DEMUXERS = frozenset({"ogg", "flac", "mov", "matroska", "asf"})
_TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_MAX_SKIPPED_BYTES = 1 << 20
_MAX_PARTIAL_PACKET_S = 0.2


# A frame, its timestamp in seconds (None if it directly follows the previous frame), its duration in seconds,
# and whether it follows damage. A NamedTuple would add 3% to the decoding time of Vorbis, whose frames are short.
type TimedFrame = tuple[av.AudioFrame, float | None, float, bool]


def get_demuxer_name(container: av.container.InputContainer) -> str:
    """Return the first of the names of the container's format, such as "mov" for an MP4 file."""
    return container.format.name.partition(",")[0]


class FrameReader:
    """Decodes one stream of `container`. `file` has the same bytes, and a separate position.

    Attributes:
        skipped_start_s: The timestamp of the first packet, if that could not be decoded.
        is_end_damaged: Whether the stream ended in audio that could not be decoded.
    """

    def __init__(
        self, container: av.container.InputContainer, stream: av.AudioStream, file: RangeFile
    ) -> None:
        self._file = file
        self._container = container
        self._stream = stream
        self.demuxer_name = get_demuxer_name(container)
        self.skipped_start_s: float | None = None
        self.is_end_damaged = False

    def iterate_frames(self) -> Iterator[TimedFrame]:
        """Yield the frames that can be decoded."""
        self._stream.codec_context.thread_count = 1
        try:
            if self.demuxer_name in _TIMESTAMPED_DEMUXERS:
                yield from self._iterate_timestamped_frames()
            else:
                yield from self._iterate_counted_frames()
        except CONTAINER_ERRORS:
            self.is_end_damaged = True

    def _iterate_timestamped_frames(self) -> Iterator[TimedFrame]:
        time_base_s = float(self._stream.time_base or 0)
        # FFmpeg times the first Ogg page of Vorbis or FLAC from 0, even if the stream starts later.
        is_first_page = (
            self.demuxer_name == "ogg"
            and self._stream.codec_context.name not in {"opus", "libopus"}
            and len(self._container.streams) == 1
        )
        decode_packet = self._stream.codec_context.decode
        first_page_offset = None
        has_frames = False
        failure_count = 0
        for packet in self._container.demux(self._stream):
            try:
                frames = decode_packet(packet)
            except av.FFmpegError:
                if not (has_frames or failure_count or packet.pts is None):
                    self.skipped_start_s = packet.pts * time_base_s
                failure_count += 1
                continue
            if is_first_page and frames:
                first_page_offset = first_page_offset or packet.pos
                is_first_page = packet.pos in {first_page_offset, None}
            for frame in frames:
                pts = frame.pts
                time_s = None if pts is None or is_first_page else pts * time_base_s
                yield frame, time_s, frame.samples / (frame.sample_rate or 1), failure_count > 0
                has_frames = True
                failure_count = 0
        self.is_end_damaged = failure_count > 1  # One partial packet ends many a usable file.

    def _count_skipped_bytes(self, packet: bytes) -> int:
        """Return the distance of `packet` from the previous one. The AAC demuxer skips damage without a trace."""
        is_first = self._file.tell() == 0
        offset = self._file.tell()
        if self._file.read(len(packet)) == packet:
            return 0
        self._file.seek(offset)
        skipped_count = self._file.read(_MAX_SKIPPED_BYTES).find(packet)
        self._file.seek(offset + max(skipped_count, 0) + len(packet))
        return 0 if is_first else max(skipped_count, 0)

    def _iterate_counted_frames(self) -> Iterator[TimedFrame]:
        """Time the frames by their sample counts, and estimate the duration of lost bytes from the bit rate."""
        decoded_s = 0.0
        decoded_size = 0
        lost_s = 0.0
        lost_size = 0
        for packet in self._container.demux(self._stream):
            size = packet.size
            if self.demuxer_name == "aac" and size:
                lost_size += self._count_skipped_bytes(bytes(packet))
            elif self.demuxer_name == "mp3":
                # The parser prepends the bytes that it skipped to the next frame. The decoder skips only zeros.
                zero_count = size - len(bytes(packet).lstrip(b"\0"))
                lost_size += zero_count
                size -= zero_count
            try:
                frames = packet.decode()
            except av.FFmpegError:
                lost_size += 0 if bytes(packet).startswith(_TAG_SIGNATURES) else size
                continue
            decoded_size += size
            for frame in frames:
                validate_rate(frame.sample_rate)
                duration_s = frame.samples / frame.sample_rate
                lost_frame_count = 0
                if lost_size and decoded_s and duration_s:
                    lost_frame_count = round(
                        lost_size / max(decoded_size, 1) * (decoded_s + duration_s) / duration_s
                    )
                lost_s += lost_frame_count * duration_s
                yield frame, decoded_s + lost_s, duration_s, lost_frame_count > 0
                decoded_s += duration_s
                lost_size = 0
        self.is_end_damaged = lost_size * decoded_s > _MAX_PARTIAL_PACKET_S * decoded_size
