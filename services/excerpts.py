"""Spectrogram tiles and playable excerpts of a recording of any length."""

from weakref import WeakKeyDictionary

import numpy as np

from earmark.core.audio.playback import change_speed, filter_band
from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.display_spectrogram import (
    SILENCE_LEVEL,
    NoiseProfile,
    Resolution,
    compute_levels,
    compute_sample_range,
    estimate_noise_profile,
    merge_columns,
)
from earmark.core.errors import EarmarkError
from earmark.data.cache.audio_access import AudioFile
from earmark.data.cache.blobs import BlobCache
from earmark.data.corpus import CorpusStore

TILE_COLUMN_COUNT = 256
ENVELOPE_BUCKET_COUNT = 1024
_MAX_PLAYBACK_S = 120
_MAX_PLAYBACK_SAMPLES = 1 << 23
_PLAYBACK_MARGIN_S = 0.1  # Of playback time; it absorbs the edge effects of the filter and the resampler.
_SPEED_LIMITS = (0.01, 1000)
_MAX_HOP_EXPONENT = 32
_MAX_DIRECT_HOP_LENGTH = 4096  # A tile with a longer hop is merged from two cached tiles.
_MAX_DIRECT_BUCKET_LENGTH = 1024
_MAX_TILE_CACHE_BYTES = 1 << 30
_PROFILE_EXCERPT_COUNT = 16
_PROFILE_EXCERPT_SAMPLES = 1 << 15
# Weak keys, so that a profile does not keep its file open.
_profiles: WeakKeyDictionary[AudioFile, dict[Resolution, NoiseProfile]] = WeakKeyDictionary()


def _read_padded_samples(audio: AudioFile, indices: range) -> np.ndarray:
    """Return the samples at `indices`, continued by the first or last one outside the file."""
    samples = audio.read_samples(indices.start, indices.stop)
    if not len(samples):
        return np.zeros(len(indices), np.float32)
    lead_count = max(-indices.start, 0)
    return np.pad(samples, (lead_count, len(indices) - lead_count - len(samples)), "edge")


def _validate_tile(hop_exponent: int, index: int) -> None:
    if not (0 <= hop_exponent <= _MAX_HOP_EXPONENT and index >= 0):
        raise EarmarkError(
            f"A tile requires 0 <= hop_exponent <= {_MAX_HOP_EXPONENT} and index >= 0; "
            f"got hop_exponent={hop_exponent}, index={index}."
        )


def load_tile(
    corpus: CorpusStore, audio: AudioFile, resolution: Resolution, hop_exponent: int, index: int
) -> np.ndarray:
    """Return the levels of tile `index`, (TILE_COLUMN_COUNT, n_rows), at a hop of `2 ** hop_exponent` samples."""
    _validate_tile(hop_exponent, index)
    hop_length = 1 << hop_exponent
    columns = range(index * TILE_COLUMN_COUNT, (index + 1) * TILE_COLUMN_COUNT)
    cache = BlobCache(corpus.cache_directory / "tiles", _MAX_TILE_CACHE_BYTES)
    name = f"{audio.key}-{resolution.window_length}-{resolution.bin_count}-{hop_exponent}-{index}"
    if (content := cache.load(name)) is not None:
        return np.frombuffer(content, np.int16).reshape(TILE_COLUMN_COUNT, -1)
    if not len(audio.read_samples(columns.start * hop_length, columns.start * hop_length + 1)):
        return np.full((TILE_COLUMN_COUNT, resolution.row_count), SILENCE_LEVEL, np.int16)
    if hop_length <= max(_MAX_DIRECT_HOP_LENGTH, resolution.window_length // 2):
        indices = compute_sample_range(resolution.window_length, hop_length, columns)
        levels = compute_levels(_read_padded_samples(audio, indices), resolution, hop_length)
    else:
        halves = [load_tile(corpus, audio, resolution, hop_exponent - 1, 2 * index + side) for side in (0, 1)]
        levels = merge_columns(np.concatenate(halves))
    if hop_length >= _MAX_DIRECT_HOP_LENGTH:  # A finer tile is computed about as fast as it is read.
        cache.save(name, levels.tobytes())
    return levels


def measure_noise_profile(audio: AudioFile, resolution: Resolution) -> NoiseProfile:
    """Return the profile of evenly spaced excerpts from the part of `audio` that can be read at once."""
    profiles = _profiles.setdefault(audio, {})
    if resolution in profiles:
        return profiles[resolution]
    length = max(_PROFILE_EXCERPT_SAMPLES, 4 * resolution.window_length)
    sample_count = audio.count_quick_samples()
    starts = range(0, max(sample_count - length // 2, 1), max(length, sample_count // _PROFILE_EXCERPT_COUNT))
    excerpts = [audio.read_samples(start, start + length) for start in starts]
    profiles[resolution] = estimate_noise_profile(excerpts, resolution)
    return profiles[resolution]


def load_envelope(corpus: CorpusStore, audio: AudioFile, hop_exponent: int, index: int) -> np.ndarray:
    """Return the minimum and maximum sample in each bucket of tile `index`, (n_buckets, 2).

    A tile has `ENVELOPE_BUCKET_COUNT` buckets of `2 ** hop_exponent` samples, or fewer at the end of the file.
    """
    _validate_tile(hop_exponent, index)
    bucket_length = 1 << hop_exponent
    cache = BlobCache(corpus.cache_directory / "tiles", _MAX_TILE_CACHE_BYTES)
    name = f"{audio.key}-envelope-{bucket_length}-{index}"
    if (content := cache.load(name)) is not None:
        return np.frombuffer(content, np.float32).reshape(-1, 2)
    start = index * ENVELOPE_BUCKET_COUNT * bucket_length
    if not len(audio.read_samples(start, start + 1)):
        return np.zeros((0, 2), np.float32)
    if bucket_length > _MAX_DIRECT_BUCKET_LENGTH:
        halves = [load_envelope(corpus, audio, hop_exponent - 1, 2 * index + side) for side in (0, 1)]
        minima, maxima = np.concatenate(halves).T
        starts = np.arange(0, len(minima), 2)
    else:
        minima = maxima = audio.read_samples(start, start + ENVELOPE_BUCKET_COUNT * bucket_length)
        starts = np.arange(0, len(minima), bucket_length)
    envelope = np.column_stack([np.minimum.reduceat(minima, starts), np.maximum.reduceat(maxima, starts)])
    if bucket_length > _MAX_DIRECT_BUCKET_LENGTH:
        cache.save(name, envelope.tobytes())
    return envelope


def load_playback(
    audio: AudioFile, interval: tuple[float, float], band: tuple[float, float] | None, speed: float
) -> Waveform:
    """Return an interval, in seconds, for listening. Adjacent intervals join without a click.

    It is truncated to `_MAX_PLAYBACK_S` of playback time.

    Args:
        band: The lowest and highest frequency to keep, in hertz, or None for all.
        speed: The factor by which frequencies rise and the duration falls.
    """
    start_s, end_s = interval
    if not (
        _SPEED_LIMITS[0] <= speed <= _SPEED_LIMITS[1] and start_s < end_s and (not band or band[0] < band[1])
    ):
        raise EarmarkError(
            f"Playback requires start < end, low < high and a speed in {_SPEED_LIMITS}; "
            f"got interval={interval}, band={band}, speed={speed}."
        )
    start_s = max(start_s, 0)
    end_s = min(end_s, start_s + _MAX_PLAYBACK_S * speed, start_s + _MAX_PLAYBACK_SAMPLES / audio.rate_hz)
    margin_s = min(_PLAYBACK_MARGIN_S * speed, _MAX_PLAYBACK_SAMPLES / 8 / audio.rate_hz)
    lead_s = min(margin_s, start_s)
    waveform = audio.read_interval(start_s - lead_s, end_s + margin_s)
    if waveform.duration_s <= lead_s:
        raise EarmarkError(f"start must lie within the recording; got {start_s:g} s.")
    if band:
        waveform = filter_band(waveform, *band)
    return change_speed(waveform, speed).slice_interval(lead_s / speed, (lead_s + end_s - start_s) / speed)
