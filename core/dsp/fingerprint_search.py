"""Search for pairs of clips whose fingerprints share anchors, without comparing all pairs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.dsp.fingerprint import ANCHOR_DTYPE, BAND_RATIO, BASE_RATE_HZ, DESCRIPTOR_OFFSETS

_KEY_ROTATIONS = (0, 16, 32, 48)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NEIGHBOR_COUNT = 3
_PREFIX_BITS = 12
_INDEX_BITS = 28
_MAX_INNER_DISTANCE = 36
_MAX_BIT_ERROR_RATE = 0.27
_MIN_TOTAL_MARGIN = 0.07
_MAX_CANDIDATES_PER_CLIP = 3
_LAG_TOLERANCE_S = 0.0006
_SORTED_OFFSETS = np.sort(DESCRIPTOR_OFFSETS)
# Row n masks the descriptor bits of the n earliest offsets.
_PREFIX_MASKS = np.packbits(
    np.repeat(DESCRIPTOR_OFFSETS, 2) < np.append(_SORTED_OFFSETS, np.inf)[:, None], axis=1
).view("<u8")


class Candidate(NamedTuple):
    """Two clips, by index, that may hold the same audio at `first_time_s` and `second_time_s`."""

    first: int
    second: int
    first_time_s: float
    second_time_s: float
    band: int


def _generate_sort_keys(words: np.ndarray) -> Iterator[np.ndarray]:
    """Yield arrays of one key per anchor; similar descriptors are likely to share a prefix in one of them."""
    for word in words:
        for rotation in _KEY_ROTATIONS:
            yield (word << rotation) | (word >> (64 - rotation))
    # Tones of one pitch share long prefixes. A hash of more bits sorts exact duplicates adjacently.
    yield (words[0] * _HASH_MULTIPLIER + words[1]) * _HASH_MULTIPLIER


def _find_similar_anchors(words: np.ndarray, clip_indices: np.ndarray, is_query: np.ndarray) -> np.ndarray:
    """Return the index pairs (2, n_pairs) of similar anchors of two clips, at least one of them a query.

    Sorts the descriptors `words` (WORD_COUNT, n_anchors) by several keys, and compares each with a fixed
    number of neighbors.
    """
    pair_codes = []
    query_indices = np.flatnonzero(is_query)
    for keys in _generate_sort_keys(words):
        prefixes = (keys >> (64 - _PREFIX_BITS)).view(np.int64)
        is_queried = np.zeros(1 << _PREFIX_BITS, bool)
        is_queried[prefixes[query_indices]] = True
        indices = np.flatnonzero(is_queried[prefixes])
        entries = (keys[indices] >> _INDEX_BITS << _INDEX_BITS).view(np.int64) | indices
        order = np.sort(entries) & ((1 << _INDEX_BITS) - 1)
        inner_words = [words[0][order], words[1][order]]
        for step in range(1, _NEIGHBOR_COUNT + 1):
            distances = sum(np.bitwise_count(word[step:] ^ word[:-step]) for word in inner_words)
            positions = np.flatnonzero(distances <= _MAX_INNER_DISTANCE)
            first = order[positions]
            second = order[positions + step]
            is_valid = (clip_indices[first] != clip_indices[second]) & (is_query[first] | is_query[second])
            codes = np.minimum(first, second) << _INDEX_BITS | np.maximum(first, second)
            pair_codes.append(codes[is_valid])
    codes = np.sort(np.concatenate(pair_codes))
    codes = codes[np.diff(codes, prepend=-1) > 0]
    return np.stack([codes >> _INDEX_BITS, codes & ((1 << _INDEX_BITS) - 1)])


def _compute_bit_error_rates(
    anchors: np.ndarray, words: np.ndarray, pairs: np.ndarray, remaining_s: np.ndarray
) -> np.ndarray:
    """Return the fraction of differing bits for each pair of anchors, over the offsets inside both clips."""
    bands = anchors["band"].astype(np.float32)
    rates_hz = BASE_RATE_HZ * BAND_RATIO**bands
    starts = np.searchsorted(_SORTED_OFFSETS, -anchors["time_s"] * rates_hz).take(pairs).max(axis=0)
    stops = np.searchsorted(_SORTED_OFFSETS, remaining_s * rates_hz).take(pairs).min(axis=0)
    error_counts = np.zeros(pairs.shape[1], int)
    for word, masks in zip(words, _PREFIX_MASKS.T, strict=True):
        differences = word.take(pairs[0]) ^ word.take(pairs[1])
        error_counts += np.bitwise_count(differences & masks.take(stops) & ~masks.take(starts))
    # The prior of 4 errors in 8 bits keeps a comparison of few bits from looking exact.
    return (error_counts + 4) / (2 * np.maximum(stops - starts, 0) + 8)


def _rank_within_groups(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the rank of each score within its group; the highest has rank 0."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def find_candidates(
    fingerprints: Sequence[bytes], durations_s: np.ndarray, is_query: np.ndarray
) -> list[Candidate]:
    """Return the most likely near-duplicates of the clips marked in `is_query`, a bounded number for each clip."""
    anchors = np.frombuffer(b"".join(fingerprints), ANCHOR_DTYPE)
    anchor_counts = [len(fingerprint) // ANCHOR_DTYPE.itemsize for fingerprint in fingerprints]
    clip_indices = np.repeat(np.arange(len(fingerprints)), anchor_counts)
    words = np.ascontiguousarray(anchors["descriptor"].T)
    pairs = _find_similar_anchors(words, clip_indices, is_query[clip_indices])
    error_rates = _compute_bit_error_rates(
        anchors, words, pairs, durations_s[clip_indices] - anchors["time_s"]
    )
    bands = anchors["band"].take(pairs)
    is_match = (error_rates < _MAX_BIT_ERROR_RATE) & (bands[0] == bands[1])
    if not is_match.any():
        return []
    pairs = pairs[:, is_match]
    margins = _MAX_BIT_ERROR_RATE - error_rates[is_match]
    # One exact match outweighs the many approximate ones of a periodic signal.
    evidence = np.log(_MAX_BIT_ERROR_RATE / error_rates[is_match]) ** 3

    # Matches of one pair of clips support each other if they agree on the lag.
    clip_pairs = clip_indices[pairs]
    times_s = anchors["time_s"][pairs]
    pair_codes = clip_pairs[0] * len(fingerprints) + clip_pairs[1]
    lags_s = times_s[0] - times_s[1]
    order = np.lexsort((lags_s, pair_codes))
    is_boundary = (np.diff(pair_codes[order]) > 0) | (np.diff(lags_s[order]) > _LAG_TOLERANCE_S)
    lag_groups = np.empty(len(order), int)
    lag_groups[order] = np.append(0, np.cumsum(is_boundary))
    scores = np.bincount(lag_groups, evidence)[lag_groups]
    total_margins = np.bincount(lag_groups, margins)[lag_groups]
    match_indices = np.flatnonzero(total_margins >= _MIN_TOTAL_MARGIN)

    # Retain the best match of each pair of clips, and then the best few pairs of each clip.
    tie_broken_scores = scores[match_indices] + 1e-3 * evidence[match_indices]
    ranks_in_pair = _rank_within_groups(pair_codes[match_indices], tie_broken_scores)
    match_indices = match_indices[ranks_in_pair == 0]
    ranks_in_clip = _rank_within_groups(
        clip_pairs[:, match_indices].ravel(), np.tile(scores[match_indices], 2)
    )
    match_indices = match_indices[ranks_in_clip.reshape(2, -1).min(axis=0) < _MAX_CANDIDATES_PER_CLIP]
    match_bands = anchors["band"][pairs[0, match_indices]]
    columns = (*clip_pairs[:, match_indices], *times_s[:, match_indices], match_bands)
    return list(map(Candidate._make, zip(*(column.tolist() for column in columns), strict=True)))
