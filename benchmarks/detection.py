"""Event F1 and CPU time of the default detector on four tasks, through the command line.

Usage: detection.py [TASK...]
"""

import os
import sys

import event_tasks
from common import SCRATCH_DIRECTORY, make_directory, print_header, print_row, run_earmark
from scipy.stats import gmean

# One run each of a convolutional recurrent network, which takes 13 to 16 CPU minutes a task.
PEER_F1 = frozendict(finch=0.889, birds=0.198, household=0.765, keywords=0.745)
PEER_CPU_S = 13 * 60
ISOLATED_CLIP_TASKS = ("household", "keywords")


def get_child_cpu_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_task(task: str) -> float:
    """Print the row of `task`, and return its error ratio."""
    directory = SCRATCH_DIRECTORY / task
    event_tasks.TASKS[task](directory)
    corpus = make_directory()
    model_path = directory / "model.earmark"
    train_options = ("--task", "detection") if task in ISOLATED_CLIP_TASKS else ()
    commands = {
        "import": (directory / "train",),
        "train": train_options,
        "model": (1, model_path),
        "scan": (model_path, directory / "test"),
    }
    outputs = {}
    cpu_times_s = []
    for name, arguments in commands.items():
        start_s = get_child_cpu_s()
        outputs[name] = run_earmark(corpus, name, *arguments).value
        cpu_times_s.append(get_child_cpu_s() - start_s)
    scores = event_tasks.score_scan(directory, outputs["scan"])
    error_ratio = (1 - scores["event_f1"]) / (1 - PEER_F1[task])
    reported = outputs["train"]["detection"]
    print_row(
        task,
        *(f"{scores[key]:.3f}" for key in ("event_f1", "precision", "recall")),
        "{:.3f} ({:.3f}–{:.3f})".format(reported["event_f1"], *reported["interval"]),
        PEER_F1[task],
        f"{error_ratio:.2f}",
        " + ".join(f"{cpu_s:.0f}" for cpu_s in cpu_times_s),
        f"{sum(cpu_times_s) / PEER_CPU_S:.3f}",
    )
    return error_ratio


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PEER_F1.keys():
        sys.exit(f"{__doc__}Tasks: {', '.join(PEER_F1)}")
    print_header(
        "Task",
        "Event F1",
        "Precision",
        "Recall",
        "F1 that train reports",
        "Peer's F1",
        "Error ratio",
        "CPU s: import + train + model + scan",
        "Time ratio",
    )
    error_ratios = [run_task(task) for task in sys.argv[1:] or PEER_F1]
    print(f"\nGeometric mean of the error ratios: {gmean(error_ratios):.2f}")
