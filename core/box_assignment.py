"""Assignment of one annotator's boxes to the events that others have marked in the same recording."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from earmark.core.annotation import Box

MIN_SAME_LABEL_IOU = 0.3  # As for a detection.
MIN_OTHER_LABEL_IOU = 0.5  # Sounds with different labels can also overlap without being one event.

type SpanKey = tuple[int, int, int | None]


def compute_span_key(start_s: float, end_s: float, channel: int | None) -> SpanKey:
    """Return the start and end in milliseconds, and the channel, which identify a clip in its recording."""
    return round(start_s * 1000), round(end_s * 1000), channel


@dataclass(kw_only=True)
class MarkedEvent:
    """The span of a clip, in seconds, with the labels that it was given.

    Attributes:
        drawn_spans: The annotator and the span of each of its boxes.
    """

    start: float
    end: float
    channel: int | None
    labels: set[str] = field(default_factory=set)
    drawn_spans: set[tuple[str, SpanKey]] = field(default_factory=set)

    @property
    def key(self) -> SpanKey:
        """The result of `compute_span_key`."""
        return compute_span_key(self.start, self.end, self.channel)


def _iterate_candidates(
    events: Sequence[MarkedEvent], boxes: Sequence[Box]
) -> Iterator[tuple[bool, float, int, int]]:
    """Yield (has the label, IoU, box index, event index) for each overlap. `events` are sorted by start."""
    starts_s = [event.start for event in events]
    for box_index, box in enumerate(boxes):
        # An event that starts earlier is too long to reach the minimum IoU.
        first_index = bisect_left(starts_s, box.start - (box.end - box.start) / MIN_SAME_LABEL_IOU)
        for event_index in range(first_index, bisect_left(starts_s, box.end)):
            event = events[event_index]
            intersection_s = min(box.end, event.end) - max(box.start, event.start)
            iou = intersection_s / (max(box.end, event.end) - min(box.start, event.start))
            has_label = box.label in event.labels
            if event.channel == box.channel and iou >= (
                MIN_SAME_LABEL_IOU if has_label else MIN_OTHER_LABEL_IOU
            ):
                yield has_label, iou, box_index, event_index


def assign_boxes(events: list[MarkedEvent], annotator: str, boxes: Sequence[Box]) -> list[MarkedEvent]:
    """Return the event of each of `boxes`, and update `events` in place.

    A box joins the event that has its span, else the one that it overlaps best, where an equal label has priority.
    An event takes one span from each annotator. A box that joins none becomes a new event.
    """
    keys = [compute_span_key(*box.span) for box in boxes]
    events_by_key = {event.key: event for event in events}
    events_by_key |= {key: event for event in events for name, key in event.drawn_spans if name == annotator}
    used_keys = {events_by_key[key].key for key in keys if key in events_by_key}
    free_events = [
        event
        for event in sorted(events, key=lambda event: event.start)
        if event.key not in used_keys and all(name != annotator for name, _ in event.drawn_spans)
    ]
    for _, _, box_index, event_index in sorted(_iterate_candidates(free_events, boxes), reverse=True):
        event = free_events[event_index]
        if keys[box_index] not in events_by_key and event.key not in used_keys:
            events_by_key[keys[box_index]] = event
            used_keys.add(event.key)
    for box, key in zip(boxes, keys, strict=True):
        if key not in events_by_key:
            events_by_key[key] = MarkedEvent(start=box.start, end=box.end, channel=box.channel)
            events.append(events_by_key[key])
        events_by_key[key].labels.add(box.label)
        events_by_key[key].drawn_spans.add((annotator, key))
    return [events_by_key[key] for key in keys]
