"""Frame probabilities of a stream of samples, in constant memory.

A file is processed in chunks of a fixed size on a grid that starts at sample 0. A frame is therefore always computed
by the same operations on arrays of the same shape, and block boundaries cannot change a single bit of the result.
Live audio is processed as soon as possible, which gives the same result to rounding.
"""

import math

import numpy as np

from earmark.core.frame_detection.features import BAND_COUNT, compute_band_power
from earmark.core.frame_detection.model import DetectorModel
from earmark.core.frame_detection.network import FRAME_STRIDE
from earmark.core.frame_detection.probabilities import (
    CHUNK_FRAMES,
    FUTURE_FRAMES,
    PAST_FRAMES,
    compute_span_probabilities,
)

# A preview recomputes this many feature frames of the previous one. Later audio hardly affects earlier frames.
PREVIEW_OVERLAP_FRAMES = 32


class ProbabilityStream:
    """Maps blocks of samples to activity and onset probabilities, with shape (n_frames, 2, n_labels).

    Args:
        first_chunk: Index of the first chunk to compute. The blocks must start at `first_sample`.
        step_frames: Feature frames become final this many at a time; a multiple of FLOOR_GROUP_FRAMES.
    """

    def __init__(
        self, model: DetectorModel, rate_hz: int, *, first_chunk: int = 0, step_frames: int = CHUNK_FRAMES
    ) -> None:
        self._model = model
        self._settings = model.frame_settings
        self._rate_hz = rate_hz
        self._step_frames = step_frames
        self._next_frame = first_chunk * CHUNK_FRAMES
        # An uninterrupted scan starts a batch of band powers here too, so a resumed one has the same bits.
        self._power_start = max(0, self._next_frame + FUTURE_FRAMES - CHUNK_FRAMES)
        self._power = np.zeros((0, BAND_COUNT), np.float32)
        self._preview = np.zeros((0, 2, len(model.labels)), np.float32)  # From `_next_frame` on.
        self._blocks: list[np.ndarray] = []
        self.first_sample = self._get_first_required_sample()
        self.end_sample = self.first_sample
        self._buffer_start = self.first_sample

    def push_samples(self, samples: np.ndarray, is_last: bool = False) -> np.ndarray:
        """Return the frames that became final."""
        self._blocks.append(np.array(samples, np.float32))  # The caller may reuse its buffer.
        self.end_sample += len(samples)
        if is_last:
            frame_count = end_frame = self._settings.count_frames(self.end_sample, self._rate_hz)
        else:
            frame_count = self._count_complete_frames()
            end_frame = (frame_count - FUTURE_FRAMES) // self._step_frames * self._step_frames
        outputs = [np.zeros((0, 2, len(self._model.labels)), np.float32)]
        if end_frame <= self._next_frame:
            return outputs[0]
        self._extend_power(min(self._next_frame + FUTURE_FRAMES, frame_count))
        while self._next_frame < end_frame:
            stop = min(self._next_frame + CHUNK_FRAMES, end_frame)
            self._extend_power(min(stop + FUTURE_FRAMES, frame_count))
            outputs.append(self._compute_frames(self._next_frame, stop))
            self._preview = self._preview[len(outputs[-1]) :]
            self._next_frame = stop
            self._discard_power()
        self._discard_samples()
        return np.concatenate(outputs)

    def preview_frames(self) -> np.ndarray:
        """Return the frames that are not final yet, approximately as if the recording ended here."""
        frame_count = self._count_complete_frames()
        stop = frame_count - frame_count % FRAME_STRIDE
        if stop > self._next_frame:
            self._extend_power(frame_count)
            kept = self._preview[: -PREVIEW_OVERLAP_FRAMES // FRAME_STRIDE]
            start = self._next_frame + FRAME_STRIDE * len(kept)
            self._preview = np.concatenate([kept, self._compute_frames(start, stop)])
        return self._preview

    def _count_complete_frames(self) -> int:
        """Return a number of frames that have received every sample of their window, even if its start rounds up."""
        last_center = self.end_sample - self._settings.get_window_length(self._rate_hz) / 2 - 1
        return max(0, math.floor(last_center / (self._settings.hop_s * self._rate_hz) + 0.5))

    def _get_first_required_sample(self) -> int:
        next_power_frame = self._power_start + len(self._power)
        return max(0, int(self._settings.get_window_start(next_power_frame, self._rate_hz)))

    def _join_blocks(self) -> np.ndarray:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def _extend_power(self, end_frame: int) -> None:
        if frames := range(self._power_start + len(self._power), end_frame):
            power = compute_band_power(
                self._join_blocks(), self._rate_hz, self._settings, frames, self._buffer_start
            )
            self._power = np.concatenate([self._power, power])

    def _compute_frames(self, start: int, stop: int) -> np.ndarray:
        offset = self._power_start
        return compute_span_probabilities(self._model.weights, self._power, start - offset, stop - offset)

    def _discard_power(self) -> None:
        power_start = max(self._power_start, self._next_frame - PAST_FRAMES)
        self._power = self._power[power_start - self._power_start :]
        self._power_start = power_start

    def _discard_samples(self) -> None:
        first_sample = self._get_first_required_sample()
        self._blocks = [self._join_blocks()[first_sample - self._buffer_start :].copy()]
        self._buffer_start = first_sample
