"""Training of a classifier, a detector or both, as one run with one model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from earmark.core.components.detectors.base import Detector
from earmark.core.defaults import DEFAULT_METHOD, DEFAULT_TARGET_ERROR
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.inference.detector import compute_detector_overrides, create_detector, is_detector_key
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import DetectorOnlyModel
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.core.training.task import Task
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.corpus import CorpusStore
from earmark.data.runs import save_detector_run, save_run
from earmark.services.training import fit_run, load_dataset, train_recipe, validate_training_arguments
lazy from earmark.core.evaluation.noise import NoiseConfig
lazy from earmark.services.detector_training import fit_detector_run


def has_annotated_events(corpus: CorpusStore) -> bool:
    """Return whether a completely annotated recording has an event, so that `Task.AUTO` trains a detector."""
    return any(recording.events for recording in list_annotated_recordings(corpus))


def create_components(
    task: Task, method: str, overrides: Mapping[str, Any], weights_directory: Path | None
) -> tuple[Recipe, Detector[Any] | None]:
    """Return the recipe and the detector for `train_task`; None stands for the default detector.

    Keys that start with `detector` configure the detector, as do all keys if `task` is detection.
    """
    if task is Task.DETECTION:
        if method.strip().lower() != DEFAULT_METHOD:
            raise EarmarkError(f"method={method} names a classifier, which task=detection does not train.")
        return create_recipe(method), create_detector(overrides)
    detector_overrides = {key: value for key, value in overrides.items() if is_detector_key(key)}
    recipe_overrides = {key: value for key, value in overrides.items() if key not in detector_overrides}
    recipe = create_recipe(method, recipe_overrides, weights_directory)
    return recipe, create_detector(detector_overrides) if detector_overrides else None


def _describe_failure(code: str, subject: str, error: Exception) -> Diagnostic:
    reason = str(error) if isinstance(error, EarmarkError) else f"It failed with {error!r}."
    return Diagnostic(code, Severity.NOTE, f"This model has no {subject}. {reason}")


def train_task(
    corpus: CorpusStore,
    recipe: Recipe,
    detector: Detector[Any] | None = None,
    *,
    task: Task = Task.AUTO,
    seed: int = 0,
    target_error: float = DEFAULT_TARGET_ERROR,
    per_label: bool = False,
    noise: NoiseConfig | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Run | DetectorRun:
    """Train, test and store what `task` asks for. Return the classifier's run if there is one.

    If both are trained and one of them can't be, the other is stored with a diagnostic that gives the reason.

    Args:
        detector: None stands for the default detector.
        noise: Mixed into copies of the classifier's training clips.
    """
    validate_training_arguments(seed, target_error)
    if noise and task is Task.DETECTION:
        raise EarmarkError(
            "noise and snr apply to a classifier, which task=detection does not train. A detector already mixes "
            "in the background clips: import the noise with the label “background”."
        )
    options: dict[str, Any] = {
        "seed": seed,
        "target_error": target_error,
        "per_label": per_label,
        "noise": noise,
        "callback": callback,
    }
    if task is Task.CLASSIFICATION or (task is Task.AUTO and not has_annotated_events(corpus)):
        if detector and (overrides := compute_detector_overrides(detector)):
            raise EarmarkError(
                f"{', '.join(overrides)} applies to a detector, and this training has none. Use task=detection."
            )
        return train_recipe(corpus, recipe, **options)
    classifier_fit = None
    diagnostics = []
    if task is Task.AUTO:
        try:
            classifier_fit = fit_run(corpus, *load_dataset(corpus, callback), recipe, **options)
        except CancelledError:
            raise
        except Exception as error:  # A plug-in or a lack of memory must not cost the detector.
            diagnostics.append(_describe_failure("no_classifier", "classifier", error))
    try:
        detector_run, trained_detector = fit_detector_run(
            corpus, detector or create_detector(), seed, callback
        )
    except Exception as error:  # A plug-in or a lack of memory must not cost the classifier.
        if classifier_fit is None or isinstance(error, CancelledError):
            raise
        run, model = classifier_fit
        diagnostics = [*run.split_diagnostics, _describe_failure("no_detector", "detector", error)]
        return save_run(corpus, replace(run, split_diagnostics=diagnostics), model)
    if classifier_fit is None:
        detector_run = replace(detector_run, diagnostics=[*detector_run.diagnostics, *diagnostics])
        return save_detector_run(corpus, detector_run, DetectorOnlyModel(detector=trained_detector))
    run, model = classifier_fit
    return save_run(
        corpus, replace(run, detector_run=detector_run), replace(model, detector=trained_detector)
    )
