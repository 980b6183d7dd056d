"""Statistics over time of log-mel spectrograms, and their resampling to one duration.

A batch is `levels` (n_clips, n_frames, n_bands), padded by repeating each clip's last frame. Its `weights`
(n_clips, n_frames) are 0 on the padding, are near 0 in silence, and sum to 1 for each clip. The sizes in this
module define the features of stored models.
"""

from functools import cache

import numpy as np

from earmark.core.dsp.order_statistics import compute_decile_ranks, select_order_statistics
from earmark.core.dsp.spectrum import build_dct_basis, build_pooling_matrix, compute_fft_power
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.primitives import pad_axis

_NORMALIZED_FRAME_COUNT = 24
_CEPSTRAL_ORDER_COUNT = 20
_BROAD_BAND_COUNT = 8
_LEVEL_DECILES = (1, 3, 5, 7, 9)
_CORRELATED_ORDER_COUNT = 8
_DELTA_STEP = 2


def normalize_duration(
    levels: Array, weights: Array, retained_range: tuple[float, float] | np.ndarray
) -> Array:
    """Resample each clip to (24, n_bands). Time advances with `weights`, so pauses occupy no frames.

    Args:
        retained_range: The start and end of the interval to resample, as fractions of the total weight: (2,) for
            all clips, or (n_clips, 2).
    """
    xp = get_namespace(levels)
    starts, stops = np.reshape(retained_range, (-1, 2)).T[..., None, None]
    step = (stops - starts) / _NORMALIZED_FRAME_COUNT
    edges = (starts + step * np.arange(_NORMALIZED_FRAME_COUNT + 1)[:, None]).astype(np.float32)
    cumulative_weights = xp.cumulative_sum(weights, axis=1)[:, None]
    overlap = xp.minimum(cumulative_weights, edges[:, 1:])
    overlap -= xp.maximum(cumulative_weights - weights[:, None], edges[:, :-1])
    images = xp.clip(overlap, 0, 1, out=overlap) @ levels
    images /= step.astype(np.float32)
    return images


def compute_band_statistics(
    levels: Array, weights: Array, frame_counts: Array, *, modulation_fft_length: int, has_correlations: bool
) -> list[Array]:
    """Return blocks (n_clips, ...) of statistics over time.

    They are the mean, deviation and RMS delta of each band and cepstral coefficient, the maximum of each band,
    and the modulation spectrum and level quantiles of 8 broad bands.

    Args:
        frame_counts: The length of each clip without its padding, (n_clips,).
        modulation_fft_length: The number of frames in the modulation spectrum. Later frames are ignored.
        has_correlations: Whether to append the correlations between 8 cepstra and their deltas.
    """
    xp = get_namespace(levels)
    frame_weights = weights[:, None]
    delta_weights = frame_weights[..., 1:]
    validity = xp.sign(frame_weights)
    uniform_weights = validity / validity.sum(axis=2, keepdims=True)

    weighted_mean = frame_weights @ levels
    centered = levels - weighted_mean
    basis = _build_projection_basis(levels.shape[2])
    projected_mean = weighted_mean[:, 0] @ basis.T
    projections = basis @ centered.mT
    cepstra = projections[:, :_CEPSTRAL_ORDER_COUNT]
    broad_levels = projections[:, _CEPSTRAL_ORDER_COUNT:]

    uniform_offset = uniform_weights @ centered
    variance = uniform_weights @ xp.square(centered, out=centered) - xp.square(uniform_offset)
    deltas = levels[:, 1:] - levels[:, :-1]
    cepstral_deltas = cepstra[..., 1:] - cepstra[..., :-1]
    modulation = (broad_levels - broad_levels @ uniform_weights.mT) * validity
    quantiles = select_order_statistics(
        broad_levels, frame_counts, compute_decile_ranks(frame_counts, _LEVEL_DECILES)
    )

    features = [
        weighted_mean,
        xp.sqrt(xp.maximum(variance, 0)),
        xp.sqrt(delta_weights @ xp.square(deltas, out=deltas)),
        levels.max(axis=1),  # Padding repeats the last frame, so it can't change the maximum.
        projected_mean[:, :_CEPSTRAL_ORDER_COUNT],
        xp.log(xp.sqrt(xp.square(cepstra) @ frame_weights.mT) + 0.02),
        xp.log(xp.sqrt(xp.square(cepstral_deltas, out=cepstral_deltas) @ delta_weights.mT) + 0.02),
        _compute_modulation_levels(modulation, frame_counts, modulation_fft_length),
        quantiles + projected_mean[:, _CEPSTRAL_ORDER_COUNT:, None],
    ]
    if has_correlations:
        features.append(_compute_cepstral_correlations(cepstra[:, :_CORRELATED_ORDER_COUNT], weights))
    return features


def _compute_cepstral_correlations(cepstra: Array, weights: Array) -> Array:
    """Return the correlation over time of each pair among `cepstra` and their deltas, (n_clips, n_pairs).

    Args:
        cepstra: (n_clips, n_orders, n_frames), with a weighted mean of 0.
    """
    xp = get_namespace(cepstra)
    clip_count, order_count, frame_count = cepstra.shape
    series_count = 2 * order_count
    padded = xp.concat(
        [cepstra[..., :1]] * _DELTA_STEP + [cepstra] + [cepstra[..., -1:]] * _DELTA_STEP, axis=2
    )
    series = xp.concat([cepstra, padded[..., 2 * _DELTA_STEP :] - padded[..., :frame_count]], axis=1)
    moments = ((series * weights[:, None]) @ series.mT).reshape(clip_count, series_count**2)
    deviations = xp.sqrt(moments[:, :: series_count + 1]) + 0.05
    rows, columns = _list_pairs(series_count)
    scales = deviations.take(rows, axis=1) * deviations.take(columns, axis=1)
    return moments.take(rows * series_count + columns, axis=1) / scales


@cache
def _list_pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, 1)


@cache
def _build_projection_basis(band_count: int) -> np.ndarray:
    """Return the rows that give the cepstra, followed by those that give the broad bands."""
    dct_basis = build_dct_basis(band_count, _CEPSTRAL_ORDER_COUNT)
    return np.concatenate([dct_basis, build_pooling_matrix(band_count, _BROAD_BAND_COUNT)])


def _compute_modulation_levels(series: Array, frame_counts: Array, fft_length: int) -> Array:
    """Return the log power in modulation bands of `series` (n_clips, n_series, n_frames), which is 0 on padding."""
    xp = get_namespace(series)
    clip_count, series_count, _ = series.shape
    rows = series.reshape(clip_count * series_count, -1)[:, :fft_length]
    rows = pad_axis(rows, 0, fft_length - rows.shape[1], axis=1).reshape(-1, fft_length)
    power = compute_fft_power(rows) @ _build_modulation_filterbank(fft_length)
    analyzed_counts = xp.minimum(frame_counts, fft_length).astype(np.float32)
    return xp.log(power.reshape(clip_count, series_count * power.shape[1]) / analyzed_counts[:, None] + 1e-3)


@cache
def _build_modulation_filterbank(fft_length: int) -> np.ndarray:
    """Return the weights (n_bins, n_bands) that average FFT bins in logarithmically spaced bands."""
    edge_count = 16 if fft_length > 256 else 12
    edges = np.array(sorted({int(edge) for edge in np.geomspace(2, fft_length // 2, edge_count)}))
    bins = np.arange(fft_length // 2 + 1)[:, None]
    is_in_band = (bins >= edges[:-1]) & (bins < edges[1:])
    return (is_in_band / np.diff(edges)).astype(np.float32)
