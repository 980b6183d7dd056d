"""Forking needs a process with one thread, so those cases run in an interpreter of their own."""

import os
import subprocess
import sys

import pytest

from earmark.core.audio.decoding import decode_audio
from earmark.core.errors import EarmarkError
from earmark.core.parallel import parallel_map, select_backend

requires_fork = pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux.")
with_each_backend = pytest.mark.parametrize("estimated_cpu_s", [0, 100], ids=["threads", "processes"])
PRELUDE = """
import joblib, os, time
from earmark.core.parallel import parallel_map
joblib.cpu_count = lambda: 2
"""


def run_script(script):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + script], capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize(
    ("estimated_cpu_s", "thread_count", "platform", "expected_backend"),
    [
        (0.1, 1, "linux", "threading"),
        (1, 1, "linux", "fork"),
        (1, 2, "linux", "threading"),
        (10, 2, "linux", "loky"),
        (10, 1, "darwin", "loky"),
    ],
)
def test_select_backend_forks_only_when_safe(estimated_cpu_s, thread_count, platform, expected_backend):
    assert select_backend(estimated_cpu_s, thread_count, platform) == expected_backend


@with_each_backend
def test_parallel_map_preserves_order(estimated_cpu_s):
    squares = parallel_map(pow, ((base, 2) for base in range(50)), estimated_cpu_s=estimated_cpu_s)

    assert list(squares) == [base * base for base in range(50)]


@with_each_backend
def test_parallel_map_propagates_errors(estimated_cpu_s):
    with pytest.raises(EarmarkError, match="empty"):
        list(parallel_map(decode_audio, [(b"",)], estimated_cpu_s=estimated_cpu_s))


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="With one core, joblib starts no worker.")
def test_parallel_map_runs_long_jobs_in_other_processes():
    assert os.getpid() not in set(parallel_map(os.getpid, [()] * 4, estimated_cpu_s=100))


@requires_fork
def test_parallel_map_can_be_restarted_after_closing():
    process = run_script("""
for _ in range(3):
    results = parallel_map(os.getpid, iter(tuple, None), estimated_cpu_s=1)
    print(next(results) != os.getpid())
    results.close()
""")

    assert process.stdout.split() == ["True"] * 3
    assert not process.stderr


@requires_fork
def test_parallel_map_propagates_task_generator_errors():
    process = run_script(
        "list(parallel_map(abs, ((1 / (40 - index),) for index in range(50)), estimated_cpu_s=1))"
    )

    assert "ZeroDivisionError" in process.stderr


@requires_fork
def test_parallel_map_reports_terminated_worker():
    process = run_script("list(parallel_map(os._exit, [(1,)] * 9, estimated_cpu_s=1))")

    assert "A worker process was terminated" in process.stderr


@requires_fork
def test_workers_exit_with_killed_parent():
    # Workers share the parent's output, so a survivor would hold the pipe open until the timeout.
    script = "for _ in parallel_map(time.sleep, [(0,), (600,), (600,)], estimated_cpu_s=1): os.kill(os.getpid(), 9)"

    assert run_script(script).returncode == -9


def test_parallel_map_runs_a_single_task_in_the_caller():
    assert list(parallel_map(os.getpid, [()], estimated_cpu_s=100)) == [os.getpid()]
