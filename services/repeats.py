"""Repeated training with several seeds."""

from collections.abc import Callable, Iterable
from typing import Any

from earmark.core.components.detectors.base import Detector
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.services.tasks import train_task


def train_repeats(
    corpus: CorpusStore,
    recipe: Recipe,
    detector: Detector[Any] | None = None,
    *,
    seeds: Iterable[int],
    callback: ProgressCallback = NULL_CALLBACK,
    on_run: Callable[[Run | DetectorRun], None] = lambda _run: None,
    **options: Any,
) -> list[Run | DetectorRun]:
    """Call `train_task` with `options` for each seed, until an early stop, and return the stored runs.

    Args:
        on_run: Called with each run once it is stored, which a later cancellation or error does not undo.
    """
    runs = []
    for seed in seeds:
        runs.append(train_task(corpus, recipe, detector, seed=seed, callback=callback, **options))
        on_run(runs[-1])
        if callback.should_stop_early():
            break
    return runs
