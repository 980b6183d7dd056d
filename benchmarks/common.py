"""What the benchmarks share: tasks laid out on disk, timed processes and Markdown tables."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import tasks

from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths

sys.path.append(
    str(Path(__file__).resolve().parent.parent / "tests")
)  # For the tests' factories and browser helpers.
_scratch_directory = tempfile.TemporaryDirectory(prefix="earmark-benchmark-")
SCRATCH_DIRECTORY = Path(_scratch_directory.name)
ACCURACY_TASKS = ("digits-few", "digits-new-speaker", "commands", "esc10")


@cache
def get_task_directories(task: str) -> list[Path]:
    return tasks.write_task(tasks.TASKS[task](), SCRATCH_DIRECTORY / task)


def make_directory() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH_DIRECTORY))


@cache
def get_task_corpora(task: str) -> list[CorpusStore]:
    task_corpora = [CorpusStore(make_directory()) for _ in get_task_directories(task)]
    for corpus, directory in zip(task_corpora, get_task_directories(task), strict=True):
        import_paths(corpus, [directory])
    return task_corpora


@dataclass(frozen=True)
class TimedResult:
    elapsed_s: float
    peak_mb: float  # The peak of the largest process.
    value: Any


# A child's peak memory starts from its parent's, so a small process runs in between.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run_timed(*command: object) -> TimedResult:
    process = subprocess.run(
        [sys.executable, "-c", _MEASUREMENT_SCRIPT, *map(str, command)], capture_output=True, text=True
    )
    if process.returncode:
        sys.exit(f"{command} failed:\n{process.stderr}")
    *_, value, measurements = process.stdout.splitlines()
    return TimedResult(*map(float, measurements.split()), json.loads(value))


def run_earmark(corpus: Path, *arguments: object) -> TimedResult:
    return run_timed(Path(sys.executable).with_name("earmark"), *arguments, "--corpus", corpus, "--json")


def pool_accuracy(results: Iterable[dict[str, Any]]) -> float:
    summaries = list(results)
    return sum(summary["accuracy"] * summary["n_test"] for summary in summaries) / sum(
        summary["n_test"] for summary in summaries
    )


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_sections(sections: Sequence[Any]) -> None:
    """Run the sections that are named on the command line, or all of them."""
    for section in sections:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
