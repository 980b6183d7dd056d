from fractions import Fraction
from functools import partial

import av
import numpy as np

from earmark.core.audio.decoding import decode_audio
from earmark.data import pending_recordings
from earmark.pages.widgets.microphone import Microphone


def record_frames(corpus, frame_indices):
    """Return the stored recording of constant frames of 20 ms, which arrive with the times of `frame_indices`."""
    recording = pending_recordings.create_pending_recording(corpus, "beep", None)
    microphone = Microphone(cannot_connect=False)
    microphone.create_consumer = partial(pending_recordings.RecordingWriter, recording)
    for index in frame_indices:
        frame = av.AudioFrame.from_ndarray(np.full((1, 960), 1000, np.int16), "s16", "mono")
        frame.sample_rate = 48_000
        frame.time_base = Fraction(1, 48_000)
        frame.pts = 960 * index
        microphone.on_frame(frame)
    microphone.close_stream()
    return pending_recordings.list_pending_recordings(corpus)[0]


def test_on_frame_fills_lost_packets_with_silence(corpus):
    samples = decode_audio(record_frames(corpus, [7, 8, 11, 100_000]).path).samples

    assert samples.reshape(-1, 960).all(axis=1).tolist() == [True, True, False, False, True, True]


def test_on_frame_truncates_recording_at_limit(corpus, monkeypatch):
    monkeypatch.setattr(pending_recordings, "MAX_RECORDING_DURATION_S", 0.05)

    recording = record_frames(corpus, range(5))

    assert recording.is_truncated
    assert decode_audio(recording.path).duration_s == 0.05
