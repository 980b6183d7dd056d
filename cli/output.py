"""Terminal output: results on standard output; warnings and progress on standard error."""

import json
import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, override

from earmark.core.progress import ProgressCallback
lazy from earmark.core.files import write_atomically

_CLEAR_LINE = "\r\x1b[K"
_TERMINAL_UPDATE_INTERVAL_S = 0.2
_LOG_UPDATE_INTERVAL_S = 10


def _sanitize_text(value: Any) -> str:
    """Replace control characters, so that labels and file names can't inject escape sequences."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def _clear_progress_line() -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def print_result(*lines: str) -> None:
    """Print the non-empty `lines` to standard output."""
    for line in filter(None, lines):
        print(_sanitize_text(line))


def print_warning(*lines: str) -> None:
    """Print the non-empty `lines` to standard error, replacing any progress line."""
    for line in filter(None, lines):
        _clear_progress_line()
        print(_sanitize_text(line), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print `value` as one line of strict JSON."""
    print(json.dumps(value, allow_nan=False))


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else _sanitize_text(value)


def print_table(records: Sequence[Mapping[str, Any]]) -> None:
    """Print `records` as aligned columns, with the keys of the first one as headings."""
    if not records:
        print_result("Nothing to list.")
        return
    rows = [list(records[0]), *(list(map(_format_cell, record.values())) for record in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows))


def print_records(records: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    """Print `records` as a JSON array or as a table."""
    if as_json:
        print_json(records)
    else:
        print_table(records)


def print_output_path(output_path: Path, as_json: bool, details: Mapping[str, Any] = frozendict()) -> None:
    """Report that `output_path` was written. `details` are further keys of the JSON object."""
    if as_json:
        print_json({"file": str(output_path), **details})
    else:
        print_result(f"Wrote {output_path}.")


def write_output_file(
    output_path: Path, data: bytes, as_json: bool, details: Mapping[str, Any] = frozendict()
) -> None:
    """Write `data` atomically, and report the path."""
    with write_atomically(output_path) as file:
        file.write(data)
    print_output_path(output_path, as_json, details)


class TerminalProgress(ProgressCallback):
    """Rewrites one line on a terminal. Otherwise it logs a line for each new task, and one every ten seconds."""

    def __init__(self) -> None:
        self._printed_tasks: set[str] = set()
        self._last_print_time = 0.0

    @override
    def on_progress(self, task: str, completed: float, total: float) -> None:
        is_terminal = sys.stderr.isatty()
        interval_s = _TERMINAL_UPDATE_INTERVAL_S if is_terminal else _LOG_UPDATE_INTERVAL_S
        now = time.monotonic()
        if task in self._printed_tasks and now - self._last_print_time <= interval_s:
            return
        self._printed_tasks.add(task)
        self._last_print_time = now
        line = _sanitize_text(task)
        if completed and total:
            line += f": {completed / total:.0%}"
        print(f"{_CLEAR_LINE}{line}\r" if is_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        _clear_progress_line()
