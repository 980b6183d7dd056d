"""Responses of random filters to contrast-normalized patches of a log-mel spectrogram.

Each patch is reduced to a few 2-D DCT coefficients, which are divided by their norm, so a faint pattern counts
nearly as much as a loud one. The sizes in this module define the features of stored models.
"""

import numpy as np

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
from earmark.core.tracing.dispatch import Array, get_namespace, primitive

_SHAPE_BANKS = (FilterBank(4, 5, 2, 2), FilterBank(6, 10, 2, 3), FilterBank(10, 16, 3, 4))
_TEXTURE_BANKS = (
    FilterBank(4, 6, 2, 4),
    FilterBank(6, 12, 2, 4),
    FilterBank(16, 8, 4, 4),
    FilterBank(40, 12, 10, 4),
)
# Added to a patch's RMS contrast, in bels, so that the fluctuation of steady noise is not amplified.
_SHAPE_CONTRAST_FLOOR = 0.3
_TEXTURE_CONTRAST_FLOOR = 0.1
_SHAPE_CELL_COUNT = 3  # Along time and along frequency.
_TEXTURE_BAND_CELL_COUNT = 4
_SHAPE_BLOCK_CLIP_COUNT = 40  # Bounds the size of the responses, which then stay in the CPU cache.


def compute_shape_responses(images: Array, filter_count: int, seed: int) -> list[Array]:
    """Return blocks (n_clips, ...) of responses, pooled in 3 time × 3 frequency cells.

    Args:
        images: The output of `normalize_duration`, (n_clips, n_frames, n_bands).
        filter_count: The number of filters in each bank.
    """
    xp = get_namespace(images)
    features = []
    for bank_index, bank in enumerate(_SHAPE_BANKS):
        filters = draw_image_filters(seed, bank_index, filter_count)
        blocks = [
            _compute_shape_cells(images[start : start + _SHAPE_BLOCK_CLIP_COUNT], bank, filters)
            for start in range(0, len(images), _SHAPE_BLOCK_CLIP_COUNT)
        ]
        features.append(xp.sqrt(xp.concat(blocks)))
    return features


def compute_texture_responses(levels: Array, weights: Array, filter_count: int, seed: int) -> list[Array]:
    """Return blocks (n_clips, ...) of responses, pooled over all time and in 4 frequency cells.

    Args:
        levels: (n_clips, n_frames, n_bands), padded by repeating each clip's last frame.
        weights: (n_clips, n_frames), which are 0 on the padding.
        filter_count: The number of filters in each bank.
    """
    xp = get_namespace(levels)
    features = []
    for bank_index, bank in enumerate(_TEXTURE_BANKS, start=len(_SHAPE_BANKS)):
        patches, patch_weights = compute_centered_patches(levels, weights, bank)
        patches *= xp.sign(patch_weights.T) / _compute_contrasts(patches, bank, _TEXTURE_CONTRAST_FLOOR)
        responses = apply_filters(patches, draw_filters(seed, bank_index, filter_count))
        maxima = xp.maximum(responses.max(axis=1), 0)[None]
        magnitudes = pool_weighted_time(xp.abs(responses, out=responses), patch_weights)
        features.append(xp.sqrt(pool_band_cells(xp.concat([maxima, magnitudes]), _TEXTURE_BAND_CELL_COUNT)))
    return features


def _compute_shape_cells(images: Array, bank: FilterBank, filters: np.ndarray) -> Array:
    """Return (n_clips, 4, n_filters, 3): the maximum over time, then the mean magnitude in each time cell."""
    xp = get_namespace(images)
    patches = compute_image_patches(images, bank)
    patches *= 1 / _compute_contrasts(patches, bank, _SHAPE_CONTRAST_FLOOR)
    responses = apply_filters(patches, filters)
    maxima = xp.maximum(responses.max(axis=0, keepdims=True), 0)
    magnitudes = pool_time_cells(xp.abs(responses, out=responses), _SHAPE_CELL_COUNT)
    return pool_band_cells(xp.concat([maxima, magnitudes]), _SHAPE_CELL_COUNT)


def _compute_contrasts(patches: Array, bank: FilterBank, contrast_floor: float) -> Array:
    """Return the norm over axis 0 of `patches`, plus the norm of a patch with an RMS of `contrast_floor`."""
    norms = get_namespace(patches).sqrt(_sum_squares(patches))
    norms += contrast_floor * (bank.frame_count * bank.band_count) ** 0.5
    return norms


@primitive
def _sum_squares(patches: Array) -> Array:
    return np.einsum("k...,k...->...", patches, patches)  # Needs no array of the squares.


@_sum_squares.register_traced
def _trace_sum_of_squares(patches: Array) -> Array:
    return (patches * patches).sum(axis=0)
