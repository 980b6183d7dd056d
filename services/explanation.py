"""Why a run's classifier gives its answer for one sound: an occlusion map, and the nearest training clips."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip
from earmark.core.components.dependencies import list_missing_downloads
from earmark.core.dsp.copy_detection import is_waveform_copy
from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.model import Model
from earmark.core.inference.neighbors import NeighborIndex, build_neighbor_index
from earmark.core.inference.occlusion import OcclusionMap, compute_occlusion_map
from earmark.core.progress import NULL_CALLBACK, CancelOnlyCallback, ProgressCallback
from earmark.core.training.run import Run
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.runs import load_run, load_run_model
from earmark.services.fold_fitting import load_fold_model

MAX_EXPLAINED_DURATION_S = 30
NEIGHBOR_COUNT = 5
_MAX_REFIT_S = 20
_CHECKED_CLIP_COUNT = 50
_MAX_PROBABILITY_DIFFERENCE = 0.02
_INDEX_BATCH_DURATION_S = 2000
_MAX_CACHED_MODEL_COUNT = 3


class Exposure(Enum):
    """What the answering model has seen of the explained sound."""

    NONE = auto()
    CALIBRATION = auto()  # The clip set its confidence, and was not fitted.
    COPY = auto()  # It was fitted to a duplicate, or to a clip that overlaps this one.
    TRAINING = auto()


class Neighbor(NamedTuple):
    """A training clip, its label at the time of training, and its cosine similarity in [-1, 1]."""

    clip: Clip
    label: str
    similarity: float


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """One model's answer for one sound, with its evidence.

    Attributes:
        clip: None for a sound from outside the corpus.
        waveform: The explained audio: at most the first `MAX_EXPLAINED_DURATION_S` seconds.
        fold_id: The fold whose model answered; None for the run's saved model.
        test_row: The row of `run.test` for the clip, preferring an error; None if it was not tested.
        neighbors: Most similar first. They never include the clip or its copies.
        copy_count: The number of training clips that were left out of `neighbors` as copies.
    """

    run: Run
    clip: Clip | None
    waveform: Waveform
    is_truncated: bool
    fold_id: int | None
    test_row: int | None
    exposure: Exposure
    occlusion: OcclusionMap
    neighbors: list[Neighbor]
    copy_count: int


@dataclass(frozen=True, kw_only=True)
class _IndexedModel:
    """A model with those of its training clips that are still in the corpus, in the order of `index`."""

    model: Model
    fold_id: int | None
    clips: list[Clip]
    index: NeighborIndex | None


def _iterate_feature_batches(
    corpus: CorpusStore, model: Model, clips: Sequence[Clip], callback: ProgressCallback
) -> Iterator[list[np.ndarray]]:
    batch_size = 1 + int(_INDEX_BATCH_DURATION_S / max(np.mean([clip.duration for clip in clips]), 1))
    for batch_index, batch in enumerate(batched(clips, batch_size, strict=False)):
        callback.report_progress("Reading the training clips", batch_index * batch_size, len(clips))
        yield FeatureCache(corpus, CancelOnlyCallback(callback)).get_features(model.recipe, batch)


def _reproduces_fold(corpus: CorpusStore, run: Run, fold_id: int, model: Model) -> bool:
    """Return whether `model` gives the stored probabilities for a sample of the fold's test clips."""
    clips_by_id = corpus.get_clips_by_id()
    stored = run.test.select_fold(fold_id)
    rows = [row for row, clip_id in enumerate(stored.clip_ids) if clip_id in clips_by_id][
        :_CHECKED_CLIP_COUNT
    ]
    clips = [clips_by_id[clip_id] for clip_id in stored.clip_ids[rows]]
    probabilities, _ = model.predict_from_features(FeatureCache(corpus).get_features(model.recipe, clips))
    stored_probabilities = stored.probabilities[rows][:, [run.labels.index(label) for label in model.labels]]
    return bool(np.abs(probabilities - stored_probabilities).max() <= _MAX_PROBABILITY_DIFFERENCE)


def _try_refit(
    corpus: CorpusStore, run: Run, fold_id: int, weights_directory: Path | None, callback: ProgressCallback
) -> Model | None:
    fit_count = len(np.unique(run.test.fold_ids)) + 1
    if run.recipe.classifier.is_slow or run.timings["learning"] / fit_count > _MAX_REFIT_S:
        return None
    callback.report_progress("Rebuilding the model that was tested on this clip")
    try:
        model = load_fold_model(corpus, run, fold_id, callback, weights_directory)
    except CancelledError:
        raise
    except EarmarkError:  # Such as a plug-in that only this fold selected, and that is no longer installed.
        return None
    return model if _reproduces_fold(corpus, run, fold_id, model) else None


def _build_indexed_model(
    corpus: CorpusStore,
    run: Run,
    fold_id: int | None,
    weights_directory: Path | None,
    callback: ProgressCallback,
) -> _IndexedModel:
    """Return the model of `fold_id` if it can be reproduced, and otherwise the saved model."""
    model = load_run_model(corpus, run).with_weights_directory(weights_directory)
    if list_missing_downloads(model.recipe.iterate_components()):
        raise EarmarkError(f"Run {run.id} needs pretrained weights. Download them on the Use page first.")
    training_ids = run.clip_arrays["id"][run.clip_arrays["learnt"]]
    if model.recipe.classifier.is_slow:  # It does not fit the training clips that it holds out.
        training_ids = np.setdiff1d(training_ids, run.final_held_out.clip_ids)
    if fold_id is not None and (fold_model := _try_refit(corpus, run, fold_id, weights_directory, callback)):
        model = fold_model
        training_ids = np.setdiff1d(run.test.clip_ids, run.test.select_fold(fold_id).clip_ids)
    else:
        fold_id = None
    clips_by_id = corpus.get_clips_by_id()
    clips = [clips_by_id[clip_id] for clip_id in training_ids.tolist() if clip_id in clips_by_id]
    index = None
    if clips:
        index = build_neighbor_index(_iterate_feature_batches(corpus, model, clips, callback), len(clips))
    return _IndexedModel(model=model, fold_id=fold_id, clips=clips, index=index)


@cache_per_revision
def _get_model_cache(corpus: CorpusStore) -> dict[tuple[int, int | None, Path | None], _IndexedModel]:
    """Return a mutable cache, which any write to the corpus discards, an erasure included."""
    return {}


def _get_indexed_model(
    corpus: CorpusStore,
    run: Run,
    fold_id: int | None,
    weights_directory: Path | None,
    callback: ProgressCallback,
) -> _IndexedModel:
    cache = _get_model_cache(corpus)
    key = (run.id, fold_id, weights_directory)
    indexed_model = cache.pop(key, None) or _build_indexed_model(
        corpus, run, fold_id, weights_directory, callback
    )
    cache[key] = indexed_model
    for old_key in list(cache)[:-_MAX_CACHED_MODEL_COUNT]:
        cache.pop(old_key, None)
    return indexed_model


def _find_neighbors(
    run: Run, indexed_model: _IndexedModel, waveform: Waveform, is_excluded: Callable[[Clip], bool]
) -> list[Neighbor]:
    if indexed_model.index is None:
        return []
    (features,) = extract_features(indexed_model.model.recipe, [waveform])
    similarities = indexed_model.index.compute_similarities(features)
    target_by_id = dict(zip(run.clip_arrays["id"].tolist(), run.clip_arrays["truth"].tolist(), strict=True))
    neighbors: list[Neighbor] = []
    for row in np.argsort(-similarities, kind="stable"):
        clip = indexed_model.clips[row]
        if not is_excluded(clip):
            neighbors.append(Neighbor(clip, run.labels[target_by_id[clip.id]], float(similarities[row])))
        if len(neighbors) == NEIGHBOR_COUNT:
            break
    return neighbors


def _is_clip_copy(clip: Clip, other: Clip) -> bool:
    is_overlapping = other.start < clip.end and clip.start < other.end
    return other.duplicate_group_id == clip.duplicate_group_id or (
        is_overlapping and other.recording_sha256 == clip.recording_sha256
    )


def _select_test_row(run: Run, clip_id: int) -> int | None:
    rows = np.flatnonzero(run.test.clip_ids == clip_id)
    return int(rows[run.test.is_correct[rows].argmin()]) if len(rows) else None


def explain_clip(
    corpus: CorpusStore,
    run_id: int,
    clip: Clip,
    *,
    weights_directory: Path | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Explanation:
    """Explain the answer of run `run_id` for `clip`.

    The saved model of a cross-validation has seen every clip, so the model of the fold that tested `clip`
    answers instead, if it can be fitted again quickly and reproduces the run's predictions.
    """
    run = load_run(corpus, run_id)
    test_row = _select_test_row(run, clip.id)
    fold_id = int(run.test.fold_ids[test_row]) if run.uses_folds and test_row is not None else None
    indexed_model = _get_indexed_model(corpus, run, fold_id, weights_directory, callback)
    waveform = corpus.load_waveform(clip, MAX_EXPLAINED_DURATION_S)
    excluded_ids = {other.id for other in indexed_model.clips if _is_clip_copy(clip, other)}
    exposure = Exposure.NONE
    if excluded_ids:
        exposure = Exposure.TRAINING if clip.id in excluded_ids else Exposure.COPY
    elif indexed_model.fold_id is None and clip.id in run.final_held_out.clip_ids:
        exposure = Exposure.CALIBRATION
    return Explanation(
        run=run,
        clip=clip,
        waveform=waveform,
        is_truncated=clip.duration > MAX_EXPLAINED_DURATION_S,
        fold_id=indexed_model.fold_id,
        test_row=test_row,
        exposure=exposure,
        occlusion=compute_occlusion_map(indexed_model.model, waveform, callback),
        neighbors=_find_neighbors(run, indexed_model, waveform, lambda other: other.id in excluded_ids),
        copy_count=len(excluded_ids - {clip.id}),
    )


def explain_waveform(
    corpus: CorpusStore,
    run_id: int,
    waveform: Waveform,
    *,
    weights_directory: Path | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Explanation:
    """Explain the saved model's answer for a sound from outside the corpus.

    Copies are recognized among the nearest training clips only.
    """
    if not len(waveform.samples):
        raise EarmarkError("waveform must have at least one sample; got 0.")
    run = load_run(corpus, run_id)
    indexed_model = _get_indexed_model(corpus, run, None, weights_directory, callback)
    excerpt = waveform.slice_interval(0, MAX_EXPLAINED_DURATION_S)
    copies: list[Clip] = []

    def record_if_copy(clip: Clip) -> bool:
        with suppress(EarmarkError):  # The clip's player reports damaged audio.
            if is_waveform_copy(excerpt, corpus.load_waveform(clip, MAX_EXPLAINED_DURATION_S)):
                copies.append(clip)
        return clip in copies

    neighbors = _find_neighbors(run, indexed_model, excerpt, record_if_copy)
    return Explanation(
        run=run,
        clip=None,
        waveform=excerpt,
        is_truncated=waveform.duration_s > MAX_EXPLAINED_DURATION_S,
        fold_id=None,
        test_row=None,
        exposure=Exposure.COPY if copies else Exposure.NONE,
        occlusion=compute_occlusion_map(indexed_model.model, excerpt, callback),
        neighbors=neighbors,
        copy_count=len(copies),
    )
