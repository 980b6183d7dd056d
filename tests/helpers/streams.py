"""Saved models, and recordings in which they find events, for tests of streams. Nothing is trained."""

from dataclasses import replace
from functools import cache

import pytest

from earmark.core.inference.model import DetectorOnlyModel
from earmark.services.prediction import load_model_file
from earmark.services.scanning import apply_scan_threshold
from helpers.detection import synthesize_tones
from helpers.factories import REPOSITORY_ROOT, TONE_FREQUENCIES_HZ, make_recording, make_tone
from helpers.signals import quantize_samples

RATE_HZ = 8000


@cache
def get_stream_model(kind):
    """Return a model of the kind "classifier" (format 1), "detector" or "both"."""
    classifier, detector = (
        load_model_file(REPOSITORY_ROOT / f"tests/fixtures/format-{version}/model.earmark")
        for version in (1, 2)
    )
    return {
        "classifier": apply_scan_threshold(classifier, 0.5),
        "detector": DetectorOnlyModel(detector=detector.detector),
        "both": replace(classifier, detector=detector.detector),
    }[kind]


@cache
def get_stream_recording(kind):
    """Return 16-bit audio with six sounds for `get_stream_model(kind)`, and the (start, end, label) of each."""
    if kind == "classifier":
        labels = [*TONE_FREQUENCIES_HZ] * 2
        tones = [make_tone(TONE_FREQUENCIES_HZ[label], seed) for seed, label in enumerate(labels, start=50)]
        waveform, intervals = make_recording(tones, pauses=(0.5, 1), noise_db=40)
        annotations = [(*interval, label) for interval, label in zip(intervals, labels, strict=True)]
    else:
        waveform, annotations = synthesize_tones(6, seed=50)
    return quantize_samples(waveform.samples, RATE_HZ), annotations


def approximate_events(events):
    """Return `events` for a comparison that ignores only the rounding error of confidences."""
    return [replace(event, confidence=pytest.approx(event.confidence, abs=2e-4)) for event in events]
