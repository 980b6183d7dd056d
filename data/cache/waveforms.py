"""Waveforms of short recordings, saved on import so that feature extraction need not decode them again."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.data.cache.shards import ShardLocation, load_shard_arrays, read_shard_index, save_shard

MAX_CACHED_DURATION_S = 30
_DIRECTORY_NAME = "decoded"
_MAX_CACHE_BYTES = 1 << 30
_PCM16_SCALE = 32768
_PROBE_SAMPLE_COUNT = 64
_MAX_UNPROBED_SAMPLE_COUNT = 1 << 15


def _is_full(directory: Path) -> bool:
    with contextlib.suppress(OSError):
        return sum(shard.stat().st_size for shard in os.scandir(directory)) >= _MAX_CACHE_BYTES
    return False


def _convert_to_exact_pcm16(samples: np.ndarray) -> np.ndarray | None:
    """Return `samples` as int16, or None if the conversion is lossy."""
    scaled_samples = samples * _PCM16_SCALE
    with np.errstate(invalid="ignore"):  # Samples beyond full scale overflow, and fail the comparison.
        integer_samples = scaled_samples.astype(np.int16)
    return None if (integer_samples != scaled_samples).any() else integer_samples


def _compress_samples(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as int16 if that is lossless, or else unchanged."""
    if len(samples) > _MAX_UNPROBED_SAMPLE_COUNT:
        # Audio from a lossy codec fails on a few samples, which saves converting all of them.
        probe = samples[:: 1 + len(samples) // _PROBE_SAMPLE_COUNT]
        if _convert_to_exact_pcm16(probe) is None:
            return samples
    integer_samples = _convert_to_exact_pcm16(samples)
    return samples if integer_samples is None else integer_samples


def save_waveforms(cache_directory: Path, waveforms: Mapping[str, Waveform]) -> None:
    """Cache `waveforms`, which are keyed by `Clip.waveform_key`, unless the cache is full."""
    directory = cache_directory / _DIRECTORY_NAME
    if _is_full(directory):
        return
    arrays = {
        f"{waveform_key} {waveform.rate_hz}": _compress_samples(waveform.samples)
        for waveform_key, waveform in waveforms.items()
    }
    save_shard(directory, arrays)


def read_waveform_index(cache_directory: Path) -> dict[str, ShardLocation]:
    """Return the location of each cached waveform, by `Clip.waveform_key`."""
    location_by_key = read_shard_index(cache_directory / _DIRECTORY_NAME)
    return {key.split()[0]: location for key, location in location_by_key.items()}


def load_waveforms(locations: Iterable[ShardLocation]) -> dict[str, Waveform]:
    """Return the intact waveforms at `locations`, by `Clip.waveform_key`."""
    waveforms = {}
    for key, samples in load_shard_arrays(locations).items():
        waveform_key, rate_hz = key.split()
        if samples.dtype == np.int16:
            samples = samples * np.float32(1 / _PCM16_SCALE)
        waveforms[waveform_key] = Waveform(samples, int(rate_hz))
    return waveforms
