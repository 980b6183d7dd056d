"""The agreement between the annotators of a corpus."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from earmark.core.annotation import Annotation
from earmark.core.evaluation.agreement import Agreement, AnnotatorEvents, compute_agreement
from earmark.core.opinions import collect_independent_labels, is_unsettled, resolve_opinions
from earmark.data.annotator_boxes import list_coverages, list_own_boxes
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.opinions import list_opinions


@dataclass(frozen=True, kw_only=True)
class CorpusAgreement:
    """The statistics, and the state of the disagreements.

    Attributes:
        unsettled_count: Clips on which annotators disagree and no owner has ruled.
        tie_count: Those of them that have no majority, and therefore no label.
    """

    statistics: Agreement
    unsettled_count: int
    tie_count: int


def _collect_recordings(corpus: CorpusStore) -> list[dict[str, AnnotatorEvents]]:
    """Return each annotator's own boxes in each recording that several have begun, whatever an owner changed."""
    recordings: defaultdict[str, dict[str, AnnotatorEvents]] = defaultdict(dict)
    for sha256, coverages in list_coverages(corpus).items():
        for name, coverage in coverages.items() if len(coverages) > 1 else ():
            boxes = list_own_boxes(corpus, name).get(sha256, ())
            events = sorted({Annotation(box.start, box.end, box.label) for box in boxes if box.label})
            recordings[sha256][name] = AnnotatorEvents(events, coverage.intervals)
    return list(recordings.values())


@cache_per_revision
def measure_agreement(corpus: CorpusStore) -> CorpusAgreement:
    """Return the agreement between independent opinions, which no ruling or later revision changes."""
    with corpus.open_database():
        opinions = list(list_opinions(corpus).values())
        recordings = _collect_recordings(corpus)
    tie_counts = Counter(resolve_opinions(rows).is_tie for rows in opinions if is_unsettled(rows))
    return CorpusAgreement(
        statistics=compute_agreement(list(map(collect_independent_labels, opinions)), recordings),
        unsettled_count=tie_counts.total(),
        tie_count=tie_counts[True],
    )
