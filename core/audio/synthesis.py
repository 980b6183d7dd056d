"""Synthetic demo recordings. Each simulated source has a different pitch, tempo, reverberation and noise level."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import Annotation
from earmark.core.audio.waveform import Waveform

DEMO_RATE_HZ = 16_000
SOURCE_COUNT = 25
REPETITION_COUNT = 2
SCENE_COUNT = 15
SCENE_DURATION_S = 15.0
_REVERB_SAMPLE_COUNT = 4000
_OVERLAP_PROBABILITY = 0.25


class DemoRecording(NamedTuple):
    """One synthetic recording. `repetition` counts from 1 within its label and group."""

    label: str
    group: str
    repetition: int
    waveform: Waveform


class DemoScene(NamedTuple):
    """A synthetic recording with an annotation for each of its events, some of which overlap."""

    group: str
    waveform: Waveform
    annotations: list[Annotation]


@dataclass(frozen=True, kw_only=True)
class _Source:
    """The properties that all recordings of one group share."""

    pitch_ratio: float
    tempo_ratio: float
    tilt_exponent: float
    snr_db: float
    impulse_response: np.ndarray


@dataclass(frozen=True, kw_only=True)
class _SynthesisInput:
    """The parameters of one recording. Both ratios are near 1."""

    times_s: np.ndarray
    pitch_ratio: float
    tempo_ratio: float
    rng: np.random.Generator


type _Synthesizer = Callable[[_SynthesisInput], np.ndarray]


def _apply_filter(samples: np.ndarray, compute_gains: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply the zero-phase filter whose gain at each frequency in Hz is given by `compute_gains`."""
    gains = compute_gains(np.fft.rfftfreq(len(samples), 1 / DEMO_RATE_HZ))
    return np.fft.irfft(np.fft.rfft(samples) * gains, len(samples))


def _synthesize_tone(frequencies_hz: np.ndarray) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(frequencies_hz) / DEMO_RATE_HZ
    return np.sin(phase) + 0.3 * np.sin(2 * phase) + 0.2 * np.sin(3 * phase)


def _synthesize_beeps(inputs: _SynthesisInput) -> np.ndarray:
    gate = inputs.times_s * 6 * inputs.tempo_ratio % 1 < 0.6
    return _synthesize_tone(np.full_like(inputs.times_s, 950 * inputs.pitch_ratio)) * gate


def _synthesize_two_tone(inputs: _SynthesisInput) -> np.ndarray:
    is_high = inputs.times_s * 3 * inputs.tempo_ratio % 1 < 0.5
    return _synthesize_tone(inputs.pitch_ratio * np.where(is_high, 1050, 850))


def _synthesize_siren(inputs: _SynthesisInput) -> np.ndarray:
    cycles = 3 * inputs.tempo_ratio * inputs.times_s + inputs.rng.random()
    return _synthesize_tone(inputs.pitch_ratio * (950 + 130 * np.sin(2 * np.pi * cycles)))


def _synthesize_impacts(
    inputs: _SynthesisInput, *, center_hz: float, width_hz: float, decay_s: float
) -> np.ndarray:
    period_s = inputs.rng.uniform(0.18, 0.3) / inputs.tempo_ratio
    envelope = np.exp(-(inputs.times_s % period_s) / decay_s)
    bursts = inputs.rng.standard_normal(len(inputs.times_s)) * envelope
    resonance_hz = center_hz * inputs.pitch_ratio
    return _apply_filter(bursts, lambda hz: 1 / (1 + ((hz - resonance_hz) / width_hz) ** 2))


def _synthesize_vowel(inputs: _SynthesisInput, *, formants_hz: tuple[float, ...]) -> np.ndarray:
    glide = 1 + inputs.rng.uniform(-0.15, 0.15) * inputs.times_s
    fundamental_hz = 150 * inputs.pitch_ratio**2.5 * glide
    pulses = np.diff(np.floor(np.cumsum(fundamental_hz) / DEMO_RATE_HZ), prepend=0)
    jitter = inputs.rng.uniform(0.93, 1.07, (len(formants_hz), 1))
    resonances_hz = np.array(formants_hz)[:, None] * inputs.pitch_ratio**0.7 * jitter

    def compute_gains(hz: np.ndarray) -> np.ndarray:
        return (1 / (1 + ((hz - resonances_hz) / 90) ** 2)).sum(axis=0) / (1 + hz / 1500)

    envelope = np.sin(np.pi * inputs.times_s / inputs.times_s[-1]).clip(0) ** 0.5
    return _apply_filter(pulses, compute_gains) * envelope


_SYNTHESIZERS: frozendict[str, _Synthesizer] = frozendict(
    {
        "alarm beeps": _synthesize_beeps,
        "alarm two-tone": _synthesize_two_tone,
        "siren": _synthesize_siren,
        "knock": partial(_synthesize_impacts, center_hz=450, width_hz=300, decay_s=0.018),
        "clap": partial(_synthesize_impacts, center_hz=900, width_hz=700, decay_s=0.012),
        "vowel a": partial(_synthesize_vowel, formants_hz=(750, 1200, 2600)),
        "vowel o": partial(_synthesize_vowel, formants_hz=(570, 950, 2500)),
        "vowel e": partial(_synthesize_vowel, formants_hz=(530, 1700, 2500)),
    }
)


def _draw_source(rng: np.random.Generator) -> _Source:
    pitch_ratio, tempo_ratio = rng.uniform(0.78, 1.28, 2)
    tilt_exponent = rng.uniform(-0.5, 0.3)
    snr_db = rng.uniform(-2, 20)
    reverb_decay_s = rng.uniform(0.01, 0.07)
    reverb_envelope = np.exp(-np.arange(_REVERB_SAMPLE_COUNT) / DEMO_RATE_HZ / reverb_decay_s)
    impulse_response = 0.04 * rng.standard_normal(_REVERB_SAMPLE_COUNT) * reverb_envelope
    impulse_response[0] = 1
    return _Source(
        pitch_ratio=pitch_ratio,
        tempo_ratio=tempo_ratio,
        tilt_exponent=tilt_exponent,
        snr_db=snr_db,
        impulse_response=impulse_response,
    )


def _synthesize_event(synthesizer: _Synthesizer, source: _Source, rng: np.random.Generator) -> np.ndarray:
    sample_count = round(rng.uniform(0.45, 0.75) * DEMO_RATE_HZ)
    inputs = _SynthesisInput(
        times_s=np.arange(sample_count) / DEMO_RATE_HZ,
        pitch_ratio=source.pitch_ratio * rng.uniform(0.93, 1.07),
        tempo_ratio=source.tempo_ratio * rng.uniform(0.9, 1.1),
        rng=rng,
    )
    return synthesizer(inputs)


def _apply_source(samples: np.ndarray, source: _Source, rng: np.random.Generator) -> Waveform:
    """Apply the reverberation, noise and spectral tilt of `source`, and a random gain."""
    spectrum = np.fft.rfft(samples) * np.fft.rfft(source.impulse_response, len(samples))
    samples = np.fft.irfft(spectrum, len(samples))
    samples += rng.normal(0, samples.std() * 10 ** (-source.snr_db / 20), len(samples))
    samples = _apply_filter(samples, lambda hz: (1 + hz / 400) ** source.tilt_exponent)
    samples = samples * rng.uniform(0.2, 0.8) / np.abs(samples).max()
    return Waveform(samples.astype(np.float32), DEMO_RATE_HZ)


def _synthesize_recording(synthesizer: _Synthesizer, source: _Source, rng: np.random.Generator) -> Waveform:
    samples = _synthesize_event(synthesizer, source, rng)
    samples = np.pad(samples, (int(rng.integers(800, 3200)), _REVERB_SAMPLE_COUNT))
    return _apply_source(samples, source, rng)


def generate_demo_waveforms() -> Iterator[DemoRecording]:
    """Yield `REPETITION_COUNT` recordings for each label and source, deterministically."""
    for source_index in range(SOURCE_COUNT):
        rng = np.random.default_rng(source_index)
        source = _draw_source(rng)
        for label, synthesizer in _SYNTHESIZERS.items():
            for repetition in range(1, REPETITION_COUNT + 1):
                waveform = _synthesize_recording(synthesizer, source, rng)
                yield DemoRecording(label, f"source {source_index + 1}", repetition, waveform)


def synthesize_demo_scene(scene_index: int, duration_s: float = SCENE_DURATION_S) -> DemoScene:
    """Return a scene, deterministically. Each `scene_index` has a source that no other scene or recording has."""
    source_index = SOURCE_COUNT + scene_index
    rng = np.random.default_rng(source_index)
    source = _draw_source(rng)
    samples = np.zeros(round(duration_s * DEMO_RATE_HZ))
    annotations = []
    start_s = rng.uniform(0.3, 1.0)
    # Within a cycle of all labels, overlapping events never have the same label.
    for label in cycle(rng.permutation(list(_SYNTHESIZERS)).tolist()):
        event_samples = _synthesize_event(_SYNTHESIZERS[label], source, rng)
        start = round(start_s * DEMO_RATE_HZ)
        end = start + len(event_samples)
        if end + _REVERB_SAMPLE_COUNT > len(samples):
            break
        samples[start:end] += event_samples * rng.uniform(0.6, 1.0) / event_samples.std()
        annotations.append(Annotation(start / DEMO_RATE_HZ, end / DEMO_RATE_HZ, label))
        is_overlapping = rng.random() < _OVERLAP_PROBABILITY
        start_s = end / DEMO_RATE_HZ + (-rng.uniform(0.1, 0.25) if is_overlapping else rng.uniform(0.4, 1.2))
    return DemoScene(f"source {source_index + 1}", _apply_source(samples, source, rng), annotations)
