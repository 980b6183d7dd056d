"""`earmark listen` on a pipe: CPU use and delay in real time, and memory over ten simulated hours.

Usage: listening.py [SECTION...] [MODEL.earmark...]
Without model files, it trains `quick` and a detector on the words of `commands`.
"""

import json
import os
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import event_tasks
import numpy as np
import psutil
import tasks
from common import get_task_directories, make_directory, print_header, print_row, run_earmark, run_sections
from helpers.factories import make_recording
from takes import find_loud_interval

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_pcm16
from earmark.core.audio.waveform import Waveform

BLOCK_S = 0.02
MAX_DELAY_S = 0.3
CYCLE_S = 120
HOUR_COUNT = 10
MODEL_PATHS = [Path(argument) for argument in sys.argv[1:] if argument.endswith(".earmark")]


@cache
def list_models() -> list[Path]:
    if MODEL_PATHS:
        return MODEL_PATHS
    directory = make_directory()
    event_tasks.write_keywords(directory)
    jobs = {
        "quick": (get_task_directories("commands")[0], ()),
        "detector": (directory / "train", ("--task", "detection")),
    }
    for name, (source, options) in jobs.items():
        corpus = make_directory()
        run_earmark(corpus, "import", source)
        run_earmark(corpus, "train", *options)
        run_earmark(corpus, "model", 1, directory / f"{name}.earmark")
    return [directory / f"{name}.earmark" for name in jobs]


def make_words(word_count: int, pauses_s: tuple[float, float], rate_hz: int) -> tuple[Waveform, np.ndarray]:
    """Return test words in noise, and the time at which each falls 30 dB below its peak."""
    paths = [path for _, path, columns in tasks.list_commands() if columns["split"] == "test"]
    clips = [decode_audio(path) for path in np.random.default_rng(0).choice(paths, word_count, replace=False)]
    recording, intervals = make_recording(clips, pauses=pauses_s)
    ends_s = [
        start_s + find_loud_interval(clip.samples, clip.rate_hz, 30)[1] / clip.rate_hz
        for clip, (start_s, _) in zip(clips, intervals, strict=True)
    ]
    return recording.with_rate(rate_hz), np.array(ends_s)


class ListenProcess:
    """A ready `earmark listen --stdin` with a user's thread settings, and its events with their arrival times."""

    def __init__(self, model_path: Path, rate_hz: int) -> None:
        command = [sys.executable, "-m", "earmark", "listen", model_path, "--stdin", "--rate", str(rate_hz)]
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = psutil.Popen(command, env=environment, **pipes)
        if not (line := self.process.stderr.readline()).startswith(b"Listening"):
            sys.exit(line.decode())
        self.events: list[dict] = []
        self._reader = threading.Thread(target=self._read_events)
        self._reader.start()

    def _read_events(self) -> None:
        for line in self.process.stdout:
            self.events.append(json.loads(line) | {"arrival": time.perf_counter()})

    def write_audio(self, data: bytes) -> None:
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def get_cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def finish_input(self) -> None:
        self.process.stdin.close()
        self._reader.join()
        self.process.wait()


def measure_real_time() -> None:
    rate_hz = 48_000
    recording, ends_s = make_words(17, (0.3, 1.5), rate_hz)
    block_length = round(BLOCK_S * rate_hz)
    print_header("Model", "Of one core", "Events", "Median delay (s)", "Longest", f"Within {MAX_DELAY_S} s")
    for path in list_models():
        listener = ListenProcess(path, rate_hz)
        start_cpu_s = listener.get_cpu_s()
        start_time = time.perf_counter()
        for start in range(0, len(recording.samples), block_length):
            time.sleep(max(0, start_time + (start + block_length) / rate_hz - time.perf_counter()))
            listener.write_audio(encode_pcm16(recording.samples[start : start + block_length]))
        load = (listener.get_cpu_s() - start_cpu_s) / recording.duration_s
        listener.finish_input()
        delays_s = np.array(
            [
                event["arrival"] - start_time - ends_s[np.abs(ends_s - event["end"]).argmin()]
                for event in listener.events
            ]
        )
        print_row(
            path.stem,
            f"{load:.1%}",
            len(delays_s),
            f"{np.median(delays_s):.2f}",
            f"{delays_s.max():.2f}",
            int((delays_s <= MAX_DELAY_S).sum()),
        )


def measure_ten_hours() -> None:
    """Repeat two minutes of audio at full speed. Any drift would move the events within the repeats."""
    rate_hz = 16_000
    cycle = encode_pcm16(make_words(20, (4, 8), rate_hz)[0].slice_interval(0, CYCLE_S).samples)
    assert len(cycle) == 2 * CYCLE_S * rate_hz
    print_header(
        "Model", "MB after 1 h", "After 10 h", "Events in hour 2", "In hour 10", "Drift (s)", "CPU s"
    )
    for path in list_models():
        listener = ListenProcess(path, rate_hz)
        sizes_mb = []
        for _ in range(HOUR_COUNT):
            for _ in range(3600 // CYCLE_S):
                listener.write_audio(cycle)
            sizes_mb.append(listener.process.memory_info().rss / 1e6)
        cpu_s = listener.get_cpu_s()
        listener.finish_input()
        hours, starts_s = np.divmod([event["start"] for event in listener.events], 3600)
        early_s = starts_s[hours == 1]
        late_s = starts_s[hours == HOUR_COUNT - 1]
        drift_s = np.median(np.abs(late_s[:, None] - early_s).min(axis=1))
        print_row(
            path.stem,
            f"{sizes_mb[0]:.0f}",
            f"{sizes_mb[-1]:.0f}",
            len(early_s),
            len(late_s),
            f"{drift_s:.3f}",
            f"{cpu_s:.0f}",
        )


if __name__ == "__main__":
    sys.argv = [argument for argument in sys.argv if not argument.endswith(".earmark")]
    run_sections([measure_real_time, measure_ten_hours])
