"""Trials: recipes that are scored on held-out training clips only, for choosing between them."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.training_data import FitContext
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_selection_score
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.evaluation.splitting import Fold, assign_inner_folds
from earmark.core.inference.methods import compute_overrides
from earmark.core.inference.recipe import Recipe, format_recipe_title
from earmark.core.parallel import is_on_cluster, parallel_map
from earmark.core.progress import CancelOnlyCallback, ProgressCallback
from earmark.core.training.cross_validation import get_held_out_predictions
from earmark.core.training.dataset import Dataset, prepare_fold_data
from earmark.core.training.fitting import FitResult, fit_model
from earmark.core.training.run import compute_label_hash

type RankingKey = tuple[float, float]


def _compute_ranking_key(score: Estimate, log_loss: float) -> RankingKey:
    return float(np.nan_to_num(score.value)), -log_loss


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One recipe's result on held-out training clips.

    Attributes:
        score: Balanced accuracy.
        log_loss: Mean negative log-likelihood, which breaks ties.
        dataset_key: The result of `compute_dataset_key` for the clips and folds that it was scored on.
        fold_ranking_keys: The ranking key within each outer fold's training clips; empty without nesting.
    """

    recipe: Recipe
    score: Estimate
    log_loss: float
    elapsed_s: float
    dataset_key: str
    fold_ranking_keys: tuple[RankingKey, ...] = ()

    @property
    def ranking_key(self) -> RankingKey:
        """A sort key; greater is better."""
        return _compute_ranking_key(self.score, self.log_loss)

    @property
    def title(self) -> str:
        """The method name with its overrides."""
        return format_recipe_title(self.recipe.name, compute_overrides(self.recipe))

    def to_json(self) -> dict[str, Any]:
        """Return an entry of `Run.search_trials`."""
        score = self.score
        return {
            "method": self.recipe.name,
            "overrides": compute_overrides(self.recipe),
            "score": None if np.isnan(score.value) else [score.value, score.low, score.high],
        }


def compute_dataset_key(dataset: Dataset) -> str:
    """Return a hash that is equal for datasets with the same clips, labels and folds."""
    digest = hashlib.sha256(compute_label_hash(dataset.clips).encode())
    for fold in dataset.folds:
        digest.update(np.r_[fold.train, -1, fold.validation, -1, fold.test, -1].tobytes())
    return digest.hexdigest()


def fit_folds(
    dataset: Dataset, recipe: Recipe, folds: Sequence[Fold], seed: int, callback: ProgressCallback
) -> Iterator[FitResult]:
    """Yield the fit of `recipe` to the training clips of each of `folds`."""
    ensure_dependencies(recipe.iterate_components(), callback)
    fold_inputs = (prepare_fold_data(dataset, recipe, fold) for fold in folds)
    if is_on_cluster():
        return parallel_map(fit_model, [(fold_data, FitContext(seed)) for fold_data in fold_inputs])
    # Sequential, since one fit already uses all local cores.
    return (fit_model(fold_data, FitContext(seed, CancelOnlyCallback(callback))) for fold_data in fold_inputs)


def _compute_log_loss(predictions: PredictionSet) -> float:
    target_probabilities = predictions.probabilities[np.arange(len(predictions)), predictions.targets]
    return float(-np.log(target_probabilities + 1e-9).sum() / max(len(predictions), 1))


def _select_first_inner_fold(dataset: Dataset, fold: Fold, predictions: PredictionSet) -> PredictionSet:
    clips = dataset.select_clips(fold.train)
    clip_ids = np.array([clip.id for clip in clips])[assign_inner_folds(clips) == 0]
    return predictions.select_rows(np.isin(predictions.clip_ids, clip_ids))


def run_trial(
    dataset: Dataset,
    recipe: Recipe,
    seed: int,
    callback: ProgressCallback,
    *,
    is_nested: bool = False,
    scores_first_inner_fold: bool = False,
) -> Trial:
    """Score `recipe` within the final training clips and, if `is_nested`, within each outer fold's.

    Args:
        scores_first_inner_fold: Score only the clips that a slow classifier holds out, to be comparable with one.
    """
    start_time = time.perf_counter()
    folds = [dataset.final_fold]
    if is_nested and len(dataset.folds) > 1:
        folds += dataset.folds
    fold_results = []
    for fold, fit in zip(folds, fit_folds(dataset, recipe, folds, seed, callback), strict=True):
        predictions = get_held_out_predictions(dataset, fit)
        if scores_first_inner_fold and not len(fold.validation):
            predictions = _select_first_inner_fold(dataset, fold, predictions)
        fold_results.append((compute_selection_score(predictions), _compute_log_loss(predictions)))
        callback.on_progress("Cross-validating", len(fold_results), len(folds))
    score, log_loss = fold_results[0]
    return Trial(
        recipe=recipe,
        score=score,
        log_loss=log_loss,
        elapsed_s=time.perf_counter() - start_time,
        dataset_key=compute_dataset_key(dataset),
        fold_ranking_keys=tuple(_compute_ranking_key(*result) for result in fold_results[1:]),
    )


def rank_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Return `trials`, best first. Equal ones keep their order."""
    return sorted(trials, key=lambda trial: trial.ranking_key, reverse=True)


def select_fold_recipes(trials: Sequence[Trial]) -> list[Recipe]:
    """Return the best recipe within each outer fold's training clips.

    Ties go to the earlier trial, so `trials` must be in the order of trying: their ranking has seen every fold.
    """
    return [
        max(trials, key=lambda trial: trial.fold_ranking_keys[fold_index]).recipe
        for fold_index in range(len(trials[0].fold_ranking_keys))
    ]
