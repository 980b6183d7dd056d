"""Detection in a stream of samples, in constant memory."""

from dataclasses import replace

import numpy as np

from earmark.core.annotation import Event
from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.decoding import MAX_RUN_FRAMES, DecoderSettings, decode_events
from earmark.core.frame_detection.features import FLOOR_GROUP_FRAMES
from earmark.core.frame_detection.model import DetectorModel
from earmark.core.frame_detection.network import FRAME_STRIDE
from earmark.core.frame_detection.probabilities import CHUNK_FRAMES
from earmark.core.frame_detection.probability_stream import ProbabilityStream

LIVE_STEP_FRAMES = FLOOR_GROUP_FRAMES


class StreamingDecoder:
    """Maps blocks of probabilities to the candidates that `decode_events` finds in their concatenation.

    Args:
        first_frame: Absolute index of the first frame that will be pushed.
        decoded_frame: The value at which an interrupted decoder stopped; the runs that it returned are skipped.
            Unless `first_frame` is 0, it must be at least `count_history_frames` later.

    Attributes:
        decoded_frame: Every run that ends at or before this frame has been returned. A label with a shorter
            lookahead than the longest is ahead by the difference.
    """

    def __init__(self, settings: DecoderSettings, first_frame: int = 0, decoded_frame: int = 0) -> None:
        self._settings = settings
        self._first_frame = first_frame
        self._buffer = np.zeros((0, 2, len(settings.labels)), np.float32)
        self._lookahead_frames = int(settings.lookahead_frames.max())
        self._label_leads = (self._lookahead_frames - settings.lookahead_frames).tolist()
        self.decoded_frame = decoded_frame

    @property
    def is_replaying(self) -> bool:
        """Whether this decoder has received fewer frames than the interrupted one had."""
        end_frame = self._first_frame + len(self._buffer) - self._lookahead_frames
        return self.decoded_frame > max(0, end_frame)

    def push_probabilities(self, probabilities: np.ndarray, is_last: bool = False) -> list[Event]:
        """Return the candidates that no later frame can change."""
        if not len(probabilities) and not is_last:
            return []
        self._buffer = np.concatenate([self._buffer, probabilities])
        end_frame = self._first_frame + len(self._buffer) - (0 if is_last else self._lookahead_frames)
        if end_frame <= self.decoded_frame:
            return []
        events = self._decode_new_runs(self._buffer, end_frame)
        self.decoded_frame = end_frame
        first_frame = max(self._first_frame, end_frame - count_history_frames(self._settings))
        self._buffer = self._buffer[first_frame - self._first_frame :]
        self._first_frame = first_frame
        return events

    def preview_events(self, probabilities: np.ndarray) -> list[Event]:
        """Return the candidates that would remain if the stream ended with `probabilities`, without pushing them."""
        frames = np.concatenate([self._buffer, probabilities])
        return self._decode_new_runs(frames, self._first_frame + len(frames))

    def _decode_new_runs(self, frames: np.ndarray, end_frame: int) -> list[Event]:
        run_ends = [
            range(self.decoded_frame + lead + 1 if self.decoded_frame else 0, end_frame + lead + 1)
            for lead in self._label_leads
        ]
        return decode_events(frames, self._settings, self._first_frame, run_ends)


def count_history_frames(settings: DecoderSettings) -> int:
    """Return the number of frames before the end of a run that determine its events."""
    return 2 * MAX_RUN_FRAMES + 2 * int(settings.lookahead_frames.max())


class Scanner:
    """Detects events in one mono stream at any sample rate.

    To continue an interrupted scan, store `resume_sample` together with the events returned so far. Pass it to a
    new scanner, and push the samples from that scanner's `first_sample`: it returns exactly the remaining events.

    Args:
        step_frames: See `ProbabilityStream`. LIVE_STEP_FRAMES reports the same events as early as possible.
        include_rejected: Also returns the candidates below the threshold, with `accepted` false.
    """

    def __init__(
        self,
        model: DetectorModel,
        rate_hz: int,
        *,
        resume_sample: int = 0,
        step_frames: int = CHUNK_FRAMES,
        include_rejected: bool = False,
    ) -> None:
        if rate_hz <= 0 or resume_sample < 0:
            raise EarmarkError(
                f"Expected rate_hz > 0 and resume_sample >= 0; got {rate_hz} and {resume_sample}."
            )
        self._threshold = model.threshold
        self._rate_hz = rate_hz
        self._include_rejected = include_rejected
        self._samples_per_frame = model.decoder_settings.hop_s * rate_hz
        decoded_frame = round(resume_sample / self._samples_per_frame)
        chunk_length = CHUNK_FRAMES // FRAME_STRIDE
        first_chunk = max(0, decoded_frame - count_history_frames(model.decoder_settings)) // chunk_length
        self._stream = ProbabilityStream(model, rate_hz, first_chunk=first_chunk, step_frames=step_frames)
        self._decoder = StreamingDecoder(model.decoder_settings, first_chunk * chunk_length, decoded_frame)

    @property
    def first_sample(self) -> int:
        """The sample at which the first block must start."""
        return self._stream.first_sample

    @property
    def resume_sample(self) -> int:
        """The position up to which events have been returned."""
        return round(self._decoder.decoded_frame * self._samples_per_frame)

    def push_samples(self, samples: np.ndarray) -> list[Event]:
        """Consume a block of any length, and return the events that became final, roughly in order of their ends."""
        return self.push_backlog(samples)

    def push_backlog(self, samples: np.ndarray) -> list[Event]:
        """Consume a block, and return only final events, also in a subclass that reports provisional ones."""
        probabilities = self._stream.push_samples(samples)
        return self._select_events(self._decoder.push_probabilities(probabilities))

    def finish_stream(self) -> list[Event]:
        """End the stream and return the remaining events."""
        probabilities = self._stream.push_samples(np.zeros(0), is_last=True)
        return self._select_events(self._decoder.push_probabilities(probabilities, is_last=True))

    def _select_events(self, candidates: list[Event]) -> list[Event]:
        duration_s = self._stream.end_sample / self._rate_hz
        return [
            replace(event, end=min(event.end, duration_s), accepted=event.confidence >= self._threshold)
            for event in candidates
            if self._include_rejected or event.confidence >= self._threshold
        ]
