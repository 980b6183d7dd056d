"""The immutable record of one training, and the metrics derived from it."""

import hashlib
import json
import math
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, list_messages
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.composition import diagnose_test_set
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.confounders import Confounder
from earmark.core.evaluation.leakage import INNER_OVERLAP_MESSAGE, LEAK_CODE, diagnose_gaps, diagnose_leaks
from earmark.core.evaluation.metrics import (
    BinaryScores,
    compute_acceptance_metrics,
    compute_balanced_accuracy,
    compute_binary_scores,
    compute_calibration_error,
    compute_macro_f1,
    compute_selection_score,
    estimate_overall_accuracy,
    is_imbalanced,
)
from earmark.core.evaluation.predictions import FINAL_FOLD, PredictionSet
from earmark.core.evaluation.trainable_labels import diagnose_untrainable_labels
from earmark.core.inference.recipe import Recipe, format_recipe_title
from earmark.core.inference.thresholds import Thresholds, compute_acceptance_mask, select_thresholds
from earmark.core.progress import EpochMetrics
from earmark.core.training.detector_run import DetectorRun


def compute_label_hash(clips: Iterable[Clip | None]) -> str:
    """Return a hash that changes when a clip is relabeled, regrouped, confirmed or deleted (None)."""
    rows = [clip and (clip.id, clip.label, clip.group, clip.confirmed) for clip in clips]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def replace_nan(value: Any) -> Any:
    """Return None for NaN, which JSON can't represent, and `value` otherwise."""
    return None if isinstance(value, float) and math.isnan(value) else value


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """The configuration and predictions of one training.

    Attributes:
        overrides: The settings in which the recipe differs from the method's defaults.
        overlap_counts: The result of `count_overlaps` for the split.
        has_inner_overlap: Whether the calibration clips share a cluster with the training clips.
        ungrouped_count: The number of test clips without a group.
        unconfirmed_count: The number of training labels that are a model's unconfirmed suggestions.
        candidate_count: The number of recipes that a search selected this one from; 1 without a search.
        fold_methods: In a search nested inside folds, the method that each fold selected.
        held_out: Predictions on held-out training clips, of the saved model and of each fold's.
        clip_arrays: Arrays (n_clips,) over all clips used: "id", "truth" (the target), and "learnt" (whether the
            clip is in the saved model's training subset; a slow classifier validates on one inner fold of it).
        requested_recipe_json: The recipe before its automatic settings were resolved.
        fold_recipe_jsons: The recipes of `fold_methods`, with their settings.
        training_noise: The "source" and "snr_db" of the noise that training mixed in, and a file's "sha256".
        search_trials: For each recipe that a search compared, best first: its "method", "overrides", and
            "score" on held-out training clips as [value, low, high], or None if it is undefined.
        positive_label: The current choice in the corpus; it is not stored with the run.
        name: What the user calls the run. Like `notes`, it is stored apart from the record.
        detector_run: The detector of the same training, if there was one. It is stored separately.
    """

    id: int
    created: str
    method: str
    overrides: dict[str, Any]
    recipe_json: dict[str, Any]
    input_description: dict[str, str]
    seed: int
    split_name: str
    uses_folds: bool
    labels: list[str]
    overlap_counts: dict[str, int]
    has_inner_overlap: bool
    has_groups: bool
    ungrouped_count: int
    unconfirmed_count: int
    synthetic: bool
    target_error: float
    per_label: bool
    train_accuracy: float
    timings: dict[str, float]
    versions: dict[str, str]
    label_hash: str
    candidate_count: int
    fold_methods: list[str]
    learning_curve: list[EpochMetrics]
    test: PredictionSet
    held_out: PredictionSet
    clip_arrays: FittedState
    artifacts: FittedState
    # Runs of a format-1 corpus have these defaults.
    requested_recipe_json: dict[str, Any] | None = None
    inner_fold_key: str | None = None
    confounders: list[Confounder] | None = None
    excluded_labels: list[str] = field(default_factory=list)
    split_diagnostics: list[Diagnostic] = field(default_factory=list)
    fold_recipe_jsons: list[dict[str, Any]] = field(default_factory=list)
    training_noise: dict[str, Any] | None = None
    search_trials: list[dict[str, Any]] = field(default_factory=list)
    positive_label: str | None = None
    name: str = ""
    notes: str = ""
    detector_run: DetectorRun | None = None

    @property
    def title(self) -> str:
        """The run ID, with the user's name for the run or else the method and any non-default settings."""
        if self.name:
            return f"{self.name} (run {self.id})"
        seed_override = {"seed": self.seed} if self.seed else {}
        details = [f"run {self.id}"]
        if self.training_noise:
            details.append("trained in noise")
        return format_recipe_title(self.method, self.overrides | seed_override, *details)

    @cached_property
    def recipe(self) -> Recipe:
        """The recipe of the saved model."""
        return Recipe.from_json(self.recipe_json)

    @property
    def caveat(self) -> str:
        """The warning that training and test clips overlap; empty if they don't."""
        return " ".join(list_messages(diagnose_leaks(self.overlap_counts)))

    @property
    def doubts(self) -> list[str]:
        """The messages of all diagnostics other than `caveat`."""
        return list_messages(diagnostic for diagnostic in self.diagnostics if diagnostic.code != LEAK_CODE)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Every qualification of the score, warnings first."""
        untested_classes = sorted(set(self.clip_arrays["truth"].tolist()) - set(self.test.targets.tolist()))
        return [
            *diagnose_leaks(self.overlap_counts),
            *(confounder.to_diagnostic() for confounder in self.confounders or ()),
            *self.split_diagnostics,
            *diagnose_untrainable_labels(self.excluded_labels),
            *diagnose_gaps(self.ungrouped_count, [self.labels[target] for target in untested_classes]),
            *diagnose_test_set(self.test, self.labels),
        ]

    @cached_property
    def final_held_out(self) -> PredictionSet:
        """Predictions on the held-out training clips of the saved model."""
        return self.held_out.select_fold(FINAL_FOLD)

    @cached_property
    def accuracy(self) -> Estimate:
        """The test accuracy."""
        return estimate_overall_accuracy(self.test, self.final_held_out)

    @cached_property
    def balanced_accuracy(self) -> Estimate:
        """The mean test recall of the labels."""
        return compute_balanced_accuracy(self.test, self.final_held_out)

    @cached_property
    def macro_f1(self) -> Estimate:
        """The mean test F1 score of the labels."""
        return compute_macro_f1(self.test, self.final_held_out)

    @cached_property
    def binary_scores(self) -> BinaryScores | None:
        """Test scores of the positive label against the rest; None if it is unset or untested."""
        if self.positive_label is None or self.positive_label not in self.labels:
            return None
        return compute_binary_scores(self.test, self.labels.index(self.positive_label))

    @cached_property
    def is_imbalanced(self) -> bool:
        """Whether the labels differ widely in their number of test clips."""
        return is_imbalanced(self.test.targets)

    @property
    def score(self) -> Estimate:
        """The primary test score: balanced accuracy if `is_imbalanced`, and accuracy otherwise."""
        return self.balanced_accuracy if self.is_imbalanced else self.accuracy

    @property
    def score_name(self) -> str:
        """The name of the metric in `score`."""
        return "balanced accuracy" if self.is_imbalanced else "accuracy"

    @cached_property
    def baseline(self) -> float:
        """The accuracy of always predicting the most frequent test label."""
        return float(np.bincount(self.test.targets).max() / len(self.test))

    @cached_property
    def cross_validation(self) -> Estimate:
        """Balanced accuracy on held-out training clips, which is the model selection criterion."""
        return compute_selection_score(self.final_held_out)

    @cached_property
    def ece(self) -> float:
        """The expected calibration error on the test clips, in [0, 1]."""
        return compute_calibration_error(self.test.confidence, self.test.is_correct)

    @cached_property
    def test_key(self) -> str:
        """A hash that is equal for runs with the same test clips, targets and clusters; only those compare."""
        rows = np.unique(np.c_[self.test.clip_ids, self.test.targets, self.test.cluster_ids], axis=0)
        _, first_rows, cluster_indices = np.unique(rows[:, 2], return_index=True, return_inverse=True)
        rows[:, 2] = first_rows[cluster_indices]  # Cluster IDs are specific to a run, so renumber them.
        # Folds with and without overlap can test the same clips, but are different tasks.
        overlap_flags = bytes(map(bool, self.overlap_counts.values()))
        return hashlib.sha256(json.dumps(self.labels).encode() + rows.tobytes() + overlap_flags).hexdigest()

    @property
    def training_key(self) -> tuple[str, bytes]:
        """A key that is equal for runs with the same training clips and labels."""
        return self.label_hash, self.clip_arrays["learnt"].tobytes()

    @cached_property
    def selection_key(self) -> Hashable:
        """A key that is equal for runs whose held-out predictions come from fits to the same clips."""
        held_out_ids = self.final_held_out.clip_ids
        has_validation_set = not np.isin(
            held_out_ids, self.clip_arrays["id"][self.clip_arrays["learnt"]]
        ).any()
        if has_validation_set:
            return self.training_key, held_out_ids.tobytes()
        if self.inner_fold_key:
            return self.training_key, self.inner_fold_key
        # In format 1, the inner folds depended on the seed and the classifier.
        classifier = self.recipe_json["classifier"]
        has_four_folds = classifier["name"] == "vgg16" or classifier["settings"].get("solver") == "ridge"
        return self.training_key, self.seed, has_four_folds

    def with_target_error(self, target_error: float | None, per_label: bool | None = None) -> Run:
        """Return the run as if it had been trained with these arguments. None keeps the current value."""
        if target_error is None:
            target_error = self.target_error
        if per_label is None:
            per_label = self.per_label
        if target_error == self.target_error and per_label == self.per_label:
            return self
        return replace(self, target_error=target_error, per_label=per_label)

    def select_thresholds(self) -> Thresholds:
        """Return the saved model's thresholds for `target_error`, over all labels of this run."""
        held_out = self.final_held_out
        thresholds = select_thresholds(
            held_out.probabilities, held_out.targets, held_out.familiar, self.target_error, self.per_label
        )
        if self.has_inner_overlap and not self.caveat:
            return replace(thresholds, note=f"{thresholds.note} {INNER_OVERLAP_MESSAGE}".strip())
        return thresholds

    def compute_acceptance_mask(self, *, min_confidence: float | None = None) -> np.ndarray:
        """Return which test predictions are accepted, (n_rows,).

        Args:
            min_confidence: One threshold for all labels, instead of the saved model's thresholds.
        """
        threshold = self.select_thresholds().by_label if min_confidence is None else min_confidence
        return compute_acceptance_mask(self.test.probabilities, self.test.familiar, threshold)

    def _summarize_artifacts(self) -> dict[str, float]:
        values: dict[str, float] = {}
        if self.artifacts:
            with suppress(EarmarkError):  # The recipe may name a plug-in that is no longer installed.
                for component in self.recipe.iterate_components():
                    values |= component.summarize_artifacts(self.artifacts)
        return values

    def summary(self) -> dict[str, Any]:
        """Return the JSON object that the commands print for this run. Undefined values are None."""
        thresholds = self.select_thresholds()
        acceptance = compute_acceptance_metrics(self.test, self.compute_acceptance_mask())
        binary_scores = self.binary_scores
        values = {
            "run": self.id,
            "name": self.name or None,
            "comment": self.notes or None,
            "method": self.method,
            "settings": self.overrides,
            "seed": self.seed,
            "split": self.split_name,
            "accuracy": self.accuracy.value,
            "interval": [self.accuracy.low, self.accuracy.high],
            "n_test": self.test.clip_count,
            "balanced_accuracy": self.balanced_accuracy.value,
            "macro_f1": self.macro_f1.value,
            "positive_label": self.positive_label,
            "sensitivity": binary_scores.sensitivity.value if binary_scores else None,
            "specificity": binary_scores.specificity.value if binary_scores else None,
            "auc": binary_scores.auc.value if binary_scores else None,
            "baseline": self.baseline,
            "cross_validation": self.cross_validation.value,
            "ece": self.ece,
            "target_error": self.target_error,
            "threshold": thresholds.overall,
            "thresholds": dict(zip(self.labels, thresholds.by_label, strict=True)),
            "threshold_note": thresholds.note,
            "coverage": acceptance.coverage.value,
            "accepted_error": acceptance.error.value,
            "unfamiliar": float(1 - self.test.familiar.mean()),
            "shared": self.overlap_counts,
            "warning": self.caveat,
            "notes": self.doubts,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
            "confounders": [confounder.to_json() for confounder in self.confounders or ()],
            "excluded_labels": self.excluded_labels,
            "hears": self.input_description,
            "timings": self.timings,
            "detection": self.detector_run.to_json() if self.detector_run else None,
            **({"training_noise": self.training_noise} if self.training_noise else {}),
            **self._summarize_artifacts(),
        }
        return {key: replace_nan(value) for key, value in values.items()}
