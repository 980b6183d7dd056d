"""Mel and HFCC filter banks, and the mel band powers of a batch of clips.

The filters are defined here, and not by a library, because they define the features of stored models.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from earmark.core.batching import batch_by_size
from earmark.core.dsp.spectrum import compute_fft_power, find_fast_fft_length, get_window, split_frames
from earmark.core.tracing.dispatch import Array, get_namespace, primitive
from earmark.core.tracing.primitives import pad_axis

_BLOCK_SAMPLE_COUNT = 50_000  # A block of frames and its spectrum fit in the L2 cache.
_GROUP_BAND_COUNT = 16


@dataclass(frozen=True)
class BandPowers:
    """The band powers of a batch of clips, concatenated along time.

    Attributes:
        power: The power of each frame in each band, (n_frames, n_bands).
        frame_counts: The number of frames of each clip, (n_clips,).
        centers_hz: The center frequency of each band, (n_bands,).
        hop_s: The time between frames.
        retained_range: The start and end of the interval to use, as fractions of a clip: (2,) for all clips, or
            (n_clips, 2).
    """

    power: Array
    frame_counts: Array
    centers_hz: np.ndarray
    hop_s: float = 0.01
    retained_range: tuple[float, float] | np.ndarray = (0.0, 1.0)

    @cached_property
    def frame_power(self) -> Array:
        """Return the sum over the bands, (n_frames,)."""
        return self.power @ np.ones(len(self.centers_hz), np.float32)

    @cached_property
    def start_frames(self) -> Array:
        """Return the index of each clip's first frame, (n_clips,)."""
        return get_namespace(self.power).cumulative_sum(self.frame_counts) - self.frame_counts

    @cached_property
    def clip_frame_indices(self) -> Array:
        """Return the index of each frame within its clip, (n_frames,)."""
        frame_indices = get_namespace(self.power).arange(self.power.shape[0])
        return frame_indices - self.repeat_per_frame(self.start_frames)

    @cached_property
    def padded_frame_indices(self) -> Array:
        """Return the frames of each clip, (n_clips, longest count), padded by repeating its last one."""
        xp = get_namespace(self.power)
        padded_count = xp.maximum(self.frame_counts.max(), 2)  # Differences of frames are then never empty.
        offsets = xp.minimum(xp.arange(padded_count), self.frame_counts[:, None] - 1)
        return self.start_frames[:, None] + offsets

    def repeat_per_frame(self, clip_values: Array) -> Array:
        """Expand `clip_values` from (n_clips, ...) to (n_frames, ...)."""
        return _repeat_rows(clip_values, self.frame_counts)

    def compute_clip_maxima(self, frame_values: Array) -> Array:
        """Reduce `frame_values` (n_frames, ...) to the maximum of each clip, (n_clips, ...)."""
        return _compute_clip_maxima(self, frame_values)

    def with_power(self, power: Array) -> BandPowers:
        """Return a copy with another `power` of the same shape."""
        return replace(self, power=power)


def concatenate_band_powers(batches: Sequence[BandPowers]) -> BandPowers:
    """Return one batch with the clips of all `batches`, which have the same bands and hop."""
    xp = get_namespace(batches[0].power)
    ranges = [np.full((len(bands.frame_counts), 2), bands.retained_range) for bands in batches]
    return replace(
        batches[0],
        power=xp.concat([bands.power for bands in batches]),
        frame_counts=xp.concat([bands.frame_counts for bands in batches]),
        retained_range=np.concatenate(ranges),
    )


@primitive
def _repeat_rows(rows: Array, counts: Array) -> Array:
    return rows.repeat(counts, axis=0)


@_repeat_rows.register_traced
def _trace_repetition(rows: Array, counts: Array) -> Array:
    xp = get_namespace(rows, counts)
    row_indices = xp.count_nonzero(xp.arange(counts.sum())[:, None] >= xp.cumulative_sum(counts), axis=1)
    return xp.take(rows, row_indices, axis=0)


@primitive
def _compute_clip_maxima(bands: BandPowers, frame_values: Array) -> Array:
    return np.maximum.reduceat(frame_values, bands.start_frames)


@_compute_clip_maxima.register_traced
def _trace_clip_maxima(bands: BandPowers, frame_values: Array) -> Array:
    return frame_values[bands.padded_frame_indices].max(axis=1)


def get_mel_range_hz(rate_hz: int) -> tuple[float, float]:
    """Return the lower and upper edge of a filter bank. The top 5% is excluded, since resamplers differ there."""
    return min(40.0, rate_hz / 200), 0.475 * rate_hz


def compute_mel_frequencies(low_hz: float, high_hz: float, count: int) -> np.ndarray:
    """Return `count` frequencies in Hz, evenly spaced in mels. Above 12 kHz, the corner rises with `high_hz`."""
    corner_hz = 700 * max(1.0, high_hz / 12_000) ** 1.5
    mels = np.linspace(np.log1p(low_hz / corner_hz), np.log1p(high_hz / corner_hz), count)
    return corner_hz * np.expm1(mels)


def build_triangular_filters(
    bins_hz: np.ndarray, low_edges_hz: np.ndarray, centers_hz: np.ndarray, high_edges_hz: np.ndarray
) -> np.ndarray:
    """Return triangular filters of height 1, (n_bins, n_filters)."""
    rising_slopes = (bins_hz[:, None] - low_edges_hz) / (centers_hz - low_edges_hz)
    falling_slopes = (high_edges_hz - bins_hz[:, None]) / (high_edges_hz - centers_hz)
    return np.maximum(np.minimum(rising_slopes, falling_slopes), 0).astype(np.float32)


@cache
def build_mel_filterbank(rate_hz: int, frame_length: int, band_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the filters, (frame_length // 2 + 1, band_count), and their center frequencies in Hz."""
    edges_hz = compute_mel_frequencies(*get_mel_range_hz(rate_hz), band_count + 2)
    centers_hz = edges_hz[1:-1]
    bins_hz = np.fft.rfftfreq(frame_length, 1 / rate_hz)
    return build_triangular_filters(bins_hz, edges_hz[:-2], centers_hz, edges_hz[2:]), centers_hz


def compute_mel_band_powers(
    clips: list[Array], rate_hz: int, *, band_count: int, frame_s: float, hop_s: float
) -> BandPowers:
    """Return the mel band powers of `clips`, each (n_samples,), in frames centered on multiples of `hop_s`."""
    xp = get_namespace(*clips)
    frame_length = find_fast_fft_length(max(16, round(frame_s * rate_hz)))
    hop_length = max(1, round(hop_s * rate_hz))
    margin = frame_length // 2
    clip_frames = [
        split_frames(pad_axis(samples, margin, margin), frame_length, hop_length) for samples in clips
    ]
    filter_groups = _build_mel_filter_groups(rate_hz, frame_length, band_count)
    blocks = []
    for frames in _iterate_frame_blocks(*clip_frames):
        frames *= get_window("hann", frame_length)
        power = compute_fft_power(frames)
        blocks.append(xp.concat([power[:, bins] @ filters for bins, filters in filter_groups], axis=1))
    _, centers_hz = build_mel_filterbank(rate_hz, frame_length, band_count)
    return BandPowers(xp.concat(blocks), _count_frames(*clip_frames), centers_hz, hop_s)


@cache
def _build_mel_filter_groups(
    rate_hz: int, frame_length: int, band_count: int
) -> tuple[tuple[slice, np.ndarray], ...]:
    """Return groups of adjacent filters, each with the bins that it covers. This omits most of the zeros."""
    filterbank, _ = build_mel_filterbank(rate_hz, frame_length, band_count)
    groups = []
    for filters in np.split(filterbank, range(_GROUP_BAND_COUNT, band_count, _GROUP_BAND_COUNT), axis=1):
        is_covered = filters.any(axis=1)  # Without any covered bin, the slice selects them all.
        bins = slice(int(is_covered.argmax()), len(filters) - int(is_covered[::-1].argmax()))
        groups.append((bins, filters[bins].copy()))
    return tuple(groups)


@primitive
def _iterate_frame_blocks(*clip_frames: Array) -> Iterator[Array]:
    """Yield copies of consecutive frames in cache-sized blocks, which join short clips and split long ones."""
    block_size = 4 * max(1, _BLOCK_SAMPLE_COUNT // clip_frames[0].shape[1] // 4)  # The FFT takes 4 at a time.
    pieces = (
        frames[start : start + block_size]
        for frames in clip_frames
        for start in range(0, len(frames), block_size)
    )
    return map(np.concatenate, batch_by_size(pieces, len, block_size))


@_iterate_frame_blocks.register_traced
def _trace_frame_blocks(*clip_frames: Array) -> Iterator[Array]:
    return iter(clip_frames)


@primitive
def _count_frames(*clip_frames: Array) -> Array:
    return np.array([len(frames) for frames in clip_frames])


@_count_frames.register_traced
def _trace_frame_counts(*clip_frames: Array) -> Array:
    return get_namespace(*clip_frames).pack_integers([frames.shape[0] for frames in clip_frames])


def compute_erb_hz(frequencies_hz: np.ndarray) -> np.ndarray:
    """Return the equivalent rectangular bandwidth (ERB) of the auditory filter, after Moore and Glasberg."""
    return 6.23e-6 * frequencies_hz**2 + 0.09339 * frequencies_hz + 28.52


@cache
def build_hfcc_filterbank(rate_hz: int, frame_length: int, band_count: int, erb_factor: float) -> np.ndarray:
    """Return mel-spaced triangular filters with an area of `erb_factor` ERBs, (n_bins, band_count)."""
    centers_hz = compute_mel_frequencies(*get_mel_range_hz(rate_hz), band_count + 2)[1:-1]
    half_widths_hz = np.maximum(erb_factor * compute_erb_hz(centers_hz), rate_hz / frame_length)
    bins_hz = np.fft.rfftfreq(frame_length, 1 / rate_hz)
    return build_triangular_filters(
        bins_hz, centers_hz - half_widths_hz, centers_hz, centers_hz + half_widths_hz
    )
