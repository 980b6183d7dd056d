"""Labeled clips with their folds, and the test-free input of one fit."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from earmark.core.clip import Clip
from earmark.core.components.training_data import TrainingSet
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.clusters import can_separate_clusters, compute_cluster_ids, encode_labels
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.evaluation.splitting import Fold, assign_inner_folds
from earmark.core.inference.export_support import select_input_rate_hz
from earmark.core.inference.recipe import Recipe
from earmark.core.training.feature_provider import FeatureProvider

EMPTY_INDICES = np.zeros(0, int)


class NoisyCopyProvider(Protocol):
    """A source of features of clips with noise mixed in."""

    def get_noisy_copies(
        self, recipe: Recipe, clips: Sequence[Clip], training_clips: Sequence[Clip]
    ) -> list[list[np.ndarray]]:
        """Return lists with one array for each of `clips`. No clip outside `training_clips` supplies noise."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Labeled clips, the source of their features, and their folds, which only evaluation requires.

    Attributes:
        noise: Supplies noisy copies of the training and validation clips of each fit.
    """

    clips: Sequence[Clip]
    feature_provider: FeatureProvider
    folds: Sequence[Fold] = ()
    noise: NoisyCopyProvider | None = None

    @cached_property
    def labels(self) -> list[str]:
        """The distinct labels, sorted."""
        return encode_labels(self.clips)[0]

    @cached_property
    def targets(self) -> np.ndarray:
        """Each clip's index into `labels`, (n_clips,)."""
        return encode_labels(self.clips)[1]

    @cached_property
    def cluster_ids(self) -> np.ndarray:
        """Each clip's cluster at the strictest level, (n_clips,)."""
        return compute_cluster_ids(self.clips)

    @cached_property
    def final_fold(self) -> Fold:
        """The fold of the saved model: the only fold or, in cross-validation, one that trains on every clip."""
        if len(self.folds) == 1:
            return self.folds[0]
        train_indices = np.concatenate([fold.train for fold in self.folds])
        unconfirmed_indices = np.flatnonzero([not clip.confirmed for clip in self.clips])
        return Fold(np.union1d(train_indices, unconfirmed_indices), EMPTY_INDICES, EMPTY_INDICES)

    def select_clips(self, indices: np.ndarray) -> list[Clip]:
        """Return the clips at `indices`."""
        return [self.clips[index] for index in indices]

    def get_features(self, recipe: Recipe, indices: np.ndarray) -> list[np.ndarray]:
        """Return the features of the clips at `indices`. Automatic settings must already be resolved."""
        return self.feature_provider.get_features(recipe, self.select_clips(indices))

    def compute_inner_fold_key(self) -> str:
        """Return a hash that is equal for datasets whose saved models have the same inner folds."""
        clips = self.select_clips(self.final_fold.train)
        rows = np.c_[[clip.id for clip in clips], assign_inner_folds(clips)]
        return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()

    def has_inner_overlap(self, fold: Fold) -> bool:
        """Return whether the held-out training clips of `fold` must share a cluster with the others."""
        if len(fold.validation):
            return bool(np.isin(self.cluster_ids[fold.validation], self.cluster_ids[fold.train]).any())
        return not can_separate_clusters(self.cluster_ids[fold.train], self.targets[fold.train])

    def build_predictions(
        self, indices: np.ndarray, fold_id: int, probabilities: np.ndarray, familiar: np.ndarray
    ) -> PredictionSet:
        """Combine a model's outputs for the clips at `indices` with their IDs, clusters and targets."""
        return PredictionSet(
            clip_ids=np.array([clip.id for clip in self.select_clips(indices)], int),
            fold_ids=np.full(len(indices), fold_id),
            cluster_ids=self.cluster_ids[indices],
            targets=self.targets[indices],
            probabilities=probabilities,
            familiar=familiar,
        )


@dataclass(frozen=True, kw_only=True)
class FoldData:
    """The whole input of one fit. It holds no test clip, and can be sent to a remote worker.

    Attributes:
        recipe: With its automatic settings resolved from the training clips.
        labels: The labels that have training clips; targets are indices into these.
        inner_fold_ids: (n_training_clips,); -1 for a clip that is never held out.
        held_out_indices: (n_held_out,), dataset indices of the validation clips, or else of the inner folds.
        is_confirmed: (n_held_out,), whether a person confirmed the label. It is false for a noisy copy, so
            that no calibration, threshold or score depends on one.
        typical_duration_s: The median active duration of the training clips.
        min_peak: An amplitude far below that of the training clips.
        input_rate_hz: The sample rate of an exported graph's input.
    """

    recipe: Recipe
    labels: tuple[str, ...]
    training_set: TrainingSet
    validation_set: TrainingSet | None
    inner_fold_ids: np.ndarray
    held_out_indices: np.ndarray
    is_confirmed: np.ndarray
    typical_duration_s: float
    min_peak: float
    input_rate_hz: int

    @property
    def held_out_targets(self) -> np.ndarray:
        """The targets of the clips at `held_out_indices`."""
        if self.validation_set:
            return self.validation_set.targets
        return self.training_set.targets[self.inner_fold_ids >= 0]


def _build_training_set(
    dataset: Dataset, recipe: Recipe, indices: np.ndarray, classes: np.ndarray, noise_clips: Sequence[Clip]
) -> TrainingSet:
    """Return the clips at `indices`, then any noisy copies of them in the same order, a whole number of times.

    Targets are renumbered as indices into the sorted `classes`.
    """
    features = dataset.get_features(recipe, indices)
    if dataset.noise:
        copies = dataset.noise.get_noisy_copies(recipe, dataset.select_clips(indices), noise_clips)
        features = [*copy for copy in (features, *copies)]
        indices = np.resize(indices, len(features))
    return TrainingSet(
        features=features,
        targets=np.searchsorted(classes, dataset.targets[indices]),
        cluster_ids=dataset.cluster_ids[indices],
        class_count=len(classes),
        blocks=recipe.extractor.get_feature_blocks(features[0].shape[-1], len(recipe.list_variants())),
    )


def prepare_fold_data(dataset: Dataset, recipe: Recipe, fold: Fold) -> FoldData:
    """Resolve the automatic settings of `recipe`, and load the training and validation features of `fold`."""
    noise_clips = dataset.select_clips(fold.train)
    if recipe.classifier.is_slow and not len(fold.validation):
        # Validate on the first inner fold of every other method, so that their scores on it are comparable.
        is_held_out = assign_inner_folds(dataset.select_clips(fold.train)) == 0
        fold = Fold(fold.train[~is_held_out], fold.train[is_held_out], EMPTY_INDICES)
    clips = dataset.select_clips(fold.train)
    recipe = recipe.resolve_auto_settings(clips)
    # A class that only test clips have is unknown to the model, as it would be in use.
    classes = np.unique(dataset.targets[fold.train])
    if len(classes) < 2:
        raise EarmarkError(
            f"The training clips must have at least two labels; got {len(classes)}. Add clips or make a new split."
        )
    training_set = _build_training_set(dataset, recipe, fold.train, classes, noise_clips)
    validation_indices = fold.validation[np.isin(dataset.targets[fold.validation], classes)]
    if len(validation_indices):
        validation_set = _build_training_set(dataset, recipe, validation_indices, classes, noise_clips)
        inner_fold_ids = np.full(len(training_set), -1)
        held_out_indices = np.resize(validation_indices, len(validation_set))
    else:
        validation_set = None
        # A noisy copy is in the inner fold of its original.
        inner_fold_ids = np.resize(assign_inner_folds(clips), len(training_set))
        held_out_indices = np.resize(fold.train, len(training_set))[inner_fold_ids >= 0]
    is_confirmed = np.array([clip.confirmed for clip in dataset.select_clips(held_out_indices)], bool)
    is_confirmed[len(np.unique(held_out_indices)) :] = False
    return FoldData(
        recipe=recipe,
        labels=tuple(dataset.labels[target] for target in classes),
        training_set=training_set,
        validation_set=validation_set,
        inner_fold_ids=inner_fold_ids,
        held_out_indices=held_out_indices,
        is_confirmed=is_confirmed,
        typical_duration_s=float(np.quantile([clip.active_s for clip in clips], 0.5)),
        min_peak=float(np.quantile([clip.peak for clip in clips], 0.05)) / 4,
        input_rate_hz=select_input_rate_hz(clips, recipe.preparation.rate_hz),
    )
