"""Seconds from click to paint of every page at 30,000 clips, with 10 labels and with 90."""

import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import make_directory, print_header, print_row, run_sections
from helpers.browser import load_url, open_browser, serve_app, wait_for_rerun
from scipy.special import softmax
from tasks import CORPORA

from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.inference.methods import create_recipe
from earmark.data.annotations import synchronize_annotations
from earmark.data.clips import read_clip_ids
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run_model, save_run
from earmark.services.importing import import_paths
from earmark.services.training import train_recipe

CLIP_COUNT = 30_000
VISIT_COUNT = 4
# A page is painted when its script has ended and every figure in the window is drawn.
CLICK_TO_PAINT = """async (title) => {
  const waitForFrame = () => new Promise(requestAnimationFrame);
  const isPending = (chart) => chart.getBoundingClientRect().top < innerHeight && !chart.querySelector(".main-svg");
  const isPainted = () =>
    document.querySelector("h1")?.innerText === title &&
    document.querySelector("[data-test-script-state=notRunning]") &&
    ![...document.querySelectorAll(".stPlotlyChart")].some(isPending);
  const links = [...document.querySelectorAll("[data-testid=stSidebarNavLink]")];
  const startTime = performance.now();
  links.find((link) => link.innerText.endsWith(title)).click();
  while (!isPainted()) await waitForFrame();
  await waitForFrame();
  return (performance.now() - startTime) / 1000;
}"""
_COPY_ROWS = """
    INSERT INTO clips SELECT clips.* REPLACE (
        id + copy * $count AS id, id + copy * $count AS family, copy || '-' || name AS name,
        label || CASE WHEN $variants > 1 THEN chr(CAST(97 + copy % $variants AS INTEGER)) ELSE '' END AS label)
    FROM clips, range(1, $copies + 1) AS copies(copy)"""


def simulate_predictions(
    predictions: PredictionSet, margin: float, rng: np.random.Generator
) -> PredictionSet:
    logits = 2 * rng.normal(size=predictions.probabilities.shape)
    logits[np.arange(len(predictions)), predictions.targets] += margin
    return replace(predictions, probabilities=softmax(logits, axis=1).astype(np.float32))


def create_corpus(directory: Path, label_count: int, run_count: int) -> CorpusStore:
    """Return 300 digits, repeated as rows, with one trained run and others whose predictions are simulated."""
    corpus = CorpusStore(directory)
    paths = sorted((CORPORA / "fsdd").glob("*_[0-4].wav"))
    import_paths(corpus, paths, pattern="{label}_{group}_{take}")
    with corpus.open_transaction() as db:
        db.execute(
            _COPY_ROWS,
            {"count": len(paths), "copies": CLIP_COUNT // len(paths), "variants": label_count // 10},
        )
        db.execute("DELETE FROM clips WHERE id <= ?", [len(paths)])
        db.execute("DELETE FROM annotations")
        synchronize_annotations(db, read_clip_ids(db))
    run = train_recipe(corpus, create_recipe("mfcc", {"solver": "ridge"}))
    model = load_run_model(corpus, run)
    rng = np.random.default_rng(0)
    for seed in range(1, run_count):
        margin = rng.uniform(3, 9)
        simulated_run = replace(
            run,
            seed=seed,
            test=simulate_predictions(run.test, margin, rng),
            held_out=simulate_predictions(run.held_out, margin, rng),
            timings=run.timings | {"learning": margin**2 * rng.lognormal()},
        )
        save_run(corpus, simulated_run, model)
    return corpus


def time_pages(corpus: CorpusStore) -> dict[str, str]:
    with serve_app(corpus.directory) as address, open_browser() as page:
        load_url(page, f"{address}/explore", "Colour by")
        links = page.get_by_test_id("stSidebarNavLink").all_inner_texts()
        times_by_title = {text.split("\n")[-1]: [] for text in links}
        for _ in range(VISIT_COUNT):
            for title, times_s in times_by_title.items():
                wait_for_rerun(page)
                times_s.append(page.evaluate(CLICK_TO_PAINT, title))
    return {
        title: f"{statistics.median(later_times_s):.2f} (first {first_time_s:.2f})"
        for title, (first_time_s, *later_times_s) in times_by_title.items()
    }


def measure_size(label_count: int, run_count: int) -> None:
    print_header("Page", f"{label_count} labels, {run_count} runs (s)")
    for row in time_pages(create_corpus(make_directory(), label_count, run_count)).items():
        print_row(*row)


def measure_few_runs() -> None:
    measure_size(10, 5)


def measure_many_runs() -> None:
    measure_size(90, 50)


if __name__ == "__main__":
    run_sections([measure_few_runs, measure_many_runs])
