"""Normal and gamma variates that no NumPy release can change, for features that saved models depend on.

NumPy freezes the bit stream of PCG64 but not the distribution methods of `Generator`. These functions give the
values that format-1 models were trained with. Each evaluates one attempt of a rejection sampler at every
index of the stream, and then selects the attempts that a sequential sampler would make.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

_LAYER_COUNT = 256
_TAIL_START = 3.6541528853610088  # Of a ziggurat of 256 layers (Marsaglia and Tsang 2000).
_SPARE_WORD_COUNT = 64  # Words past the last attempt, which that attempt may consume.


class _Attempts(NamedTuple):
    """For each index of the stream: the candidate, whether it is accepted, and the words that it consumes."""

    values: np.ndarray
    is_accepted: np.ndarray
    word_counts: np.ndarray


def draw_normal(seed: int, count: int) -> np.ndarray:
    """Return `count` standard normal variates, by the ziggurat method."""
    words = np.random.PCG64(seed).random_raw(count + count // 20 + 4 * _SPARE_WORD_COUNT)
    return _select_accepted_values(_compute_normal_attempts(words))[:count]


def draw_gamma(seed: int, shape: float, count: int) -> np.ndarray:
    """Return `count` gamma variates of scale 1 and `shape` > 1, by Marsaglia and Tsang's method."""
    words = np.random.PCG64(seed).random_raw(2 * count + count // 3 + 4 * _SPARE_WORD_COUNT)
    normal = _compute_normal_attempts(words)
    mode = shape - 1 / 3
    cube = (1 + normal.values / math.sqrt(9 * mode)) ** 3
    is_tested = normal.is_accepted & (cube > 0)
    uniform = _convert_to_uniform(words[np.arange(len(cube)) + normal.word_counts])
    log_bound = normal.values**2 / 2 + mode * (1 - cube + np.log(np.where(is_tested, cube, 1)))
    is_accepted = is_tested & (uniform < np.exp(log_bound))
    return _select_accepted_values(_Attempts(mode * cube, is_accepted, normal.word_counts + is_tested))[
        :count
    ]


def _convert_to_uniform(words: np.ndarray) -> np.ndarray:
    return (words >> 11) * 2.0**-53


@cache
def _build_ziggurat() -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's width, and the width that lies entirely under the density. Layer 0 has the tail."""
    tail_density = math.exp(-(_TAIL_START**2) / 2)
    area = _TAIL_START * tail_density + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    edges = [_TAIL_START]
    while len(edges) < _LAYER_COUNT - 1:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    edges.reverse()
    return np.array([area / tail_density, *edges]), np.array([_TAIL_START, 0, *edges[:-1]])


def _compute_normal_attempts(words: np.ndarray) -> _Attempts:
    """Evaluate one ziggurat attempt at each of `words` but the spare ones."""
    widths, inner_widths = _build_ziggurat()
    # A word holds the layer in bits 0 to 7, the sign in bit 8 and the magnitude in bits 9 to 60.
    first_words = words[:-_SPARE_WORD_COUNT].view(np.int64)
    layers = first_words & 0xFF
    magnitudes = (first_words >> 9 & (1 << 52) - 1) * 2.0**-52 * widths[layers]
    is_negative = first_words & 1 << 8 != 0
    is_accepted = magnitudes < inner_widths[layers]
    word_counts = np.where(is_accepted, 1, 2)
    outer_indices = np.flatnonzero(~is_accepted)

    wedge_indices = outer_indices[layers[outer_indices] > 0]
    lower_densities = np.exp(-(widths[layers[wedge_indices]] ** 2) / 2)
    upper_densities = np.exp(-(inner_widths[layers[wedge_indices]] ** 2) / 2)
    heights = lower_densities + (upper_densities - lower_densities) * _convert_to_uniform(
        words[wedge_indices + 1]
    )
    is_accepted[wedge_indices] = heights < np.exp(-(magnitudes[wedge_indices] ** 2) / 2)

    for index in outer_indices[layers[outer_indices] == 0]:
        exponentials = -np.log1p(-_convert_to_uniform(words[index + 1 : index + _SPARE_WORD_COUNT - 1]))
        excesses = exponentials[::2] / _TAIL_START
        pair_index = np.argmax(2 * exponentials[1::2] > excesses**2)
        magnitudes[index] = _TAIL_START + excesses[pair_index]
        is_negative[index] = first_words[index] >> 17 & 1
        is_accepted[index] = True
        word_counts[index] = 3 + 2 * pair_index
    return _Attempts(np.where(is_negative, -magnitudes, magnitudes), is_accepted, word_counts)


def _select_accepted_values(attempts: _Attempts) -> np.ndarray:
    """Return the accepted values, without the attempts at words that an earlier attempt consumed."""
    indices = np.flatnonzero(attempts.word_counts > 1)
    stops = indices + attempts.word_counts[indices]
    ranks = _follow_links(np.searchsorted(indices, stops))
    boundaries = np.zeros(len(attempts.values) + _SPARE_WORD_COUNT, np.int8)
    boundaries[indices[ranks] + 1] = 1
    boundaries[stops[ranks]] = -1
    is_consumed = np.cumsum(boundaries[: len(attempts.values)], dtype=np.int8) > 0
    return attempts.values[attempts.is_accepted & ~is_consumed]


def _follow_links(successors: np.ndarray) -> np.ndarray:
    """Return 0, `successors[0]`, its successor and so on, up to `len(successors)`, by pointer doubling."""
    end = len(successors)
    successors = np.append(successors, end)
    path = np.zeros(1, int)
    while path[-1] < end:
        path = np.concatenate([path, successors[path]])
        successors = successors[successors]
    return path[path < end]
