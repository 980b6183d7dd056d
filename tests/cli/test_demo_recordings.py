"""The options of `earmark demo` for trying a detector."""

import pytest
from helpers.cli import read_cli_json, run_cli

from earmark.core.audio.decoding import decode_audio
from earmark.services.tasks import has_annotated_events


def test_demo_recordings_option_adds_annotated_events(corpus):
    read_cli_json(corpus.directory, "demo", "--recordings")

    assert has_annotated_events(corpus)


def test_demo_save_recording_only_writes_file(corpus, tmp_path):
    read_cli_json(corpus.directory, "demo", "--save-recording", tmp_path / "new.wav")

    assert decode_audio(tmp_path / "new.wav").duration_s == 30
    assert not corpus.list_clips()


@pytest.mark.parametrize(("file_name", "options"), [("new.txt", ()), ("new.wav", ("--recordings",))])
def test_demo_save_recording_rejects_invalid_arguments(corpus, tmp_path, file_name, options):
    result = run_cli(corpus.directory, "demo", "--save-recording", tmp_path / file_name, *options)

    assert "--save-recording" in result.stderr
    assert not (tmp_path / file_name).exists()
