"""Random filters on the patches of a log-mel spectrogram, and the pooling of their responses.

Each filter is a linear combination of a few 2-D DCT basis functions, which makes it smooth and cheap. The axes are
ordered so that every step is a large matrix product or runs along contiguous memory. The sizes and seeds in this
module define the features of stored models.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from earmark.core.dsp.spectrum import build_dct_basis, build_pooling_matrix
from earmark.core.tracing.dispatch import Array, get_namespace, primitive

_TIME_ORDER_COUNT = 4
_BAND_ORDER_COUNT = 5
_BASIS_SIZE = _TIME_ORDER_COUNT * _BAND_ORDER_COUNT
_IMAGE_PADDING_FRAME_COUNT = 5


class FilterBank(NamedTuple):
    """The size and stride of a bank's filters, in frames and in mel bands."""

    frame_count: int
    band_count: int
    frame_stride: int
    band_stride: int


@cache
def draw_filters(seed: int, bank_index: int, filter_count: int) -> np.ndarray:
    """Return the DCT coefficients of unit-norm filters, (19, filter_count), for `compute_centered_patches`.

    The constant term is omitted, which makes every filter invariant to the level.
    """
    # The stream of RandomState is frozen, so a stored model gets the same filters under any later NumPy.
    coefficients = np.random.RandomState([seed, bank_index]).standard_normal((_BASIS_SIZE, filter_count))[1:]
    return (coefficients / np.linalg.norm(coefficients, axis=0)).astype(np.float32)


@cache
def draw_image_filters(seed: int, bank_index: int, filter_count: int) -> np.ndarray:
    """Return `draw_filters` for `compute_image_patches`, whose coefficients are sorted by band order first."""
    indices = np.arange(_BASIS_SIZE).reshape(_TIME_ORDER_COUNT, _BAND_ORDER_COUNT).T.ravel()
    return draw_filters(seed, bank_index, filter_count)[indices[1:] - 1]


def compute_image_patches(images: Array, bank: FilterBank) -> Array:
    """Return the patches (19, n_times, n_positions, n_clips) of `images` (n_clips, n_frames, n_bands)."""
    clip_count, frame_count, band_count = images.shape
    band_basis = _build_sliding_basis(band_count, bank.band_count, bank.band_stride, _BAND_ORDER_COUNT, 0)
    time_basis = _build_sliding_basis(
        frame_count, bank.frame_count, bank.frame_stride, _TIME_ORDER_COUNT, _IMAGE_PADDING_FRAME_COUNT
    )
    band_dct = band_basis @ images.reshape(-1, band_count).T
    patches = time_basis @ band_dct.reshape(_BAND_ORDER_COUNT, -1, frame_count).mT
    position_count = len(band_basis) // _BAND_ORDER_COUNT
    return patches.reshape(_BASIS_SIZE, len(time_basis) // _TIME_ORDER_COUNT, position_count, clip_count)[1:]


def compute_centered_patches(levels: Array, weights: Array, bank: FilterBank) -> tuple[Array, Array]:
    """Return the patches around every `frame_stride`-th frame, and the weight of each time.

    Args:
        levels: (n_clips, n_frames, n_bands), padded by repeating each clip's last frame.
        weights: (n_clips, n_frames), which are 0 on the padding.

    Returns:
        Patches (19, n_positions, n_times, n_clips), and weights (n_clips, n_times). These sum to 1 for each clip,
        and are 0 on the padding.
    """
    xp = get_namespace(levels)
    clip_count, frame_count, band_count = levels.shape
    frame_indices = xp.arange(frame_count + (bank.frame_count - 1)) - bank.frame_count // 2
    frames = levels.swapaxes(0, 1).take(xp.minimum(xp.maximum(frame_indices, 0), frame_count - 1), axis=0)
    time_basis = build_dct_basis(bank.frame_count, _TIME_ORDER_COUNT)
    time_dct = _project_windows(frames.reshape(1, -1, clip_count * band_count), time_basis, bank.frame_stride)
    bands = time_dct.reshape(_TIME_ORDER_COUNT, -1, band_count).mT
    patches = _project_windows(bands, build_dct_basis(bank.band_count, _BAND_ORDER_COUNT), bank.band_stride)
    patch_weights = weights[:, :: bank.frame_stride]
    patch_weights = patch_weights / patch_weights.sum(axis=1, keepdims=True)
    return patches.reshape(_BASIS_SIZE, patches.shape[2], -1, clip_count)[1:], patch_weights


def apply_filters(patches: Array, filters: np.ndarray) -> Array:
    """Map `patches` (19, ...) to responses (..., n_filters)."""
    responses = patches.reshape(len(filters), -1).T @ filters
    return responses.reshape(*patches.shape[1:], filters.shape[1])


def pool_time_cells(responses: Array, cell_count: int) -> Array:
    """Average `responses` (n_times, ...) to (cell_count, ...)."""
    rows = responses.reshape(len(responses), -1)
    # Products with vectors take half the time of one with a matrix, for which BLAS would copy all of `rows`.
    cells = get_namespace(rows).stack(
        [weights @ rows[times] for times, weights in _list_cells(len(rows), cell_count)]
    )
    return cells.reshape(cell_count, *responses.shape[1:])


def pool_weighted_time(responses: Array, weights: Array) -> Array:
    """Average `responses` (n_positions, n_times, n_clips, n_filters) to (1, n_positions, n_clips, n_filters).

    Args:
        weights: (n_clips, n_times), which sum to 1 for each clip.
    """
    return (weights[:, None] @ responses.swapaxes(1, 2))[None, :, :, 0]


def pool_band_cells(values: Array, cell_count: int) -> Array:
    """Average `values` (n_rows, n_positions, n_clips, n_filters) to (n_clips, n_rows, n_filters, cell_count)."""
    row_count, position_count, clip_count, filter_count = values.shape
    pooling = build_pooling_matrix(position_count, cell_count).T
    cells = values.reshape(row_count, position_count, -1).mT @ pooling
    return cells.reshape(row_count, clip_count, filter_count, cell_count).swapaxes(0, 1)


@cache
def _list_cells(length: int, cell_count: int) -> tuple[tuple[slice, np.ndarray], ...]:
    """Return the range and the values of the nonzero weights in each row of `build_pooling_matrix`."""
    cells = []
    for weights in build_pooling_matrix(length, cell_count):
        indices = np.flatnonzero(weights).tolist()
        cells.append((slice(indices[0], indices[-1] + 1), weights[indices]))
    return tuple(cells)


@cache
def _build_sliding_basis(
    length: int, window_length: int, stride: int, order_count: int, padding_count: int
) -> np.ndarray:
    """Return the DCT of each window along an axis, (order_count × n_windows, length).

    The first and the last entry of the axis are repeated `padding_count` times.
    """
    starts = np.arange(-padding_count, length + padding_count - window_length + 1, stride)
    indices = (starts + np.arange(window_length)[:, None]).clip(0, length - 1)
    selections = np.eye(length, dtype=np.float32)[indices].reshape(window_length, -1)
    return (build_dct_basis(window_length, order_count) @ selections).reshape(-1, length)


@primitive
def _project_windows(values: Array, basis: np.ndarray, stride: int) -> Array:
    """Apply `basis` (n_orders, window_length) to the windows along axis 1 of `values` (n_rows, length, width).

    Returns:
        (n_rows, n_orders, n_windows, width).
    """
    row_count, length, width = values.shape
    order_count, window_length = basis.shape
    window_count = 1 + (length - window_length) // stride
    row_step, step, column_step = values.strides
    windows = np.lib.stride_tricks.as_strided(
        values, (row_count, window_count, window_length, width), (row_step, stride * step, step, column_step)
    )
    projections = np.empty((row_count, order_count, window_count, width), np.float32)
    np.matmul(basis, windows, out=projections.swapaxes(1, 2))
    return projections


@_project_windows.register_traced
def _trace_window_projections(values: Array, basis: np.ndarray, stride: int) -> Array:
    row_count, length, width = values.shape
    order_count, window_length = basis.shape
    starts = get_namespace(length).arange(0, length - (window_length - 1), stride)
    windows = values.take(starts + np.arange(window_length)[:, None], axis=1)
    projections = basis @ windows.reshape(row_count, window_length, -1)
    return projections.reshape(row_count, order_count, starts.shape[0], width)
