"""Agreement between annotators: on the labels of items, and on the events of recordings.

A statistic that is undefined, such as kappa when only one label occurs, is None.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from earmark.core.annotation import Annotation, Event, is_background_label
from earmark.core.frame_detection.events import find_reference_indices
from earmark.core.intervals import Interval, subtract_intervals

type Category = tuple[str, ...]  # The sorted labels that one annotator gives one item.
type Ratings = Mapping[str, Category]  # By annotator.
type AnnotatorPair = tuple[str, str]  # Sorted.
type ConfusionCounts = Counter[tuple[Category, Category]]


class AnnotatorEvents(NamedTuple):
    """What one annotator marked in one recording, and the intervals that the annotator completed."""

    events: Sequence[Annotation]
    complete_intervals: Sequence[Interval]


@dataclass(frozen=True, kw_only=True)
class EventCounts:
    """The events of two annotators in the intervals that both completed.

    Attributes:
        match_count: Events that both marked, counted once.
        unmatched_count: Events that only one marked.
        duration_s: The length of those intervals.
    """

    match_count: int = 0
    unmatched_count: int = 0
    duration_s: float = 0.0

    def __add__(self, other: EventCounts) -> EventCounts:
        return EventCounts(
            match_count=self.match_count + other.match_count,
            unmatched_count=self.unmatched_count + other.unmatched_count,
            duration_s=self.duration_s + other.duration_s,
        )

    @property
    def event_count(self) -> int:
        """The number of events that either annotator marked."""
        return self.match_count + self.unmatched_count

    @property
    def event_f1(self) -> float | None:
        """The F1 score with either annotator as the reference, in [0, 1]."""
        return 2 * self.match_count / (self.match_count + self.event_count) if self.event_count else None


def compute_percent_agreement(items: Sequence[Ratings]) -> float | None:
    """Return the fraction of an item's pairs of annotators that agree, averaged over the items that have a pair."""
    fractions = [
        _count_equal_pairs(Counter(ratings.values())) / (len(ratings) * (len(ratings) - 1))
        for ratings in items
        if len(ratings) > 1
    ]
    return fmean(fractions) if fractions else None


def _count_equal_pairs(counts: Counter[Category]) -> int:
    """Return the number of ordered pairs of ratings that have the same category."""
    return sum(count * (count - 1) for count in counts.values())


def compute_krippendorff_alpha(items: Sequence[Ratings]) -> float | None:
    """Return Krippendorff's alpha for nominal data, which is at most 1. Ratings may be missing."""
    totals: Counter[Category] = Counter()
    observed_disagreement = 0.0
    for ratings in items:
        if len(ratings) > 1:
            counts = Counter(ratings.values())
            totals.update(counts)
            observed_disagreement += len(ratings) - _count_equal_pairs(counts) / (len(ratings) - 1)
    if len(totals) < 2:
        return None
    expected_disagreement = totals.total() - _count_equal_pairs(totals) / (totals.total() - 1)
    return 1 - observed_disagreement / expected_disagreement


def count_pair_confusions(items: Iterable[Ratings]) -> dict[AnnotatorPair, ConfusionCounts]:
    """Return how often each pair of annotators gave each pair of categories to the same item."""
    confusions: defaultdict[AnnotatorPair, ConfusionCounts] = defaultdict(Counter)
    for ratings in items:
        for first, second in combinations(sorted(ratings), 2):
            confusions[first, second][ratings[first], ratings[second]] += 1
    return dict(confusions)


def count_agreements(confusion: ConfusionCounts) -> int:
    """Return the sum of the diagonal."""
    return sum(count for (first, second), count in confusion.items() if first == second)


def compute_cohen_kappa(confusion: ConfusionCounts) -> float | None:
    """Return Cohen's kappa, in [-1, 1]."""
    first_counts: Counter[Category] = Counter()
    second_counts: Counter[Category] = Counter()
    for (first, second), count in confusion.items():
        first_counts[first] += count
        second_counts[second] += count
    item_count = confusion.total()
    chance_count = sum(count * second_counts[category] for category, count in first_counts.items())
    if chance_count == item_count**2:
        return None
    return (item_count * count_agreements(confusion) - chance_count) / (item_count**2 - chance_count)


def compare_events(first: AnnotatorEvents, second: AnnotatorEvents) -> EventCounts:
    """Match two annotators' events as detections are matched, and count those centered where both are complete."""
    exclusive_intervals = subtract_intervals(first.complete_intervals, second.complete_intervals)
    intervals = subtract_intervals(first.complete_intervals, exclusive_intervals)

    def is_counted(event: Annotation | Event) -> bool:
        return any(start_s <= (event.start + event.end) / 2 <= end_s for start_s, end_s in intervals)

    references = [event for event in first.events if not is_background_label(event.label)]
    detections = [
        Event(start=start_s, end=end_s, label=label, confidence=1.0, accepted=True, familiar=True)
        for start_s, end_s, label in second.events
        if not is_background_label(label)
    ]
    # Matching precedes the selection, so that the edge of an interval does not separate a match.
    indices = find_reference_indices(references, detections).tolist()
    matches = [
        (references[index], event) for index, event in zip(indices, detections, strict=True) if index >= 0
    ]
    matched_indices = set(indices)
    unmatched_events: list[Annotation | Event] = [
        *(event for index, event in enumerate(references) if index not in matched_indices),
        *(event for index, event in zip(indices, detections, strict=True) if index < 0),
    ]
    return EventCounts(
        match_count=sum(is_counted(reference) or is_counted(event) for reference, event in matches),
        unmatched_count=sum(map(is_counted, unmatched_events)),
        duration_s=sum(end_s - start_s for start_s, end_s in intervals),
    )


@dataclass(frozen=True, kw_only=True)
class PairAgreement:
    """The agreement of two annotators. The rows of `confusion` are the first annotator's categories."""

    annotators: AnnotatorPair
    confusion: ConfusionCounts
    events: EventCounts

    @property
    def item_count(self) -> int:
        """The number of items that both labeled."""
        return self.confusion.total()

    @property
    def percent_agreement(self) -> float | None:
        """The fraction of those items with equal labels."""
        return count_agreements(self.confusion) / self.item_count if self.item_count else None

    @property
    def cohen_kappa(self) -> float | None:
        """The result of `compute_cohen_kappa`."""
        return compute_cohen_kappa(self.confusion)


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """The agreement of all annotators.

    Attributes:
        item_count: The number of items that at least two annotators labeled.
        percent_agreement: A fraction in [0, 1]; see `compute_percent_agreement`.
        pairs: Sorted by annotators. A pair has an item, or a complete interval, in common.
    """

    item_count: int
    percent_agreement: float | None
    krippendorff_alpha: float | None
    pairs: Sequence[PairAgreement]

    @property
    def events(self) -> EventCounts:
        """The sum over all pairs."""
        return sum((pair.events for pair in self.pairs), EventCounts())


def compute_agreement(
    items: Sequence[Ratings], recordings: Iterable[Mapping[str, AnnotatorEvents]] = ()
) -> Agreement:
    """Return the agreement on `items`, and on `recordings`, each of which is keyed by annotator."""
    confusions = count_pair_confusions(items)
    event_counts: defaultdict[AnnotatorPair, EventCounts] = defaultdict(EventCounts)
    for recording in recordings:
        for first, second in combinations(sorted(recording), 2):
            counts = compare_events(recording[first], recording[second])
            if counts.duration_s:
                event_counts[first, second] += counts
    return Agreement(
        item_count=sum(len(ratings) > 1 for ratings in items),
        percent_agreement=compute_percent_agreement(items),
        krippendorff_alpha=compute_krippendorff_alpha(items),
        pairs=[
            PairAgreement(
                annotators=pair, confusion=confusions.get(pair, Counter()), events=event_counts[pair]
            )
            for pair in sorted({*confusions, *event_counts})
        ],
    )
