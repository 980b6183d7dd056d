"""The model that scored each fold of a stored run. The saved model of a cross-validation has seen every clip."""

from pathlib import Path

import numpy as np

from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.training_data import FitContext
from earmark.core.evaluation.splitting import Fold
from earmark.core.inference.model import Model
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import NULL_CALLBACK, CancelOnlyCallback, ProgressCallback
from earmark.core.training.dataset import EMPTY_INDICES, Dataset, prepare_fold_data
from earmark.core.training.fitting import fit_model
from earmark.core.training.run import Run
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run_model
from earmark.services.noise_sources import read_clips_by_id
from earmark.services.run_audio import list_run_clips
from earmark.services.training import load_requested_recipe
from earmark.services.training_noise import restore_training_noise


def build_run_fold(run: Run, fold_id: int) -> Fold:
    """Return a fold of a cross-validated `run`, as indices into `run.clip_arrays`."""
    clip_ids = run.clip_arrays["id"]
    is_assigned = np.isin(clip_ids, run.test.clip_ids)
    is_test = np.isin(clip_ids, run.test.select_fold(fold_id).clip_ids)
    return Fold(np.flatnonzero(is_assigned & ~is_test), EMPTY_INDICES, np.flatnonzero(is_test))


def _load_fold_recipe(run: Run, fold_id: int) -> Recipe:
    if run.fold_recipe_jsons:
        return Recipe.from_json(run.fold_recipe_jsons[fold_id])
    return load_requested_recipe(run).with_components([run.recipe.classifier])


def load_fold_model(
    corpus: CorpusStore,
    run: Run,
    fold_id: int,
    callback: ProgressCallback = NULL_CALLBACK,
    weights_directory: Path | None = None,
) -> Model:
    """Return the saved model or, in cross-validation, that of `fold_id`, fitted again and without thresholds."""
    if not run.uses_folds:
        model = load_run_model(corpus, run).with_weights_directory(weights_directory)
        ensure_dependencies((model.recipe.extractor, model.recipe.classifier), callback)
        return model
    recipe = _load_fold_recipe(run, fold_id).with_weights_directory(weights_directory)
    ensure_dependencies(recipe.iterate_components(), callback)
    dataset = Dataset(
        clips=list_run_clips(run, read_clips_by_id(corpus)),
        feature_provider=FeatureCache(corpus, callback),
        noise=restore_training_noise(corpus, run, callback),
    )
    fold_data = prepare_fold_data(dataset, recipe, build_run_fold(run, fold_id))
    return fit_model(fold_data, FitContext(run.seed, CancelOnlyCallback(callback))).model
