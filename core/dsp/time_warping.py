"""Dynamic time warping of many queries against many templates."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

_BATCH_PAIR_COUNT = 10_000  # Enough to amortize NumPy's overhead, and few enough to stay in the cache.
_MAX_ROW_CELL_COUNT = 1 << 21


def stack_padded(sequences: Sequence[np.ndarray]) -> np.ndarray:
    """Return `sequences`, each (n_frames, n_features), zero-padded to (n_sequences, max_length, n_features)."""
    shape = (len(sequences), max(map(len, sequences)), sequences[0].shape[1])
    padded = np.zeros(shape, sequences[0].dtype)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


def compute_dtw_matrix(
    queries: Sequence[np.ndarray], templates: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Return the minimum alignment cost of each query with each template, divided by the sum of their lengths.

    Args:
        queries: Each (n_frames, n_features).
        templates: (n_templates, max_length, n_features), padded at the end.
        lengths: (n_templates,), the frame count of each template without its padding.
    """
    template_count, max_length, _ = templates.shape
    frames = templates.transpose(1, 0, 2).reshape(max_length * template_count, -1)
    # With these columns, one matrix product gives |t|² - 2 t·q + |q|².
    template_terms = np.c_[-2 * frames, np.vecdot(frames, frames), np.ones(len(frames), frames.dtype)]
    query_lengths = np.array([len(query) for query in queries])
    order = np.argsort(query_lengths)  # Queries of similar length need little padding.
    batch_size = max(1, min(_BATCH_PAIR_COUNT // template_count, _MAX_ROW_CELL_COUNT // len(frames)))
    costs = np.empty((len(queries), template_count))
    for indices in np.array_split(order, math.ceil(len(order) / batch_size)):
        costs[indices] = _align_batch([queries[index] for index in indices], template_terms, lengths)
    return costs / (query_lengths[:, None] + lengths)


def _align_batch(
    queries: Sequence[np.ndarray], template_terms: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Return the alignment costs (n_queries, n_templates). Each cell of the table is computed for all pairs at once."""
    query_lengths = np.array([len(query) for query in queries])
    frames = np.ascontiguousarray(stack_padded(queries).transpose(1, 2, 0))
    squared_norms = np.square(frames).sum(axis=1, keepdims=True)
    query_terms = np.concatenate([frames, np.ones_like(squared_norms), squared_norms], axis=1)
    template_indices = np.arange(len(lengths))
    costs = np.empty((len(queries), len(lengths)))
    previous_row = None
    for frame_index, frame_terms in enumerate(query_terms):
        # The row of the table is (max_length, n_templates, n_queries). Rounding can make a square negative.
        row = (template_terms @ frame_terms).reshape(-1, len(lengths), len(queries))
        np.sqrt(np.abs(row, out=row), out=row)
        if previous_row is None:
            for left_cell, cell in pairwise(row):
                cell += left_cell
        else:
            row[0] += previous_row[0]
            for (diagonal_cell, upper_cell), (left_cell, cell) in zip(
                pairwise(previous_row), pairwise(row), strict=True
            ):
                np.minimum(diagonal_cell, upper_cell, out=diagonal_cell)  # This cell is not read again.
                cell += np.minimum(diagonal_cell, left_cell, out=diagonal_cell)
        is_complete = query_lengths == frame_index + 1
        if is_complete.any():
            costs[is_complete] = row[lengths - 1, template_indices].T[is_complete]
        previous_row = row
    return costs
