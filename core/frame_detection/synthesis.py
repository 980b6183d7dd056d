"""Generated spectrograms: background noise, filters, and distractor sounds that are negative for every label."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from earmark.core.frame_detection.features import WINDOW_HOPS, FrameSettings, compute_band_edges

NOISE_FRAMES = 512
MAX_DISTRACTOR_FRAMES = 160
MEAN_POWER = 1e-7
FORMANT_RANGES_HZ = ((280, 850), (850, 2300), (2200, 3100), (3200, 4200))


def generate_smooth_curve(length: int, correlation_length: float, rng: np.random.Generator) -> np.ndarray:
    """Return a random curve with a standard deviation of about 1."""
    knots = rng.standard_normal(int(length / correlation_length) + 3)
    return np.interp(np.arange(length) / correlation_length + rng.random(), np.arange(len(knots)), knots)


def generate_filter(
    settings: FrameSettings, pitch_range: float, gain_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a (n_bands, n_bands) matrix that shifts the pitch of band power and equalizes it at random.

    Args:
        pitch_range: Maximum absolute natural logarithm of the frequency ratio.
        gain_db: Standard deviation of the equalizer's gain.
    """
    centers_hz = compute_band_edges(settings)[1:-1]
    bands = np.arange(len(centers_hz))
    positions = np.interp(centers_hz * np.exp(rng.uniform(-pitch_range, pitch_range)), centers_hz, bands)
    gains = 10 ** (gain_db / 10 * generate_smooth_curve(len(bands), rng.uniform(8, 32), rng))
    return (np.maximum(0, 1 - np.abs(bands[:, None] - positions)) * gains).astype(np.float32)


def _generate_fluctuation(frame_count: int, settings: FrameSettings, rng: np.random.Generator) -> np.ndarray:
    """Return the band power of white noise, which is gamma-distributed with a mean of 1."""
    edges = compute_band_edges(settings)
    shape = np.maximum(1.2, 0.3 + (edges[2:] - edges[:-2]) * 0.38 * WINDOW_HOPS * settings.hop_s)
    return rng.gamma(shape, 1 / shape, (frame_count, len(shape)))


def generate_noise(settings: FrameSettings, rng: np.random.Generator) -> np.ndarray:
    """Return the band power of coloured noise with a slowly varying level; shape (NOISE_FRAMES, n_bands)."""
    centers_hz = compute_band_edges(settings)[1:-1]
    spectrum = -rng.uniform(-0.3, 2) * np.log(centers_hz + 50)
    spectrum += rng.uniform(0, 1) * generate_smooth_curve(len(centers_hz), rng.uniform(2, 16), rng)
    envelope = rng.uniform(0, 0.7) * generate_smooth_curve(NOISE_FRAMES, rng.uniform(8, 128), rng)
    power = np.exp(envelope[:, None] + spectrum) * _generate_fluctuation(NOISE_FRAMES, settings, rng)
    return (power * MEAN_POWER / power.mean()).astype(np.float32)


def generate_distractor(settings: FrameSettings, rng: np.random.Generator) -> np.ndarray:
    """Return the band power of a random click, noise burst, tone or harmonic sound; shape (n_frames, n_bands)."""
    edges = compute_band_edges(settings)
    centers_hz = edges[1:-1]
    frame_count = int(np.exp(rng.uniform(np.log(3), np.log(MAX_DISTRACTOR_FRAMES))))
    time = np.linspace(0, 1, frame_count)
    weight = rng.random() * time[:, None]
    spectra = [generate_smooth_curve(len(centers_hz), rng.uniform(3, 20), rng) for _ in range(2)]
    levels = rng.uniform(1, 3) * ((1 - weight) * spectra[0] + weight * spectra[1])
    levels -= rng.uniform(0, 2) * np.log(centers_hz + 200)
    match rng.integers(3):
        case 0:
            envelope = -rng.uniform(2, 8) * time
        case 1:
            envelope = rng.uniform(0, 2) * generate_smooth_curve(frame_count, rng.uniform(2, 12), rng)
        case _:
            envelope = -rng.uniform(1, 10) * (np.arange(frame_count) / rng.uniform(3, 24) % 1)
    texture = _generate_fluctuation(frame_count, settings, rng)
    if rng.random() < 0.5:
        contour = rng.uniform(0, 0.25) * generate_smooth_curve(frame_count, rng.uniform(4, 40), rng)
        pitch_hz = np.exp(rng.uniform(np.log(edges[2]), np.log(edges[-1] / 2)) + contour)[:, None]
        comb = _compute_harmonic_comb(pitch_hz, rng.choice([1, 4, 100, 100]), settings)
        texture = comb + texture * 10 ** rng.uniform(-4, -1)
    return _smear_frames(np.exp(levels + envelope[:, None]) * texture)


def generate_babble(settings: FrameSettings, rng: np.random.Generator) -> np.ndarray:
    """Return the band power of a few syllables of a source-filter model of speech; shape (n_frames, n_bands)."""
    centers_hz = compute_band_edges(settings)[1:-1]
    pitch_hz = np.exp(rng.uniform(np.log(85), np.log(230)))
    tilt_hz = np.exp(rng.uniform(np.log(100), np.log(1500)))
    phones = []
    for _ in range(rng.choice([1, 1, 2, 4])):
        time = np.linspace(0, 1, max(3, round(rng.uniform(0.12, 0.45) / settings.hop_s)))[:, None]
        gains = np.exp(-rng.uniform(0, 3) * time) * np.sin(np.pi * (0.05 + 0.9 * time)) ** rng.uniform(0.5, 3)
        resonances = np.zeros((len(time), len(centers_hz)))
        for index, range_hz in enumerate(FORMANT_RANGES_HZ):
            formant_hz = np.interp(time, (0, 0.5, 1), rng.uniform(*range_hz, 3))
            offsets = (centers_hz - formant_hz) / (rng.uniform(60, 140) + 30 * index)
            resonances += 10 ** rng.uniform(-1, 0) / (1 + np.square(offsets)) ** 1.5
        resonances += 0.2 / (1 + (centers_hz / 300) ** 4)
        contour = rng.normal(-0.1, 0.15) * time + rng.normal(0, 0.1) * np.sin(np.pi * time)
        source = _compute_harmonic_comb(pitch_hz * np.exp(contour), 100, settings)
        source += _generate_fluctuation(len(time), settings, rng) * 0.03 * (1 + centers_hz / 500)
        phones.append(gains * resonances * source / (1 + (centers_hz / tilt_hz) ** 1.5))
        if rng.random() < 0.5:
            frame_count = max(1, round(rng.uniform(0.03, 0.12) / settings.hop_s))
            fricative = _generate_fluctuation(frame_count, settings, rng)
            fricative /= 1 + ((centers_hz - rng.uniform(2500, 7000)) / 1500) ** 4
            phones.insert(
                len(phones) - rng.integers(2), fricative * phones[-1].mean() * 10 ** rng.uniform(-3, -1)
            )
    return _smear_frames(np.concatenate(phones))


def distort_sound(power: np.ndarray, settings: FrameSettings, rng: np.random.Generator) -> np.ndarray:
    """Return a real sound's band power reversed, time-stretched and pitch-shifted by over an octave.

    The result has a natural texture but is no longer that sound, so texture alone cannot identify an event.
    """
    centers_hz = compute_band_edges(settings)[1:-1]
    bands = np.arange(len(centers_hz))
    ratio = 2 ** (rng.uniform(1.1, 2) * rng.choice([1, 1, -1]))
    positions = np.interp(centers_hz * ratio, centers_hz, bands, left=-1, right=-1)
    frames = np.arange(0, len(power), np.exp(rng.uniform(-1, 1)))[:MAX_DISTRACTOR_FRAMES].astype(int)
    shifted = power[frames[::-1]] @ np.maximum(0, 1 - np.abs(bands[:, None] - positions))
    return _smear_frames(shifted + 1e-30)


def _compute_harmonic_comb(pitch_hz: np.ndarray, harmonic_count: int, settings: FrameSettings) -> np.ndarray:
    """Return the band power of equally strong harmonics, given the pitch of each frame as (n_frames, 1)."""
    edges = compute_band_edges(settings)
    harmonics = np.clip(np.round(edges[1:-1] / pitch_hz), 1, harmonic_count)
    widths_hz = np.maximum((edges[2:] - edges[:-2]) / 3, 0.8 / (WINDOW_HOPS * settings.hop_s))
    return np.exp(-np.minimum(30, np.square((edges[1:-1] - harmonics * pitch_hz) / widths_hz)))


def _smear_frames(power: np.ndarray) -> np.ndarray:
    """Return `power` spread over neighbouring frames, as by the analysis window, with a mean of MEAN_POWER."""
    power = gaussian_filter1d(np.pad(power, ((1, 1), (0, 0))), 0.45, axis=0)
    return ((power / power.mean() + 1e-9) * MEAN_POWER).astype(np.float32)
