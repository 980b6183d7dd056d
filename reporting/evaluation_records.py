"""The JSON object and the summary that `earmark evaluate` prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from earmark.core.diagnostics import Diagnostic, Severity, list_messages
from earmark.core.evaluation.detection_result import DetectionResult
from earmark.core.evaluation.metrics import (
    compute_acceptance_metrics,
    compute_balanced_accuracy,
    compute_binary_scores,
    compute_calibration_error,
    compute_macro_f1,
    estimate_overall_accuracy,
    is_imbalanced,
)
from earmark.core.evaluation.noise import NoiseTest
from earmark.core.inference.model import AnyModel, Model
from earmark.core.text import format_count
from earmark.core.training.detector_run import CLASSIFIER_KEYS
from earmark.core.training.run import replace_nan
from earmark.data.corpus import CorpusStore
from earmark.data.runs import has_classifier, load_detector_runs, load_run
from earmark.reporting.noise_records import build_noise_record
from earmark.reporting.scan_summaries import format_duration, format_event_scores
from earmark.services.evaluation import Evaluation
from earmark.services.evaluation_scoring import ClipEvaluation, mask_undefined_scores


def build_diagnostic_fields(diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    """Return the "warning", "notes" and "diagnostics" of a printed object."""
    return {
        "warning": " ".join(list_messages(item for item in diagnostics if item.severity is Severity.WARNING)),
        "notes": list_messages(item for item in diagnostics if item.severity is not Severity.WARNING),
        "diagnostics": [diagnostic.to_json() for diagnostic in diagnostics],
    }


def _build_model_fields(model: AnyModel) -> dict[str, Any]:
    if not isinstance(model, Model):
        return {}
    return {
        "method": model.recipe.name,
        "target_error": model.thresholds.target_error,
        "threshold": model.thresholds.overall,
        "thresholds": dict(zip(model.labels, model.thresholds.by_label, strict=True)),
        "threshold_note": model.thresholds.note,
        "hears": model.recipe.describe_input(),
    }


def _build_clip_fields(evaluation: Evaluation, clips: ClipEvaluation) -> dict[str, Any]:
    predictions = clips.predictions
    accuracy = estimate_overall_accuracy(predictions)
    acceptance = compute_acceptance_metrics(predictions, clips.is_accepted)
    fields = {
        "accuracy": accuracy.value,
        "interval": [accuracy.low, accuracy.high],
        "n_test": predictions.clip_count,
        "balanced_accuracy": compute_balanced_accuracy(predictions).value,
        "macro_f1": compute_macro_f1(predictions).value,
        "baseline": float(np.bincount(predictions.targets).max() / len(predictions)),
        "coverage": acceptance.coverage.value,
        "accepted_error": acceptance.error.value,
        "unfamiliar": float(1 - predictions.familiar.mean()),
    }
    if isinstance(evaluation.model, Model):  # A detector's confidences are not calibrated over labels.
        fields["ece"] = compute_calibration_error(predictions.confidence, predictions.is_correct)
    label = evaluation.positive_label
    if label in evaluation.model.labels and (
        scores := compute_binary_scores(predictions, clips.labels.index(label or ""))
    ):
        fields["positive_label"] = label
        fields["sensitivity"] = scores.sensitivity.value
        fields["specificity"] = scores.specificity.value
        fields["auc"] = scores.auc.value
    return fields


def _build_detection_record(evaluation: Evaluation, result: DetectionResult) -> dict[str, Any]:
    model = evaluation.model
    scores = mask_undefined_scores(result.compute_scores(), evaluation.is_partial)
    return {
        **result.to_json(),
        **scores.to_json(),
        "recall_interval": [scores.recall.low, scores.recall.high],
        "threshold": model.detector.threshold
        if model.detector
        else model.require_classifier().thresholds.overall,
        "detector": model.detector.component.name if model.detector else None,
        "per_label": [
            {"label": label, **mask_undefined_scores(label_scores, evaluation.is_partial).to_json()}
            for label, label_scores in result.compute_label_scores().items()
        ],
    }


def build_evaluation_record(evaluation: Evaluation) -> dict[str, Any]:
    """Return the keys that `earmark train` prints, with None where they don't apply, and a few more."""
    detection = evaluation.detection
    record = {
        **dict.fromkeys((*CLASSIFIER_KEYS, "settings", "seed", "split", "name", "comment")),
        **_build_model_fields(evaluation.model),
        **(_build_clip_fields(evaluation, evaluation.clips) if evaluation.clips else {}),
        **build_diagnostic_fields(evaluation.diagnostics),
        "run": evaluation.overlap.run_id,
        "shared": evaluation.overlap.counts,
        "timings": {"evaluation": evaluation.elapsed_s},
        "detection": _build_detection_record(evaluation, detection) if detection else None,
        "unknown_labels": evaluation.unknown_labels,
        "skipped": [item._asdict() for item in evaluation.skipped],
    }
    if evaluation.noise:
        record["noise"] = build_noise_record(evaluation.noise)
    return {key: replace_nan(value) for key, value in record.items()}


def build_run_noise_record(corpus: CorpusStore, run_id: int, test: NoiseTest) -> dict[str, Any]:
    """Return the summary of run `run_id` with its `test` in noise, and the diagnostics of both."""
    run = (
        load_run(corpus, run_id)
        if has_classifier(corpus, run_id)
        else load_detector_runs(corpus, [run_id])[0]
    )
    diagnostic_fields = build_diagnostic_fields([*run.diagnostics, *test.diagnostics])
    return run.summary() | diagnostic_fields | {"noise": build_noise_record(test)}


def format_evaluation(evaluation: Evaluation) -> list[str]:
    """Return a line for the clips and one for the scanned recordings, as far as there are any."""
    lines = []
    if clips := evaluation.clips:
        predictions = clips.predictions
        acceptance = compute_acceptance_metrics(predictions, clips.is_accepted)
        line = f"Classifying {format_count(len(predictions), 'clip')}: "
        line += f"accuracy {estimate_overall_accuracy(predictions)}"
        if is_imbalanced(predictions.targets):
            line += f", balanced accuracy {compute_balanced_accuracy(predictions)}"
        line += f". It accepts {acceptance.coverage.value:.1%} of them"
        if clips.is_accepted.any():
            line += f", and {acceptance.error} of those answers are wrong"
        lines.append(f"{line}.")
    if result := evaluation.detection:
        scores = mask_undefined_scores(result.compute_scores(), evaluation.is_partial)
        duration_text = f", {format_duration(result.duration_s)}" if result.duration_s else ""
        lines.append(
            f"Scanning {format_count(len(result.recordings), 'recording')} "
            f"({format_count(scores.reference_count, 'event')}{duration_text}): {format_event_scores(scores)}."
        )
    return lines
