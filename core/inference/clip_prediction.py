"""Predictions for whole clips, from either kind of model."""

from collections.abc import Sequence

from earmark.core.annotation import BACKGROUND_LABEL
from earmark.core.audio.waveform import Waveform
from earmark.core.inference.detector import TrainedDetector
from earmark.core.inference.model import Answer, AnyModel, Model


def predict_waveforms(model: AnyModel, waveforms: Sequence[Waveform]) -> list[Answer]:
    """Return the classifier's prediction for each waveform or, without a classifier, its most confident event."""
    if isinstance(model, Model):
        return model.classify_waveforms(waveforms)
    return [_predict_with_detector(model.require_detector(), waveform) for waveform in waveforms]


def _predict_with_detector(detector: TrainedDetector, waveform: Waveform) -> Answer:
    """Each probability is the highest confidence of a candidate with that label, so they need not sum to 1."""
    confidences = dict.fromkeys(detector.labels, 0.0)
    for event in detector.detect_events([waveform], include_rejected=True):
        confidences[event.label] = max(confidences[event.label], event.confidence)
    label = max(confidences, key=confidences.__getitem__)
    has_candidate = confidences[label] > 0
    return Answer(
        label=label if has_candidate else BACKGROUND_LABEL,
        confidence=confidences[label],
        accepted=has_candidate and confidences[label] >= detector.threshold,
        familiar=has_candidate,
        probabilities=confidences,
    )
