"""A ring buffer of the latest samples of a 16-bit stream."""

import numpy as np

from earmark.core.audio.encoding import encode_pcm16
from earmark.core.audio.waveform import convert_pcm_to_float


class SampleHistory:
    """Retains the last `capacity` samples, at 16 bits.

    Attributes:
        stop_sample: The number of samples in the stream so far.
    """

    def __init__(self, capacity: int) -> None:
        self.stop_sample = 0
        self._buffer = np.zeros(capacity, "<i2")

    @property
    def start_sample(self) -> int:
        """The index in the stream of the oldest retained sample."""
        return max(0, self.stop_sample - len(self._buffer))

    def append_samples(self, samples: np.ndarray) -> None:
        """Append float `samples`, (n_samples,)."""
        self.stop_sample += len(samples)
        pcm = np.frombuffer(encode_pcm16(samples[-len(self._buffer) :]), self._buffer.dtype)
        start_index = (self.stop_sample - len(pcm)) % len(self._buffer)
        head_count = min(len(pcm), len(self._buffer) - start_index)
        self._buffer[start_index : start_index + head_count] = pcm[:head_count]
        self._buffer[: len(pcm) - head_count] = pcm[head_count:]

    def read_samples(self, start_sample: int, stop_sample: int) -> np.ndarray:
        """Return the retained samples between these indices of the stream, as float32."""
        indices = np.arange(max(start_sample, self.start_sample), min(stop_sample, self.stop_sample))
        return convert_pcm_to_float(self._buffer[indices % len(self._buffer)])
