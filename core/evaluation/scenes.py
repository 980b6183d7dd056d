"""Test scenes: isolated clips mixed over a background, with the resulting annotations."""

from collections.abc import Sequence

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.audio.waveform import Waveform, measure_peak, remove_offset
from earmark.core.frame_detection.analysis import find_active_intervals

SNR_RANGE_DB = (0.0, 20.0)
_GAP_RANGE_S = (0.5, 2.5)
_OVERLAP_PROBABILITY = 0.25
_MIN_SCENE_S = 10.0
_BACKGROUND_RMS = 0.01
_NOISE_CORNER_HZ = 100


def _scale_to_rms(samples: np.ndarray, rms: float, measured_samples: np.ndarray) -> np.ndarray:
    return samples * (rms / (float(np.sqrt(np.mean(np.square(measured_samples)))) + 1e-12))


def _generate_pink_noise(sample_count: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    spectrum = np.fft.rfft(rng.standard_normal(sample_count))
    spectrum /= np.sqrt(np.fft.rfftfreq(sample_count, 1 / rate_hz) + _NOISE_CORNER_HZ)
    return np.fft.irfft(spectrum, sample_count)


def mix_scene(
    foregrounds: Sequence[tuple[Waveform, Sequence[str]]], background: Waveform | None, seed: int
) -> tuple[Waveform, list[Annotation]]:
    """Return a scene that holds each foreground once, and its annotations. Only different labels overlap.

    Args:
        foregrounds: Each clip with its labels. The scene has the lowest of their sample rates.
        background: Repeated to the length of the scene. None stands for pink noise, and requires a foreground.
    """
    rng = np.random.default_rng(seed)
    rates_hz = [waveform.rate_hz for waveform, _ in foregrounds]
    rate_hz = min(rates_hz) if rates_hz or background is None else background.rate_hz
    placed_sounds = []
    annotations: list[Annotation] = []
    end_s = 0.0
    for waveform, labels in foregrounds:
        samples = remove_offset(waveform.with_rate(rate_hz).samples)
        intervals = find_active_intervals(samples, rate_hz)
        if not intervals:
            continue
        first_s = intervals[0][0]
        start_s = end_s + rng.uniform(*_GAP_RANGE_S)
        if annotations and rng.random() < _OVERLAP_PROBABILITY:
            overlap_s = rng.uniform(annotations[-1].start, annotations[-1].end)
            if all(item.end + _GAP_RANGE_S[0] < overlap_s for item in annotations if item.label in labels):
                start_s = overlap_s
        active_samples = np.concatenate(
            [samples[round(a * rate_hz) : round(b * rate_hz)] for a, b in intervals]
        )
        rms = _BACKGROUND_RMS * 10 ** (rng.uniform(*SNR_RANGE_DB) / 20)
        sound = samples[round(first_s * rate_hz) : round(intervals[-1][1] * rate_hz)]
        placed_sounds.append((round(start_s * rate_hz), _scale_to_rms(sound, rms, active_samples)))
        shift_s = start_s - first_s
        annotations += [Annotation(a + shift_s, b + shift_s, label) for a, b in intervals for label in labels]
        end_s = max(end_s, annotations[-1].end)
    sample_count = round(max(_MIN_SCENE_S, end_s + _GAP_RANGE_S[1]) * rate_hz)
    if background is None:
        noise = _generate_pink_noise(sample_count, rate_hz, rng)
    else:
        noise = remove_offset(background.with_rate(rate_hz).samples)
        noise = np.resize(
            np.r_[noise, noise[::-1]], sample_count
        )  # Mirroring avoids a step at each repetition.
    scene = _scale_to_rms(noise, _BACKGROUND_RMS, noise).astype(np.float32)
    for offset, sound in placed_sounds:
        scene[offset : offset + len(sound)] += sound
    return Waveform(scene / max(1.0, measure_peak(scene)), rate_hz), sorted(annotations)
