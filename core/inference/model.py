"""A trained model, its predictions and its file format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, override

import numpy as np

from earmark.core.annotation import Event
from earmark.core.arguments import convert_to_path, translate_os_errors
from earmark.core.arrays import FittedState
from earmark.core.audio.loading import load_waveform
from earmark.core.audio.waveform import Waveform
from earmark.core.errors import EarmarkError
from earmark.core.files import write_atomically
from earmark.core.inference.calibration import compute_calibrated_logits
from earmark.core.inference.detector import TrainedDetector
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.novelty import compute_familiar_mask
from earmark.core.inference.recipe import Recipe
from earmark.core.inference.score_summary import ScoreSummary
from earmark.core.inference.thresholds import Thresholds
from earmark.core.tensor_file import deserialize_tensor_file, select_section, serialize_tensor_file
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.primitives import compute_softmax
lazy from earmark.core.detection.event_stream import EventStream, scan_source
lazy from earmark.core.inference.onnx_export import build_onnx_model

MODEL_SUFFIX = ".earmark"
ONNX_SUFFIX = ".onnx"
_CLASSIFIER_FORMAT_VERSION = 1  # Releases without detectors can open a plain classifier.
STORED_EXAMPLES_WARNING = (
    "This model holds features of single training clips. Share it as carefully as the clips themselves."
)


class Decision(StrEnum):
    """Whether a prediction is accepted, or why it is rejected. Each value is the text that users see."""

    ACCEPTED = "accepted"
    UNCERTAIN = "not sure"
    UNFAMILIAR = "not one of these"

    @staticmethod
    def from_flags(*, accepted: bool, familiar: bool) -> Decision:
        """Return the decision for a prediction with these flags."""
        if accepted:
            return Decision.ACCEPTED
        return Decision.UNCERTAIN if familiar else Decision.UNFAMILIAR


@dataclass(frozen=True)
class Answer:
    """The prediction for one clip.

    Attributes:
        label: The most probable label, even if the prediction is rejected.
        confidence: The probability of `label`, in [0, 1].
        accepted: Whether the clip is `familiar` and `confidence` reaches the model's threshold.
        familiar: False if the clip is unlike the training clips.
        probabilities: The probability of each label.
    """

    label: str
    confidence: float
    accepted: bool
    familiar: bool
    probabilities: dict[str, float]

    @property
    def decision(self) -> Decision:
        """Whether the prediction is accepted, or why it is rejected."""
        return Decision.from_flags(accepted=self.accepted, familiar=self.familiar)

    @property
    def verdict(self) -> str:
        """`label` if the prediction is accepted, and otherwise "not sure" or "not one of these"."""
        return self.label if self.accepted else self.decision.value


class BatchPredictions(NamedTuple):
    """The probabilities (n_clips, n_labels), and which clips (n_clips,) are familiar and accepted."""

    probabilities: Array
    familiar: Array
    accepted: Array


def is_onnx_path(path: Path) -> bool:
    """Return whether the name of `path` ends in `ONNX_SUFFIX`, in any letter case."""
    return path.name.lower().endswith(ONNX_SUFFIX)


@dataclass(frozen=True, kw_only=True)
class BaseModel(ABC):
    """The contents of a model file: a classifier, a detector or both.

    Attributes:
        detector: None for a plain classifier, which scans by classifying segments.
        score_summaries: The test scores that were saved with it; see `find_score_summary`. Older files have none.
    """

    detector: TrainedDetector | None = None
    score_summaries: tuple[ScoreSummary, ...] = ()

    def require_detector(self) -> TrainedDetector:
        """Return the detector, or raise `EarmarkError` if there is none."""
        if self.detector is None:
            raise EarmarkError("This model has no detector. Train one with `earmark train --task detection`.")
        return self.detector

    @abstractmethod
    def require_classifier(self) -> Model:
        """Return this model, or raise `EarmarkError` if it has no classifier."""

    def with_task(self, task: Literal["classification", "detection"]) -> AnyModel:
        """Return a copy with only the classifier or only the detector. Raise `EarmarkError` if there is none."""
        if task not in ("classification", "detection"):
            raise EarmarkError(f"task must be 'classification' or 'detection'; got {task!r}.")
        role = "detector" if task == "detection" else "classifier"
        summaries = tuple(summary for summary in self.score_summaries if summary.role == role)
        if task == "detection":
            return DetectorOnlyModel(detector=self.require_detector(), score_summaries=summaries)
        return replace(self.require_classifier(), detector=None, score_summaries=summaries)

    def with_detection_threshold(self, threshold: float) -> Self:
        """Return a copy whose detector accepts the events with confidence >= `threshold`."""
        return replace(self, detector=self.require_detector().with_threshold(threshold))

    def with_operating_point(
        self, *, false_alarms_per_hour: float | None = None, recall: float | None = None
    ) -> Self:
        """Return a copy whose detector meets one target on held-out training audio; without a target, `self`."""
        if false_alarms_per_hour is None and recall is None:
            return self
        detector = self.require_detector()
        threshold = detector.select_threshold(false_alarms_per_hour=false_alarms_per_hour, recall=recall)
        return self.with_detection_threshold(threshold)

    def classify(self, audio: str | Path | bytes | np.ndarray, rate_hz: int | None = None) -> Answer:
        """Classify a file, its bytes, or an array of samples (mono, or with channels on either axis)."""
        return self.require_classifier().classify_waveforms([load_waveform(audio, rate_hz)])[0]

    def scan(self, audio: str | Path | bytes | np.ndarray, rate_hz: int | None = None) -> list[Event]:
        """Return the detections of `earmark scan` in a file, its bytes or an array of samples, sorted by start."""
        return scan_source(self, audio, rate_hz)

    def stream(self, rate_hz: int | None = None, *, max_delay_s: float | None = None) -> EventStream:
        """Return a stream whose `feed` takes blocks at `rate_hz`, and returns the events of `scan` as they end.

        With `max_delay_s`, a detector answers within about that time, and its events can differ from a scan's.
        """
        return EventStream(self, rate_hz, max_delay_s=max_delay_s)

    def save(self, path: str | Path) -> None:
        """Write the model to `path` atomically, as an ONNX graph if its name ends in ".onnx"."""
        model_path = convert_to_path(path, "path")
        data = self.to_onnx_bytes() if is_onnx_path(model_path) else self.to_bytes()
        with translate_os_errors(model_path), write_atomically(model_path) as file:
            file.write(data)

    def to_onnx_bytes(self) -> bytes:
        """Return one ONNX graph from samples to answer. Raise `EarmarkError` if a component does not export."""
        return build_onnx_model(self).SerializeToString()

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Return the contents of a model file."""

    def _serialize_with_detector(self, header: dict[str, Any], arrays: FittedState) -> bytes:
        if self.score_summaries:
            header = header | {"scores": [summary.to_json() for summary in self.score_summaries]}
        if self.detector is None:
            return serialize_tensor_file({"format": _CLASSIFIER_FORMAT_VERSION} | header, arrays)
        detector_header, detector_arrays = self.detector.to_state()
        return serialize_tensor_file(
            header | {"detector": detector_header},
            arrays | {f"detector.{name}": array for name, array in detector_arrays.items()},
        )


@dataclass(frozen=True, kw_only=True)
class DetectorOnlyModel(BaseModel):
    """A detector without a classifier."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the detector can report."""
        return self.require_detector().labels

    @property
    def stores_training_examples(self) -> bool:
        """Always false: a detector holds only network weights and held-out scores."""
        return False

    def with_weights_directory(self, directory: Path | None) -> Self:
        """Return `self`, since a detector has no pretrained weights."""
        return self

    @override
    def require_classifier(self) -> Model:
        raise EarmarkError("This model has a detector but no classifier. Use it with `earmark scan`.")

    @override
    def to_bytes(self) -> bytes:
        return self._serialize_with_detector({}, {})


@dataclass(frozen=True, kw_only=True)
class Model(BaseModel):
    """A classifier, which is a recipe with its fitted state, and possibly a detector.

    Attributes:
        typical_duration_s: Duration of a training sound. Scanning segments recordings to match it.
        min_peak: A peak amplitude far below that of any training clip. Scanning treats less as silence.
        input_rate_hz: The sample rate of an exported graph's input; see `select_input_rate_hz`. If it is 0, as in
            older files, the graph takes the preprocessor's rate.
    """

    recipe: Recipe
    labels: tuple[str, ...]
    classifier: FittedState
    calibration: FittedState
    novelty: FittedState
    thresholds: Thresholds
    typical_duration_s: float
    min_peak: float
    input_rate_hz: int = 0

    @property
    def stores_training_examples(self) -> bool:
        """Whether the fitted state contains features of individual training clips."""
        return self.recipe.classifier.stores_training_examples()

    def with_weights_directory(self, directory: Path | None) -> Model:
        """Return a copy that reads pretrained weights from `directory`, or downloads them if it is None."""
        return replace(self, recipe=self.recipe.with_weights_directory(directory))

    def predict_from_features(self, features: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities (n_clips, n_labels), and which clips (n_clips,) are familiar."""
        scores = self.recipe.classifier.score_clips(self.classifier, features)
        logits = compute_calibrated_logits(self.calibration, scores)
        familiar = compute_familiar_mask(self.novelty, features, logits)
        is_rejected = self.recipe.classifier.compute_rejection_mask(self.classifier, features)
        return compute_softmax(logits), familiar & ~is_rejected

    def predict_waveforms(self, waveforms: Sequence[Waveform]) -> BatchPredictions:
        """Return the predictions for one or more non-empty waveforms. A constant waveform is never familiar."""
        probabilities, familiar = self.predict_from_features(extract_features(self.recipe, waveforms))
        is_varying = [waveform.samples.max() > waveform.samples.min() for waveform in waveforms]
        familiar &= get_namespace(familiar).stack(is_varying)
        accepted = self.thresholds.compute_acceptance_mask(probabilities, familiar)
        return BatchPredictions(probabilities=probabilities, familiar=familiar, accepted=accepted)

    def classify_waveforms(self, waveforms: Sequence[Waveform]) -> list[Answer]:
        """Return the prediction for each waveform."""
        if not waveforms:
            return []
        probabilities, familiar, accepted = self.predict_waveforms(waveforms)
        return [
            Answer(
                label=self.labels[row.argmax()],
                confidence=float(row.max()),
                accepted=bool(is_accepted),
                familiar=bool(is_familiar),
                probabilities=dict(zip(self.labels, row.tolist(), strict=True)),
            )
            for row, is_accepted, is_familiar in zip(probabilities, accepted, familiar, strict=True)
        ]

    @override
    def require_classifier(self) -> Model:
        return self

    @override
    def to_bytes(self) -> bytes:
        """Return the contents of a model file. The literal keys are part of the file format."""
        header = {
            "recipe": self.recipe.to_json(),
            "labels": self.labels,
            "thresholds": self.thresholds.to_json(),
            "typical_s": self.typical_duration_s,
            "quietest_peak": self.min_peak,
            "input_rate_hz": self.input_rate_hz,
            "holds_training_examples": self.stores_training_examples,
        }
        sections = {"classifier": self.classifier, "calibration": self.calibration, "novelty": self.novelty}
        arrays = {
            f"{section}.{name}": array for section, state in sections.items() for name, array in state.items()
        }
        return self._serialize_with_detector(header, arrays)

    @staticmethod
    def from_bytes(data: bytes) -> Model:
        """Return the model that `to_bytes` serialized. Raise `EarmarkError` if it has no classifier."""
        return deserialize_model(data).require_classifier()


type AnyModel = Model | DetectorOnlyModel


def list_known_labels(model: BaseModel) -> tuple[str, ...]:
    """Return the labels of the classifier, then any others of the detector, such as those with few clips."""
    classifier_labels = model.labels if isinstance(model, Model) else ()
    return tuple(dict.fromkeys([*classifier_labels, *(model.detector.labels if model.detector else ())]))


def deserialize_model(data: bytes) -> AnyModel:
    """Return the model in the contents of a model file."""
    header, arrays = deserialize_tensor_file(data)
    score_summaries = tuple(map(ScoreSummary.from_json, header.get("scores", ())))
    detector = None
    if "detector" in header:
        detector = TrainedDetector.from_state(header["detector"], select_section(arrays, "detector"))
        if "recipe" not in header:
            return DetectorOnlyModel(detector=detector, score_summaries=score_summaries)
    return Model(
        recipe=Recipe.from_json(header["recipe"]),
        labels=tuple(header["labels"]),
        classifier=select_section(arrays, "classifier"),
        calibration=select_section(arrays, "calibration"),
        novelty=select_section(arrays, "novelty"),
        thresholds=Thresholds.from_json(header["thresholds"]),
        typical_duration_s=header["typical_s"],
        min_peak=header["quietest_peak"],
        input_rate_hz=header.get("input_rate_hz", 0),
        detector=detector,
        score_summaries=score_summaries,
    )
