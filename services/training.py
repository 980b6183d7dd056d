"""Training on a corpus's current split, and storage of the resulting run."""

import platform
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, override

import numpy as np

from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.training_data import FitContext
from earmark.core.defaults import DEFAULT_TARGET_ERROR
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.confounders import find_confounders
from earmark.core.evaluation.leakage import count_overlaps, count_ungrouped, get_separated_level
from earmark.core.evaluation.trainable_labels import list_untrainable_labels, select_trainable_clips
from earmark.core.inference.methods import compute_overrides, create_recipe
from earmark.core.inference.model import Model
from earmark.core.inference.recipe import Recipe
from earmark.core.inference.thresholds import validate_target_error
from earmark.core.progress import NULL_CALLBACK, EpochMetrics, ForwardingCallback, ProgressCallback
from earmark.core.training.cross_validation import evaluate_recipe, predict_clips
from earmark.core.training.dataset import Dataset
from earmark.core.training.run import Run, compute_label_hash
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore
from earmark.data.importing.reanalysis import update_clip_analysis
from earmark.data.runs import is_run_stale, load_run_model, save_run
from earmark.data.splits import Split
from earmark.services.splitting import ensure_training_split
lazy from earmark.core.evaluation.noise import NoiseConfig
lazy from earmark.services.training_noise import create_training_noise, restore_training_noise

_TRAIN_ACCURACY_SAMPLE_SIZE = 500
_VERSIONED_PACKAGES = ("earmark", "numpy", "scipy", "av")
_EPOCHS_KEY = "classifier.epochs"


class _LearningCurveRecorder(ForwardingCallback):
    """Appends each epoch's metrics to `learning_curve`."""

    def __init__(self, delegate: ProgressCallback, initial_curve: Sequence[EpochMetrics]) -> None:
        super().__init__(delegate)
        self.learning_curve = list(initial_curve)

    @override
    def on_epoch(self, metrics: EpochMetrics) -> None:
        self.learning_curve.append(metrics)
        super().on_epoch(metrics)


def load_dataset(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> tuple[Dataset, Split]:
    """Return the trainable clips with their folds, and the split that defines the folds."""
    update_clip_analysis(corpus, callback)
    with corpus.acquire_lock():
        split = ensure_training_split(corpus)
        clips = select_trainable_clips(corpus.list_labeled_clips())
    feature_cache = FeatureCache(corpus, callback)
    return Dataset(clips=clips, folds=split.build_folds(clips), feature_provider=feature_cache), split


def validate_training_arguments(seed: int, target_error: float) -> None:
    """Raise `EarmarkError` if either is out of range."""
    validate_target_error(target_error)
    validate_seed(seed)


def validate_seed(seed: int) -> None:
    """Raise `EarmarkError` if `seed` is negative."""
    if seed < 0:
        raise EarmarkError(f"seed can't be negative; got {seed}.")


def train_recipe(
    corpus: CorpusStore,
    recipe: Recipe,
    *,
    seed: int = 0,
    target_error: float = DEFAULT_TARGET_ERROR,
    per_label: bool = False,
    noise: NoiseConfig | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Run:
    """Fit and test `recipe` on the current split, and store and return the run.

    Args:
        target_error: Maximum error rate among accepted predictions, in (0, 1).
        per_label: Select a threshold for each label instead of one for all.
        noise: Also train on copies of the clips with this noise mixed in. The test clips stay as they are.
    """
    validate_training_arguments(seed, target_error)
    dataset, split = load_dataset(corpus, callback)
    return fit_and_save_run(
        corpus,
        dataset,
        split,
        recipe,
        seed=seed,
        target_error=target_error,
        per_label=per_label,
        noise=noise,
        callback=callback,
    )


def can_resume(run: Run) -> bool:
    """Return whether the classifier of `run` was fitted in epochs and can continue from its state."""
    classifier = run.recipe.classifier
    return bool(run.learning_curve) and "epochs" in classifier.get_values() and classifier.is_resumable


def load_requested_recipe(run: Run) -> Recipe:
    """Return the recipe with its automatic settings unresolved, so that no fold inherits them from test clips."""
    if run.requested_recipe_json:
        return Recipe.from_json(run.requested_recipe_json)
    # Format 1 stored only the resolved recipe. A single fit can reuse it; each fold must resolve it again.
    return create_recipe(run.method).with_overrides(run.overrides) if run.uses_folds else run.recipe


def resume_run(
    corpus: CorpusStore,
    run: Run,
    additional_epochs: int,
    callback: ProgressCallback = NULL_CALLBACK,
    weights_directory: Path | None = None,
) -> Run:
    """Continue fitting from the final state of `run`, and store and return the result as a new run."""
    if not can_resume(run):
        raise EarmarkError(f"Run {run.id} was not fitted in epochs, so there is nothing to continue.")
    dataset, split = load_dataset(corpus, callback)
    train_ids = [clip.id for clip in dataset.select_clips(dataset.final_fold.train)]
    if (
        is_run_stale(corpus, run)
        or not run.split_name.endswith(split.name_suffix)
        or train_ids != run.clip_arrays["id"][run.clip_arrays["learnt"]].tolist()
    ):
        raise EarmarkError(f"The clips or the split have changed since run {run.id}. Train afresh.")
    overrides = {_EPOCHS_KEY: run.recipe.get_values()[_EPOCHS_KEY] + additional_epochs}
    return fit_and_save_run(
        corpus,
        dataset,
        split,
        load_requested_recipe(run).with_overrides(overrides).with_weights_directory(weights_directory),
        seed=run.seed,
        target_error=run.target_error,
        per_label=run.per_label,
        callback=callback,
        resumed_run=run,
        final_recipe=run.recipe.with_overrides(overrides).with_weights_directory(weights_directory),
    )


def _compute_run_overrides(recipe: Recipe, resumed_run: Run | None) -> dict[str, Any]:
    if resumed_run:  # The method's defaults may have changed since that run.
        return {**resumed_run.overrides, _EPOCHS_KEY: recipe.get_values()[_EPOCHS_KEY]}
    return compute_overrides(recipe)


def _estimate_train_accuracy(dataset: Dataset, model: Model) -> float:
    """Return the accuracy on a sample of the training clips, which indicates overfitting."""
    sample = np.random.default_rng(0).permutation(dataset.final_fold.train)[:_TRAIN_ACCURACY_SAMPLE_SIZE]
    return float(predict_clips(dataset, model, sample, 0).is_correct.mean())


def get_package_versions() -> dict[str, str]:
    """Return the versions that a run records."""
    return {"python": platform.python_version()} | {name: version(name) for name in _VERSIONED_PACKAGES}


def fit_and_save_run(
    corpus: CorpusStore, dataset: Dataset, split: Split, recipe: Recipe, **options: Any
) -> Run:
    """Call `fit_run` with `options`, and store and return the run."""
    return save_run(corpus, *fit_run(corpus, dataset, split, recipe, **options))


def fit_run(
    corpus: CorpusStore,
    dataset: Dataset,
    split: Split,
    recipe: Recipe,
    *,
    seed: int = 0,
    target_error: float = DEFAULT_TARGET_ERROR,
    per_label: bool = False,
    noise: NoiseConfig | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
    resumed_run: Run | None = None,
    final_recipe: Recipe | None = None,
    candidate_count: int = 1,
    fold_recipes: Sequence[Recipe] = (),
) -> tuple[Run, Model]:
    """Fit and test `recipe` on a result of `load_dataset`, and return the run, not yet stored, and its model.

    Args:
        resumed_run: The run whose classifier state and learning curve this one continues. Its detector and
            its noise are kept.
        final_recipe: Replaces `recipe` for the saved model, whose resumed state requires the same features.
        candidate_count: Number of recipes that a search compared.
        fold_recipes: The recipe that a search selected within each fold.
    """
    ensure_dependencies(recipe.iterate_components(), callback)
    if recipe.classifier.is_slow or (recipe.augmenter and recipe.augmenter.is_slow):  # Only the first repeat.
        split = replace(split, assignments=split.assignments[:1]).with_current_name(dataset.clips)
        dataset = replace(dataset, folds=split.build_folds(dataset.clips))
    training_noise = None
    if noise:
        training_clips = dataset.select_clips(dataset.final_fold.train)
        training_noise = create_training_noise(corpus, noise, training_clips, seed, callback)
    elif resumed_run:
        training_noise = restore_training_noise(corpus, resumed_run, callback)
    if training_noise:
        dataset = replace(dataset, noise=training_noise)
    resumed_model = load_run_model(corpus, resumed_run) if resumed_run else None
    resume_state = resumed_model.classifier if resumed_model else None
    recorder = _LearningCurveRecorder(callback, resumed_run.learning_curve if resumed_run else ())
    context = FitContext(seed, recorder, resume_state=resume_state)

    start_time = time.perf_counter()
    initial_statistics = dataset.feature_provider.statistics
    evaluation = evaluate_recipe(dataset, recipe, context, fold_recipes, final_recipe)
    model = evaluation.final_fit.model
    train_accuracy = _estimate_train_accuracy(dataset, model)
    extraction = dataset.feature_provider.statistics - initial_statistics
    extraction_s = extraction.elapsed_s + (training_noise.extraction_s if training_noise else 0)
    fitting_s = time.perf_counter() - start_time - extraction_s

    train_indices = dataset.final_fold.train
    scored_indices = np.concatenate([np.r_[fold.validation, fold.test] for fold in dataset.folds])
    used_indices = np.union1d(train_indices, scored_indices)
    used_clips = dataset.select_clips(used_indices)
    confirmed_clips = [clip for clip in used_clips if clip.confirmed]
    overlap_counts = count_overlaps(dataset.clips, dataset.folds)
    _, high_edge_hz = model.recipe.get_band_hz()
    requested_recipe = recipe.with_components([model.recipe.classifier])
    untrainable_labels = list_untrainable_labels(corpus.list_labeled_clips())
    run = Run(
        id=0,  # Allocated by `save_run`.
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        method=recipe.name,
        overrides=_compute_run_overrides(requested_recipe, resumed_run),
        recipe_json=model.recipe.to_json(),
        input_description=model.recipe.describe_input(),
        seed=seed,
        split_name=split.name,
        uses_folds=len(dataset.folds) > 1,
        labels=dataset.labels,
        overlap_counts=overlap_counts,
        has_inner_overlap=any(dataset.has_inner_overlap(fold) for fold in dataset.folds),
        has_groups=any(clip.group for clip in used_clips),
        ungrouped_count=count_ungrouped(dataset.clips, dataset.folds),
        unconfirmed_count=len(used_clips) - len(confirmed_clips),
        synthetic=any(clip.synthetic for clip in used_clips),
        target_error=target_error,
        per_label=per_label,
        train_accuracy=train_accuracy,
        timings={
            "features": extraction_s,
            "learning": fitting_s,
            "clips_extracted": extraction.extracted_count,
        },
        versions=get_package_versions(),
        label_hash=compute_label_hash(used_clips),
        candidate_count=candidate_count,
        fold_methods=[fold_recipe.name for fold_recipe in fold_recipes],
        fold_recipe_jsons=[fold_recipe.to_json() for fold_recipe in fold_recipes],
        training_noise=training_noise.record if training_noise else None,
        learning_curve=recorder.learning_curve,
        test=evaluation.test,
        held_out=evaluation.held_out,
        clip_arrays={
            "id": np.array([clip.id for clip in used_clips]),
            "truth": dataset.targets[used_indices],
            "learnt": np.isin(used_indices, train_indices),
        },
        artifacts=evaluation.artifacts | (training_noise.artifacts if training_noise else {}),
        requested_recipe_json=requested_recipe.to_json(),
        inner_fold_key=dataset.compute_inner_fold_key(),
        confounders=find_confounders(confirmed_clips, get_separated_level(overlap_counts), high_edge_hz),
        excluded_labels=[label for label in untrainable_labels if label not in dataset.labels],
        split_diagnostics=list(split.diagnostics),
        detector_run=resumed_run.detector_run if resumed_run else None,
    )
    return run, replace(model, detector=resumed_model.detector if resumed_model else None)
