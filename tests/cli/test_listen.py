"""`earmark listen`, on a pipe and on a sound server's null device."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import miniaudio
import pytest
from helpers.browser import TIMEOUT_S
from helpers.cli import read_cli_json, run_cli
from helpers.factories import require_dependency
from helpers.firefox import run_sound_server
from helpers.network import run_process
from helpers.streams import RATE_HZ, get_stream_model, get_stream_recording

from earmark.core.audio.encoding import encode_pcm16, encode_wav
from earmark.data.corpus import CorpusStore

STDIN_OPTIONS = ("--stdin", "--rate", RATE_HZ)
WAVEFORM, ANNOTATIONS = get_stream_recording("classifier")
LABELS = [label for _, _, label in ANNOTATIONS]


@pytest.fixture
def model_path(tmp_path):
    get_stream_model("classifier").save(tmp_path / "model.earmark")
    return tmp_path / "model.earmark"


@pytest.fixture
def listen(model_path, tmp_path, monkeypatch):
    """A function that runs the command in this process, with `data` as its standard input."""

    def run_listen(data, *options):
        (tmp_path / "input").write_bytes(data)
        with (tmp_path / "input").open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            return run_cli(tmp_path / "corpus", "listen", model_path, *options)

    return run_listen


@contextmanager
def start_listen(model_path, *options, environment=None):
    command = [sys.executable, "-m", "earmark", "listen", model_path, *options]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with run_process(command, bufsize=0, env=environment, **pipes) as process:
        # A missing line then fails the test, instead of blocking it.
        timer = threading.Timer(TIMEOUT_S, process.kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def encode_until(end_s):
    return encode_pcm16(WAVEFORM.slice_interval(0, end_s).samples)


@pytest.mark.parametrize("options", [(), ("--threshold", 0.99)])
@pytest.mark.parametrize("kind", ["classifier", "detector"])
def test_listen_prints_events_of_scan(listen, model_path, tmp_path, kind, options):
    get_stream_model(kind).save(model_path)
    waveform = get_stream_recording(kind)[0]
    (tmp_path / "a.wav").write_bytes(encode_wav(waveform))
    expected = read_cli_json(tmp_path / "other", "scan", model_path, tmp_path / "a.wav", *options)

    result = listen(encode_pcm16(waveform.samples), *STDIN_OPTIONS, *options)

    assert [record | {"file": str(tmp_path / "a.wav")} for record in parse_lines(result.stdout)] == [
        pytest.approx(record, abs=2e-4) for record in expected
    ]
    assert expected or options
    assert not (tmp_path / "corpus").exists()


def test_listen_saves_unconfirmed_clips_of_each_session(listen, model_path, tmp_path):
    model = get_stream_model("classifier")
    names = dict(zip(model.labels, ["../../up", '=a,"b"', "鸟" * 200], strict=True))
    replace(model, labels=tuple(names.values())).save(model_path)
    directory = tmp_path / "a" / "b" / "events"

    for gain in (1, 0.9):
        listen(encode_pcm16(WAVEFORM.samples * gain), *STDIN_OPTIONS, "--save", directory)
    result = read_cli_json(tmp_path / "corpus", "import", directory)

    clips = CorpusStore(tmp_path / "corpus").list_clips()
    assert result["skipped"] == []
    assert [clip.label for clip in clips] == [names[label] for label in LABELS] * 2
    assert not any(clip.confirmed for clip in clips)
    assert len({clip.source_recording_sha256 for clip in clips}) == 2
    assert [
        model.classify(path).label for path in sorted(directory.glob("*/*.wav"), key=os.path.getmtime)
    ] == LABELS * 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", ("--stdin",), "--rate"),
        (b"", ("--stdin", "--rate", 0), "rate_hz"),
        (b"", (*STDIN_OPTIONS, "--threshold", 2), "threshold"),
        (b"", (*STDIN_OPTIONS, "--save", __file__), "test_listen.py"),
        (encode_wav(WAVEFORM.slice_interval(0, 1)), ("--stdin", "--rate", 16_000), "8000 Hz"),
    ],
    ids=["no_rate", "zero_rate", "threshold", "save", "wav_header"],
)
def test_listen_rejects_bad_input(listen, data, options, message):
    result = listen(data, *options)

    assert result.exit_code == 1
    assert result.stdout == ""
    assert message in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_listen_flushes_each_event_and_finishes_last_at_signal(model_path, signal_number):
    with start_listen(model_path, *STDIN_OPTIONS) as process:
        process.stdin.write(encode_until(ANNOTATIONS[1][1] + 0.1)[:-1])
        first_line = process.stdout.readline()
        process.send_signal(signal_number)

        assert process.wait(TIMEOUT_S) == 0
        assert [record["label"] for record in parse_lines(first_line + process.stdout.read())] == LABELS[:2]


def test_listen_reports_detector_event_when_writer_pauses(model_path):
    get_stream_model("detector").save(model_path)
    waveform, annotations = get_stream_recording("detector")

    with start_listen(model_path, *STDIN_OPTIONS) as process:
        process.stdin.write(encode_pcm16(waveform.slice_interval(0, annotations[2].end + 0.3).samples))
        records = [json.loads(process.stdout.readline()) for _ in range(3)]

    assert [record["label"] for record in records] == [label for _, _, label in annotations[:3]]


def test_listen_ends_quietly_when_reader_closes(model_path):
    with start_listen(model_path, *STDIN_OPTIONS) as process:
        process.stdout.close()
        process.stdin.write(encode_until(ANNOTATIONS[1][1]))

        assert process.wait(TIMEOUT_S) == 0
        assert len(process.stderr.read().splitlines()) == 1


def test_listen_hears_microphone(model_path, tmp_path):
    require_dependency(shutil.which("pulseaudio") and shutil.which("paplay"), "PulseAudio is not installed")
    (tmp_path / "a.wav").write_bytes(encode_wav(WAVEFORM.slice_interval(0, ANNOTATIONS[3][0])))

    with run_sound_server() as environment, start_listen(model_path, environment=environment) as process:
        assert b"Listening" in process.stderr.readline()
        subprocess.run(["paplay", tmp_path / "a.wav"], env=environment, check=True, timeout=TIMEOUT_S)
        process.terminate()
        output, _ = process.communicate(timeout=TIMEOUT_S)

    assert LABELS[1] in [record["label"] for record in parse_lines(output)]


def test_listen_reports_missing_microphone(listen, monkeypatch, tmp_path):
    monkeypatch.setattr(miniaudio, "get_enabled_backends", lambda: {miniaudio.Backend.PULSEAUDIO})
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/missing")

    result = listen(b"")

    assert result.exit_code == 1
    assert result.stderr.startswith("No microphone")
