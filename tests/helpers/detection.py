"""Tones in noise with their annotations, and a small detector that is trained on them once per process."""

from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from earmark.core.annotation import Annotation, Event
from earmark.core.audio.encoding import encode_float_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.frame_detection.sources import AnnotatedSource
from earmark.core.inference.detector import TrainedDetector, create_detector
from earmark.core.inference.model import DetectorOnlyModel
from earmark.core.progress import NULL_CALLBACK

FREQUENCIES_HZ = {"low": 700, "high": 1900}
TINY_DETECTOR = {"detector.steps": 40}


@contextmanager
def shrink_generated_audio():
    """Generate fewer distractors and scenes, which would otherwise take most of a short training's time."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("NOISE_COUNT", "DISTRACTOR_COUNT", "BABBLE_COUNT", "DISTORTED_COUNT"):
            patch.setattr(f"earmark.core.frame_detection.mixer.{name}", 4)
        patch.setattr("earmark.core.frame_detection.calibration.SCENE_COUNT", 2)
        yield


def make_event(start_s, end_s, label, confidence=1.0):
    return Event(start=start_s, end=end_s, label=label, confidence=confidence, accepted=True, familiar=True)


def generate_annotations(rng, count):
    """Return annotations of the labels "0" and "1" that overlap heavily, within 8 s."""
    return [
        Annotation(start, start + rng.uniform(0.1, 2), str(rng.integers(2)))
        for start in rng.uniform(0, 6, count)
    ]


def generate_events(rng, count):
    return [make_event(*annotation, rng.random()) for annotation in generate_annotations(rng, count)]


def count_matches_by_assignment(references, detections):
    """Return the size of the maximum matching at IoU >= 0.3, independently of the product's code."""
    is_match = np.zeros((len(references), len(detections)))
    for (row, column), _ in np.ndenumerate(is_match):
        first = references[row]
        second = detections[column]
        overlap = max(0, min(first.end, second.end) - max(first.start, second.start))
        union = first.end - first.start + second.end - second.start - overlap
        is_match[row, column] = first.label == second.label and overlap / union >= 0.3
    return is_match[linear_sum_assignment(is_match, maximize=True)].sum()


def synthesize_tones(duration_s, seed, rate_hz=8000, labels=tuple(FREQUENCIES_HZ)):
    """Return a waveform with one 0.2 s tone a second, and its annotations, which don't depend on `rate_hz`."""
    rng = np.random.default_rng(seed)
    samples = np.random.default_rng(seed + 1000).normal(0, 1e-4 * rate_hz**0.5, round(duration_s * rate_hz))
    time_s = np.arange(round(0.2 * rate_hz)) / rate_hz
    annotations = []
    for second in range(int(duration_s) if labels else 0):
        label = str(rng.choice(labels))
        start_s = round(second + rng.uniform(0.1, 0.6), 3)
        offset = round(start_s * rate_hz)
        samples[offset : offset + len(time_s)] += 0.05 * np.sin(2 * np.pi * FREQUENCIES_HZ[label] * time_s)
        annotations.append(Annotation(start_s, round(start_s + 0.2, 3), label))
    return Waveform(samples.astype(np.float32), rate_hz), annotations


def describe_waveform(waveform, cluster):
    """Return the fields that every `AudioSource` has."""
    return {
        "read_samples": lambda start, end: waveform.samples[start:end],
        "sample_count": len(waveform.samples),
        "rate_hz": waveform.rate_hz,
        "cluster": cluster,
    }


def make_tone_sources(seeds=range(5)):
    """Return a completely annotated recording of 8 s for each seed."""
    sources = []
    for seed in seeds:
        waveform, annotations = synthesize_tones(8, seed)
        fields = describe_waveform(waveform, seed)
        sources.append(AnnotatedSource(**fields, events=annotations, annotated_intervals=[(0, 8)]))
    return sources


@cache
def get_tone_detector():
    """Return a `TrainedDetector` for "low" and "high". Its training recordings have the seeds 0 to 4."""
    component = create_detector(TINY_DETECTOR)
    return TrainedDetector(
        component=component, state=component.fit(make_tone_sources(), [], 0, NULL_CALLBACK)[0]
    )


def get_tone_model():
    """Return a model that holds only `get_tone_detector()`."""
    return DetectorOnlyModel(detector=get_tone_detector())


def write_annotated_recordings(directory, seeds=range(6), labels=tuple(FREQUENCIES_HZ), **columns):
    """Write `SEED.wav` of 8 s for each seed, and metadata.csv. Each of `columns` has a value for each seed."""
    directory.mkdir(parents=True, exist_ok=True)
    rows = [("file_name", "start", "end", "label", *columns)]
    for index, seed in enumerate(seeds):
        waveform, annotations = synthesize_tones(8, seed, labels=labels)
        (directory / f"{seed}.wav").write_bytes(encode_float_wav(waveform))
        values = [column[index] for column in columns.values()]
        rows += [(f"{seed}.wav", *annotation, *values) for annotation in annotations or [("", "", "")]]
    (directory / "metadata.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return directory
