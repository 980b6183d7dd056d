"""Exit codes, error messages and start-up imports of the `earmark` command."""

import subprocess
import sys

import pytest
from helpers.cli import run_cli
from helpers.factories import make_wav_bytes


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("train", "No clip has a label"),
        ("train --method slow", "no method called"),
        ("train --set filters=0", "from 4 to 64"),
        ("train --set filters", "name=value"),
        ("train --target-error 5", "fraction"),
        ("split --test 20", "fractions"),
        ("compare 9", "no run 9"),
        ("search --minutes 0", "minutes must be above 0"),
        ("report out.html", "no runs"),
        ("report 1", ".html"),
        ("predict a.wav a.wav", "not an Earmark model"),
        ("predict model.onnx a.wav", "ONNX runtime"),
        ("import a.wav --pattern {label", "braces"),
        ("segment text.wav", "text.wav can't be used"),
        ("attach text.wav", "text.wav can't be used"),
        ("backup missing/backup.zip", "can't be written"),
    ],
)
def test_user_error_prints_one_line(tmp_path, monkeypatch, command_line, expected_text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(make_wav_bytes())
    (tmp_path / "text.wav").write_text("text")

    result = run_cli(tmp_path / "corpus", *command_line.split())

    assert result.exit_code == 1
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
    assert expected_text in result.stderr


def test_unknown_option_exits_with_usage_error(tmp_path):
    result = run_cli(tmp_path, "train", "--colour")

    assert result.exit_code == 2
    assert result.stderr.startswith("No such option")
    assert len(result.stderr.splitlines()) == 1


def test_process_exits_with_failure_code(earmark):
    assert "no run 9" in earmark("compare", 9, fails=True)


def test_cli_import_loads_no_heavy_package():
    code = "import sys, earmark.cli; print(*sys.modules)"

    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert {"numpy", "scipy", "duckdb", "av", "streamlit", "plotly"} & set(module_names) == set()
