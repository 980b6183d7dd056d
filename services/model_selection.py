"""Method search, setting sweeps and sample-size curves, all scored on held-out training clips."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, override

import numpy as np

from earmark.core.components.dependencies import ensure_dependencies, list_missing_downloads
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_selection_score
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.evaluation.splitting import Fold, assign_inner_folds
from earmark.core.inference.methods import SearchPriority, create_recipe, list_methods
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import NULL_CALLBACK, CancelOnlyCallback, ProgressCallback
from earmark.core.training.cross_validation import predict_clips
from earmark.core.training.dataset import EMPTY_INDICES, Dataset
from earmark.core.training.run import Run
from earmark.core.training.trials import (
    Trial,
    compute_dataset_key,
    fit_folds,
    rank_trials,
    run_trial,
    select_fold_recipes,
)
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore
from earmark.data.runs import save_run
from earmark.data.splits import Split
from earmark.services.training import fit_run, load_dataset

_SAMPLE_FRACTIONS = (0.125, 0.25, 0.5, 1)
_MIN_CLIPS_PER_CLASS = 2


class _DeadlineCallback(ProgressCallback):
    """Cancels at `deadline` (`time.monotonic`) or on an early-stop request, and prefixes tasks with `title`."""

    def __init__(self, delegate: ProgressCallback) -> None:
        self.delegate = delegate
        self.title = ""
        self.deadline = math.inf

    @override
    def is_cancelled(self) -> bool:
        return (
            self.delegate.is_cancelled()
            or self.delegate.should_stop_early()
            or time.monotonic() > self.deadline
        )

    @override
    def on_progress(self, task: str, completed: float, total: float) -> None:
        self.delegate.on_progress(f"{self.title}: {task.lower()}" if self.title else task, completed, total)


def _is_searchable(recipe: Recipe) -> bool:
    """Return whether `recipe` is fast and ready to run. A search never starts a download."""
    components = recipe.iterate_components()
    return not (
        recipe.classifier.is_slow
        or recipe.classifier.input_kind == "image"  # It needs PyTorch, whose import alone takes seconds.
        or list_missing_downloads(components)
        or any(component.describe_missing_dependency() for component in components)
    )


def iterate_search_candidates(weights_directory: Path | None) -> Iterator[Recipe]:
    """Yield the recipes that a search tries, in the order that `SearchPriority` defines."""
    methods = list_methods()
    recipes: dict[SearchPriority, list[Recipe]] = {priority: [] for priority in SearchPriority}
    for name, method in methods.items():
        recipe = create_recipe(name, weights_directory=weights_directory)
        if _is_searchable(recipe):
            recipes[method.search_priority].append(recipe)

    def iterate_variations(priority: SearchPriority) -> Iterator[Recipe]:
        for recipe in recipes[priority]:
            yield from map(recipe.with_overrides, methods[recipe.name].variations)

    yield from recipes[SearchPriority.HIGH]
    yield from recipes[SearchPriority.MEDIUM]
    yield from iterate_variations(SearchPriority.HIGH)
    yield from recipes[SearchPriority.LOW]
    yield from iterate_variations(SearchPriority.MEDIUM)
    yield from iterate_variations(SearchPriority.LOW)


def _list_requested_candidates(
    methods: Sequence[str], weights_directory: Path | None, callback: ProgressCallback
) -> list[Recipe]:
    """Return the recipes of `methods` without repetitions, after checking that each of them can run."""
    recipes = [create_recipe(name, weights_directory=weights_directory) for name in methods]
    ensure_dependencies([*recipe.iterate_components() for recipe in recipes], callback)
    return list({recipe.name: recipe for recipe in recipes}.values())


def _limit_repeats(dataset: Dataset, split: Split) -> tuple[Dataset, Split]:
    """Keep the first repeat only, as training does for a slow classifier or augmenter."""
    split = replace(split, assignments=split.assignments[:1]).with_current_name(dataset.clips)
    return replace(dataset, folds=split.build_folds(dataset.clips)), split


def _save_search_run(
    corpus: CorpusStore,
    dataset: Dataset,
    split: Split,
    trials: Sequence[Trial],
    seed: int,
    callback: ProgressCallback,
    diagnostics: Sequence[Diagnostic] = (),
) -> Run:
    ranked_trials = rank_trials(trials)
    callback.report_progress("Testing the best")
    run, model = fit_run(
        corpus,
        replace(dataset, feature_provider=FeatureCache(corpus, callback)),  # Without the search's deadline.
        split,
        ranked_trials[0].recipe,
        seed=seed,
        callback=CancelOnlyCallback(callback),
        candidate_count=len(trials),
        fold_recipes=select_fold_recipes(trials),
    )
    run = replace(
        run,
        search_trials=[trial.to_json() for trial in ranked_trials],
        split_diagnostics=[*run.split_diagnostics, *diagnostics],
    )
    return save_run(corpus, run, model)


def _diagnose_omitted_methods(
    recipes: Sequence[Recipe], trials: Sequence[Trial], errors: Mapping[str, EarmarkError]
) -> Iterator[Diagnostic]:
    tried_names = {trial.recipe.name for trial in trials}
    for recipe in recipes:
        if recipe.name not in tried_names:
            reason = errors.get(recipe.name, "The search ended before it was finished.")
            yield Diagnostic("method_omitted", Severity.NOTE, f"The search left out {recipe.name}. {reason}")


def search_methods(
    corpus: CorpusStore,
    minutes: float | None,
    *,
    methods: Sequence[str] = (),
    weights_directory: Path | None = None,
    seed: int = 0,
    callback: ProgressCallback = NULL_CALLBACK,
    on_trial: Callable[[Trial], None] = lambda _trial: None,
) -> tuple[Run, list[Trial]]:
    """Try candidates, and return the best one's run and all trials, best first.

    With folds this is nested cross-validation: each fold's training clips select their own recipe, so the run's
    score is that of the search procedure.

    Args:
        minutes: The time limit, which one candidate may always exceed; None for no limit.
        methods: The candidates. If empty, they are those of `iterate_search_candidates`.
        on_trial: Called with each completed trial. After a cancellation, `save_best_trial` accepts them.
    """
    if minutes is not None and not minutes > 0:
        raise EarmarkError(f"minutes must be above 0; got {minutes}.")
    requested_recipes = _list_requested_candidates(methods, weights_directory, callback)
    end_time = time.monotonic() + 60 * (minutes or math.inf)
    deadline_callback = _DeadlineCallback(callback)
    dataset, split = load_dataset(corpus, deadline_callback)
    is_slow = any(recipe.classifier.is_slow for recipe in requested_recipes)
    if is_slow or any(recipe.augmenter and recipe.augmenter.is_slow for recipe in requested_recipes):
        dataset, split = _limit_repeats(dataset, split)
    trials: list[Trial] = []
    errors: dict[str, EarmarkError] = {}
    for recipe in requested_recipes or iterate_search_candidates(weights_directory):
        deadline_callback.title = recipe.name
        try:
            deadline_callback.report_progress("Starting")
            trial = run_trial(
                dataset, recipe, seed, deadline_callback, is_nested=True, scores_first_inner_fold=is_slow
            )
        except CancelledError:
            break
        except EarmarkError as error:  # Such as divergence.
            if not (trials or requested_recipes):  # The default method fails only if the corpus is at fault.
                raise
            errors[recipe.name] = error
            continue
        trials.append(trial)
        on_trial(trial)
        deadline_callback.deadline = end_time - trials[0].elapsed_s  # Reserves time to train the best recipe.
    callback.raise_if_cancelled()
    if not trials:
        raise next(iter(errors.values()), CancelledError())
    diagnostics = list(_diagnose_omitted_methods(requested_recipes, trials, errors))
    return _save_search_run(corpus, dataset, split, trials, seed, callback, diagnostics), rank_trials(trials)


def save_best_trial(
    corpus: CorpusStore, trials: Sequence[Trial], *, seed: int = 0, callback: ProgressCallback = NULL_CALLBACK
) -> Run:
    """Finish a stopped search: test the best of `trials`, which are in the order of trying, and store its run."""
    if not trials:
        raise EarmarkError("trials must hold at least one completed trial; got none.")
    # On other folds, the trials would have chosen with test clips.
    current = load_dataset(corpus, callback)
    for dataset, split in (current, _limit_repeats(*current)):
        if {trial.dataset_key for trial in trials} == {compute_dataset_key(dataset)}:
            return _save_search_run(corpus, dataset, split, trials, seed, callback)
    raise EarmarkError("The clips or the split have changed since these trials. Search again.")


def sweep_setting(
    corpus: CorpusStore,
    recipe: Recipe,
    setting: str,
    values: Sequence[Any] = (),
    *,
    seed: int = 0,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Iterator[tuple[Any, Trial]]:
    """Yield (parsed value, trial) for each of `values`; by default, for those that the component suggests."""
    key = recipe.resolve_setting_key(setting)
    values = values or recipe.list_settings()[key][1].get_sweep_values()
    candidates = [recipe.with_overrides({key: value}) for value in values]
    if not candidates:
        raise EarmarkError(f"The setting {setting} has no default sweep. Give the values to try.")
    dataset, _ = load_dataset(corpus, callback)
    for index, candidate in enumerate(candidates):
        value = candidate.get_values()[key]
        callback.report_progress(f"Trying {setting} = {value}", index, len(candidates))
        yield value, run_trial(dataset, candidate, seed, callback)


def _sample_per_class(
    indices: np.ndarray, targets: np.ndarray, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a random `fraction` of the `indices` of each class. `targets` covers the whole dataset."""
    shuffled_indices = rng.permutation(indices)
    shuffled_targets = targets[shuffled_indices]
    samples = []
    for target in np.unique(shuffled_targets):
        class_indices = shuffled_indices[shuffled_targets == target]
        samples.append(class_indices[: max(_MIN_CLIPS_PER_CLASS, round(fraction * len(class_indices)))])
    return np.concatenate(samples)


def compute_sample_size_curve(
    corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback = NULL_CALLBACK
) -> list[tuple[int, Estimate]]:
    """Return (mean clip count, score) after fitting on 1/8, 1/4, 1/2 and all of each inner training set."""
    dataset, _ = load_dataset(corpus, callback)
    train_indices = dataset.final_fold.train
    train_clips = dataset.select_clips(train_indices)
    inner_fold_ids = assign_inner_folds(train_clips)
    is_confirmed = np.array([clip.confirmed for clip in train_clips])
    scored_fold_ids = np.unique(inner_fold_ids[(inner_fold_ids >= 0) & is_confirmed])
    if not len(scored_fold_ids):
        raise EarmarkError("There are too few training clips to hold any out. Add more clips.")
    rng = np.random.default_rng(0)
    scores_by_size = {}
    for step, fraction in enumerate(_SAMPLE_FRACTIONS):
        prediction_sets = []
        sample_sizes = []
        for fold_index, fold_id in enumerate(scored_fold_ids):
            completed = step + fold_index / len(scored_fold_ids)
            callback.report_progress("Learning from fewer clips", completed, len(_SAMPLE_FRACTIONS))
            is_held_out = inner_fold_ids == fold_id
            sample = _sample_per_class(train_indices[~is_held_out], dataset.targets, fraction, rng)
            fold = Fold(sample, EMPTY_INDICES, train_indices[is_held_out & is_confirmed])
            fit = next(fit_folds(dataset, recipe, [fold], 0, callback))
            prediction_sets.append(predict_clips(dataset, fit.model, fold.test, fold_id))
            sample_sizes.append(len(sample))
        score = compute_selection_score(PredictionSet.concatenate(prediction_sets))
        scores_by_size[round(np.mean(sample_sizes))] = score
    return list(scores_by_size.items())
