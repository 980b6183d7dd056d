"""The immutable record of one training of a detector, and its serialization."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from earmark.core.annotation import Annotation, Event
from earmark.core.diagnostics import Diagnostic, Severity, list_messages
from earmark.core.evaluation.detection_result import DetectionResult, EventScores, ScoredRecording
from earmark.core.inference.recipe import format_recipe_title
from earmark.core.tensor_file import deserialize_tensor_file, serialize_tensor_file

CLASSIFIER_KEYS = (
    "run",
    "method",
    "accuracy",
    "interval",
    "n_test",
    "balanced_accuracy",
    "macro_f1",
    "positive_label",
    "sensitivity",
    "specificity",
    "auc",
    "baseline",
    "cross_validation",
    "ece",
    "target_error",
    "threshold",
    "thresholds",
    "threshold_note",
    "coverage",
    "accepted_error",
    "unfamiliar",
    "shared",
    "confounders",
    "excluded_labels",
    "hears",
)
# Stored under these names, which therefore never change.
_PLAIN_FIELDS = (
    "created",
    "detector_json",
    "overrides",
    "seed",
    "labels",
    "split_name",
    "is_checkpoint_scored",
    "held_out_f1",
    "clip_ids",
    "recording_hashes",
    "trained_clip_ids",
    "trained_recording_hashes",
    "annotation_hash",
    "scenes",
    "timings",
    "versions",
)


class ScenePlan(TypedDict):
    """The clips of a simulated scene. The same plan gives the same audio, so only the plan is stored."""

    foreground_ids: list[int]
    background_id: int | None
    cluster_id: int
    seed: int


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectorRun:
    """A detector's configuration and test result. It shares its ID and model file with any classifier `Run`.

    Attributes:
        detector_json: The stored form of the component.
        overrides: The settings that differ from the defaults, as `--set` keys.
        is_checkpoint_scored: Whether `test` describes the network before its last steps, which also used the
            test audio. Otherwise the saved model is the scored one.
        held_out_f1: The event F1 on held-out training audio, which is the criterion for choosing between runs.
        clip_ids: The clips and event-free recordings that were trained or tested on, as are `recording_hashes`.
        trained_clip_ids: Those that the saved model was fitted or tuned on, as are `trained_recording_hashes`.
        annotation_hash: A hash of the labels, groups, events and complete intervals that were used.
        scenes: The plan of each simulated scene; these are the first recordings of `test`.
        name: The user's name for the run. It and `notes` are stored apart from the immutable record.
    """

    id: int
    created: str
    detector_json: dict[str, Any]
    overrides: dict[str, Any]
    seed: int
    labels: list[str]
    split_name: str
    is_checkpoint_scored: bool
    held_out_f1: float | None
    clip_ids: list[int]
    recording_hashes: list[str]
    trained_clip_ids: list[int]
    trained_recording_hashes: list[str]
    annotation_hash: str
    timings: dict[str, float]
    versions: dict[str, str]
    diagnostics: list[Diagnostic]
    test: DetectionResult
    scenes: list[ScenePlan] = field(default_factory=list)
    name: str = ""
    notes: str = ""

    @property
    def title(self) -> str:
        """The detector, the run ID and any non-default settings, unless the user has named the run."""
        if self.name:
            return f"{self.name} (run {self.id})"
        seed_override = {"seed": self.seed} if self.seed else {}
        name = f"{self.detector_json['name']} detector"
        return format_recipe_title(name, self.overrides | seed_override, f"run {self.id}")

    @cached_property
    def scores(self) -> EventScores:
        """The test scores at the saved threshold."""
        return self.test.compute_scores()

    @property
    def caveat(self) -> str:
        """The warnings that the scores may be too high; empty if there are none."""
        return " ".join(list_messages(item for item in self.diagnostics if item.severity is Severity.WARNING))

    @property
    def doubts(self) -> list[str]:
        """The messages of all diagnostics other than `caveat`."""
        return list_messages(item for item in self.diagnostics if item.severity is not Severity.WARNING)

    @cached_property
    def test_key(self) -> str:
        """A hash that is equal for runs with the same test audio and references; only those compare."""
        rows = [(item.sha256, item.duration_s, item.references) for item in self.test.recordings]
        return hashlib.sha256(json.dumps([rows, self.scenes]).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        """Return the `detection` object that the commands print."""
        return {
            **self.test.to_json(),
            "detector": self.detector_json["name"],
            "settings": self.overrides,
            "split": self.split_name,
            "scored_checkpoint": self.is_checkpoint_scored,
            "held_out_f1": self.held_out_f1,
            "warning": self.caveat,
            "notes": self.doubts,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
            "timings": self.timings,
        }

    def summary(self) -> dict[str, Any]:
        """Return the keys of `Run.summary` for a training without a classifier, whose values are None."""
        return dict.fromkeys(CLASSIFIER_KEYS) | {
            "run": self.id,
            "name": self.name or None,
            "comment": self.notes or None,
            "settings": self.overrides,
            "seed": self.seed,
            "split": self.split_name,
            "warning": self.caveat,
            "notes": self.doubts,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
            "timings": self.timings,
            "detection": self.to_json(),
        }


def serialize_detector_run(run: DetectorRun) -> bytes:
    """Return `run` as a tensor file, without its ID, which belongs to the corpus."""
    recordings = run.test.recordings
    index_by_label = {label: index for index, label in enumerate(run.test.labels)}
    header = {
        "run": {name: getattr(run, name) for name in _PLAIN_FIELDS},
        "diagnostics": [diagnostic.to_json() for diagnostic in run.diagnostics],
        "threshold": run.test.threshold,
        "simulated": run.test.is_simulated,
        "event_labels": run.test.labels,
        "recordings": [
            (item.name, item.sha256, item.cluster_id, item.duration_s, item.references, len(item.candidates))
            for item in recordings
        ],
    }
    rows = [
        (event.start, event.end, index_by_label[event.label], event.confidence)
        for item in recordings
        for event in item.candidates
    ]
    return serialize_tensor_file(header, {"candidates": np.array(rows, float).reshape(-1, 4)})


def deserialize_detector_run(run_id: int, data: bytes) -> DetectorRun:
    """Return the run that `serialize_detector_run` stored."""
    header, arrays = deserialize_tensor_file(data)
    candidates = [
        Event(
            start=start_s,
            end=end_s,
            label=header["event_labels"][int(label_index)],
            confidence=confidence,
            accepted=confidence >= header["threshold"],
            familiar=True,
        )
        for start_s, end_s, label_index, confidence in arrays["candidates"].tolist()
    ]
    recordings = []
    offset = 0
    for name, sha256, cluster_id, duration_s, references, candidate_count in header["recordings"]:
        recording = ScoredRecording(
            name=name,
            sha256=sha256,
            cluster_id=cluster_id,
            duration_s=duration_s,
            references=tuple(map(Annotation._make, references)),
            candidates=tuple(candidates[offset : offset + candidate_count]),
        )
        recordings.append(recording)
        offset += candidate_count
    return DetectorRun(
        id=run_id,
        diagnostics=list(map(Diagnostic.from_json, header["diagnostics"])),
        test=DetectionResult(
            recordings=tuple(recordings), threshold=header["threshold"], is_simulated=header["simulated"]
        ),
        **header["run"],
    )
