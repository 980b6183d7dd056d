"""Warnings about the level of a pending recording."""

import pytest
from helpers.factories import make_recording, make_tone

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.pending_recordings import save_pending_recording
from earmark.services.recording import analyze_recording


def get_level_warning(corpus, gain):
    waveform, _ = make_recording([make_tone(440)])
    wav_bytes = encode_wav(Waveform(gain * waveform.samples, waveform.rate_hz))
    return analyze_recording(save_pending_recording(corpus, wav_bytes, "beep", None)).warning


@pytest.mark.parametrize(("gain", "expected_keyword"), [(0, "dead"), (9, "clipping")])
def test_analyze_recording_warns_of_unusable_level(corpus, gain, expected_keyword):
    assert expected_keyword in get_level_warning(corpus, gain)


def test_analyze_recording_accepts_normal_level(corpus):
    assert get_level_warning(corpus, gain=1) == ""
