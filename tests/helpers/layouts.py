"""Recordings of known tones, and the clips that an import cuts from them."""

import numpy as np

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.formats.sources import list_path_sources
from earmark.data.importing.planner import plan_import
from helpers.factories import write_files

RATE_HZ = 8000


def make_tone_wav(frequency_hz, duration_s=2.0):
    """Return a WAV file of exactly `duration_s`."""
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    return encode_wav(
        Waveform((0.5 * np.sin(2 * np.pi * frequency_hz * times_s)).astype(np.float32), RATE_HZ)
    )


def find_peak_frequencies(waveform):
    """Return the frequency of each tone in `waveform` that is within 14 dB of the strongest, to 100 Hz."""
    power = np.abs(np.fft.rfft(waveform.samples)) ** 2
    bands = np.round(np.fft.rfftfreq(len(waveform.samples), 1 / waveform.rate_hz) / 100).astype(int)
    band_power = np.bincount(bands, power)
    return [100 * int(band) for band in np.flatnonzero(band_power > 0.04 * band_power.max())]


def format_table(*rows, separator="\t"):
    """Return `rows` as delimited text."""
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def plan_files(directory, files, **options):
    """Write `files` under `directory`, and return their import plan."""
    return plan_import(list_path_sources([write_files(directory / "input", files)]), **options)


def list_planned_clips(plan):
    """Return the path, label, start and end of each spec, sorted."""
    clips = [
        (str(file.source_file.path), spec.label, spec.start, spec.end)
        for file in plan.files
        for spec in file.specs
    ]
    return sorted(clips, key=str)
