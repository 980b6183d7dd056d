"""A corpus with a tiny detector, and detector runs with given test events."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from earmark.core.annotation import Annotation, Event
from earmark.core.evaluation.detection_result import DetectionResult, score_recording
from earmark.core.inference.detector import create_detector
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import deserialize_model
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.runs import get_model_path, load_detector_run, save_detector_run
from earmark.services.importing import import_paths
from earmark.services.tasks import train_task
from helpers.corpus_cache import cache_corpus
from helpers.detection import shrink_generated_audio, write_annotated_recordings

REFERENCES = [
    Annotation(1.0, 1.2, "low"),
    Annotation(2.0, 2.2, "low"),
    Annotation(3.0, 3.2, "high"),
    Annotation(4.0, 4.2, "high"),
]
# At a threshold of 0.5: one correct detection, two misses, one wrong label and one false alarm.
CANDIDATES = [(1.0, 1.2, "low", 0.9), (2.0, 2.2, "low", 0.3), (3.0, 3.2, "low", 0.6), (6.0, 6.2, "high", 0.7)]


def import_annotated_tones(corpus, directory, labels=("low", "high")):
    """Import six recordings, each of its own group."""
    groups = [f"person-{seed}" for seed in range(6)]
    import_paths(corpus, [write_annotated_recordings(directory, labels=labels, group=groups)])
    return corpus


@cache_corpus
def _train_minimal_detector(corpus):
    with TemporaryDirectory() as directory:
        import_annotated_tones(corpus, Path(directory, "input"))
    with shrink_generated_audio():
        train_task(corpus, create_recipe("quick"), create_detector({"steps": 2}), task=Task.DETECTION)


def create_detector_corpus(directory):
    """Return a corpus whose run 1 is a barely trained detector, without a classifier."""
    return _train_minimal_detector(CorpusStore(directory / "corpus"))


def make_result(references=REFERENCES, candidates=CANDIDATES, sha256=None, is_simulated=False):
    """Return the result on one recording of 8 s. Each candidate is (start, end, label, confidence)."""
    events = [
        Event(start=start, end=end, label=label, confidence=confidence, accepted=True, familiar=True)
        for start, end, label, confidence in candidates
    ]
    recording = score_recording(
        name="private-name.wav",
        sha256=sha256,
        cluster_id=0,
        references=references,
        candidates=events,
        annotated_intervals=[(0, 8)],
    )
    return DetectionResult(recordings=(recording,), threshold=0.5, is_simulated=is_simulated)


def save_run_with_events(corpus, *args, **kwargs):
    """Store a copy of run 1 whose test result is `make_result(...)` on its first test recording."""
    run = load_detector_run(corpus, 1)
    result = make_result(*args, sha256=run.test.recordings[0].sha256, **kwargs)
    return save_run_with_result(corpus, result)


def save_run_with_result(corpus, result):
    """Store a copy of run 1 with another test result."""
    model = deserialize_model(get_model_path(corpus, 1).read_bytes())
    return save_detector_run(corpus, replace(load_detector_run(corpus, 1), test=result), model)
