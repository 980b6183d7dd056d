"""Audio files with a click at a known time, and with the irregularities of real recorders."""

import io
import struct
from fractions import Fraction

import av
import numpy as np

from earmark.core.audio.decode_report import DecodeReport
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.waveform import Waveform


def make_click(duration_s, click_s, rate_hz=48_000):
    """Return faint noise with a burst of 4 ms at `click_s`."""
    samples = np.random.default_rng(0).normal(0, 0.005, round(duration_s * rate_hz))
    offsets_s = np.arange(len(samples)) / rate_hz - click_s
    samples += 0.8 * np.exp(-((offsets_s / 0.002) ** 2)) * np.cos(2 * np.pi * 1000 * offsets_s)
    return Waveform(samples.astype(np.float32), rate_hz)


def make_sine(frequency_hz, duration_s=1.0, rate_hz=48_000):
    """Return a sine wave of amplitude 0.4."""
    times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    return Waveform((0.4 * np.sin(2 * np.pi * frequency_hz * times_s)).astype(np.float32), rate_hz)


def find_click_s(waveform, start_s=0.0):
    """Return the time of the largest sample after `start_s`."""
    return start_s + np.abs(waveform.slice_interval(start_s, 1e6).samples).argmax() / waveform.rate_hz


def measure_amplitude(waveform, frequency_hz):
    """Return the amplitude of the sine wave of `frequency_hz` in `waveform`."""
    phases = 2j * np.pi * frequency_hz * np.arange(len(waveform.samples)) / waveform.rate_hz
    return 2 * abs(np.mean(waveform.samples * np.exp(phases)))


def decode_report(data):
    """Return the report of decoding all of `data`."""
    report = DecodeReport()
    for _ in stream_audio(data, report=report):
        pass
    return report


def encode_container(tracks, container_format, codec, *, layout="mono", shift=None, has_video=False):
    """Encode each waveform of `tracks` as a stream.

    Args:
        shift: Given a track's index and a packet's time in seconds, returns the seconds to add to that time.
    """
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container_format) as container:
        streams = [
            container.add_stream(codec, rate=track.rate_hz, layout=layout, options={"strict": "-2"})
            for track in tracks
        ]
        if has_video:
            video = container.add_stream("mpeg4", rate=1, width=16, height=16)
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
            container.mux(video.encode(picture) + video.encode(None))
        for index, (stream, track) in enumerate(zip(streams, tracks, strict=True)):
            channels = np.tile(track.samples, (av.AudioLayout(layout).nb_channels, 1))
            frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
            frame.sample_rate = track.rate_hz
            frame.time_base = Fraction(1, track.rate_hz)
            frame.pts = 0
            for packet in stream.encode(frame) + stream.encode(None):
                if shift:
                    packet.pts += round(shift(index, float(packet.pts * packet.time_base)) / packet.time_base)
                    packet.dts = packet.pts
                container.mux(packet)
    return buffer.getvalue()


def encode_webm_with_gap(waveform, gap_start_s, gap_s):
    """Encode `waveform` so that the audio after `gap_start_s` is presented `gap_s` later."""
    return encode_container(
        [waveform], "webm", "libopus", shift=lambda _, time_s: gap_s if time_s >= gap_start_s else 0
    )


def build_wav(
    data, *, declared_size=None, trailer=b"", channel_count=1, bit_depth=16, format_tag=1, order="<"
):
    """Return an 8 kHz WAV file around the sample bytes `data`. `order` is a byte order of `struct`."""
    size = len(data) if declared_size is None else declared_size
    frame_size = channel_count * bit_depth // 8
    header = struct.pack(
        f"{order}4sI4s4sIHHIIHH4sI",
        *(b"RIFF" if order == "<" else b"RIFX", min(36 + size, 0xFFFFFFFF), b"WAVE", b"fmt ", 16),
        *(format_tag, channel_count, 8000, 8000 * frame_size, frame_size, bit_depth, b"data", size),
    )
    return header + data + trailer


def build_multichannel_wav(waveforms):
    """Return a 16-bit file that has one of the 8 kHz `waveforms` in each channel."""
    samples = np.stack([waveform.samples for waveform in waveforms], axis=1)
    return build_wav((samples * 32767).astype("<i2").tobytes(), channel_count=len(waveforms))


def build_sphere(data, byte_format="01", coding="pcm"):
    """Return a 16-bit, 16 kHz NIST SPHERE file around the sample bytes `data`."""
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(data) // 2}\nsample_rate -i 16000\n"
        f"sample_n_bytes -i 2\nsample_byte_format -s2 {byte_format}\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return header.encode().ljust(1024) + data
