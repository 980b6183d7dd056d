"""The life cycle of the live listener's worker."""

from types import SimpleNamespace

import pytest
from helpers.factories import make_recording, make_tone
from helpers.streams import get_stream_model, get_stream_recording

from earmark.core.detection.live import LiveListener
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.event_metrics import match_events

JOIN_TIMEOUT_S = 60


def make_model(classify_waveforms):
    classifier = SimpleNamespace(classify_waveforms=classify_waveforms, typical_duration_s=0.4, min_peak=0.0)
    return SimpleNamespace(detector=None, require_classifier=lambda: classifier)


def make_constant_model(label):
    prediction = SimpleNamespace(label=label, confidence=0.9, accepted=True, familiar=True)
    return make_model(lambda waveforms: [prediction] * len(waveforms))


@pytest.fixture
def samples():
    recording, _ = make_recording([make_tone(440, seed) for seed in range(3)], noise_db=40)
    return recording.samples


@pytest.mark.parametrize(("label", "expected_count"), [("beep", 3), ("background", 0)])
def test_live_listener_reports_foreground_events_queued_before_close(samples, label, expected_count):
    listener = LiveListener(make_constant_model(label), 8000)

    listener.write(samples)
    listener.close()
    listener.thread.join(JOIN_TIMEOUT_S)

    assert len(listener.events) == expected_count


def test_live_listener_gives_annotated_events_with_detector():
    waveform, annotations = get_stream_recording("detector")
    listener = LiveListener(get_stream_model("detector"), waveform.rate_hz)

    listener.write(waveform.samples)
    listener.close()
    listener.thread.join(JOIN_TIMEOUT_S)

    assert match_events(listener.events, annotations) == [True] * len(annotations)


def test_live_listener_discards_samples_after_close(samples):
    listener = LiveListener(make_constant_model("beep"), 8000)

    listener.close()
    listener.write(samples)
    listener.close()
    listener.thread.join(JOIN_TIMEOUT_S)

    assert not listener.thread.is_alive()
    assert listener.events == []


def test_live_listener_reports_model_error(samples):
    def raise_error(_waveforms):
        raise EarmarkError("The weights are missing.")

    listener = LiveListener(make_model(raise_error), 8000)

    listener.thread.join(JOIN_TIMEOUT_S)
    listener.write(samples)

    assert listener.error == "The weights are missing."
