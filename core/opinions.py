"""Opinions of several annotators on one clip, and the label that results from them."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple, Self

from earmark.core.annotation import Box, serialize_labels
from earmark.core.intervals import Interval
from earmark.core.text import normalize_label


class OpinionKind(StrEnum):
    """How an opinion was formed. The values are stored and exported.

    Attributes:
        INDEPENDENT: Given without knowledge of any other label. Only these measure agreement.
        INFORMED: Given while another label or a model's suggestion may have been known.
        ABSENCE: The annotator marked the clip's interval as complete, and drew no box there.
        RULING: An owner's decision.
        UNATTRIBUTED: A label without an author, such as a directory's name.
        SUGGESTION: A model's unconfirmed label.
    """

    INDEPENDENT = auto()
    INFORMED = auto()
    ABSENCE = auto()
    RULING = auto()
    UNATTRIBUTED = auto()
    SUGGESTION = auto()


VOTING_KINDS = frozenset({OpinionKind.INDEPENDENT, OpinionKind.INFORMED, OpinionKind.ABSENCE})
FALLBACK_KINDS = frozenset({OpinionKind.UNATTRIBUTED, OpinionKind.SUGGESTION})


class Opinion(NamedTuple):
    """The sorted labels that one annotator gives a clip. `annotator` is None for `FALLBACK_KINDS`.

    Attributes:
        boxes: What the annotator drew, whose times can differ from the clip's. Their labels are in `labels`.
    """

    annotator: str | None
    labels: tuple[str, ...]
    kind: OpinionKind = OpinionKind.INDEPENDENT
    boxes: tuple[Box, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, in which a box is its start, end, label and frequency range."""
        record: dict[str, Any] = {"annotator": self.annotator, "labels": self.labels, "kind": self.kind}
        return record | ({"boxes": [box[:5] for box in self.boxes]} if self.boxes else {})

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """Invert `to_dict`. A malformed `record` raises `ValueError`, `TypeError`, `KeyError` or `AttributeError`."""
        kind = OpinionKind(record["kind"])
        annotator = normalize_label(record["annotator"])
        if (annotator is None) != (kind in FALLBACK_KINDS) or isinstance(record["labels"], str):
            raise ValueError(record)
        boxes = tuple(map(_parse_box, record.get("boxes", ())))
        return cls(annotator, sort_labels(map(normalize_label, record["labels"])), kind, boxes)


def _parse_box(values: Sequence[Any]) -> Box:
    start, end, label, *band = values
    low_hz, high_hz = (None if edge_hz is None else float(edge_hz) for edge_hz in band)
    box = Box(float(start), float(end), normalize_label(label) or "", low_hz, high_hz)
    if not (
        0 <= box.start < box.end < float("inf") and all(0 <= (hz or 0) < float("inf") for hz in box.band)
    ):
        raise ValueError(values)
    return box


class Coverage(NamedTuple):
    """The intervals of a recording, in seconds, in which one annotator has marked every event.

    Attributes:
        is_stated: False if an import inferred it from the annotator's name in some rows of the recording.
    """

    intervals: tuple[Interval, ...] = ()
    is_stated: bool = True


class Resolution(NamedTuple):
    """The sorted labels of a clip. A tie has none."""

    labels: tuple[str, ...] = ()
    is_confirmed: bool = True
    is_tie: bool = False

    def to_columns(self) -> dict[str, Any]:
        """Return the label columns of the clip."""
        return {**serialize_labels(self.labels), "confirmed": self.is_confirmed}


def sort_labels(labels: Iterable[str | None]) -> tuple[str, ...]:
    """Return the distinct, non-empty `labels` in sorted order."""
    return tuple(sorted(set(filter(None, labels))))


def _select_latest(opinions: Iterable[Opinion], kinds: Container[OpinionKind]) -> dict[str, tuple[str, ...]]:
    return {
        opinion.annotator: opinion.labels
        for opinion in opinions
        if opinion.annotator and opinion.labels and opinion.kind in kinds
    }


def collect_votes(opinions: Iterable[Opinion]) -> dict[str, tuple[str, ...]]:
    """Return each annotator's latest labels among `opinions`, which are in chronological order."""
    return _select_latest(opinions, VOTING_KINDS)


def collect_independent_labels(opinions: Iterable[Opinion]) -> dict[str, tuple[str, ...]]:
    """Return the labels that each annotator gave without knowledge of any other."""
    return _select_latest(opinions, (OpinionKind.INDEPENDENT,))


def find_own_label(opinions: Iterable[Opinion], annotator: str) -> str | None:
    """Return the label that `annotator` last gave, or None if that is not exactly one."""
    labels = _select_latest(opinions, set(OpinionKind) - {OpinionKind.ABSENCE}).get(annotator, ())
    return labels[0] if len(labels) == 1 else None


def resolve_opinions(opinions: Sequence[Opinion]) -> Resolution:
    """Return the latest ruling, else the labels with the most votes, else a label that has no author.

    Args:
        opinions: All opinions on one clip, in chronological order.
    """
    ruling_indices = [index for index, opinion in enumerate(opinions) if opinion.kind == OpinionKind.RULING]
    if ruling_indices:
        # After a ruling that clears the label, only a later suggestion applies.
        opinions = opinions[ruling_indices[-1] :]
        if opinions[0].labels:
            return Resolution(opinions[0].labels)
    elif ranking := Counter(collect_votes(opinions).values()).most_common(2):
        is_tie = len(ranking) == 2 and ranking[0][1] == ranking[1][1]
        return Resolution(is_tie=True) if is_tie else Resolution(ranking[0][0])
    for opinion in reversed(opinions):
        if opinion.kind in FALLBACK_KINDS and opinion.labels:
            return Resolution(opinion.labels, opinion.kind != OpinionKind.SUGGESTION)
    return Resolution()


def is_unsettled(opinions: Sequence[Opinion]) -> bool:
    """Return whether annotators disagree, and no owner has ruled."""
    has_ruling = any(opinion.kind == OpinionKind.RULING for opinion in opinions)
    return not has_ruling and len(set(collect_votes(opinions).values())) > 1


def drop_replaced_opinions(opinions: Sequence[Opinion]) -> list[Opinion]:
    """Return the latest opinion of each annotator and kind, which give the same label and agreement as all."""
    indices = {(opinion.annotator, opinion.kind): index for index, opinion in enumerate(opinions)}
    return [opinions[index] for index in sorted(indices.values())]
