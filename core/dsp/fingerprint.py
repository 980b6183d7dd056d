"""Fingerprints that are robust to trimming, padding, resampling, gain and lossy coding.

An anchor is a peak of the envelope in one frequency band, so its position moves with the audio. Its
descriptor holds the signs of the analytic signal around it, relative to the phase at the anchor.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import batched

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark.core.audio.waveform import Waveform

WORD_COUNT = 4
ANCHOR_DTYPE = np.dtype([("descriptor", "<u8", WORD_COUNT), ("time_s", "<f4"), ("band", "u1")])
# Each band has BAND_RATIO times the frequencies and the sample rate of the band below it.
BAND_RATIO = 4
BASE_RATE_HZ = 4000
_BAND_COUNT = 4
_BASE_EDGES_HZ = (100, 300, 1500, 2000)
_ANCHORS_PER_SEGMENT = 20
_SEGMENT_S = 10
_BLOCK_LENGTH = 16
_MAX_BATCH_SAMPLES = 1 << 18
# Bands are filtered by overlap-save, since many short FFTs take a quarter of the time of one long one. These
# lengths are at BASE_RATE_HZ, and become lengths with small prime factors at all common rates.
_HOP_LENGTH = 800
_GUARD_LENGTH = 80
_FRAME_LENGTH = _HOP_LENGTH + 2 * _GUARD_LENGTH


def _build_descriptor_offsets() -> np.ndarray:
    """Return the sample offsets (WORD_COUNT, 32) of a descriptor; later words lie further from the anchor."""
    distances = np.round(3 + 2 * np.arange(64) + 0.0015 * np.arange(64) ** 3).astype(int)
    offsets = np.stack([distances, -distances - 1], axis=1).reshape(WORD_COUNT, 32)
    # A stride of 13 separates adjacent samples, whose signs are correlated.
    return offsets[:, np.arange(32) * 13 % 32]


DESCRIPTOR_OFFSETS = _build_descriptor_offsets().ravel()
_MARGIN_LENGTH = int(np.abs(DESCRIPTOR_OFFSETS).max())


@cache
def _compute_band_weights(band: int) -> np.ndarray:
    """Return the gains of a frame's FFT bins up to the top of `band`."""
    bin_count = _FRAME_LENGTH // 2 * BAND_RATIO**band
    bins_hz = np.arange(bin_count) * _BASE_EDGES_HZ[-1] / bin_count
    return np.interp(bins_hz, _BASE_EDGES_HZ, [0, 1, 1, 0]).astype(np.float32)


@lru_cache(maxsize=16)
def _build_taper(frame_length: int) -> np.ndarray:
    """Return a window that fades the outer half of each guard interval, so that rumble leaks into no band."""
    fade_length = _GUARD_LENGTH / 2
    edges = (0, fade_length, _FRAME_LENGTH - fade_length, _FRAME_LENGTH)
    ramp = np.interp((np.arange(frame_length) + 0.5) * _FRAME_LENGTH / frame_length, edges, [0, 1, 1, 0])
    return np.square(np.sin(ramp * np.pi / 2)).astype(np.float32)


def _select_anchors(block_power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the most prominent peaks in each row of `block_power`."""
    radii = np.zeros(block_power.shape, np.float32)
    maxima = block_power
    radius = 0
    while radius < block_power.shape[1] // 8:
        step = max(radius, 1)
        dilated = maxima.copy()
        np.maximum(dilated[:, step:], maxima[:, :-step], out=dilated[:, step:])
        np.maximum(dilated[:, :-step], maxima[:, step:], out=dilated[:, :-step])
        maxima = dilated
        radius += step
        radii[block_power == maxima] = radius
    # The radius that a peak dominates distributes the anchors evenly; its level excludes quiet padding.
    prominence = radii * np.sqrt(np.sqrt(block_power))
    prominence[block_power < 1e-6 * block_power.max(axis=1, keepdims=True)] = 0
    columns = np.argsort(-prominence, axis=1)[:, :_ANCHORS_PER_SEGMENT]
    rows, ranks = np.nonzero(np.take_along_axis(prominence, columns, axis=1))
    return rows, columns[rows, ranks]


def _extract_band_anchors(spectra: np.ndarray, band: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of each anchor and the anchors, from `spectra` (n_rows, n_frames, n_bins)."""
    row_count, frame_count, bin_count = spectra.shape
    scale = BAND_RATIO**band
    weights = _compute_band_weights(band)[:bin_count]
    frames = np.zeros((row_count, frame_count, _FRAME_LENGTH * scale), np.complex64)
    np.multiply(spectra[..., : len(weights)], weights, out=frames[..., : len(weights)])
    hops = np.fft.ifft(frames, out=frames)[..., _GUARD_LENGTH * scale : -_GUARD_LENGTH * scale]
    padded = np.zeros((row_count, hops[0].size + 2 * _MARGIN_LENGTH), np.complex64)
    analytic = padded[:, _MARGIN_LENGTH:-_MARGIN_LENGTH]
    analytic.reshape(hops.shape, copy=False)[:] = hops
    blocks = np.abs(analytic).reshape(-1, _BLOCK_LENGTH)
    peak_offsets = blocks.argmax(axis=1)
    block_power = np.square(blocks[np.arange(len(blocks)), peak_offsets]).reshape(len(spectra), -1)
    rows, columns = _select_anchors(block_power)
    positions = columns * _BLOCK_LENGTH + peak_offsets.reshape(block_power.shape)[rows, columns]
    indices = (rows * padded.shape[1] + _MARGIN_LENGTH + positions)[:, None]
    values = padded.take(indices + DESCRIPTOR_OFFSETS) * padded.take(indices).conj()
    anchors = np.empty(len(rows), ANCHOR_DTYPE)
    anchors["descriptor"] = np.packbits(values.view(np.float32) > 0, axis=1).view("<u8")
    anchors["time_s"] = positions / (BASE_RATE_HZ * BAND_RATIO**band)
    anchors["band"] = band
    return rows, anchors


def _compute_hop_length(rate_hz: int) -> int:
    return max(1, round(_HOP_LENGTH * rate_hz / BASE_RATE_HZ))


def _compute_spectra(segments: Sequence[np.ndarray], hop_length: int, frame_count: int) -> np.ndarray:
    """Return the spectra (n_segments, frame_count, n_bins) of overlapping frames."""
    frame_length = round(hop_length * _FRAME_LENGTH / _HOP_LENGTH)
    guard_length = (frame_length - hop_length) // 2
    batch = np.zeros((len(segments), (frame_count - 1) * hop_length + frame_length), np.float32)
    for row, samples in zip(batch[:, guard_length:], segments, strict=True):
        np.subtract(samples, np.add.reduce(samples) / len(samples), out=row[: len(samples)])
    frames = sliding_window_view(batch, frame_length, axis=1)[:, ::hop_length]
    return np.fft.rfft(frames * _build_taper(frame_length), norm="ortho")


def _extract_anchors(spectra: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each band, the row of `spectra` (n_rows, n_frames, n_bins) of each anchor, and the anchors."""
    yield _extract_band_anchors(spectra, 0)
    parts = spectra.view(np.float32)
    part_power = np.einsum("ijk,ijk->ik", parts, parts)
    power = part_power[:, ::2] + part_power[:, 1::2]
    for band in range(1, _BAND_COUNT):
        weights = _compute_band_weights(band)
        band_power = power[:, : len(weights)] * np.square(weights[: power.shape[1]])
        split_bin = len(weights) // BAND_RATIO
        if split_bin >= power.shape[1]:
            return
        # A higher band is needed only if the band below it misses most of its energy.
        is_needed = band_power[:, split_bin:].sum(axis=1) > 2 * band_power[:, :split_bin].sum(axis=1)
        if is_needed.any():
            rows, anchors = _extract_band_anchors(spectra[is_needed], band)
            yield np.flatnonzero(is_needed)[rows], anchors


def compute_fingerprints(waveforms: Sequence[Waveform]) -> list[bytes]:
    """Return the fingerprint of each waveform, as the bytes of an ANCHOR_DTYPE array."""
    batches = defaultdict(list)
    for index, waveform in enumerate(waveforms):
        segment_length = _SEGMENT_S * waveform.rate_hz
        hop_length = _compute_hop_length(waveform.rate_hz)
        for start in range(0, len(waveform.samples), segment_length):
            samples = waveform.samples[start : start + segment_length]
            frame_count = math.ceil(len(samples) / hop_length)
            batches[waveform.rate_hz, frame_count].append((index, start / waveform.rate_hz, samples))
    fingerprints = [b""] * len(waveforms)
    for (rate_hz, frame_count), segments in batches.items():
        hop_length = _compute_hop_length(rate_hz)
        time_scale = hop_length / rate_hz * BASE_RATE_HZ / _HOP_LENGTH  # 1, unless the hop was rounded.
        batch_size = 1 + _MAX_BATCH_SAMPLES // (frame_count * max(hop_length, _HOP_LENGTH))
        for batch in batched(segments, batch_size, strict=False):
            indices, starts_s, segment_samples = zip(*batch, strict=True)
            for rows, anchors in _extract_anchors(_compute_spectra(segment_samples, hop_length, frame_count)):
                anchors["time_s"] = anchors["time_s"] * time_scale + np.array(starts_s)[rows]
                anchor_bytes = anchors.tobytes()
                anchor_offsets = np.searchsorted(rows, np.arange(len(indices) + 1))
                byte_offsets = (anchor_offsets * anchors.itemsize).tolist()
                for row, index in enumerate(indices):
                    fingerprints[index] += anchor_bytes[byte_offsets[row] : byte_offsets[row + 1]]
    return fingerprints


def shift_fingerprint(fingerprint: bytes, delay_s: float) -> bytes:
    """Return the fingerprint of the same audio after `delay_s` of silence."""
    anchors = np.frombuffer(fingerprint, ANCHOR_DTYPE).copy()
    anchors["time_s"] += delay_s
    return anchors.tobytes()
