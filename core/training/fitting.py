"""Fitting of a classifier, its calibration and its novelty limits."""

from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.inference.calibration import compute_calibrated_logits, fit_calibration
from earmark.core.inference.model import Model
from earmark.core.inference.novelty_fitting import fit_novelty
from earmark.core.inference.recipe import Recipe
from earmark.core.inference.thresholds import Thresholds
from earmark.core.parallel import parallel_map
from earmark.core.tracing.primitives import compute_softmax
from earmark.core.training.dataset import FoldData


@dataclass(frozen=True, kw_only=True)
class FitResult:
    """A model, and its predictions on the held-out training clips whose labels are confirmed.

    Attributes:
        model: Rejects everything, because thresholds are selected from the held-out predictions afterwards.
        held_out_indices: (n_held_out,), indices into the dataset.
        probabilities: (n_held_out, n_model_labels).
        familiar: (n_held_out,).
        artifacts: The augmenter's arrays, if any.
    """

    model: Model
    held_out_indices: np.ndarray
    probabilities: np.ndarray
    familiar: np.ndarray
    artifacts: FittedState = field(default_factory=dict)


class _ClassifierFit(NamedTuple):
    recipe: Recipe  # With the number of epochs that were completed.
    state: FittedState
    artifacts: FittedState
    held_out_scores: np.ndarray  # (n_held_out, n_classes), uncalibrated.
    is_rejected: np.ndarray  # (n_held_out,), by the classifier's rejection rule.


def _augment_and_fit(
    recipe: Recipe, training_set: TrainingSet, context: FitContext
) -> tuple[FittedState, FittedState]:
    """Return the classifier's state and the augmenter's artifacts."""
    artifacts: FittedState = {}
    if recipe.augmenter:
        training_set, artifacts = recipe.augmenter.augment(training_set, context)
    return recipe.classifier.fit(training_set, context), artifacts


def _score_inner_folds(
    recipe: Recipe, fold_data: FoldData, context: FitContext
) -> tuple[np.ndarray, np.ndarray]:
    """Refit without each inner fold, and return the out-of-fold scores and rejection mask."""
    training_set = fold_data.training_set
    inner_fold_ids = fold_data.inner_fold_ids
    is_held_out = inner_fold_ids >= 0
    scores = np.zeros((len(training_set), training_set.class_count))
    is_rejected = np.zeros(len(training_set), bool)
    fold_ids = np.unique(inner_fold_ids[is_held_out])

    def score_fold(fold_id: int) -> None:
        inner_training_set = training_set.select_clips(np.flatnonzero(inner_fold_ids != fold_id))
        state = _augment_and_fit(recipe, inner_training_set, context.for_inner_fold())[0]
        indices = np.flatnonzero(inner_fold_ids == fold_id)
        features = training_set.select_clips(indices).features
        scores[indices] = recipe.classifier.score_clips(state, features)
        is_rejected[indices] = recipe.classifier.compute_rejection_mask(state, features)

    tasks = [(fold_id,) for fold_id in fold_ids]
    uses_threads = recipe.classifier.releases_gil and not recipe.augmenter
    completions = (
        parallel_map(score_fold, tasks, requires_threads=True) if uses_threads else starmap(score_fold, tasks)
    )
    context.callback.report_progress("Checking its confidence", 0, len(tasks))
    for completed_count, _ in enumerate(completions, start=1):
        context.callback.report_progress("Checking its confidence", completed_count, len(tasks))
    return scores[is_held_out], is_rejected[is_held_out]


def _fit_classifier(fold_data: FoldData, context: FitContext) -> _ClassifierFit:
    recipe = fold_data.recipe
    validation_set = fold_data.validation_set
    if not recipe.augmenter and not validation_set:
        # Some classifiers obtain out-of-fold scores without refitting.
        result = recipe.classifier.fit_with_held_out(
            fold_data.training_set, fold_data.inner_fold_ids, context
        )
        if result:
            state, scores = result
            scores = scores[fold_data.inner_fold_ids >= 0]
            return _ClassifierFit(recipe, state, {}, scores, np.zeros(len(scores), bool))
    state, artifacts = _augment_and_fit(
        recipe, fold_data.training_set, replace(context, validation=validation_set)
    )
    recipe = replace(recipe, classifier=recipe.classifier.with_completed_epochs(state))
    if validation_set:
        scores = recipe.classifier.score_clips(state, validation_set.features)
        is_rejected = recipe.classifier.compute_rejection_mask(state, validation_set.features)
    else:
        scores, is_rejected = _score_inner_folds(recipe, fold_data, context)
    return _ClassifierFit(recipe, state, artifacts, scores, is_rejected)


def fit_model(fold_data: FoldData, context: FitContext) -> FitResult:
    """Fit the classifier, then its calibration and novelty limits on held-out training clips."""
    # The extractor is omitted: a remote worker receives features, and needs no weights for them.
    fitted_components = filter(None, (fold_data.recipe.augmenter, fold_data.recipe.classifier))
    ensure_dependencies(fitted_components, context.callback)
    fit = _fit_classifier(fold_data, context)
    training_set = fold_data.training_set
    is_confirmed = fold_data.is_confirmed
    calibration = fit_calibration(
        fit.held_out_scores[is_confirmed],
        fold_data.held_out_targets[is_confirmed],
        np.bincount(training_set.targets),
    )
    logits = compute_calibrated_logits(calibration, fit.held_out_scores)
    novelty, familiar = fit_novelty(
        training_set,
        fold_data.inner_fold_ids,
        fold_data.validation_set,
        logits,
        fit.state.get("block_weights"),
    )
    model = Model(
        recipe=fit.recipe,
        labels=fold_data.labels,
        classifier=fit.state,
        calibration=calibration,
        novelty=novelty,
        thresholds=Thresholds.reject_all(len(fold_data.labels)),
        typical_duration_s=fold_data.typical_duration_s,
        min_peak=fold_data.min_peak,
        input_rate_hz=fold_data.input_rate_hz,
    )
    return FitResult(
        model=model,
        held_out_indices=fold_data.held_out_indices[is_confirmed],
        probabilities=compute_softmax(logits)[is_confirmed],
        familiar=(familiar & ~fit.is_rejected)[is_confirmed],
        artifacts=fit.artifacts,
    )
