"""The text of the page on which a visitor tries a served model. All of it is plain and unescaped."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from earmark.core.annotation import Event, is_background_label
from earmark.core.diagnostics import Severity
from earmark.core.inference.model import Answer, AnyModel, Decision, Model
from earmark.core.inference.score_summary import ScoreSummary
from earmark.core.text import format_count, format_duration
from earmark.reporting.score_summaries import find_score_summary
from earmark.services.request_audio import AudioAnalysis
from earmark.services.scanning import ScanResult

_MAX_CANDIDATE_COUNT = 3


class ScoreSection(NamedTuple):
    """How the classifier or the detector of a model tested. `summary` is None if the file does not say."""

    title: str
    summary: ScoreSummary | None
    test_noun: str

    def list_messages(self, severity: str) -> list[str]:
        """Return the sentences of `summary` that have `severity`."""
        diagnostics = self.summary.diagnostics if self.summary else ()
        return [item.message for item in diagnostics if item.severity is Severity(severity)]

    def format_caption(self) -> str:
        """Return what the score of `summary` is, on how much it was measured, and its interval."""
        assert self.summary
        name = self.summary.metric_name.replace("event F1", "overall score").capitalize()
        low, high = self.summary.interval
        count_text = format_count(self.summary.test_count, self.test_noun)
        return f"{name}, on {count_text}; 95% interval {low:.1%} to {high:.1%}"


def list_score_sections(model: AnyModel) -> list[ScoreSection]:
    """Return a section for the classifier and one for the detector, as far as `model` has them."""
    sections = []
    if isinstance(model, Model):
        summary = find_score_summary(model, "classifier")
        sections.append(ScoreSection("Naming one sound", summary, "test clip"))
    if model.detector:
        summary = find_score_summary(model, "detector")
        sections.append(ScoreSection("Finding sounds in a recording", summary, "test sound"))
    return sections


def format_confidence(confidence: float) -> str:
    """Return a percentage that never rounds to certainty."""
    return "over 99%" if confidence >= 0.995 else f"{confidence:.0%}"


def _explain_prediction(prediction: Answer) -> str:
    confidence_text = format_confidence(prediction.confidence)
    match prediction.decision:
        case Decision.ACCEPTED if is_background_label(prediction.label):
            return f"The model heard none of the sounds that it listens for. It is {confidence_text} sure."
        case Decision.ACCEPTED:
            return f"The model is {confidence_text} sure."
        case Decision.UNCERTAIN:
            return (
                f"Its best guess is “{prediction.label}” ({confidence_text}), but that is not sure enough to count "
                "as an answer."
            )
        case Decision.UNFAMILIAR:
            return "This is unlike the sounds that the model learnt from, so it gives no answer."


def _build_prediction_view(prediction: Answer) -> dict[str, Any]:
    # The probabilities assume one of the known labels, so they would mislead for an unfamiliar sound.
    probabilities = prediction.probabilities if prediction.familiar else {}
    ranked_labels = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    return {
        "headline": prediction.label if prediction.accepted else prediction.verdict.capitalize(),
        "accepted": prediction.accepted,
        "explanation": _explain_prediction(prediction),
        "candidates": [
            {
                "label": label,
                "probability": probabilities[label],
                "text": format_confidence(probabilities[label]),
            }
            for label in ranked_labels[:_MAX_CANDIDATE_COUNT]
        ],
    }


def _explain_scan(model: AnyModel, scan: ScanResult) -> str:
    count_text = format_count(len(scan.detections), "known sound") if scan.detections else "no known sound"
    text = f"The model found {count_text} in {format_duration(scan.duration_s)}"
    if rejected_count := sum(not event.accepted for event in scan.events):
        text += f", and gave no answer for {format_count(rejected_count, 'other sound')}"
    sentences = [f"{text}.", *(f"About the file: {note}." for note in scan.notes)]
    if model.detector is None:
        sentences.append("It can miss sounds that overlap, follow each other closely, or lie in noise.")
    return " ".join(sentences)


def _format_scan_headline(detections: Sequence[Event]) -> str:
    if len(detections) == 1:
        return detections[0].label
    return format_count(len(detections), "known sound") if detections else "No known sound"


def _build_scan_view(model: AnyModel, scan: ScanResult) -> dict[str, Any]:
    events = []
    for event in scan.events:
        if event.accepted and not event.is_detection:
            continue
        decision = Decision.from_flags(accepted=event.accepted, familiar=event.familiar)
        view = {
            "start": event.start,
            "end": event.end,
            "accepted": event.accepted,
            "title": event.label if event.accepted else decision.value.capitalize(),
            "text": f"{format_confidence(event.confidence)} sure" if event.accepted else "",
        }
        events.append(view)
    return {
        "headline": _format_scan_headline(scan.detections),
        "accepted": bool(scan.detections),
        "explanation": _explain_scan(model, scan),
        "duration": scan.duration_s,
        "events": events,
    }


def build_analysis_view(model: AnyModel, analysis: AudioAnalysis) -> dict[str, Any]:
    """Return the JSON object that the page renders, with a "prediction", a "scan" or both."""
    return {
        "prediction": analysis.prediction and _build_prediction_view(analysis.prediction),
        "scan": analysis.scan and _build_scan_view(model, analysis.scan),
    }
