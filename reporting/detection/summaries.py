"""Plain-language summaries of detectors."""

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.data.corpus import CorpusStore
from earmark.data.detection_items import list_detection_items
from earmark.data.runs import is_detector_run_stale
from earmark.reporting.summaries import STALE_DIAGNOSTIC, SYNTHETIC_DIAGNOSTIC

RANKING_BASIS_TEXT = (
    "In order of their score inside the training audio. The test audio took no part in the choice."
)
CURVE_TEXT = (
    "A lower threshold finds more sounds, and raises more false alarms. The dot is the saved threshold, which "
    "was chosen without the test audio."
)
CONFUSION_TEXT = (
    "Each row is what was annotated, and each column what was detected. The last column holds the missed "
    "sounds, and the last row the false alarms. In the scores, a wrong label counts as both."
)
EXCERPT_TEXT = "In each label's row, the upper bars are annotations and the lower bars are detections."


def format_test_audio(run: DetectorRun) -> str:
    """Return the number and the total duration of the test recordings or simulated scenes."""
    noun = "simulated scene" if run.test.is_simulated else "test recording"
    return f"{format_count(len(run.test.recordings), noun)} ({run.test.duration_s / 60:,.1f} minutes)"


def format_event_counts(run: DetectorRun) -> str:
    """Return the numbers of found sounds and of false alarms, and what they were counted on."""
    if not run.test.duration_s:
        return "There was no audio to test it on."
    scores = run.scores
    false_alarms = format_count(scores.detection_count - scores.match_count, "false alarm")
    return (
        f"In {format_test_audio(run)} it found {scores.match_count:,} of "
        f"{format_count(scores.reference_count, 'sound')}, and raised {false_alarms}."
    )


def format_expected_scores(run: DetectorRun) -> str:
    """Return the 95% intervals of recall and of the false alarm rate; empty without test events."""
    if not run.scores.reference_count:
        return ""
    recall = run.scores.recall
    rate = run.scores.false_alarms_per_hour
    return (
        f"On more audio like it, expect it to find {recall.low:.0%} to {recall.high:.0%} of the sounds, with "
        f"{rate.low:,.1f} to {rate.high:,.1f} false alarms per hour."
    )


def uses_synthetic_audio(corpus: CorpusStore, run: DetectorRun) -> bool:
    """Return whether `run` was trained or tested on demo sounds."""
    hashes = set(run.recording_hashes)
    return any(item.synthetic and item.sha256 in hashes for item in list_detection_items(corpus))


def diagnose_detector(corpus: CorpusStore, run: DetectorRun) -> list[Diagnostic]:
    """Return every qualification of the scores of `run`, warnings first."""
    diagnostics = list(run.diagnostics)
    if is_detector_run_stale(corpus, run):
        diagnostics.append(STALE_DIAGNOSTIC)
    if uses_synthetic_audio(corpus, run):
        diagnostics.append(SYNTHETIC_DIAGNOSTIC)
    return sorted(diagnostics, key=lambda diagnostic: diagnostic.severity is not Severity.WARNING)
