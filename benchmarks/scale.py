"""Every command, and the labeller, at 3,000 clips and at 30,000: the digits, and ten noisy versions of each."""

import csv
import time
from functools import cache
from pathlib import Path

import numpy as np
from common import make_directory, print_header, print_row, run_earmark, run_sections
from helpers.browser import (
    click_button,
    expect_text,
    open_browser,
    open_page,
    open_tab,
    select_option,
    serve_app,
    wait_for_rerun,
)
from tasks import CORPORA

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels

SIZES = (3000, 30_000)


@cache
def write_source(size: int) -> Path:
    directory = make_directory()
    rng = np.random.default_rng(0)
    with (directory / "metadata.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file_name", "label", "speaker"])
        for path in sorted((CORPORA / "fsdd").glob("*.wav")):
            waveform = decode_audio(path)
            (label, speaker, _) = path.stem.split("_")
            for version in range(size // 3000):
                samples = waveform.with_rate(
                    8000 + 150 * version
                ).samples  # Another pace, so that it is no copy.
                noisy = samples + rng.normal(0, 0.05 * samples.std(), len(samples))
                (directory / f"{version}-{path.name}").write_bytes(encode_wav(Waveform(noisy, 8000)))
                table.writerow([f"{version}-{path.name}", label, speaker])
    return directory


@cache
def get_corpus_directory(size: int) -> Path:
    return make_directory()


def _list_commands(size: int) -> dict[str, list[object]]:
    output_directory = make_directory()
    return {
        "import": ["import", write_source(size)],
        "split": ["split"],
        "clips": ["clips"],
        "train": ["train"],
        "train --method mfcc": ["train", "--method", "mfcc"],
        "train --method pretrained": ["train", "--method", "pretrained"],
        "compare": ["compare"],
        "report": ["report", output_directory / "report.html"],
        "suspects": ["suspects"],
        "model": ["model", 1, output_directory / "model"],
        "predict": ["predict", output_directory / "model", write_source(size)],
        "evaluate": ["evaluate", output_directory / "model", write_source(size)],
        "features --method mfcc": ["features", output_directory / "features.tsv", "--method", "mfcc"],
        "attach": ["attach", write_source(size) / "metadata.csv"],
        "export": ["export", output_directory / "export"],
        "check": ["check"],
        "backup": ["backup", output_directory / "backup.zip"],
        "erase": ["erase", "theo", "--yes"],
    }


def measure_commands() -> None:
    print_header("Command", *(f"{size:,} clips (s · MB)" for size in SIZES), "Ratio")
    steps = [_list_commands(size) for size in SIZES]
    for name in steps[0]:
        results = [
            run_earmark(get_corpus_directory(size), *entry[name])
            for size, entry in zip(SIZES, steps, strict=True)
        ]
        print_row(
            f"`{name}`",
            *(f"{result.elapsed_s:.1f} · {result.peak_mb:,.0f}" for result in results),
            f"{results[1].elapsed_s / results[0].elapsed_s:.1f}",
        )


_KEY_TO_PAINT = """async (root) => {
  const began = performance.now();
  root.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true, composed: true }));
  await root.querySelector("img").decode();
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def measure_labeler() -> None:
    print_header("Clips", "Key to next clip (s)", "Longest")
    for size in SIZES:
        corpus = CorpusStore(get_corpus_directory(size))
        if not corpus.list_clips():
            run_earmark(corpus.directory, "import", write_source(size))
        set_labels(corpus, {clip.id: None for clip in corpus.list_clips()[:200]})
        delays_s = []
        with serve_app(corpus.directory) as address, open_browser() as page:
            page.goto(f"{address}/label")
            expect_text(page, "200 to go")
            for _ in range(100):
                page.wait_for_timeout(125)
                delays_s.append(page.locator(".labeler").evaluate(_KEY_TO_PAINT) / 1000)
        print_row(f"{size:,}", f"{np.median(delays_s):.3f}", f"{max(delays_s):.3f}")


def measure_workflow() -> None:
    """All 3,000 digits, from a folder to a compared dwt run, by clicks alone."""
    with serve_app(make_directory()) as address, open_browser() as page:
        page.goto(f"{address}/clips")
        open_tab(page, "From this computer")
        start_time = time.perf_counter()
        for title, text in (
            ("Path of a folder", str(CORPORA / "fsdd")),
            ("Name pattern", "{label}_{group}_{take}"),
        ):
            page.get_by_label(title).last.fill(text)
            page.keyboard.press("Enter")
            wait_for_rerun(page)
        click_button(page, "Add these clips")
        expect_text(page, "Added 3,000 clips")
        added = time.perf_counter()
        open_page(page, "Train")
        select_option(page, "Method", "dwt")
        click_button(page, "Train")
        expect_text(page, "dwt (run 1)")
        open_page(page, "Compare")
        expect_text(page, "only run")
        print(
            f"Added in {added - start_time:.0f} s; trained and compared in {time.perf_counter() - added:.0f} s more."
        )
        print(page.get_by_test_id("stMetric").first.inner_text())


if __name__ == "__main__":
    run_sections([measure_commands, measure_labeler, measure_workflow])
