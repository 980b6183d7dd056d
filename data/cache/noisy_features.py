"""Features of clips with noise mixed in, cached by the content of both."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.core.batching import batch_by_size
from earmark.core.clip import Clip, group_by_recording
from earmark.core.dsp.noise_mixing import MIXER_VERSION, NoiseSource, add_noise, create_keyed_rng
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.recipe import Recipe
from earmark.core.parallel import parallel_map
from earmark.core.progress import ProgressCallback
from earmark.data.cache.shards import load_shard_arrays, read_shard_index, save_shard
from earmark.data.corpus import CorpusStore

_BATCH_COUNT = 64
_BATCH_SAMPLE_COUNT = 2_500_000
_PROGRESS_MESSAGE = "Listening to the clips in noise"


class Mixture(NamedTuple):
    """A clip, and the SNR at which it gets noise."""

    clip: Clip
    snr_db: float

    @property
    def key(self) -> str:
        """Identifies the mixture for one noise source and seed."""
        return f"{self.clip.content_key}:{float(self.snr_db)!r}"


def iterate_clip_waveforms(corpus: CorpusStore, clips: Sequence[Clip]) -> Iterator[tuple[Clip, Waveform]]:
    """Yield each clip with its audio, ordered so that each recording is decoded once."""
    for recording_clips in group_by_recording(clips).values():
        yield from zip(recording_clips, corpus.iterate_waveforms(recording_clips), strict=True)


def _iterate_mixed_waveforms(
    corpus: CorpusStore, mixtures: Sequence[Mixture], source: NoiseSource, seed: int
) -> Iterator[tuple[str, Waveform]]:
    mixtures_by_clip: dict[Clip, list[Mixture]] = {}
    for mixture in mixtures:
        mixtures_by_clip.setdefault(mixture.clip, []).append(mixture)
    for clip, waveform in iterate_clip_waveforms(corpus, list(mixtures_by_clip)):
        for mixture in mixtures_by_clip[clip]:
            noise = source.draw_matched_noise(waveform, create_keyed_rng(seed, mixture.key))
            yield mixture.key, add_noise(waveform, noise, mixture.snr_db)


def _extract_batch(recipe: Recipe, batch: Sequence[tuple[str, Waveform]]) -> dict[str, np.ndarray]:
    keys, waveforms = zip(*batch, strict=True)
    return dict(zip(keys, extract_features(recipe, waveforms), strict=True))


def get_noisy_features(
    corpus: CorpusStore,
    recipe: Recipe,
    mixtures: Sequence[Mixture],
    *,
    source: NoiseSource,
    seed: int,
    callback: ProgressCallback,
) -> list[np.ndarray]:
    """Return an array (n_rows, ...) for each mixture. `recipe` must have no automatic settings."""
    cache_key = f"{recipe.compute_feature_key()} {source.content_hash} {seed} {MIXER_VERSION}"
    directory = corpus.cache_directory / hashlib.sha256(cache_key.encode()).hexdigest()[:24]
    locations = read_shard_index(directory)
    mixture_by_key = {mixture.key: mixture for mixture in mixtures}
    features = load_shard_arrays(locations[key] for key in mixture_by_key if key in locations)
    if uncached := [mixture for key, mixture in mixture_by_key.items() if key not in features]:
        waveforms = _iterate_mixed_waveforms(corpus, uncached, source, seed)
        batches = batch_by_size(
            waveforms, lambda item: len(item[1].samples), _BATCH_SAMPLE_COUNT, _BATCH_COUNT
        )
        tasks = ((recipe, batch) for batch in batches)
        estimated_cpu_s = sum(0.001 + mixture.clip.duration / 500 for mixture in uncached)
        for batch_features in parallel_map(_extract_batch, tasks, estimated_cpu_s=estimated_cpu_s):
            save_shard(directory, batch_features)
            features |= batch_features
            callback.report_progress(_PROGRESS_MESSAGE, len(features), len(mixture_by_key))
    return [features[mixture.key] for mixture in mixtures]
