"""Waveforms and corpora for the tests."""

import io
import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip
from earmark.core.evaluation.splitting import SplitConfig
from earmark.data.formats.clip_spec import ClipSpec
from earmark.reporting.records import build_clip_records
from earmark.services.importing import import_recordings
from earmark.services.splitting import create_split
from helpers.corpus_cache import cache_corpus

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"
TONE_FREQUENCIES_HZ = {"low": 300, "middle": 800, "high": 2000}


def require_dependency(condition, reason):
    """Skip on a developer's machine; in CI nothing may be missing."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def make_tone(hz, seed=0, seconds=0.4, rate=8000, noise=0.02):
    rng = np.random.default_rng([seed, int(hz)])
    time = np.arange(round(seconds * rng.uniform(0.9, 1.1) * rate)) / rate
    samples = np.sin(2 * np.pi * hz * rng.uniform(0.95, 1.05) * time) * np.sin(np.pi * time / time[-1])
    return Waveform((0.5 * samples + rng.normal(0, noise, len(time))).astype(np.float32), rate)


def make_wav_bytes(hz=440, seed=0, **options):
    return encode_wav(make_tone(hz, seed, **options))


def import_waveforms(corpus, clips):
    """Import each (waveform, label, group) as a clip."""
    recordings = [
        (f"{label}-{group}-{index}.wav", encode_wav(waveform), [ClipSpec(file="", label=label, group=group)])
        for index, (waveform, label, group) in enumerate(clips)
    ]
    return import_recordings(corpus, recordings)


@cache_corpus
def import_demo_clips(corpus):
    """Run `earmark demo` in a process of its own, which covers importing with forked workers."""
    command = [sys.executable, "-m", "earmark", "demo", "--corpus", corpus.directory]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@cache_corpus
def import_tone_clips(corpus, speakers=5, takes=3, split=True):
    import_waveforms(
        corpus,
        [
            (make_tone(hz, 100 * speaker + index), label, f"speaker{speaker}")
            for label, hz in TONE_FREQUENCIES_HZ.items()
            for speaker in range(speakers)
            for index in range(takes)
        ],
    )
    if split:
        create_split(corpus, SplitConfig())


def make_clip(clip_id, label, group=None, recording=None, family=None, start=0.0):
    name = recording or f"file{clip_id}"
    return Clip(
        id=clip_id,
        name=name,
        path=name,
        recording_sha256=name,
        source_recording_sha256=name,
        start=start,
        end=start + 1,
        label=label,
        group=group,
        confirmed=True,
        duplicate_group_id=clip_id if family is None else family,
        synthetic=False,
        rate_hz=8000,
        bandwidth_hz=3000,
        active_s=1,
        peak=1,
        clipped_fraction=0,
        metadata_json="{}",
    )


def make_recording(waveforms, seed=0, pauses=(0.3, 2.0), noise_db=20, levelled=True):
    """Return a recording of `waveforms` in steady noise, and the interval of each in seconds."""
    rng = np.random.default_rng(seed)
    rate = waveforms[0].rate_hz
    words = [waveform.samples - waveform.samples.mean() for waveform in waveforms]
    words = [0.5 * word / np.abs(word).max() for word in words] if levelled else words
    segments = [np.zeros(rate)]
    intervals = []
    position = rate
    for word in words:
        pause = round(rng.uniform(*pauses) * rate)
        segments += [word, np.zeros(pause)]
        intervals.append((position / rate, (position + len(word)) / rate))
        position += len(word) + pause
    noise = rng.normal(0, np.concatenate(words).std() * 10 ** (-noise_db / 20), position)
    return Waveform((np.concatenate(segments) + noise).astype(np.float32), rate), intervals


def get_digit_path(label, speaker="jackson", take=0):
    return SHARED_DIRECTORY / "corpora/fsdd" / f"{label}_{speaker}_{take}.wav"


def add_room_noise(waveform, noise_db=30, seconds=1.0):
    """Return `waveform` with pink noise, `noise_db` below its level, before, during and after it."""
    padded = np.pad(waveform.samples, round(seconds * waveform.rate_hz))
    spectrum = np.fft.rfft(np.random.default_rng(len(padded)).standard_normal(len(padded)))
    noise = np.fft.irfft(
        spectrum / np.sqrt(np.fft.rfftfreq(len(padded), 1 / waveform.rate_hz).clip(30)), len(padded)
    )
    return Waveform(
        (padded + noise / noise.std() * waveform.samples.std() * 10 ** (-noise_db / 20)).astype(np.float32),
        waveform.rate_hz,
    )


def encode_with_codec(waveform, container, codec, bit_rate=64_000):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as file:
        stream = file.add_stream(codec, rate=waveform.rate_hz, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(waveform.samples[None]), format="flt", layout="mono"
        )
        frame.sample_rate = waveform.rate_hz
        frame.pts = 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def write_files(root, files):
    for index, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        content = make_wav_bytes(300 + 50 * index, seconds=3) if content is None else content
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def get_clip_fields(corpus, *names):
    return sorted((tuple(record[name] for name in names) for record in build_clip_records(corpus)), key=str)
