"""The commands that export, verify, back up, restore and erase."""

import json
import shutil

from helpers.cli import read_cli_json, run_cli


def test_export_reports_clip_count(tone_corpus, tmp_path):
    output = read_cli_json(tone_corpus.directory, "export", tmp_path / "export")

    assert output == {"folder": str(tmp_path / "export"), "clips": 45}


def test_check_fails_for_missing_audio(tone_corpus):
    (tone_corpus.audio_directory / tone_corpus.list_clips()[0].recording_sha256).unlink()

    result = run_cli(tone_corpus.directory, "check", "--json")

    assert result.exit_code == 1
    assert json.loads(result.stdout)["ok"] is False


def test_restore_reproduces_backed_up_clips(tone_corpus, tmp_path):
    read_cli_json(tone_corpus.directory, "backup", tmp_path / "backup.zip")

    read_cli_json(tmp_path / "restored", "restore", tmp_path / "backup.zip")

    assert read_cli_json(tmp_path / "restored", "clips") == read_cli_json(tone_corpus.directory, "clips")


def test_erase_requires_confirmation(tone_corpus):
    result = run_cli(tone_corpus.directory, "erase", "speaker0")

    assert result.exit_code == 1
    assert "--yes" in result.stderr
    assert len(tone_corpus.list_clips()) == 45


def test_erase_removes_clips_with_their_runs(trained_demo, tmp_path):
    directory = shutil.copytree(trained_demo.directory, tmp_path / "corpus")

    output = read_cli_json(directory, "erase", "source 1", "--yes")

    assert (output["clips"], output["runs"]) == (16, [1, 2])
    assert read_cli_json(directory, "check")["ok"]
