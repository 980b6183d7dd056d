"""Evaluation of a recipe on every fold of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.training_data import FitContext
from earmark.core.evaluation.predictions import FINAL_FOLD, PredictionSet
from earmark.core.inference.model import Model
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import CancelOnlyCallback
from earmark.core.training.dataset import Dataset, prepare_fold_data
from earmark.core.training.fitting import FitResult, fit_model


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """The result of `evaluate_recipe`.

    Attributes:
        final_fit: The fit of the saved model.
        test: The predictions of each fold's model on its test clips.
        held_out: The predictions on held-out training clips, of the saved model and of each fold's.
        artifacts: The augmenter's arrays from the final fit, and the classifier's about the test clips.
    """

    final_fit: FitResult
    test: PredictionSet
    held_out: PredictionSet
    artifacts: FittedState


def _expand_to_dataset_labels(dataset: Dataset, model: Model, probabilities: np.ndarray) -> np.ndarray:
    """Return `probabilities` with a column of zeros for each label of `dataset` that `model` lacks."""
    expanded = np.zeros((len(probabilities), len(dataset.labels)))
    expanded[:, [dataset.labels.index(label) for label in model.labels]] = probabilities
    return expanded


def get_held_out_predictions(dataset: Dataset, fit: FitResult, fold_id: int = FINAL_FOLD) -> PredictionSet:
    """Return the predictions of `fit` on its held-out training clips, over all labels of `dataset`."""
    probabilities = _expand_to_dataset_labels(dataset, fit.model, fit.probabilities)
    return dataset.build_predictions(fit.held_out_indices, fold_id, probabilities, fit.familiar)


def predict_clips(dataset: Dataset, model: Model, indices: np.ndarray, fold_id: int) -> PredictionSet:
    """Return the predictions of `model` on the clips at `indices`, over all labels of `dataset`."""
    probabilities, familiar = model.predict_from_features(dataset.get_features(model.recipe, indices))
    probabilities = _expand_to_dataset_labels(dataset, model, probabilities)
    return dataset.build_predictions(indices, fold_id, probabilities, familiar)


def _compute_artifacts(dataset: Dataset, model: Model, indices: np.ndarray) -> FittedState:
    target_by_label = {label: target for target, label in enumerate(model.labels)}
    targets = np.array([target_by_label.get(clip.label or "", -1) for clip in dataset.select_clips(indices)])
    features = dataset.get_features(model.recipe, indices)
    return model.recipe.classifier.compute_artifacts(model.classifier, features, targets)


def _fit_final_model(dataset: Dataset, recipe: Recipe, context: FitContext) -> FitResult:
    fold = dataset.final_fold
    # Extraction uses no labels and fits nothing, so training and test clips can share one parallel pass.
    dataset.feature_provider.prefetch_features(
        recipe.resolve_auto_settings(dataset.select_clips(fold.train)),
        dataset.select_clips(np.union1d(fold.train, fold.test)),
    )
    fold_data = prepare_fold_data(dataset, recipe, fold)
    context.callback.report_progress("Learning")
    return fit_model(fold_data, context)


def evaluate_recipe(
    dataset: Dataset,
    recipe: Recipe,
    context: FitContext,
    fold_recipes: Sequence[Recipe] = (),
    final_recipe: Recipe | None = None,
) -> EvaluationResult:
    """Fit the saved model and each fold's model, and predict the test clips.

    Args:
        fold_recipes: Replace `recipe` in each fold, for a search that is nested inside the folds.
        final_recipe: Replaces `recipe` for the saved model, whose resumed state needs the same features.
    """
    final_fit = _fit_final_model(dataset, final_recipe or recipe, context)
    if (
        final_fit.model.recipe.classifier != recipe.classifier
    ):  # After an early stop, folds use as many epochs.
        recipe = replace(recipe, classifier=final_fit.model.recipe.classifier)
    fold_context = FitContext(seed=context.seed, callback=CancelOnlyCallback(context.callback))
    test_predictions = []
    held_out_predictions = [get_held_out_predictions(dataset, final_fit)]
    fold_artifacts = []
    for fold_id, fold in enumerate(dataset.folds):
        fit = final_fit
        if fold is not dataset.final_fold:
            context.callback.report_progress("Testing each fold", fold_id, len(dataset.folds))
            fold_recipe = fold_recipes[fold_id] if fold_recipes else recipe
            fit = fit_model(prepare_fold_data(dataset, fold_recipe, fold), fold_context)
        held_out_predictions.append(get_held_out_predictions(dataset, fit, fold_id))
        test_predictions.append(predict_clips(dataset, fit.model, fold.test, fold_id))
        fold_artifacts.append(_compute_artifacts(dataset, fit.model, fold.test))
    test_artifacts = {
        name: np.concatenate([artifacts[name] for artifacts in fold_artifacts if artifacts])
        for name in fold_artifacts[0]
    }
    return EvaluationResult(
        final_fit=final_fit,
        test=PredictionSet.concatenate(test_predictions),
        held_out=PredictionSet.concatenate(held_out_predictions),
        artifacts=final_fit.artifacts | test_artifacts,
    )
