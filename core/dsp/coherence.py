"""Phase coherence, which tests whether two aligned excerpts contain the same waveform.

Separate recordings of a sound can share a spectrogram, but not the phase of its cells. The score is the weighted
mean phase agreement of the cells, minus the agreement that remains when one excerpt is shifted in time.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from earmark.core.dsp.spectrum import get_window, split_frames

MIN_DUPLICATE_SCORE = 0.42
_MAX_FRAME_LENGTH = 256
_MIN_FRAME_LENGTH = 32
_MIN_SAMPLE_COUNT = 3 * _MIN_FRAME_LENGTH
_LAG_OVERSAMPLING = 4
_MAX_RESIDUAL_LAG = 4
_MIN_TONAL_SIMILARITY = 0.96
_MIN_REALIGNED_AGREEMENT = 0.38
_MAX_LEVEL_RATIO = 10
_BASELINE_SHIFT_FRAMES = 2
_STEADY_TONE_MARGIN = 0.05
_CHANCE_SAMPLE_COUNT = 100
_MAX_CHANCE_SCORE = 0.25
_MAX_BATCH_SAMPLES = 1 << 16
_EPSILON = np.float32(1e-15)


class Coherence(NamedTuple):
    """`score` is near 1 for identical waveforms; `sample_count` is the length that was compared."""

    score: float
    sample_count: int


class _Measurement(NamedTuple):
    coherence: Coherence
    agreement: float
    similarity: float  # Correlation of the frames without whitening, with a free phase for each frame.
    lag: int  # Samples by which the first excerpt is delayed.


def _get_bin_slice(frame_length: int) -> slice:
    """Return the compared FFT bins. Codecs and resamplers alter the lowest and the highest."""
    return slice(max(2, frame_length // 80), frame_length * 9 // 20)


@cache
def _build_smoothing_matrix(frame_length: int) -> np.ndarray:
    """Return the matrix (n_bins, n_bins) that averages a spectrum over neighboring bins."""
    bins = np.arange(frame_length)[_get_bin_slice(frame_length)]
    weights = np.maximum(1 - np.abs(bins[:, None] - bins) * 32 / frame_length, 0)
    return (weights / weights.sum(axis=0)).astype(np.float32)


def _compute_spectra(excerpts: Sequence[np.ndarray], frame_length: int) -> np.ndarray:
    """Return the spectra (n_frames, n_bins) of the half-overlapping frames of all excerpts, concatenated.

    No frame extends past an excerpt: the truncation would be a transient that both excerpts of a pair share.
    """
    windowed = np.concatenate(
        [split_frames(excerpt, frame_length, frame_length // 2) for excerpt in excerpts]
    )
    windowed *= get_window("hann", frame_length)
    spectra = np.fft.rfft(windowed, norm="ortho")  # NumPy's other norms are slower for float32.
    return np.ascontiguousarray(spectra[:, _get_bin_slice(frame_length)])


def _find_shared_frames(
    first: np.ndarray, second: np.ndarray, frame_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the frames to compare, and each frame's gain from `second` to `first`.

    Leading and trailing frames whose levels differ are excluded: there, one excerpt holds padding.
    """
    starts = np.cumsum(frame_counts) - frame_counts
    first_norms = np.sqrt(np.vecdot(first, first).real) + _EPSILON
    second_norms = np.sqrt(np.vecdot(second, second).real) + _EPSILON
    products = first_norms * second_norms
    similarity = np.abs(np.vecdot(first, second)) / products**0.9
    is_reference = similarity == np.repeat(np.maximum.reduceat(similarity, starts), frame_counts)
    ratios = first_norms / second_norms
    gains = np.repeat(np.maximum.reduceat(ratios * is_reference, starts), frame_counts)
    is_level_matched = np.abs(np.log(ratios / gains)) < np.log(_MAX_LEVEL_RATIO) / 2
    indices = np.arange(len(first))
    first_matched = np.minimum.reduceat(np.where(is_level_matched, indices, len(first)), starts)
    last_matched = np.maximum.reduceat(indices * is_level_matched, starts)
    is_shared = indices >= np.repeat(first_matched, frame_counts)
    is_shared &= indices <= np.repeat(last_matched, frame_counts)
    return is_shared, gains


def _measure_batch(pairs: Sequence[tuple[np.ndarray, np.ndarray]], frame_length: int) -> list[_Measurement]:
    """Measure each pair, from frames of `frame_length` samples."""
    hop_length = frame_length // 2
    frame_counts = np.array([len(first) // hop_length - 1 for first, _ in pairs])
    pair_indices = np.repeat(np.arange(len(pairs)), frame_counts)
    first_excerpts, second_excerpts = zip(*pairs, strict=True)
    first = _compute_spectra(first_excerpts, frame_length)
    second = _compute_spectra(second_excerpts, frame_length)
    is_shared, gains = _find_shared_frames(first, second, frame_counts)
    frame_products = np.sqrt(np.vecdot(first, first).real * np.vecdot(second, second).real)
    similarity = np.bincount(pair_indices, np.abs(np.vecdot(first, second))) / (
        np.bincount(pair_indices, frame_products) + _EPSILON
    )
    # A product with this matrix sums the shared frames of each pair, faster than `reduceat`.
    membership = ((pair_indices == np.arange(len(pairs))[:, None]) & is_shared).astype(np.float32)

    def sum_frames(cells: np.ndarray) -> np.ndarray:
        return (membership @ cells.view(np.float32)).view(cells.dtype)

    first_magnitudes = np.abs(first) + _EPSILON
    second_magnitudes = np.abs(second) + _EPSILON
    magnitudes = np.minimum(first_magnitudes, second_magnitudes * gains[:, None])
    # Partial whitening gives weight to the higher harmonics, in which separate recordings differ most.
    mean_power = sum_frames(np.square(magnitudes)) @ _build_smoothing_matrix(frame_length)
    bin_weights = (mean_power + 1e-4 * mean_power.sum(axis=1, keepdims=True) + _EPSILON**2) ** -0.125
    cell_weights = np.sqrt(magnitudes)
    total_weights = np.vecdot(sum_frames(cell_weights), bin_weights) + _EPSILON
    root_weights = np.sqrt(cell_weights)
    first *= root_weights / first_magnitudes
    second *= root_weights / second_magnitudes
    np.conjugate(second, out=second)
    lag_count = _LAG_OVERSAMPLING * frame_length
    correlations = np.abs(np.fft.ifft(sum_frames(first * second) * bin_weights, lag_count))
    agreement = correlations.max(axis=1) * lag_count / total_weights
    circular_lags = np.round(correlations.argmax(axis=1) / _LAG_OVERSAMPLING).astype(int)
    lags = (circular_lags + hop_length) % frame_length - hop_length

    # A steady tone agrees with any tone of its frequency at every shift, which is no evidence of a duplicate.
    shift = _BASELINE_SHIFT_FRAMES
    is_inside = is_shared[shift:] & (pair_indices[shift:] == pair_indices[:-shift])
    membership = membership[:, :-shift] * is_inside
    shifted_sums = np.abs(sum_frames(first[:-shift] * second[shift:]))
    shifted_weights = sum_frames(root_weights[:-shift] * root_weights[shift:])
    baseline = (np.vecdot(shifted_sums, bin_weights) + _EPSILON) / (
        np.vecdot(shifted_weights, bin_weights) + _EPSILON
    )
    scores = (agreement - baseline) / (1 + _STEADY_TONE_MARGIN - baseline)
    sample_counts = (np.bincount(pair_indices, is_shared).astype(int) + 1) * hop_length
    # Over a few pitch periods, separate recordings agree by chance.
    scores -= np.minimum(_CHANCE_SAMPLE_COUNT / sample_counts, _MAX_CHANCE_SCORE)
    coherences = map(Coherence, scores.tolist(), sample_counts.tolist(), strict=True)
    return list(
        map(_Measurement, coherences, agreement.tolist(), similarity.tolist(), lags.tolist(), strict=True)
    )


def _measure_pairs(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[_Measurement]:
    """Measure each pair, in batches of one frame length. Short excerpts get short frames."""
    lengths = [min(len(first), len(second)) for first, second in pairs]
    batches = defaultdict(list)
    sample_counts: dict[int, int] = defaultdict(int)
    for index, length in enumerate(lengths):
        if length >= _MIN_SAMPLE_COUNT:
            frame_length = min(max(1 << (length // 10).bit_length(), _MIN_FRAME_LENGTH), _MAX_FRAME_LENGTH)
            batches[frame_length, sample_counts[frame_length] // _MAX_BATCH_SAMPLES].append(index)
            sample_counts[frame_length] += length
    measurements = [_Measurement(Coherence(0, 0), agreement=0, similarity=0, lag=0)] * len(pairs)
    for (frame_length, _), indices in batches.items():
        batch = [(pairs[index][0][: lengths[index]], pairs[index][1][: lengths[index]]) for index in indices]
        for index, measurement in zip(indices, _measure_batch(batch, frame_length), strict=True):
            measurements[index] = measurement
    return measurements


def _find_whitened_lag(first: np.ndarray, second: np.ndarray) -> int:
    """Return the samples by which `first` is delayed, from the phase transform of the cross-correlation."""
    length = 1 << (len(first) + len(second)).bit_length()
    spectra = [np.fft.rfft(samples * np.hanning(len(samples)) ** 0.5, length) for samples in (first, second)]
    cross_spectrum = spectra[0] * spectra[1].conj()
    correlation = np.fft.irfft(cross_spectrum / (np.abs(cross_spectrum) + _EPSILON))
    return (int(np.abs(correlation).argmax()) + length // 2) % length - length // 2


def measure_coherences(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Coherence]:
    """Return the coherence of each pair of excerpts.

    Args:
        pairs: Float32 excerpts of one sample rate, aligned to within about a pitch period. The longer of a
            pair is truncated.
    """
    measurements = _measure_pairs(pairs)
    realigned_pairs = {}
    for index, ((first, second), measurement) in enumerate(zip(pairs, measurements, strict=True)):
        lag = measurement.lag if measurement.agreement > _MIN_REALIGNED_AGREEMENT else 0
        if (
            measurement.coherence.score < MIN_DUPLICATE_SCORE
            and measurement.similarity > _MIN_TONAL_SIMILARITY
        ):
            # A tone matches at every period, so only its noise shows the true lag.
            lag = _find_whitened_lag(first, second)
        if abs(lag) > _MAX_RESIDUAL_LAG:
            realigned_pairs[index] = (first[max(lag, 0) :], second[max(-lag, 0) :])
    realigned_measurements = _measure_pairs(list(realigned_pairs.values()))
    for index, measurement in zip(realigned_pairs, realigned_measurements, strict=True):
        measurements[index] = max(measurements[index], measurement)
    return [measurement.coherence for measurement in measurements]
