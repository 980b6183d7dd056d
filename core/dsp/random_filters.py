"""Rectified responses of random filters to a log-mel spectrogram: the features of `feature_version` 1.

The sizes in this module define the features of stored models.
"""

from earmark.core.dsp.patches import (
    FilterBank,
    apply_filters,
    compute_centered_patches,
    compute_image_patches,
    draw_filters,
    draw_image_filters,
    pool_band_cells,
    pool_time_cells,
    pool_weighted_time,
)
from earmark.core.tracing.dispatch import Array, get_namespace

_SHAPE_BANKS = (FilterBank(8, 12, 3, 3), FilterBank(12, 20, 4, 4), FilterBank(6, 8, 2, 3))
_TEXTURE_BANKS = (
    FilterBank(4, 6, 2, 4),
    FilterBank(8, 12, 2, 4),
    FilterBank(24, 8, 6, 4),
    FilterBank(64, 12, 16, 4),
)
_TIME_CELL_COUNT = 3
_BAND_CELL_COUNT = 4


def compute_shape_features(images: Array, filter_count: int, seed: int) -> list[Array]:
    """Return blocks (n_clips, ...) of filter responses, pooled in 3 time × 4 frequency cells.

    Args:
        images: The output of `normalize_duration`, (n_clips, 24, n_bands).
        filter_count: The number of filters in each bank.
    """
    features = []
    for bank_index, bank in enumerate(_SHAPE_BANKS):
        patches = compute_image_patches(images, bank)
        responses = apply_filters(patches, draw_image_filters(seed, bank_index, filter_count))
        means = pool_time_cells(responses, _TIME_CELL_COUNT)
        magnitudes = pool_time_cells(abs(responses), _TIME_CELL_COUNT)
        features += [_compute_cell_roots(values) for values in (magnitudes + means, magnitudes - means)]
    return features


def compute_texture_features(levels: Array, weights: Array, filter_count: int, seed: int) -> list[Array]:
    """Return blocks (n_clips, ...) of filter responses, pooled over all time and in 4 frequency cells.

    Args:
        levels: (n_clips, n_frames, n_bands), padded by repeating each clip's last frame.
        weights: (n_clips, n_frames), which are 0 on the padding.
        filter_count: The number of filters in each bank.
    """
    xp = get_namespace(levels)
    features = []
    for bank_index, bank in enumerate(_TEXTURE_BANKS, start=len(_SHAPE_BANKS)):
        patches, patch_weights = compute_centered_patches(levels, weights, bank)
        responses = apply_filters(patches, draw_filters(seed, bank_index, filter_count))
        means = pool_weighted_time(responses, patch_weights)
        magnitudes = pool_weighted_time(abs(responses), patch_weights)
        maxima = xp.where(patch_weights.T[..., None] > 0, responses, -xp.inf).max(axis=1)[None]
        features += [
            _compute_cell_roots(values) for values in (magnitudes + means, magnitudes - means, maxima)
        ]
    return features


def _compute_cell_roots(values: Array) -> Array:
    """Return the root of each frequency cell's mean, or 0 if that is negative.

    For mean(|x|) ± mean(x), this pools the ReLU of a filter and of its negation.
    """
    xp = get_namespace(values)
    return xp.sqrt(xp.maximum(pool_band_cells(values, _BAND_CELL_COUNT), 0)).swapaxes(1, 2)
