"""In-process execution of the CLI, which avoids the start-up cost of a subprocess."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from earmark.cli import run_command


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def run_cli(corpus_directory, *arguments):
    """Run a command on the corpus in `corpus_directory`, and return its exit code and output."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        exit_code = run_command([*map(str, arguments), "--corpus", str(corpus_directory)])
    return CommandResult(exit_code, stdout.getvalue(), stderr.getvalue())


def read_cli_text(corpus_directory, *arguments):
    """Return the standard output of a command that must succeed."""
    result = run_cli(corpus_directory, *arguments)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def read_cli_json(corpus_directory, *arguments):
    """Return the parsed --json output of a command that must succeed."""
    return json.loads(read_cli_text(corpus_directory, *arguments, "--json"))
