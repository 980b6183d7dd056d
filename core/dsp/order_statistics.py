"""Order statistics over time, for a batch of clips that is padded to one length."""

from functools import cache

import numpy as np

from earmark.core.tracing.dispatch import Array, get_namespace, primitive

_MAX_FRAME_COUNT = 1 << 16  # Above the 30 s of the longest window, at the shortest hop.


@primitive
def compute_decile_ranks(frame_counts: Array, deciles: tuple[int, ...]) -> Array:
    """Return the nearest rank (n_clips, n_deciles) of each of `deciles`, among `frame_counts` (n_clips,) values."""
    return ((frame_counts[:, None] - 1) * (np.array(deciles) / 10)).round().astype(int)


@compute_decile_ranks.register_traced
def _trace_decile_ranks(frame_counts: Array, deciles: tuple[int, ...]) -> Array:
    # Stored models depend on how float64 rounds ties: 45 * 0.7 is just under 31.5. A graph has no float64.
    xp = get_namespace(frame_counts)
    exceptional_counts, corrections = _list_rank_corrections(deciles)
    is_exception = (frame_counts[:, None] == exceptional_counts).astype(np.float32)
    return (
        xp.round((frame_counts[:, None] - 1) * np.array(deciles) / 10) + is_exception @ corrections
    ).astype(int)


@cache
def _list_rank_corrections(deciles: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the frame counts whose ranks differ from those of exact arithmetic, and the differences."""
    frame_counts = np.arange(1, _MAX_FRAME_COUNT)
    exact_ranks = ((frame_counts[:, None] - 1) * np.array(deciles) / 10).round()
    corrections = compute_decile_ranks(frame_counts, deciles) - exact_ranks
    is_exception = corrections.any(axis=1)
    return frame_counts[is_exception], corrections[is_exception]


@primitive
def select_order_statistics(series: Array, frame_counts: Array, ranks: Array) -> Array:
    """Return the values of the given `ranks` in each sorted series, (n_clips, n_series, n_ranks).

    Args:
        series: (n_clips, n_series, n_frames).
        frame_counts: The length of each clip without its padding, (n_clips,).
        ranks: (n_clips, n_ranks), each below its clip's frame count. 0 is the minimum.
    """
    values = np.add(series, _compute_padding_offsets(series, frame_counts), order="C")
    values.sort(axis=2)
    return values[np.arange(len(values))[:, None], :, ranks].mT


@select_order_statistics.register_traced
def _trace_order_statistics(series: Array, frame_counts: Array, ranks: Array) -> Array:
    xp = get_namespace(series)
    clip_count, series_count, _ = series.shape
    ranks = xp.asarray(ranks)
    values = series + _compute_padding_offsets(series, frame_counts)
    lowest_values, _ = xp.call_operator("top_k", values, ranks.max()[None] + 1, axis=2, largest=0)
    rows = lowest_values.swapaxes(1, 2).reshape(-1, series_count)
    return rows[ranks + (ranks.max() + 1) * np.arange(clip_count)[:, None]].mT


def _compute_padding_offsets(series: Array, frame_counts: Array) -> Array:
    """Return (n_clips, 1, n_frames): infinity on the padding, which sorts it last, and 0 elsewhere."""
    xp = get_namespace(series)
    is_padding = xp.arange(series.shape[2]) >= frame_counts[:, None, None]
    return xp.where(is_padding, np.float32(np.inf), np.float32(0))
