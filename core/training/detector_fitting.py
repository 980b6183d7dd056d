"""One fit of a detector on a split, its test, and the statements that qualify the scores."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from earmark.core.annotation import Annotation
from earmark.core.components.detectors.base import Detector
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.detection_result import DetectionResult
from earmark.core.evaluation.leakage import LEAK_CODE
from earmark.core.evaluation.scenes import SNR_RANGE_DB
from earmark.core.frame_detection.sources import AnnotatedSource, AudioSource, IsolatedSource
from earmark.core.inference.detector import TrainedDetector
from earmark.core.parallel import limit_blas_threads
from earmark.core.progress import ProgressCallback
from earmark.core.text import format_quoted_list
from earmark.core.training.detection_data import DetectionItem, ItemReader, list_negative_items
from earmark.core.training.detector_split import DetectorSplit, count_shared_items, select_separable_clusters
from earmark.core.training.detector_testing import DetectorTest, evaluate_detector

_MIN_CLUSTER_COUNT = 5
_MAX_LISTED_LABELS = 10
_SHARED_NOUNS = frozendict(
    group="a speaker or source", recording="a recording", copy="a near-identical sound"
)


class DetectorFit(NamedTuple):
    """The detector to save, the test of it or of its checkpoint, and the qualifications of that test."""

    detector: TrainedDetector
    test: DetectorTest
    diagnostics: list[Diagnostic]


def _create_sources(
    items: Sequence[DetectionItem], test_items: Sequence[DetectionItem], reader: ItemReader
) -> list[AudioSource]:
    """Return sources whose times count from each item's start, so that none can read beyond its item."""
    sources: list[AudioSource] = []
    cluster_ids = select_separable_clusters(items)
    for index, item in [*enumerate(items), *list_negative_items(items, test_items).items()]:
        rate_hz = reader.get_rate(item)
        fields: dict[str, Any] = {
            "read_samples": partial(reader.read_samples, item),
            "sample_count": round((item.end - item.start) * rate_hz),
            "rate_hz": rate_hz,
            "cluster": cluster_ids[index],
        }
        if item.labels is not None:
            sources.append(IsolatedSource(**fields, labels=item.labels))
            continue
        events = [
            Annotation(start - item.start, end - item.start, label) for start, end, label in item.events
        ]
        intervals = [(start - item.start, end - item.start) for start, end in item.annotated_intervals]
        sources.append(AnnotatedSource(**fields, events=events, annotated_intervals=intervals))
    return sources


def fit_detector(
    component: Detector[Any], split: DetectorSplit, reader: ItemReader, seed: int, callback: ProgressCallback
) -> DetectorFit:
    """Fit `component` once. With an automatic split, it is scored before its last steps, which use all audio."""
    deferred_sources = _create_sources(split.test if split.is_automatic else [], [], reader)
    with limit_blas_threads():  # The matrices are small, so more BLAS threads only spin.
        state, scored_state = component.fit(
            _create_sources(split.train, split.test, reader), deferred_sources, seed, callback
        )
        test = evaluate_detector(
            TrainedDetector(component=component, state=scored_state), split.test, reader, callback
        )
    detector = TrainedDetector(component=component, state=state)
    diagnostics = [
        *_diagnose_leaks(split),
        *_diagnose_test(test.result, detector),
        *_diagnose_fit(split, detector),
    ]
    return DetectorFit(detector, test, diagnostics)


def _diagnose_leaks(split: DetectorSplit) -> list[Diagnostic]:
    return [
        Diagnostic(
            LEAK_CODE,
            Severity.WARNING,
            f"{count:,} of the detector's {len(split.test):,} test recordings or clips share {_SHARED_NOUNS[level]} "
            "with its training audio, so its scores may be too high.",
        )
        for level, count in count_shared_items(split).items()
        if count
    ]


def _diagnose_test(result: DetectionResult, detector: TrainedDetector) -> list[Diagnostic]:
    tested_labels = {reference.label for recording in result.recordings for reference in recording.references}
    if not tested_labels:
        message = "The detector has no event F1, because no event could be held out. Add more recordings."
        return [Diagnostic("no_test_events", Severity.NOTE, message)]
    messages = {}
    if result.is_simulated:
        messages["simulated_scenes"] = (
            f"The detector's scores are simulated: test clips were mixed over backgrounds at {SNR_RANGE_DB[0]:g} to "
            f"{SNR_RANGE_DB[1]:g} dB. Real recordings hold other sounds, and usually give more false alarms; "
            "the command “earmark evaluate” measures that."
        )
    if result.cluster_count < _MIN_CLUSTER_COUNT:
        messages["few_test_clusters"] = (
            f"The detector's intervals rest on few independent recordings or groups ({result.cluster_count}), "
            "so other audio may score outside them."
        )
    if untested_labels := sorted(set(detector.labels) - tested_labels):
        labels_text = format_quoted_list(untested_labels, _MAX_LISTED_LABELS)
        messages["untested_labels"] = f"The detector's test audio has no event of {labels_text}."
    if untrained_labels := sorted(tested_labels - set(detector.labels)):
        labels_text = format_quoted_list(untrained_labels, _MAX_LISTED_LABELS)
        messages["untrained_labels"] = f"Only the test audio has {labels_text}; those events count as missed."
    return [Diagnostic(code, Severity.NOTE, message) for code, message in messages.items()]


def _diagnose_fit(split: DetectorSplit, detector: TrainedDetector) -> list[Diagnostic]:
    messages = {}
    if split.is_automatic and split.test:
        messages["checkpoint_scored"] = (
            "The detector was scored before its last training steps, which also used the held-out audio. "
            "To score the saved detector itself, make a split first, or use the command “earmark evaluate”."
        )
    if detector.state.held_out.split != "cluster":
        messages["threshold_overlap"] = (
            "There were too few recordings to choose the detector's threshold on separate ones."
        )
    return [Diagnostic(code, Severity.NOTE, message) for code, message in messages.items()]
