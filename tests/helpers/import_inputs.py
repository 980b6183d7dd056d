"""Inputs and queries for the tests of importing."""

import numpy as np

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.formats.clip_spec import ClipSpec
from earmark.services.importing import import_recordings


def make_noise(seed, duration_s=0.5, rate_hz=8000, band_hz=(100, 3000)):
    """Return band-limited noise."""
    samples = np.random.default_rng(seed).standard_normal(round(duration_s * rate_hz))
    frequencies_hz = np.fft.rfftfreq(len(samples), 1 / rate_hz)
    is_passed = (frequencies_hz > band_hz[0]) & (frequencies_hz < band_hz[1])
    samples = np.fft.irfft(np.fft.rfft(samples) * is_passed, len(samples))
    return Waveform((0.1 * samples / samples.std()).astype(np.float32), rate_hz)


def import_audio(corpus, files, **spec_fields):
    """Import each waveform or encoded file as one clip with `spec_fields`."""
    contents = [encode_wav(file) if isinstance(file, Waveform) else file for file in files]
    return import_recordings(
        corpus,
        [(f"{index}.wav", data, [ClipSpec(**spec_fields)]) for index, data in enumerate(contents)],
    )


def get_duplicate_group_ids(corpus):
    """Return the duplicate group of every clip, deleted ones included, in order of ID."""
    return [group_id for (group_id,) in corpus.fetch_rows("SELECT family FROM clips ORDER BY id")]
