"""The one path from blocks of samples to events, for files and microphones, and for both kinds of model."""

from collections.abc import Iterable, Iterator
from itertools import islice, starmap
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import Event
from earmark.core.arguments import require_type
from earmark.core.audio.stream_input import BlockConverter, stream_source, validate_rate_argument
from earmark.core.audio.waveform import Waveform
from earmark.core.detection.classifier_scanner import ClassifierScanner, classify_segments, merge_events
from earmark.core.detection.protocols import ClipClassifier, EventDetector, ScanModel
from earmark.core.detection.stream_segmenter import iterate_segments
from earmark.core.errors import EarmarkError
from earmark.core.parallel import parallel_map

LIVE_MAX_DELAY_S = 0.2


class EventStream:
    """Returns the detections of a scan while the audio arrives. Its memory does not grow with time.

    Args:
        rate_hz: The sample rate of the blocks.
        max_delay_s: Lets a detector answer within about this time of an event's end, from less audio than a scan.
    """

    def __init__(self, model: ScanModel, rate_hz: float | None, *, max_delay_s: float | None = None) -> None:
        self.rate_hz = validate_rate_argument(rate_hz)
        require_type(max_delay_s, Real | None, "max_delay_s", "a number or None")
        if max_delay_s is not None and not max_delay_s > 0:
            raise EarmarkError(f"max_delay_s must be positive; got {max_delay_s}.")
        self._converter = BlockConverter(self.rate_hz)
        self._scanner = (
            model.detector.create_scanner(self.rate_hz, is_live=True, max_delay_s=max_delay_s)
            if model.detector
            else ClassifierScanner(model.require_classifier(), self.rate_hz)
        )
        self._has_backlog = False
        self._is_finished = False

    def feed(self, block: np.ndarray | bytes, *, is_backlog: bool = False) -> list[Event]:
        """Append `block`, and return the events that it completes. Times count from the first sample.

        Args:
            block: Any number of floats or integer PCM samples, mono or with channels on either axis; or bytes of
                little-endian 16-bit mono PCM.
            is_backlog: More audio is already waiting, so `max_delay_s` does not apply until the next block.

        Raises:
            EarmarkError: If the stream is finished, or if `block` is invalid, in which case it is not appended.
        """
        if self._is_finished:
            raise EarmarkError(
                "feed() was called after finish(). Start a new stream with model.stream(rate_hz)."
            )
        events = self._push_arrays(self._converter.convert_block(block), is_backlog)
        if self._has_backlog and not is_backlog:
            # Even an empty block releases the events that the backlog withheld.
            events += self._scanner.push_samples(np.zeros(0, np.float32))
        self._has_backlog = is_backlog
        return _select_detections(events)

    def finish(self) -> list[Event]:
        """End the stream, and return its remaining events. A second call returns none."""
        if self._is_finished:
            return []
        self._is_finished = True
        events = self._push_arrays(self._converter.finish_stream(), is_backlog=True)
        return _select_detections(events + self._scanner.finish_stream())

    def _push_arrays(self, arrays: Iterable[np.ndarray], is_backlog: bool) -> list[Event]:
        push_array = self._scanner.push_backlog if is_backlog else self._scanner.push_samples
        return [*push_array(samples) for samples in arrays if len(samples)]


class StreamUpdate(NamedTuple):
    """The events that have become final, and the `resume_position` from which exactly the later ones follow."""

    events: list[Event]
    resume_position: int


def iterate_stream_updates(
    model: ScanModel,
    blocks: Iterable[Waveform],
    *,
    resume_position: int = 0,
    is_live: bool = False,
    is_parallel: bool = False,
) -> Iterator[StreamUpdate]:
    """Yield the events of a stream, from the model's detector if it has one. Block boundaries have no effect.

    A detector yields only its accepted events; a classifier also yields rejected and background ones.

    Args:
        blocks: The stream from its first sample, also when resuming.
        resume_position: That of the last update of an interrupted call with the same model and blocks.
        is_live: Let a detector answer within `LIVE_MAX_DELAY_S`, from less audio than a scan.
        is_parallel: Let a classifier use all cores.
    """
    if model.detector is not None:
        return _iterate_detector_updates(model.detector, blocks, resume_position, is_live)
    return _iterate_classifier_updates(model.require_classifier(), blocks, resume_position, is_parallel)


def finalize_events(model: ScanModel, events: Iterable[Event]) -> list[Event]:
    """Return the events of consecutive updates in order of their starts. A classifier's windows are merged."""
    if model.detector is None:
        return merge_events(model.require_classifier(), events)
    return sorted(events, key=lambda event: (event.start, event.end, event.label))


def scan_blocks(model: ScanModel, blocks: Iterable[Waveform]) -> list[Event]:
    """Return the events of one recording in order of their starts, including a classifier's rejected ones."""
    return finalize_events(model, [*update.events for update in iterate_stream_updates(model, blocks)])


def scan_source(
    model: ScanModel, source: str | Path | bytes | np.ndarray, rate_hz: float | None
) -> list[Event]:
    """Return the detections in a file, its bytes or an array at `rate_hz`, in order of their starts."""
    return _select_detections(scan_blocks(model, stream_source(source, rate_hz)))


def warm_up_model(model: ScanModel, rate_hz: int) -> None:
    """Scan a short tone, which loads the libraries and weights that would delay the first event of a stream."""
    samples = np.pad(np.sin(np.arange(rate_hz // 4, dtype=np.float32)), rate_hz // 2)
    scan_blocks(model, [Waveform(samples, rate_hz)])


def _select_detections(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.is_detection]


def _iterate_detector_updates(
    detector: EventDetector, blocks: Iterable[Waveform], resume_sample: int, is_live: bool
) -> Iterator[StreamUpdate]:
    scanner = None
    block_offset = 0
    for block in blocks:
        scanner = scanner or detector.create_scanner(
            block.rate_hz, resume_sample=resume_sample, max_delay_s=LIVE_MAX_DELAY_S if is_live else None
        )
        samples = block.samples[max(0, scanner.first_sample - block_offset) :]
        block_offset += len(block.samples)
        if len(samples):
            events = scanner.push_samples(samples)
            yield StreamUpdate(events, scanner.resume_sample)
    if scanner:
        events = scanner.finish_stream()
        yield StreamUpdate(events, scanner.resume_sample)


def _iterate_classifier_updates(
    model: ClipClassifier, blocks: Iterable[Waveform], completed_count: int, is_parallel: bool
) -> Iterator[StreamUpdate]:
    batches = iterate_segments(blocks, model.typical_duration_s, model.min_peak)
    # Completed blocks are segmented again, which restores the background estimate, but are not classified.
    tasks = ((model, segments) for segments in islice(batches, completed_count, None))
    results = (
        parallel_map(classify_segments, tasks, prefetch_count=1)
        if is_parallel
        else starmap(classify_segments, tasks)
    )
    for block_count, events in enumerate(results, start=completed_count + 1):
        yield StreamUpdate(events, block_count)
