"""Model-assisted labeling: suggestions, suspect labels, quality problems and the similarity map."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark.core.clip import Clip
from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.training_data import FitContext, iterate_variant_means
from earmark.core.defaults import DEFAULT_METHOD, DEFAULT_TARGET_ERROR
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.clusters import compute_cluster_ids
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.evaluation.splitting import Fold, Subset
from earmark.core.evaluation.trainable_labels import validate_trainable
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.recipe import Recipe
from earmark.core.inference.thresholds import compute_acceptance_mask, select_thresholds
from earmark.core.progress import NULL_CALLBACK, CancelOnlyCallback, ProgressCallback
from earmark.core.training.active_learning import compute_labeling_order, project_to_2d, reduce_dimensions
from earmark.core.training.cross_validation import get_held_out_predictions, predict_clips
from earmark.core.training.dataset import EMPTY_INDICES, Dataset, prepare_fold_data
from earmark.core.training.fitting import FitResult, fit_model
from earmark.data.cache.features import FeatureCache, compute_feature_matrix
from earmark.data.corpus import CorpusStore
from earmark.data.importing.reanalysis import update_clip_analysis
from earmark.data.labels import list_verified_clip_ids
from earmark.data.splits import get_current_split

MIN_AUDIBLE_PEAK = 0.01
MAX_CLIPPED_FRACTION = 0.001
_MIN_SUSPECT_SCORE = 0.2


@dataclass(frozen=True)
class Suggestion:
    """An unlabeled clip and its predicted label.

    Attributes:
        label: None for a test clip, and while there are too few labels to fit a model.
        confidence: Probability of `label`.
        is_accepted: Whether the clip is in distribution and passes the threshold for `DEFAULT_TARGET_ERROR`.
    """

    clip: Clip
    label: str | None = None
    confidence: float = 0.0
    is_accepted: bool = False


@dataclass(frozen=True)
class SuspectLabel:
    """A clip whose label is probably wrong.

    Attributes:
        suggested_label: None for a test clip, whose label the prediction would bias toward the model.
        score: p(best other label) / (p(best other label) + p(current label)); 0.5 is a tie.
    """

    clip: Clip
    suggested_label: str | None
    score: float


class _TestClipIds(NamedTuple):
    masked: set[int]  # Their predictions are never displayed.
    excluded: set[int]  # The subset of `masked` that no review model may be fitted on.


def _find_test_clip_ids(corpus: CorpusStore) -> _TestClipIds:
    split = get_current_split(corpus)
    if split is None:
        return _TestClipIds(set(), set())
    clips = corpus.list_clips()
    test_ids = {clip.id for clip in clips if split.is_tested(clip)}
    if split.uses_folds:  # Every clip is tested once, by a model that was fitted without it.
        return _TestClipIds(masked=test_ids, excluded=set())
    # An unassigned clip will join the subset of its cluster.
    cluster_ids = dict(zip((clip.id for clip in clips), compute_cluster_ids(clips).tolist(), strict=True))
    test_cluster_ids = {cluster_ids[clip_id] for clip_id in test_ids}
    test_cluster_ids -= {cluster_ids[clip.id] for clip in clips if split.get_subset(clip) == Subset.TRAIN}
    test_ids |= {
        clip.id for clip in clips if not split.get_subset(clip) and cluster_ids[clip.id] in test_cluster_ids
    }
    return _TestClipIds(masked=test_ids, excluded=test_ids)


def _create_feature_cache(corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback) -> FeatureCache:
    """Return a cache that is ready for `recipe`, whose automatic settings may depend on its pretrained weights."""
    ensure_dependencies(recipe.iterate_components(), callback)
    return FeatureCache(corpus, callback)


def _fit_review_model(dataset: Dataset, recipe: Recipe, callback: ProgressCallback) -> FitResult:
    fold_data = prepare_fold_data(dataset, recipe, dataset.final_fold)
    callback.report_progress("Learning from the labels")
    return fit_model(fold_data, FitContext(0, CancelOnlyCallback(callback)))


def _remove_labels(clips: Sequence[Clip]) -> list[Clip]:
    return [clip._replace(label=None) for clip in clips]


def suggest_labels(
    corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback = NULL_CALLBACK
) -> list[Suggestion]:
    """Return the unlabeled clips, most informative first. Predictions require two labels with two clips each."""
    update_clip_analysis(corpus, callback)
    unlabeled_clips = [clip for clip in corpus.list_clips() if not clip.labels]
    if not unlabeled_clips:
        return []
    test_ids = _find_test_clip_ids(corpus)
    train_clips = [
        clip for clip in corpus.list_labeled_clips() if clip.confirmed and clip.id not in test_ids.excluded
    ]
    feature_cache = _create_feature_cache(corpus, recipe, callback)
    # Settings resolved from all of these clips, without labels, keep the cache valid as labels are added.
    recipe = recipe.resolve_auto_settings(_remove_labels(train_clips + unlabeled_clips))
    features = feature_cache.get_features(recipe, unlabeled_clips + train_clips)
    points = reduce_dimensions(np.concatenate([chunk[:, ::2] for chunk in iterate_variant_means(features)]))
    unlabeled_points, train_points = np.split(points, [len(unlabeled_clips)])
    label_counts = Counter(clip.label for clip in train_clips)
    if sum(count > 1 for count in label_counts.values()) < 2:
        order = compute_labeling_order(unlabeled_points, train_points, None)
        return [Suggestion(unlabeled_clips[index]) for index in order]

    fold = Fold(np.arange(len(train_clips)), EMPTY_INDICES, EMPTY_INDICES)
    dataset = Dataset(clips=train_clips, folds=[fold], feature_provider=feature_cache)
    fit = _fit_review_model(dataset, recipe, callback)
    held_out_targets = dataset.targets[fit.held_out_indices]
    thresholds = select_thresholds(fit.probabilities, held_out_targets, fit.familiar, DEFAULT_TARGET_ERROR)
    probabilities, familiar = fit.model.predict_from_features(features[: len(unlabeled_clips)])
    is_accepted = compute_acceptance_mask(probabilities, familiar, thresholds.by_label)
    suggestions = []
    for index in compute_labeling_order(unlabeled_points, train_points, probabilities):
        clip = unlabeled_clips[index]
        if clip.id in test_ids.masked:
            suggestions.append(Suggestion(clip))
        else:
            label = fit.model.labels[probabilities[index].argmax()]
            suggestions.append(
                Suggestion(clip, label, float(probabilities[index].max()), bool(is_accepted[index]))
            )
    return suggestions


def _predict_out_of_sample(dataset: Dataset, recipe: Recipe, callback: ProgressCallback) -> PredictionSet:
    """Predict each clip with a model that was fitted without it, skipping labels that no training clip has."""
    fit = _fit_review_model(dataset, recipe, callback)
    prediction_sets = [get_held_out_predictions(dataset, fit)]
    test_indices = [
        index for index in dataset.final_fold.test if dataset.clips[index].label in fit.model.labels
    ]
    if test_indices:
        prediction_sets.append(predict_clips(dataset, fit.model, np.array(test_indices), 0))
    return PredictionSet.concatenate(prediction_sets)


def find_suspect_labels(
    corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback = NULL_CALLBACK
) -> list[SuspectLabel]:
    """Return the clips whose out-of-sample prediction disputes their unverified label, by descending score."""
    update_clip_analysis(corpus, callback)
    clips = corpus.list_labeled_clips()
    validate_trainable(clips)
    test_ids = _find_test_clip_ids(corpus)
    is_excluded = np.array([clip.id in test_ids.excluded for clip in clips])
    if is_excluded.all():
        raise EarmarkError(
            "Every labelled clip is a test clip, so none is left to learn from. Make a new split."
        )
    dataset = Dataset(
        clips=[clip._replace(confirmed=True) for clip in clips],  # Only confirmed clips are held out.
        folds=[Fold(np.flatnonzero(~is_excluded), EMPTY_INDICES, np.flatnonzero(is_excluded))],
        feature_provider=_create_feature_cache(corpus, recipe, callback),
    )
    predictions = _predict_out_of_sample(dataset, recipe, callback)

    target_cells = (np.arange(len(predictions)), predictions.targets)
    other_probabilities = predictions.probabilities.copy()
    other_probabilities[target_cells] = 0
    best_other_probabilities = other_probabilities.max(axis=1)
    scores = best_other_probabilities / (best_other_probabilities + predictions.probabilities[target_cells])
    clips_by_id = {clip.id: clip for clip in clips}
    verified_ids = list_verified_clip_ids(corpus)
    suspects = []
    for index in np.argsort(-scores, kind="stable"):
        if scores[index] >= _MIN_SUSPECT_SCORE and predictions.clip_ids[index] not in verified_ids:
            clip = clips_by_id[predictions.clip_ids[index]]
            label = (
                None if clip.id in test_ids.masked else dataset.labels[other_probabilities[index].argmax()]
            )
            suspects.append(SuspectLabel(clip, label, float(scores[index])))
    return suspects


def _describe_duplicate(duplicate: Clip, original: Clip) -> str:
    description = f"a copy of {original.name}"
    if original.label not in (None, duplicate.label):
        description += f", which is labelled “{original.label}”"
    return description


def find_quality_problems(clips: Sequence[Clip]) -> list[tuple[Clip, str]]:
    """Return (clip, description) for the near-duplicates, then the clipped, then the nearly silent clips."""
    duplicate_groups: dict[int, list[Clip]] = {}
    for clip in clips:
        duplicate_groups.setdefault(clip.duplicate_group_id, []).append(clip)
    problems = []
    for original, *duplicates in duplicate_groups.values():
        problems += [(duplicate, _describe_duplicate(duplicate, original)) for duplicate in duplicates]
    clipped_clips = [clip for clip in clips if clip.clipped_fraction > MAX_CLIPPED_FRACTION]
    problems += [(clip, "clipped: too loud for the recorder") for clip in clipped_clips]
    problems += [(clip, "nearly silent") for clip in clips if clip.peak < MIN_AUDIBLE_PEAK]
    return problems


def compute_similarity_map(
    corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK
) -> dict[int, tuple[float, float]]:
    """Return (x, y) coordinates by clip ID, computed from the audio without labels."""
    update_clip_analysis(corpus, callback)
    clips = _remove_labels(corpus.list_clips())
    if len(clips) < 2:
        raise EarmarkError(f"A map needs at least two clips; the corpus has {len(clips)}.")
    points = reduce_dimensions(compute_feature_matrix(corpus, create_recipe(DEFAULT_METHOD), clips, callback))
    callback.report_progress("Laying out the map")
    return {clip.id: (x, y) for clip, (x, y) in zip(clips, project_to_2d(points).tolist(), strict=True)}
