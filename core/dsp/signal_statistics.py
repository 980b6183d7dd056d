"""Signal statistics that are measured once, when a clip is imported."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from earmark.core.audio.waveform import CLIPPING_LEVEL, Waveform, count_clipped_samples
from earmark.core.batching import batch_by_size
from earmark.core.dsp.bandwidth import (
    measure_bandwidths_hz,
    measure_cutoffs_hz,
    measure_low_edges_hz,
    summarize_spectra,
)
from earmark.core.dsp.padding import find_unpadded_interval
from earmark.core.dsp.trimming import find_active_interval, measure_noise_floor_db

_BATCH_SAMPLE_COUNT = 1 << 17  # A batch stays in the processor's cache.


@dataclass(frozen=True, kw_only=True)
class SignalStatistics:
    """Measurements of one clip. Each is a column of the clips table; `Clip` describes all but `digest`."""

    rate_hz: int
    bandwidth_hz: float
    active_s: float
    peak: float
    clipped_fraction: float
    cutoff_hz: float
    noise_floor_db: float
    unpadded_s: float
    low_edge_hz: float
    digest: str  # A hash of the decoded samples, independent of the container.


class _CenteredClip(NamedTuple):
    samples: np.ndarray  # Without padding or offset.
    peak: float
    clipped_fraction: float


def _center_clip(waveform: Waveform) -> _CenteredClip:
    samples = waveform.samples[find_unpadded_interval(waveform.samples, waveform.rate_hz)]
    offset = float(np.add.reduce(samples) / len(samples))
    minimum = float(np.minimum.reduce(samples))
    maximum = float(np.maximum.reduce(samples))
    clipped_count = count_clipped_samples(samples) if max(-minimum, maximum) >= CLIPPING_LEVEL else 0
    peak = max(maximum - offset, offset - minimum) if maximum > minimum else 0.0
    return _CenteredClip(samples - offset, peak, clipped_count / len(samples))


def _measure_batch(waveforms: Sequence[Waveform], rate_hz: int) -> list[SignalStatistics]:
    # One step for all clips at a time is a third faster than all steps for one clip at a time.
    clips = list(map(_center_clip, waveforms))
    intervals = [find_active_interval(clip.samples, rate_hz, range_db=45, margin_s=0) for clip in clips]
    noise_floors_db = [measure_noise_floor_db(clip.samples, rate_hz) for clip in clips]
    spectra = summarize_spectra([clip.samples for clip in clips], [clip.peak for clip in clips], rate_hz)
    bandwidths_hz = measure_bandwidths_hz(spectra).tolist()
    cutoffs_hz = measure_cutoffs_hz(spectra).tolist()
    low_edges_hz = measure_low_edges_hz(spectra).tolist()
    return [
        SignalStatistics(
            rate_hz=rate_hz,
            bandwidth_hz=bandwidths_hz[index],
            active_s=(stop - start) / rate_hz,
            peak=clip.peak,
            clipped_fraction=clip.clipped_fraction,
            cutoff_hz=cutoffs_hz[index],
            noise_floor_db=noise_floors_db[index],
            unpadded_s=len(clip.samples) / rate_hz,
            low_edge_hz=low_edges_hz[index],
            digest=xxhash.xxh3_128_hexdigest(np.ascontiguousarray(waveforms[index].samples).data),
        )
        for index, (clip, (start, stop)) in enumerate(zip(clips, intervals, strict=True))
    ]


def compute_batch_statistics(waveforms: Sequence[Waveform]) -> list[SignalStatistics]:
    """Return `compute_signal_statistics` of each waveform, in a fraction of the time if they are short."""
    indices_by_rate = defaultdict(list)
    for index, waveform in enumerate(waveforms):
        indices_by_rate[waveform.rate_hz].append(index)
    statistics_by_index: dict[int, SignalStatistics] = {}
    for rate_hz, indices in indices_by_rate.items():
        for batch in batch_by_size(indices, lambda index: len(waveforms[index].samples), _BATCH_SAMPLE_COUNT):
            statistics = _measure_batch([waveforms[index] for index in batch], rate_hz)
            statistics_by_index.update(zip(batch, statistics, strict=True))
    return [statistics_by_index[index] for index in range(len(waveforms))]


def compute_signal_statistics(waveform: Waveform) -> SignalStatistics:
    """Measure a non-empty waveform. Only the digest depends on digital silence at its ends."""
    return _measure_batch([waveform], waveform.rate_hz)[0]
