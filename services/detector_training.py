"""Training of a detector on a corpus, and access to the audio that it was tested on."""

import time
from datetime import datetime
from typing import Any

from earmark.core.audio.waveform import Waveform
from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.components.detectors.base import Detector
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.detection_result import compute_event_scores
from earmark.core.evaluation.splitting import UNGROUPED_FOLD, Subset
from earmark.core.inference.detector import TrainedDetector, compute_detector_overrides
from earmark.core.progress import ProgressCallback
from earmark.core.training.detection_data import DetectionItem, compute_annotation_hash
from earmark.core.training.detector_fitting import fit_detector
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.detector_split import (
    DetectorSplit,
    has_events,
    split_automatically,
    split_by_assignment,
)
from earmark.core.training.detector_testing import render_scene
from earmark.core.training.run import replace_nan
from earmark.data.corpus import CorpusStore
from earmark.data.detection_items import CorpusItemReader, list_detection_items
from earmark.data.importing.reanalysis import update_clip_analysis
from earmark.data.splits import Split
from earmark.services.splitting import repair_current_split
from earmark.services.training import get_package_versions


def _split_items(corpus: CorpusStore, split: Split | None, items: list[DetectionItem]) -> DetectorSplit:
    """Follow `split` if the user chose or imported it, and it holds anything out."""
    if split is None or split.is_automatic:
        return split_automatically(items)
    subset_by_id = split.assignments[0]
    subsets = {subset_by_id.get(item_id, Subset.UNUSED) for item in items for item_id in item.ids} - {
        Subset.UNUSED
    }
    if subsets <= {Subset.TRAIN}:
        return split_automatically(items)
    name = split.name
    test_subset: str = Subset.TEST if Subset.TEST in subsets else Subset.VALIDATION
    test_fraction = split.config.test_fraction if split.config else 0.0
    if split.uses_folds:
        # The name of a fold may be a person's, so it is not displayed.
        name = f"the first fold of {name}"
        # Ungrouped clips may come from any of the training speakers.
        test_subset = min(subsets, key=lambda fold: (fold == UNGROUPED_FOLD, fold))
        test_fraction = 1 / len(subsets) if split.config else 0.0
    return split_by_assignment(
        items,
        subset_by_id,
        corpus.get_clips_by_id(),
        name=name,
        test_subset=test_subset,
        test_fraction=test_fraction,
    )


def _compute_held_out_f1(detector: TrainedDetector) -> float | None:
    """Return the event F1 on held-out training audio, or None if none could be held out."""
    scores = detector.state.held_out
    if scores.split == "none":
        return None
    event_f1: float | None = replace_nan(compute_event_scores(scores, detector.threshold).event_f1.value)
    return event_f1


def fit_detector_run(
    corpus: CorpusStore, component: Detector[Any], seed: int, callback: ProgressCallback
) -> tuple[DetectorRun, TrainedDetector]:
    """Fit and test `component`, and return its run, which is not stored yet, and the trained detector."""
    ensure_dependencies([component], callback)
    update_clip_analysis(corpus, callback)
    with corpus.acquire_lock():
        items = list_detection_items(corpus)
        if not has_events(items):
            raise EarmarkError(
                "Training a detector requires an annotated event, or a clip with a label other than background."
            )
        stored_split = repair_current_split(corpus)
        split = _split_items(corpus, stored_split, items)
    if not has_events(split.train):
        raise EarmarkError(
            f"The split {split.name} leaves the detector no event to train on. Make a new split."
        )
    start_time = time.perf_counter()
    with CorpusItemReader(corpus) as reader:
        detector, test, diagnostics = fit_detector(component, split, reader, seed, callback)
    used_items = [*split.train, *split.test]
    trained_items = used_items if split.is_automatic else split.train
    used_ids = {item_id for item in used_items for item_id in item.ids}
    run = DetectorRun(
        id=0,  # Allocated when the run is stored.
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        detector_json=component.to_json(),
        overrides=compute_detector_overrides(component),
        seed=seed,
        labels=list(detector.labels),
        split_name=split.name,
        is_checkpoint_scored=split.is_automatic and bool(split.test),
        held_out_f1=_compute_held_out_f1(detector),
        clip_ids=sorted(used_ids),
        recording_hashes=sorted({item.sha256 for item in used_items}),
        trained_clip_ids=sorted({item_id for item in trained_items for item_id in item.ids}),
        trained_recording_hashes=sorted({item.sha256 for item in trained_items}),
        annotation_hash=compute_annotation_hash(items, used_ids),
        timings={"learning": time.perf_counter() - start_time},
        versions=get_package_versions(),
        diagnostics=[*diagnostics, *(stored_split.diagnostics if stored_split else ())],
        test=test.result,
        scenes=test.scenes,
    )
    return run, detector


def load_test_waveform(
    corpus: CorpusStore, run: DetectorRun, recording_index: int, start_s: float, end_s: float
) -> Waveform:
    """Return an interval of `run.test.recordings[recording_index]`. A simulated scene is mixed again.

    Raises:
        EarmarkError: If its audio has been deleted or has lost its label since.
    """
    recording = run.test.recordings[recording_index]
    items = list_detection_items(corpus)
    start_s = max(0.0, start_s)
    with CorpusItemReader(corpus) as reader:
        if recording.sha256 is None:
            plan = run.scenes[recording_index]
            clips_by_id = {item.ids[0]: item for item in items if item.is_isolated}
            if {*plan["foreground_ids"], plan["background_id"]} <= {*clips_by_id, None}:
                return render_scene(plan, clips_by_id, reader)[0].slice_interval(start_s, end_s)
        for item in items:
            if item.sha256 == recording.sha256 and not item.is_isolated:
                rate_hz = reader.get_rate(item)
                samples = reader.read_samples(item, round(start_s * rate_hz), round(end_s * rate_hz))
                return Waveform(samples, rate_hz)
    raise EarmarkError(f"The audio of {recording.name} has changed since run {run.id}. Train again.")
