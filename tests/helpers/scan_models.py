"""A corpus of the tones of `helpers.detection`, with a classifier or a detector trained on it."""

import tempfile
from dataclasses import replace
from pathlib import Path

from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.detector import create_detector
from earmark.core.inference.methods import create_recipe
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run, load_run_model
from earmark.services.importing import import_paths
from earmark.services.splitting import create_split
from earmark.services.tasks import train_task
from earmark.services.training import train_recipe
from helpers.corpus_cache import cache_corpus
from helpers.detection import TINY_DETECTOR, synthesize_tones, write_annotated_recordings
from helpers.factories import import_waveforms


def cut_tone_clips(seed, duration_s=8):
    """Return (waveform, label) for each tone of one synthesized recording."""
    waveform, annotations = synthesize_tones(duration_s, seed)
    return [
        (waveform.slice_interval(max(0, start - 0.1), end + 0.1), label) for start, end, label in annotations
    ]


@cache_corpus
def _train_classifier_run(corpus):
    import_waveforms(corpus, [(*clip, str(seed)) for seed in range(5) for clip in cut_tone_clips(seed)])
    create_split(corpus, SplitConfig())
    train_recipe(corpus, create_recipe("quick"))


def train_tone_classifier(corpus):
    """Return a classifier that accepts every familiar sound. Its groups are "0" to "4", after their seeds."""
    _train_classifier_run(corpus)
    model = load_run_model(corpus, load_run(corpus, 1))
    return replace(model, thresholds=replace(model.thresholds, by_label=(0.5, 0.5)))


@cache_corpus
def _train_detector_run(corpus):
    with tempfile.TemporaryDirectory() as directory:
        import_paths(corpus, [write_annotated_recordings(Path(directory, "audio"))])
    train_task(corpus, create_recipe("quick"), create_detector(TINY_DETECTOR), task=Task.DETECTION)


def copy_detector_corpus(directory):
    """Return a corpus of annotated recordings with the seeds 0 to 5, whose run 1 is a lone detector."""
    return _train_detector_run(CorpusStore(directory))
