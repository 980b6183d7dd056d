"""Conversion of the files, arrays and blocks that the API accepts to a stream of mono samples."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path

import numpy as np

from earmark.core.arguments import convert_to_path, require_type, translate_os_errors
from earmark.core.audio.blocks import BLOCK_SAMPLES
from earmark.core.audio.channel_mixing import ChannelMixer
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.pcm_stream import PcmDecoder
from earmark.core.audio.waveform import MAX_AMPLITUDE, MAX_RATE_HZ, Waveform, convert_pcm_to_float
from earmark.core.errors import DecodeError, EarmarkError

_MAX_AMBIGUOUS_LENGTH = 8  # An axis up to this length may be the channels or the samples.
_MAX_AMBIGUOUS_BLOCK_COUNT = 16


def validate_rate_argument(rate_hz: float | None) -> int:
    """Return the sample rate of an array as an integer, or raise `EarmarkError`."""
    if rate_hz is None:
        raise EarmarkError("An array of samples needs its sample rate: pass rate_hz.")
    require_type(rate_hz, Real, "rate_hz", "a number")
    if not 1 <= rate_hz <= MAX_RATE_HZ:
        raise EarmarkError(f"The sample rate must satisfy 1 <= rate_hz <= {MAX_RATE_HZ}; got {rate_hz}.")
    return int(rate_hz)


def validate_sample_array(samples: np.ndarray) -> None:
    """Raise `EarmarkError` unless `samples` are finite floats or integers, in one or two dimensions."""
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise EarmarkError(
            "The samples must be an array of floats or integers, of one or two dimensions; got "
            f"dtype={samples.dtype}, shape={samples.shape}."
        )
    if samples.dtype.kind == "f":
        peak = float(np.maximum(samples.max(initial=0), -samples.min(initial=0)))
        if not peak < MAX_AMPLITUDE:  # The negation also catches NaN.
            raise EarmarkError(
                f"The samples must be finite and below {MAX_AMPLITUDE:g}; got a peak of {peak}."
            )


class BlockConverter:
    """Converts the consecutive blocks of one stream to mono float32 samples, whatever their sizes."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._decoder = PcmDecoder(rate_hz)
        self._ambiguous_blocks: list[np.ndarray] = []
        self._channel_axis = 0
        self._channel_count = 0  # Until the layout of two-dimensional blocks is known.
        self._mixer: ChannelMixer | None = None

    def convert_block(self, block: np.ndarray | bytes) -> Iterator[np.ndarray]:
        """Yield new arrays of about `BLOCK_SAMPLES` or fewer. An invalid block raises, and changes no state.

        Args:
            block: Floats or integer PCM of shape (n_samples,), (n_samples, n_channels) or (n_channels, n_samples);
                or little-endian 16-bit mono PCM.
        """
        if isinstance(block, bytes | bytearray):
            yield self._decoder.decode_bytes(bytes(block))
            return
        require_type(block, np.ndarray, "block", "a NumPy array or bytes of 16-bit PCM")
        validate_sample_array(block)
        if not block.size:
            return
        if block.ndim == 1 or self._channel_count:
            yield from self._convert_array(block)
            return
        first_shape = (self._ambiguous_blocks or [block])[0].shape
        is_ambiguous = block.shape == first_shape and max(block.shape) <= _MAX_AMBIGUOUS_LENGTH
        if is_ambiguous and len(self._ambiguous_blocks) < _MAX_AMBIGUOUS_BLOCK_COUNT:
            self._ambiguous_blocks.append(block.copy())
        else:
            yield from self._convert_first_blocks([*self._ambiguous_blocks, block])

    def finish_stream(self) -> Iterator[np.ndarray]:
        """Yield the samples that have been withheld."""
        if self._ambiguous_blocks:
            yield from self._convert_first_blocks(self._ambiguous_blocks)
        if self._mixer:
            yield self._mixer.mix_remainder()

    def _convert_first_blocks(self, blocks: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Take the axis whose length is constant as the channels or, if both are, the shorter axis."""
        first_shape = blocks[0].shape
        axes = [axis for axis in (1, 0) if blocks[-1].shape[axis] == first_shape[axis]]
        if not axes:
            raise EarmarkError(
                f"Every block must have the same channel count; got shapes {first_shape} and {blocks[-1].shape}."
            )
        # Only a stream of single frames has many blocks this small.
        is_frame_stream = len(axes) == 2 and len(blocks) > 1 and first_shape[0] == 1
        self._channel_axis = 1 if is_frame_stream else min(axes, key=first_shape.__getitem__)
        self._channel_count = first_shape[self._channel_axis]
        if self._channel_count > 1:
            self._mixer = ChannelMixer(self._channel_count, self._rate_hz)
        self._ambiguous_blocks = []
        for block in blocks:
            yield from self._convert_array(block)

    def _convert_array(self, block: np.ndarray) -> Iterator[np.ndarray]:
        channels = np.moveaxis(block, self._channel_axis, 0) if block.ndim == 2 else block[None]
        if self._channel_count and len(channels) != self._channel_count:
            raise EarmarkError(
                f"Every block must have {self._channel_count} channel(s) on axis {self._channel_axis}, as the "
                f"first one had; got shape {block.shape}."
            )
        length = max(1, BLOCK_SAMPLES // len(channels))
        for start in range(0, channels.shape[1], length):
            samples = convert_pcm_to_float(channels[:, start : start + length])
            # The caller may reuse its buffer.
            yield self._mixer.mix_channels(samples) if self._mixer else samples[0].copy()


@contextmanager
def resolve_audio_file(source: str | Path | bytes) -> Iterator[Path | bytes]:
    """Yield the validated path or bytes of `source`. A read or decoding error of the block names the path."""
    require_type(source, str | os.PathLike | bytes, "audio", "a path, a file's bytes or a NumPy array")
    if isinstance(source, bytes):
        yield source
        return
    path = convert_to_path(source, "audio")
    try:
        with translate_os_errors(path):
            yield path
    except DecodeError as error:
        raise DecodeError(error.reason, path) from None


def stream_source(source: str | Path | bytes | np.ndarray, rate_hz: float | None) -> Iterator[Waveform]:
    """Yield `source` as mono blocks, without holding all of it. `load_waveform` describes the arguments."""
    if isinstance(source, np.ndarray):
        rate_hz = validate_rate_argument(rate_hz)
        converter = BlockConverter(rate_hz)
        yield from (Waveform(samples, rate_hz) for samples in converter.convert_block(source))
        yield from (Waveform(samples, rate_hz) for samples in converter.finish_stream())
        return
    with resolve_audio_file(source) as file:
        yield from stream_audio(file)
