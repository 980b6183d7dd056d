"""Small corpora with one long recording, for tests of boxes."""

import hashlib

import numpy as np

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.boxes import read_boxes
from earmark.data.formats.clip_spec import ClipSpec
from earmark.services.importing import import_recordings

RATE_HZ = 8000
CALL_DURATION_S = 0.2


def synthesize_calls(calls, duration_s, seed=0, rate_hz=RATE_HZ):
    """Return noise with a chirp for each (start in seconds, frequency in hertz) of `calls`."""
    samples = np.random.default_rng(seed).normal(0, 0.01, round(duration_s * rate_hz))
    times_s = np.arange(round(CALL_DURATION_S * rate_hz)) / rate_hz
    envelope = 0.2 * np.sin(np.pi * times_s / CALL_DURATION_S) ** 0.25
    for start_s, frequency_hz in calls:
        offset = round(start_s * rate_hz)
        phases = 2 * np.pi * frequency_hz * times_s * (1 + times_s / 2)
        samples[offset : offset + len(times_s)] += envelope * np.sin(phases)
    return Waveform(samples.astype(np.float32), rate_hz)


def import_recording(corpus, calls=(), duration_s=10, specs=None, name="field.wav", seed=0):
    """Import a recording of `synthesize_calls`, by default as one unlabeled clip, and return its SHA-256."""
    content = encode_wav(synthesize_calls(calls, duration_s, seed))
    import_recordings(corpus, [(name, content, specs or [ClipSpec(group="site A")])])
    return hashlib.sha256(content).hexdigest()


def list_boxes(corpus, sha256):
    with corpus.open_database() as db:
        return [row.box for row in read_boxes(db, sha256)]
