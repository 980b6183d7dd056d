"""The annotation editor's latency and memory, and the actions that Propose saves.

Usage: annotating.py [measure_editor] [simulate_finch] [simulate_birds]
"""

import os
import statistics
import time
import wave
from pathlib import Path

import numpy as np
from annotation_loop import simulate_task
from common import make_directory, print_header, print_row, run_sections
from event_tasks import write_table
from helpers.browser import load_url, open_browser, serve_app
from helpers.editor_driver import EditorDriver

from earmark.core.annotation import Box
from earmark.core.audio.encoding import encode_pcm16
from earmark.data.boxes import insert_proposals
from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths

RATE_HZ = 48_000
CALL_INTERVAL_S = 0.6  # An hour holds 5,000 annotations and 1,000 proposals.
PROPOSAL_INTERVAL = 6
KEY_INTERVAL_MS = 300
# Resolves to the milliseconds from the next input to the end of the first frame, and of the first with every tile.
MEASURE_SCRIPT = """root => {
  window.measurement = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    let firstMs;
    root.addEventListener("paint", function handlePaint() {
      const isSharp = root.editor.isViewPainted;
      if (isSharp) root.removeEventListener("paint", handlePaint);
      setTimeout(() => {
        firstMs ??= performance.now() - timeStamp;
        if (isSharp) resolve([firstMs, performance.now() - timeStamp]);
      });
    });
  }, { once: true, capture: true }));
}"""


def create_corpus(minute_count: int) -> CorpusStore:
    """Return a corpus with one recording of chirps in noise, all of which are annotated or proposed."""
    directory = make_directory()
    rng = np.random.default_rng(0)
    boxes = []
    with wave.open(str(directory / "field.wav"), "wb") as writer:
        writer.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        for index in range(round(60 * minute_count / CALL_INTERVAL_S)):
            samples = 0.02 * (rng.random(round(CALL_INTERVAL_S * RATE_HZ), np.float32) - 0.5)
            length = int(rng.uniform(0.05, 0.2) * RATE_HZ)
            frequencies_hz = np.interp(
                np.arange(length), np.linspace(0, length, 4), rng.uniform(2000, 9000, 4)
            )
            samples[:length] += (
                0.01 * np.hanning(length) * np.sin(2 * np.pi * np.cumsum(frequencies_hz) / RATE_HZ)
            )
            writer.writeframes(encode_pcm16(samples))
            start_s = index * CALL_INTERVAL_S
            boxes.append(Box(start_s, start_s + length / RATE_HZ, f"call {index % 5}"))
    rows = [("field.wav", *box[:3]) for index, box in enumerate(boxes) if index % PROPOSAL_INTERVAL]
    write_table(directory / "metadata.csv", ("file_name", "start", "end", "label"), rows)
    corpus = CorpusStore(make_directory())
    import_paths(corpus, [directory], is_partial=True)
    sha256 = corpus.list_clips()[0].recording_sha256
    with corpus.open_transaction() as db:
        insert_proposals(db, sha256, [(box, 0.9) for box in boxes[::PROPOSAL_INTERVAL]])
    (directory / "field.wav").unlink()
    return corpus


def find_server_directory() -> Path:
    """Return the /proc directory of the app, which is a child of this process."""
    child_ids = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    directories = [Path("/proc", child_id) for child_id in child_ids]
    return next(path for path in directories if b"--no-browser" in (path / "cmdline").read_bytes())


def read_cpu_s(process_directory: Path) -> float:
    fields = (process_directory / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_keys(editor: EditorDriver, keys: list[str]) -> str:
    """Return the median and the worst time to the first frame and to a sharp one, and the browser's CPU time."""
    session = editor.page.context.new_cdp_session(editor.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    times_ms = []
    for key in keys:
        editor.root.evaluate(MEASURE_SCRIPT)
        editor.press(key)
        times_ms.append(editor.page.evaluate("window.measurement"))
        editor.page.wait_for_timeout(KEY_INTERVAL_MS)
    metrics = {
        metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
    }
    session.detach()
    first, sharp = (
        f"{statistics.median(column):.0f} ({max(column):.0f})" for column in zip(*times_ms, strict=True)
    )
    return f"{first} / {sharp} / {1000 * metrics['TaskDuration'] / len(keys):.0f}"


def measure_editor() -> None:
    print(
        "\nKey cells are milliseconds: to the first frame / to a sharp one, as median (worst) / "
        "of browser CPU, with prefetching and saving."
    )
    print_header(
        "Minutes",
        "Boxes",
        "First picture, s (server CPU s)",
        "Overview, s",
        "Pan",
        "Zoom",
        "Next proposal",
        "Server MB",
    )
    for minute_count in (6, 60):
        corpus = create_corpus(minute_count)
        box_count = len(corpus.list_clips())
        with serve_app(corpus.directory) as address, open_browser() as page:
            server_directory = find_server_directory()
            load_url(page, f"{address}/corpus", "Annotate")
            editor = EditorDriver(page)
            start_cpu_s = read_cpu_s(server_directory)
            start_s = time.perf_counter()
            page.get_by_test_id("stSidebarNav").get_by_text("Annotate", exact=True).click()
            editor.wait_until_saved()
            first_picture = (
                f"{time.perf_counter() - start_s:.2f} ({read_cpu_s(server_directory) - start_cpu_s:.2f})"
            )
            page.wait_for_function(
                "root => !root.editor.tiles.requests.size", arg=editor.root.element_handle(), timeout=0
            )
            overview_s = time.perf_counter() - start_s
            key_lists = (
                ["PageDown"] * 10,
                ["ArrowDown"] * 9 + ["ArrowUp"] * 19 + ["ArrowDown"] * 10,
                ["Enter", "Delete"] * 10,
            )
            cells = [measure_keys(editor, keys) for keys in key_lists]
            editor.wait_until_saved()
            peak_kb = (server_directory / "status").read_text().partition("VmHWM:")[2].split()[0]
            print_row(
                minute_count, box_count, first_picture, f"{overview_s:.1f}", *cells, int(peak_kb) // 1024
            )


def print_simulation(task: str) -> None:
    result = simulate_task(task)
    print_header(
        "Task",
        "Boxes",
        "Actions by hand",
        "With Propose",
        "Ratio",
        "Ratio to boxes",
        "Median IoU",
        "Fit CPU s",
    )
    print_row(
        task,
        result.box_count,
        result.unassisted_actions.total(),
        result.assisted_actions.total(),
        f"{result.assisted_actions.total() / result.unassisted_actions.total():.3f}",
        f"{result.assisted_actions.total() / result.box_count:.3f}",
        f"{result.median_iou:.2f}",
        f"{len(result.fit_times_s)} fits, at most {max(result.fit_times_s):.1f}",
    )
    print(f"\nWith Propose: {dict(result.assisted_actions)}. By hand: {dict(result.unassisted_actions)}.")


def simulate_finch() -> None:
    print_simulation("finch")


def simulate_birds() -> None:
    print_simulation("birds")


if __name__ == "__main__":
    run_sections([measure_editor, simulate_finch, simulate_birds])
