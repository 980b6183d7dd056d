"""Labeled time intervals: reference annotations and predicted events."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

BACKGROUND_LABEL = "background"
_BACKGROUND_LABELS = frozenset({BACKGROUND_LABEL, "_background_noise_", "background noise", "silence"})


class Annotation(NamedTuple):
    """An interval of a recording, in seconds, and its true label."""

    start: float
    end: float
    label: str


class AnnotationStatus(StrEnum):
    """The review state of an annotation. Only an `ACCEPTED` one is a reference.

    `REJECTED` states that the event did not occur. `SUPERSEDED` states nothing: the clip was relabeled, cleared
    or deleted, and the row is retained for an undo.
    """

    PROPOSED = auto()
    ACCEPTED = auto()
    REJECTED = auto()
    SUPERSEDED = auto()


class Box(NamedTuple):
    """An annotation as the editor draws it: an interval in seconds, and optionally a frequency range.

    Attributes:
        label: Empty for a clip that has no label.
        low_hz: Lower edge of the frequency range, as `high_hz` is the upper; None for all frequencies.
        channel: Zero-based; None for the mix of all channels.
    """

    start: float
    end: float
    label: str
    low_hz: float | None = None
    high_hz: float | None = None
    channel: int | None = None
    status: AnnotationStatus = AnnotationStatus.ACCEPTED

    @property
    def span(self) -> tuple[float, float, int | None]:
        """The start, end and channel, which determine the audio."""
        return self.start, self.end, self.channel

    @property
    def band(self) -> tuple[float | None, float | None]:
        """The lower and upper edge of the frequency range."""
        return self.low_hz, self.high_hz


class BoxChange(NamedTuple):
    """The replacement of one box by another. `before` is None for a creation, and `after` for a deletion."""

    before: Box | None
    after: Box | None


@dataclass(frozen=True, kw_only=True)
class Event:
    """An interval of a recording, in seconds, and a model's prediction for it.

    Attributes:
        confidence: The probability of `label`, in [0, 1].
        accepted: Whether the prediction passes the threshold and is familiar.
        familiar: False if the audio is out of the training distribution.
    """

    start: float
    end: float
    label: str
    confidence: float
    accepted: bool
    familiar: bool

    @property
    def is_detection(self) -> bool:
        """Whether a scan reports this event."""
        return self.accepted and not is_background_label(self.label)


def is_background_label(label: str) -> bool:
    """Return whether `label` means that no event is present."""
    return label.casefold() in _BACKGROUND_LABELS


def serialize_labels(labels: Iterable[str]) -> dict[str, str | None]:
    """Return the `label` and `labels_json` of a clip with `labels`. At most one of the two is not None."""
    names = sorted(set(labels))
    if len(names) > 1:
        return {"label": None, "labels_json": json.dumps(names, ensure_ascii=False)}
    return {"label": names[0] if names else None, "labels_json": None}


def deserialize_labels(label: str | None, labels_json: str | None) -> tuple[str, ...]:
    """Return the sorted labels of a clip; the inverse of `serialize_labels`."""
    if label is not None:
        return (label,)
    return tuple(json.loads(labels_json)) if labels_json else ()
