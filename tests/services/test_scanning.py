"""Scans through the streaming path, with a detector and with a classifier."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers.detection import get_tone_detector, get_tone_model, synthesize_tones
from helpers.scan_models import train_tone_classifier

from earmark.core.annotation import Event
from earmark.core.audio.encoding import encode_float_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.detection import event_stream
from earmark.core.detection.event_stream import iterate_stream_updates
from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.evaluation.event_metrics import match_events
from earmark.core.progress import ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.formats.sources import list_path_sources
from earmark.data.importing.planner import plan_import
from earmark.services import scanning
from earmark.services.scan_export import format_detections
from earmark.services.scanning import ScanResult, apply_scan_threshold, scan_files

WAVEFORM, ANNOTATIONS = synthesize_tones(12, seed=20)
BLOCK_SAMPLES = 1 << 17


class CancelAfter(ProgressCallback):
    def __init__(self, check_count):
        self.remaining_count = check_count

    def is_cancelled(self):
        self.remaining_count -= 1
        return self.remaining_count < 0


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return train_tone_classifier(CorpusStore(tmp_path_factory.mktemp("corpus")))


@pytest.fixture(params=["detector", "classifier"])
def model(request, classifier):
    return get_tone_model() if request.param == "detector" else classifier


@pytest.fixture
def path(tmp_path):
    (tmp_path / "tones.wav").write_bytes(encode_float_wav(WAVEFORM))
    return tmp_path / "tones.wav"


@pytest.fixture
def long_path(tmp_path, monkeypatch):
    """A file of 100 s, which is read in seven blocks."""
    monkeypatch.setattr("earmark.core.audio.blocks.BLOCK_SAMPLES", BLOCK_SAMPLES)
    (tmp_path / "long.wav").write_bytes(encode_float_wav(synthesize_tones(100, seed=21)[0]))
    return tmp_path / "long.wav"


def list_stream_events(model, blocks, **options):
    return [*update.events for update in iterate_stream_updates(model, blocks, **options)]


def interrupt_scan(model, path, cache_directory, block_count):
    with pytest.raises(CancelledError):
        list(scan_files(model, [path], cache_directory, CancelAfter(block_count)))


@pytest.mark.parametrize("is_live", [False, True])
def test_stream_updates_ignore_block_boundaries(model, is_live):
    cuts = [0, 1, *np.sort(np.random.default_rng(0).integers(1, len(WAVEFORM.samples), 30)), None]
    blocks = [Waveform(WAVEFORM.samples[start:end], WAVEFORM.rate_hz) for start, end in pairwise(cuts)]
    expected = list_stream_events(model, [WAVEFORM], is_live=is_live)

    assert len(expected) >= len(ANNOTATIONS)
    assert list_stream_events(model, blocks, is_live=is_live) == expected


def test_scan_files_finds_annotated_events(model, path):
    (scan,) = scan_files(model, [path], None)

    assert sum(match_events(scan.detections, ANNOTATIONS)) >= len(ANNOTATIONS) - 1


def test_scan_files_prefers_detector_to_classifier(classifier, path):
    (scan,) = scan_files(replace(classifier, detector=get_tone_detector()), [path], None)

    assert list(scan.events) == get_tone_model().scan(path)


def test_scan_files_resumes_with_identical_events(model, long_path, tmp_path):
    expected = list(scan_files(model, [long_path], None))

    for block_count in (3, 6, 2):
        interrupt_scan(model, long_path, tmp_path / "cache", block_count)

    assert list(scan_files(model, [long_path], tmp_path / "cache")) == expected


def test_scan_files_does_not_repeat_events_before_checkpoint(model, long_path, tmp_path, monkeypatch):
    interrupt_scan(model, long_path, tmp_path / "cache", block_count=6)
    computed_events = []

    def record_updates(*arguments, **options):
        for update in event_stream.iterate_stream_updates(*arguments, **options):
            computed_events.extend(update.events)
            yield update

    monkeypatch.setattr(scanning, "iterate_stream_updates", record_updates)

    list(scan_files(model, [long_path], tmp_path / "cache"))

    assert min(event.start for event in computed_events) > 15


def test_scan_files_keeps_order_of_parallel_files(model, path, long_path):
    paths = [long_path, path, long_path.with_name("missing.wav"), path]

    assert list(scan_files(model, paths, None)) == [*scan_files(model, [item], None) for item in paths]


def test_scan_threshold_bypasses_cached_result(model, path, tmp_path):
    (scan,) = scan_files(apply_scan_threshold(model, 0), [path], tmp_path / "cache")
    threshold = float(np.median([event.confidence for event in scan.detections]))

    (strict_scan,) = scan_files(apply_scan_threshold(model, threshold), [path], tmp_path / "cache")

    assert strict_scan.detections == [event for event in scan.detections if event.confidence >= threshold]
    assert len(strict_scan.detections) < len(scan.detections)


@pytest.mark.parametrize("threshold", [-0.1, 1.5, float("nan")])
def test_apply_scan_threshold_rejects_invalid_value(classifier, threshold):
    with pytest.raises(EarmarkError, match="threshold"):
        apply_scan_threshold(classifier, threshold)


@pytest.mark.parametrize(
    ("output_format", "name"),
    [("csv", "a.csv"), ("raven", "tones.selections.txt"), ("audacity", "tones.txt")],
)
def test_format_detections_keeps_overlapping_events(path, output_format, name):
    expected = [(1.0, 2.0, "high"), (1.0, 2.0, "low"), (1.5, 3.0, "low")]
    events = tuple(
        Event(start=start, end=end, label=label, confidence=0.9, accepted=True, familiar=True)
        for start, end, label in expected
    )
    path.with_name(name).write_text(format_detections([ScanResult(path, 12, events)], output_format))

    (file,) = plan_import(list_path_sources([path, path.with_name(name)])).files

    assert sorted((spec.start, spec.end, spec.label) for spec in file.specs) == expected
