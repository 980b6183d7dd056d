"""Whole-process time from a folder to a score, against the peers and between methods. Use a quiet machine."""

import os
import shutil
from functools import cache
from pathlib import Path

from common import (
    TimedResult,
    get_task_directories,
    make_directory,
    print_header,
    print_row,
    run_earmark,
    run_sections,
    run_timed,
)

from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels

TASKS = ("digits-official", "commands", "esc10")
PEER_BY_METHOD = {"quick": "librosa-stats", "mfcc": "librosa-stats", "pretrained": "whisper-probe"}
CLASSIC_METHODS = ("stft", "dwt", "dwt-b", "centroid", "dtw")


def get_task_directory(task: str) -> Path:
    (directory,) = get_task_directories(task)
    os.sync()  # Otherwise an import would wait for the task's own files to reach the disk.
    return directory


@cache
def run_peer(name: str, task: str) -> TimedResult:
    script = Path(__file__).with_name("peers.py")
    return run_timed(os.environ["PEER_PYTHON"], script, name, get_task_directory(task))


@cache
def run_import(task: str) -> tuple[TimedResult, Path]:
    """Return the timing of an import into an empty corpus, and that corpus."""
    corpus_directory = make_directory()
    return run_earmark(corpus_directory, "import", get_task_directory(task)), corpus_directory


@cache
def run_training(method: str, task: str) -> tuple[TimedResult, Path]:
    """Return the timing of the first training in a copy of the imported corpus, and that copy."""
    corpus_directory = shutil.copytree(run_import(task)[1], make_directory(), dirs_exist_ok=True)
    os.sync()
    return run_earmark(corpus_directory, "train", "--method", method), corpus_directory


def measure_peer_ratios() -> None:
    run_peer.__wrapped__("librosa-stats", "esc10")  # Its first run compiles, and would flatter Earmark.
    print_header("Method", "Task", "Import + train (s)", "Peer (s)", "Ratio", "Accuracy", "Peer's")
    for method, peer_name in PEER_BY_METHOD.items():
        for task in TASKS:
            import_s = run_import(task)[0].elapsed_s
            training = run_training(method, task)[0]
            peer = run_peer(peer_name, task)
            print_row(
                f"`{method}`",
                task,
                f"{import_s:.1f} + {training.elapsed_s:.1f}",
                f"{peer.elapsed_s:.1f}",
                f"{(import_s + training.elapsed_s) / peer.elapsed_s:.2f}",
                f"{training.value['accuracy']:.1%}",
                f"{peer.value['accuracy']:.1%}",
            )


def measure_retraining() -> None:
    print_header("Task", "First `pretrained` train (s)", "After relabelling (s)", "Ratio")
    for task in TASKS:
        first, directory = run_training("pretrained", task)
        corpus = CorpusStore(directory)
        set_labels(corpus, {clip.id: corpus.list_labels()[0] for clip in corpus.list_clips()[::100]})
        second_s = run_earmark(directory, "train", "--method", "pretrained").elapsed_s
        print_row(task, f"{first.elapsed_s:.1f}", f"{second_s:.1f}", f"{second_s / first.elapsed_s:.2f}")


def measure_classic_methods() -> None:
    print_header("Train (s · ratio to `quick`)", *TASKS)
    for method in CLASSIC_METHODS:
        cells = []
        for task in TASKS:
            elapsed_s = run_training(method, task)[0].elapsed_s
            cells.append(f"{elapsed_s:.1f} · {elapsed_s / run_training('quick', task)[0].elapsed_s:.2f}")
        print_row(f"`{method}`", *cells)


if __name__ == "__main__":
    run_sections([measure_peer_ratios, measure_retraining, measure_classic_methods])
