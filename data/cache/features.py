"""Features of clips: extracted in parallel batches, and cached by content."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.core.audio.decoding import decode_intervals
from earmark.core.audio.waveform import Waveform
from earmark.core.batching import batch_by_size
from earmark.core.clip import Clip, group_by_recording
from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.pooling.base import Pooling
from earmark.core.components.registry import get_component_class
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.recipe import Recipe
from earmark.core.parallel import is_on_cluster, parallel_map
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.training.feature_provider import ExtractionStatistics
from earmark.data.cache.shards import ShardLocation, load_shard_arrays, read_shard_index, save_shard
from earmark.data.cache.waveforms import load_waveforms, read_waveform_index
from earmark.data.corpus import CorpusStore, translate_audio_errors, validate_clip_sizes
from earmark.data.splits import get_current_split

_BATCH_CLIP_COUNT = 64
_BATCH_SAMPLE_COUNT = 2_500_000
_POOLING_BATCH_DURATION_S = 3600
_SHARD_BYTES = 8 << 20
_MAX_TRANSFERRED_FILE_BYTES = 8 << 20
_PROGRESS_MESSAGE = "Listening to the clips"

# A worker loads a cached waveform or decodes a file's bytes. The clips of a longer recording are decoded
# beforehand, in one pass.
type _AudioSource = ShardLocation | bytes | Waveform


class _ExtractionInput(NamedTuple):
    clip: Clip
    source: _AudioSource


def _count_samples(item: _ExtractionInput) -> float:
    return item.clip.duration * item.clip.rate_hz


def _load_input_waveform(
    item: _ExtractionInput, cached_waveforms: Mapping[str, Waveform], audio_directory: Path
) -> Waveform:
    clip, source = item
    if isinstance(source, Waveform):
        return source
    if clip.waveform_key in cached_waveforms:
        return cached_waveforms[clip.waveform_key].slice_interval(clip.start, clip.end)
    # A cache entry that failed its checksum falls back to the stored file.
    file = source if isinstance(source, bytes) else audio_directory / clip.recording_sha256
    with translate_audio_errors(clip.name):
        return next(decode_intervals(file, [(clip.start, clip.end)], clip.decoding))


def _extract_batch(
    recipe: Recipe, batch: list[_ExtractionInput], audio_directory: Path
) -> dict[str, np.ndarray]:
    """Return the features of `batch` by content key. Runs in a worker."""
    cached_waveforms = load_waveforms(source for _, source in batch if isinstance(source, ShardLocation))
    waveforms = [_load_input_waveform(item, cached_waveforms, audio_directory) for item in batch]
    content_keys = [item.clip.content_key for item in batch]
    return dict(zip(content_keys, extract_features(recipe, waveforms), strict=True))


class FeatureCache:
    """A `FeatureProvider` that caches features on disk, and those of the latest recipe in memory."""

    def __init__(self, corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> None:
        self.corpus = corpus
        self.callback = callback
        self._extracted_count = 0
        self._elapsed_s = 0.0
        self._feature_key = ""
        self._features_by_content_key: dict[str, np.ndarray] = {}

    @property
    def statistics(self) -> ExtractionStatistics:
        """The cumulative number of clips extracted, and the time spent on extraction and loading."""
        return ExtractionStatistics(extracted_count=self._extracted_count, elapsed_s=self._elapsed_s)

    def get_features(self, recipe: Recipe, clips: Sequence[Clip]) -> list[np.ndarray]:
        """Return an array of shape (n_rows, ...) for each clip. `recipe` must have no automatic settings."""
        feature_key = recipe.compute_feature_key()
        if feature_key != self._feature_key:
            self._feature_key = feature_key
            self._features_by_content_key = {}
        start_time = time.perf_counter()
        content_keys = [clip.content_key for clip in clips]
        self._load_missing_features(recipe, dict(zip(content_keys, clips, strict=True)))
        self._elapsed_s += time.perf_counter() - start_time
        return [self._features_by_content_key[key] for key in content_keys]

    def prefetch_features(self, recipe: Recipe, clips: Sequence[Clip]) -> None:
        """Load or extract the features of `clips` in one parallel pass, for later calls of `get_features`."""
        self.get_features(recipe, clips)

    def _load_missing_features(self, recipe: Recipe, clip_by_content_key: Mapping[str, Clip]) -> None:
        features = self._features_by_content_key
        missing_keys = [key for key in clip_by_content_key if key not in features]
        if not missing_keys:
            return
        directory = self.corpus.cache_directory / self._feature_key
        locations = read_shard_index(directory)
        features.update(load_shard_arrays(locations[key] for key in missing_keys if key in locations))
        if uncached_clips := [clip_by_content_key[key] for key in missing_keys if key not in features]:
            self._extract_clips(recipe, uncached_clips, directory)

    def _select_sources(
        self, recording_clips: list[Clip], locations: Mapping[str, ShardLocation]
    ) -> Iterable[_AudioSource]:
        """Return the cheapest audio source for each clip of one recording."""
        first_clip = recording_clips[0]
        if all(clip.waveform_key in locations for clip in recording_clips):
            return [locations[clip.waveform_key] for clip in recording_clips]
        if len(recording_clips) == 1:
            path = self.corpus.audio_directory / first_clip.recording_sha256
            with translate_audio_errors(first_clip.name):
                if path.stat().st_size < _MAX_TRANSFERRED_FILE_BYTES:
                    return [path.read_bytes()]
        return self.corpus.iterate_waveforms(recording_clips)

    def _iterate_inputs(self, clips: list[Clip]) -> Iterator[_ExtractionInput]:
        # The workers of a cluster can't read this machine's cache.
        locations = {} if is_on_cluster() else read_waveform_index(self.corpus.cache_directory)
        for recording_clips in group_by_recording(clips).values():
            sources = self._select_sources(recording_clips, locations)
            yield from map(_ExtractionInput, recording_clips, sources, strict=True)

    def _extract_clips(self, recipe: Recipe, clips: list[Clip], directory: Path) -> None:
        validate_clip_sizes(clips)
        inputs = self._iterate_inputs(clips)
        batches = batch_by_size(inputs, _count_samples, _BATCH_SAMPLE_COUNT, _BATCH_CLIP_COUNT)
        tasks = ((recipe, batch, self.corpus.audio_directory) for batch in batches)
        estimated_cpu_s = sum(0.001 + clip.duration / 500 for clip in clips)
        unsaved_features: dict[str, np.ndarray] = {}
        unsaved_bytes = 0
        completed_count = 0
        self.callback.report_progress(_PROGRESS_MESSAGE, 0, len(clips))
        try:
            for batch_features in parallel_map(_extract_batch, tasks, estimated_cpu_s=estimated_cpu_s):
                self._features_by_content_key |= batch_features
                unsaved_features |= batch_features
                completed_count += len(batch_features)
                unsaved_bytes += sum(array.nbytes for array in batch_features.values())
                if unsaved_bytes > _SHARD_BYTES:
                    self._save_features(directory, unsaved_features)
                    unsaved_features = {}
                    unsaved_bytes = 0
                self.callback.report_progress(_PROGRESS_MESSAGE, completed_count, len(clips))
        finally:  # A cancelled extraction resumes from the cache.
            self._extracted_count += completed_count
            self._save_features(directory, unsaved_features)

    def _save_features(self, directory: Path, features: Mapping[str, np.ndarray]) -> None:
        if not self.corpus.is_read_only:
            save_shard(directory, features)


def _iterate_pooled_features(
    corpus: CorpusStore, recipe: Recipe, pooling: Pooling, clips: Sequence[Clip], callback: ProgressCallback
) -> Iterator[np.ndarray]:
    """Pool the sequences of a recipe that has no pooling, in batches, since they are much larger than vectors."""
    for batch in batch_by_size(clips, lambda clip: clip.duration, _POOLING_BATCH_DURATION_S):
        for sequences in FeatureCache(corpus, callback).get_features(recipe, batch):
            yield pooling.pool(sequences).astype(np.float32)


def compute_feature_matrix(
    corpus: CorpusStore, recipe: Recipe, clips: Sequence[Clip], callback: ProgressCallback = NULL_CALLBACK
) -> np.ndarray:
    """Return unscaled features of shape (n_clips, n_features), averaged over variants.

    Sequences are pooled, and images are flattened.
    """
    if not clips:
        return np.zeros((0, 0), np.float32)
    # Resolving automatic settings reads the weights, so they are downloaded first, with progress.
    ensure_dependencies(recipe.iterate_components(), callback)
    split = get_current_split(corpus)
    # Users fit their own models to these features, so a held-out test set must not affect automatic settings.
    training_clips = [clip for clip in clips if not split or split.uses_folds or not split.is_tested(clip)]
    training_clips = training_clips or list(clips)
    recipe = recipe.resolve_auto_settings(training_clips)
    if recipe.extractor.kind == "sequence" and recipe.pooling is None:  # The classifier takes sequences.
        pooling = get_component_class("pooling", "statistics")().resolve_auto_settings(training_clips)
        features = list(_iterate_pooled_features(corpus, recipe, pooling, clips, callback))
    else:
        features = FeatureCache(corpus, callback).get_features(recipe, clips)
    return np.stack([rows.mean(axis=0, dtype=np.float32).ravel() for rows in features])
