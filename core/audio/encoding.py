"""Encoding of waveforms as PCM and WAV."""

import io
import wave

import numpy as np
lazy from scipy.io import wavfile

from earmark.core.audio.waveform import Waveform, measure_peak, remove_offset

_MIN_PLAYBACK_RATE_HZ = 8000
_MAX_PLAYBACK_RATE_HZ = 48_000
_PLAYBACK_PEAK = 0.7


def encode_pcm16(samples: np.ndarray) -> bytes:
    """Encode `samples` as little-endian 16-bit PCM, clipped to full scale."""
    return np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes()


def encode_wav(waveform: Waveform) -> bytes:
    """Encode `waveform` as a 16-bit WAV file, which every browser plays."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as writer:
        writer.setnchannels(1)
        writer.setsampwidth(2)
        writer.setframerate(waveform.rate_hz)
        writer.writeframes(encode_pcm16(waveform.samples))
    return buffer.getvalue()


def encode_playback_wav(waveform: Waveform) -> bytes:
    """Encode `waveform` as a peak-normalized 16-bit WAV file, at a sample rate that browsers accept."""
    rate_hz = min(max(waveform.rate_hz, _MIN_PLAYBACK_RATE_HZ), _MAX_PLAYBACK_RATE_HZ)
    samples = remove_offset(waveform.with_rate(rate_hz).samples)
    gain = _PLAYBACK_PEAK / measure_peak(samples, min_peak=1e-4)
    return encode_wav(Waveform(samples * gain, rate_hz))


def encode_float_wav(waveform: Waveform) -> bytes:
    """Encode `waveform` losslessly, as a 32-bit float WAV file."""
    buffer = io.BytesIO()
    wavfile.write(buffer, waveform.rate_hz, waveform.samples)
    return buffer.getvalue()
