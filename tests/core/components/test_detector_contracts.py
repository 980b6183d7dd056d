"""Contracts that every registered detector satisfies."""

import json

import numpy as np
import pytest
from helpers.detection import (
    FREQUENCIES_HZ,
    count_matches_by_assignment,
    describe_waveform,
    get_tone_detector,
    make_tone_sources,
    synthesize_tones,
)

from earmark.core.audio.waveform import Waveform
from earmark.core.components.registry import iterate_components
from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.frame_detection.sources import IsolatedSource
from earmark.core.inference.detector import DEFAULT_DETECTOR, TrainedDetector
from earmark.core.progress import NULL_CALLBACK, ProgressCallback


class CancellingCallback(ProgressCallback):
    def is_cancelled(self):
        return True


def fit_component(component, sources):
    return TrainedDetector(component=component, state=component.fit(sources, [], 0, NULL_CALLBACK)[0])


@pytest.fixture(scope="module", params=iterate_components("detector"))
def detector(request):
    if request.param == DEFAULT_DETECTOR:
        return get_tone_detector()
    return fit_component(iterate_components("detector")[request.param](), make_tone_sources())


def compute_f1(detector, rate_hz):
    waveform, references = synthesize_tones(30, 99, rate_hz)
    detections = detector.detect_events([waveform])
    return 2 * count_matches_by_assignment(references, detections) / (len(references) + len(detections))


@pytest.mark.parametrize("rate_hz", [8000, 44_100])
def test_detector_finds_tones_at_any_sample_rate(detector, rate_hz):
    assert compute_f1(detector, rate_hz) >= 0.95


def test_detector_learns_from_padded_clips_without_backgrounds(detector):
    clips = []
    for index in range(10):
        for label, frequency_hz in FREQUENCIES_HZ.items():
            tone = 0.3 * np.sin(2 * np.pi * frequency_hz * np.arange(1500 + 20 * index) / 8000)
            fields = describe_waveform(Waveform(np.pad(tone, 3000), 8000), index)
            clips.append(IsolatedSource(**fields, labels=[label]))

    assert compute_f1(fit_component(detector.component, clips), 8000) >= 0.9


def test_detector_ignores_block_boundaries(detector):
    waveform = synthesize_tones(10, 5)[0]
    blocks = [Waveform(samples, 8000) for samples in np.array_split(waveform.samples, 37)]

    assert detector.detect_events(blocks) == detector.detect_events([waveform])


def test_detector_state_round_trips_through_json(detector):
    waveform = synthesize_tones(10, 3)[0]
    header, arrays = detector.to_state()

    restored = TrainedDetector.from_state(json.loads(json.dumps(header)), arrays)

    assert restored.detect_events([waveform]) == detector.detect_events([waveform])


def test_detector_rejects_silent_clips(detector):
    clip = IsolatedSource(**describe_waveform(Waveform(np.zeros(8000), 8000), 0), labels=["a"])

    with pytest.raises(EarmarkError, match="audible event"):
        fit_component(detector.component, [clip])


def test_detector_fit_can_be_cancelled(detector):
    with pytest.raises(CancelledError):
        detector.component.fit(make_tone_sources(), [], 0, CancellingCallback())
