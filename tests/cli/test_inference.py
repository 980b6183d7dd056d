"""The commands that save a model and apply it."""

import csv
import io

import pytest
from helpers.cli import read_cli_json, read_cli_text, run_cli
from helpers.factories import make_recording, make_wav_bytes, write_files

from earmark.core.audio.encoding import encode_wav
from earmark.data.corpus import CorpusStore


@pytest.fixture(scope="module")
def model_path(trained_demo, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "demo.earmark"
    read_cli_json(trained_demo.directory, "model", 2, path)
    return path


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_predict_labels_exported_clips_in_order(trained_demo, model_path, tmp_path):
    clips = read_cli_json(trained_demo.directory, "clips")
    read_cli_json(trained_demo.directory, "export", tmp_path)

    rows = parse_csv(read_cli_text(trained_demo.directory, "predict", model_path, tmp_path, "--csv"))

    assert sum(row["label"] == clip["label"] for row, clip in zip(rows, clips, strict=True)) > 370


def test_predict_keeps_row_for_undecodable_file(corpus, model_path, tmp_path):
    directory = write_files(tmp_path / "audio", {"invalid.wav": "text", "valid.wav": make_wav_bytes()})

    rows = parse_csv(read_cli_text(corpus.directory, "predict", model_path, directory, "--csv"))

    assert [bool(row["label"]) for row in rows] == [False, True]
    assert "not audio" in rows[0]["answer"]


@pytest.mark.parametrize("command", ["predict", "scan"])
def test_command_fails_without_usable_file(corpus, model_path, tmp_path, command):
    write_files(tmp_path, {"invalid.wav": "text"})

    result = run_cli(corpus.directory, command, model_path, tmp_path / "invalid.wav")

    assert result.exit_code == 1
    assert "invalid.wav" in result.stderr


def test_scan_finds_example_in_recording(trained_demo, tmp_path):
    corpus = CorpusStore(trained_demo.directory)
    clips_by_label = {clip.label: clip for clip in corpus.list_clips()}
    waveforms = [corpus.load_waveform(clip) for clip in clips_by_label.values()]
    recording, intervals = make_recording(waveforms, noise_db=50)
    write_files(tmp_path, {"example.wav": encode_wav(waveforms[2]), "recording.wav": encode_wav(recording)})

    records = read_cli_json(
        corpus.directory, "scan", "--example", tmp_path / "example.wav", tmp_path / "recording.wav"
    )

    start, end = intervals[2]
    assert start < (records[0]["start"] + records[0]["end"]) / 2 < end
