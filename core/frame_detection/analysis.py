"""Measurements of the training audio that determine the frame settings."""

from collections.abc import Sequence

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.features import FrameSettings, compute_band_edges, compute_band_power
from earmark.core.frame_detection.sources import AnnotatedSource, AudioSource, IsolatedSource
from earmark.core.intervals import merge_intervals

FRAMES_PER_EVENT = 10
MIN_HOP_S = 0.006
MAX_HOP_S = 0.024
ACTIVE_RANGE_DB = 30
MAX_PAUSE_S = 0.3
ENVELOPE_HOP_S = 0.005
MAX_MEASURED_EVENTS = 200
MAX_MEASURED_DURATION_S = 10.0


def find_active_intervals(samples: np.ndarray, rate_hz: int) -> list[tuple[float, float]]:
    """Return the (start_s, end_s) pairs that hold the sound of an isolated clip; none for digital silence."""
    if not len(samples):
        return []
    hop = max(1, round(ENVELOPE_HOP_S * rate_hz))
    energy = np.add.reduceat(np.square(samples - samples.mean()), np.arange(0, len(samples), hop))
    is_active = energy > energy.max() * 10 ** (-ACTIVE_RANGE_DB / 10)
    edges = np.flatnonzero(np.diff(is_active, prepend=False, append=False)).reshape(-1, 2)
    max_pause = int(MAX_PAUSE_S * rate_hz / hop)
    extended_runs = merge_intervals((start, end + max_pause) for start, end in edges.tolist())
    runs = [(start, end - max_pause) for start, end in extended_runs]
    # Handling noise before or after the sound holds a small fraction of its energy.
    totals = [energy[int(start) : int(end)].sum() for start, end in runs]
    return [
        (start * hop / rate_hz, min(end * hop, len(samples)) / rate_hz)
        for (start, end), total in zip(runs, totals, strict=True)
        if total >= 0.02 * max(totals)
    ]


def derive_frame_settings(sources: Sequence[AudioSource], rng: np.random.Generator) -> FrameSettings:
    """Return a hop that suits the median event, and a frequency range that holds the events' energy."""
    candidates: list[tuple[AudioSource, tuple[float, float] | None]] = []
    for source in sources:
        if isinstance(source, AnnotatedSource):
            candidates += [(source, (event.start, event.end)) for event in source.events]
        elif isinstance(source, IsolatedSource) and source.labels:
            candidates.append((source, None))
    if not candidates:
        raise EarmarkError(
            "Training a detector requires at least one annotated event or labelled clip; got none."
        )
    nyquist_hz = float(np.median([source.rate_hz for source, _ in candidates])) / 2
    grid = FrameSettings(hop_s=0.01, low_hz=0.0, high_hz=nyquist_hz)
    edges = compute_band_edges(grid)
    durations_s = []
    distribution = np.full(len(edges) - 2, 1e-9)
    for index in np.sort(rng.permutation(len(candidates))[:MAX_MEASURED_EVENTS]):
        source, interval = candidates[index]
        duration_s, power = _measure_event(source, interval, grid)
        durations_s.append(duration_s)
        amplitude = np.sqrt(power * (edges[2:] - edges[:-2]))
        distribution += amplitude / (amplitude.sum() + 1e-30)
    low_index, high_index = np.searchsorted(np.cumsum(distribution) / distribution.sum(), (0.01, 0.99))
    return FrameSettings(
        hop_s=round(float(np.clip(np.median(durations_s) / FRAMES_PER_EVENT, MIN_HOP_S, MAX_HOP_S)), 4),
        low_hz=float(round(0.7 * edges[low_index])),
        high_hz=float(min(nyquist_hz, round(1.2 * edges[high_index + 2]))),
    )


def _measure_event(
    source: AudioSource, interval: tuple[float, float] | None, grid: FrameSettings
) -> tuple[float, np.ndarray]:
    """Return the duration of an event (of a clip, if `interval` is None) and its band power above the noise."""
    start_s, end_s = interval or (0, source.duration_s)
    samples = source.read_interval(start_s, min(end_s, start_s + MAX_MEASURED_DURATION_S))
    frames = compute_band_power(samples, source.rate_hz, grid)
    power = frames.sum(axis=0) / max(1, len(frames))
    if interval is None:
        durations_s = [end - start for start, end in find_active_intervals(samples, source.rate_hz)]
        return max(durations_s, default=0), power
    context = compute_band_power(source.read_interval(start_s - 1, start_s + 1), source.rate_hz, grid)
    noise = np.median(context, axis=0) if len(context) else 0
    return end_s - start_s, np.maximum(power - 3 * noise, 0)
