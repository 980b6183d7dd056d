"""No acknowledged write is lost to concurrency, to SIGKILL or to a full disk."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from helpers.factories import REPOSITORY_ROOT, make_wav_bytes, require_dependency
from helpers.labeling import list_clip_labels

from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.integrity import check_integrity
from earmark.data.leftovers import remove_temporary_files
from earmark.data.runs import list_run_ids
from earmark.services.importing import import_recordings
from earmark.services.training import train_recipe

KILL_COUNT = 12
WRITER_SCRIPT = """
import sys
import earmark
corpus = earmark.Corpus(sys.argv[1])
print(flush=True)
for clip_id in range(31, 46):
    corpus.set_labels({clip_id: f"label {clip_id}"})
"""
# Forks a worker for each input line, which saves starting Python for each kill. A worker prints its process
# ID, and then repeats one write and prints each step that has returned. The first output line is the duration
# of one write, so that the kills cover all of it on a machine of any speed.
SUPERVISOR_SCRIPT = """
import itertools, os, sys, time
from helpers.factories import make_wav_bytes
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.runs import load_run, load_run_model, save_run
from earmark.services.importing import import_recordings

directory, operation = sys.argv[1:]
corpus = CorpusStore(directory)
if operation == "save_run":
    run = load_run(corpus, 1)
    model = load_run_model(corpus, run)

def write(corpus, step):
    if operation == "import":
        seeds = (2 * step, 2 * step + 1)
        files = [(f"{seed}.wav", make_wav_bytes(700, seed), [ClipSpec(label=str(step))]) for seed in seeds]
        import_recordings(corpus, files)
    elif operation == "label":
        set_labels(corpus, {1: str(step), 2: str(step)})
    else:
        return save_run(corpus, run, model).id
    return step

write(corpus, 0)
start_time = time.perf_counter()
write(corpus, 1)
print(time.perf_counter() - start_time, flush=True)
for line in sys.stdin:
    if process_id := os.fork():
        os.waitpid(process_id, 0)
        print("exited", flush=True)
        continue
    os.setsid()
    corpus = CorpusStore(directory)
    os.write(1, f"{os.getpid()}\\n".encode())
    for step in itertools.count(int(line)):
        os.write(1, f"{write(corpus, step)}\\n".encode())
"""


def get_label_by_id(corpus):
    return {clip.id: clip.label for clip in corpus.list_clips()}


def iterate_kills(corpus, operation):
    """Kill a worker during `operation`, `KILL_COUNT` times. Yield its first step and its acknowledgements."""
    rng = random.Random(0)
    command = [sys.executable, "-c", SUPERVISOR_SCRIPT, corpus.directory, operation]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=REPOSITORY_ROOT / "tests", text=True, **pipes) as supervisor:
        duration_s = float(supervisor.stdout.readline())
        for index in range(KILL_COUNT):
            first_step = 1000 * (index + 1)
            print(first_step, file=supervisor.stdin, flush=True)
            worker_id = int(supervisor.stdout.readline())
            # Every fourth worker completes a write first. The delays are stratified over one write.
            lines = [supervisor.stdout.readline()] if index % 4 == 0 else []
            time.sleep(duration_s * (index + rng.random()) / KILL_COUNT)
            os.killpg(worker_id, signal.SIGKILL)
            lines += iter(supervisor.stdout.readline, "exited\n")
            yield first_step, [int(line) for line in lines]


def test_kill_loses_no_acknowledged_label(tone_corpus):
    expected_labels = list_clip_labels(tone_corpus)[2:]
    previous_label = "1"
    for first_step, steps in iterate_kills(tone_corpus, "label"):
        labels = list_clip_labels(CorpusStore(tone_corpus.directory))

        acknowledged_label = str(steps[-1]) if steps else previous_label
        assert labels[0] in (acknowledged_label, str(first_step + len(steps)))
        assert labels[1] == labels[0]
        assert labels[2:] == expected_labels
        previous_label = labels[0]
    assert check_integrity(tone_corpus) == []


def test_kill_loses_no_acknowledged_import(corpus):
    previous_labels = []
    for first_step, steps in iterate_kills(corpus, "import"):
        labels = list_clip_labels(CorpusStore(corpus.directory))

        assert labels[: len(previous_labels)] == previous_labels
        assert [labels.count(str(step)) for step in steps] == [2] * len(steps)
        # Repeating the interrupted import must complete it, and adopt any audio that it left.
        step = first_step + len(steps)
        seeds = (2 * step, 2 * step + 1)
        files = [(f"{seed}.wav", make_wav_bytes(700, seed), [ClipSpec(label=str(step))]) for seed in seeds]
        import_recordings(corpus, files)
        previous_labels = list_clip_labels(corpus)
        assert previous_labels.count(str(step)) == 2
    assert check_integrity(corpus) == []


def test_kill_loses_no_acknowledged_run(tone_corpus):
    expected_ids = {train_recipe(tone_corpus, create_recipe("mfcc")).id}
    expected_clips = tone_corpus.list_clips()
    for _, run_ids in iterate_kills(tone_corpus, "save_run"):
        expected_ids.update(run_ids)

        assert expected_ids <= set(list_run_ids(CorpusStore(tone_corpus.directory)))
    train_recipe(tone_corpus, create_recipe("mfcc"))
    remove_temporary_files(tone_corpus)
    assert tone_corpus.list_clips() == expected_clips
    assert check_integrity(tone_corpus) == []


def test_concurrent_writers_lose_no_label(tone_corpus):
    command = [sys.executable, "-c", WRITER_SCRIPT, tone_corpus.directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, ThreadPoolExecutor(3) as pool:
        process.stdout.readline()
        list(pool.map(lambda clip_id: set_labels(tone_corpus, {clip_id: f"label {clip_id}"}), range(1, 31)))

    assert process.returncode == 0
    assert get_label_by_id(tone_corpus) == {clip_id: f"label {clip_id}" for clip_id in range(1, 46)}


def test_full_disk_loses_no_label(tone_corpus, tmp_path):
    namespace_command = ["unshare", "--mount", "--map-root-user", "bash", "-c"]
    require_dependency(shutil.which("unshare"), "unshare is not installed")
    probe = subprocess.run([*namespace_command, f"mount -t tmpfs none {tmp_path}"])
    require_dependency(probe.returncode == 0, "can't mount a tmpfs")
    (tmp_path / "disk").mkdir()
    (tmp_path / "new.wav").write_bytes(make_wav_bytes(seconds=5))
    script = f"""
        earmark() {{ {sys.executable} -m earmark "$@" --corpus disk/corpus; }}
        mount -t tmpfs -o size=16m none disk
        cp -r corpus disk/
        cat /dev/zero > disk/filler 2>/dev/null
        earmark import new.wav && exit 1
        earmark split && exit 1
        earmark train --method mfcc && exit 1
        truncate -s -20k disk/filler
        earmark split
        earmark clips >/dev/null || exit 2
        rm disk/filler
        earmark import new.wav && earmark check && earmark clips --json > clips.json"""

    result = subprocess.run([*namespace_command, script], cwd=tmp_path, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    assert "No space left" in result.stderr
    records = json.loads((tmp_path / "clips.json").read_text())
    assert {record["id"]: record["label"] for record in records if record["label"]} == get_label_by_id(
        tone_corpus
    )
