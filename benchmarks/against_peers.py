"""The errors of Earmark and of what a user would script instead. speed.py compares their times."""

import os
import statistics
from functools import cache
from pathlib import Path

from common import (
    ACCURACY_TASKS,
    TimedResult,
    get_task_directories,
    make_directory,
    pool_accuracy,
    print_header,
    print_row,
    run_earmark,
    run_sections,
    run_timed,
)

# The most accurate peer that needs no download.
BEST_PEERS = dict(zip(ACCURACY_TASKS, ("librosa-stats", "opensmile", "opensmile", "opensmile"), strict=True))


@cache
def run_peer(name: str, task: str) -> TimedResult:
    return run_timed(
        os.environ["PEER_PYTHON"], Path(__file__).with_name("peers.py"), name, *get_task_directories(task)
    )


def measure_accuracy(method: str, task: str) -> float:
    summaries = []
    for directory in get_task_directories(task):
        corpus = make_directory()
        run_earmark(corpus, "import", directory)
        summaries.append(run_earmark(corpus, "train", "--method", method).value)
    return pool_accuracy(summaries)


def measure_errors() -> None:
    print_header("Method", "Task", "Accuracy", "Peer", "Its accuracy", "Error ratio")
    for method in ("quick", "pretrained"):
        ratios = []
        for task in ACCURACY_TASKS:
            peer_name = BEST_PEERS[task] if method == "quick" else "whisper-probe"
            accuracy = measure_accuracy(method, task)
            peer_result = run_peer(peer_name, task).value["accuracy"]
            ratios.append((1 - accuracy) / (1 - peer_result))
            print_row(
                f"`{method}`", task, f"{accuracy:.1%}", peer_name, f"{peer_result:.1%}", f"{ratios[-1]:.2f}"
            )
        print_row(f"`{method}`", "geometric mean", "", "", "", f"**{statistics.geometric_mean(ratios):.2f}**")


run_sections([measure_errors])
