"""Detection with a trained model, in files and in live audio."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from helpers.detection import make_event
from helpers.factories import TONE_FREQUENCIES_HZ, import_waveforms, make_recording, make_tone
from helpers.signals import split_blocks
from helpers.stored_scans import store_scan

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.detection.classifier_scanner import classify_segments
from earmark.core.detection.live import LiveListener
from earmark.core.detection.stream_segmenter import iterate_segments
from earmark.core.evaluation.event_metrics import match_events
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.data.detections import save_reviews
from earmark.data.formats.sources import list_path_sources
from earmark.data.runs import load_run, load_run_model
from earmark.services.importing import import_paths
from earmark.services.reviewing import add_reviewed_detections
from earmark.services.scan_export import format_detections
from earmark.services.scanning import (
    find_similar_segments,
    read_reference_annotations,
    scan_files,
    was_trained_on,
)
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe

EXPORT_FILE_NAMES = {"audacity": "long.txt", "raven": "long.selections.txt", "csv": "detections.csv"}


class AnnotatedRecording(NamedTuple):
    path: Path
    annotations: list


def train_quick_model(corpus, labeled_waveforms):
    import_waveforms(corpus, labeled_waveforms)
    create_split(corpus, SplitConfig())
    return load_run_model(corpus, train_recipe(corpus, create_recipe("quick")))


def make_modulated_tone(center_hz, seed, duration_s):
    times_s = np.arange(duration_s * 8000) / 8000
    phase = 2 * np.pi * np.cumsum(center_hz * (1 + 0.1 * np.sin(6 * times_s + seed))) / 8000
    noise = np.random.default_rng(seed).normal(0, 0.004, len(times_s))
    return Waveform((0.4 * np.sin(phase) + noise).astype(np.float32), 8000)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Sixteen tones at another sample rate than the model's training clips."""
    labels = [*TONE_FREQUENCIES_HZ, "high"] * 4
    tones = [make_tone(TONE_FREQUENCIES_HZ[label], seed) for seed, label in enumerate(labels, start=50)]
    waveform, intervals = make_recording(tones, noise_db=40)
    path = tmp_path_factory.mktemp("recording") / "long.wav"
    path.write_bytes(encode_wav(waveform.with_rate(22_050)))
    annotations = [(*interval, label) for interval, label in zip(intervals, labels, strict=True)]
    return AnnotatedRecording(path, annotations)


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


@pytest.fixture(scope="module")
def model(corpus_directory):
    labeled_waveforms = [
        (make_recording([make_tone(frequency_hz, seed)], seed, noise_db=40)[0], label, None)
        for label, frequency_hz in TONE_FREQUENCIES_HZ.items()
        for seed in range(20)
    ]
    return train_quick_model(CorpusStore(corpus_directory), labeled_waveforms)


@pytest.fixture
def trained_corpus(model, corpus_directory, tmp_path):
    """A copy of the corpus in which `model` is run 1."""
    return CorpusStore(shutil.copytree(corpus_directory, tmp_path / "trained"))


@pytest.fixture(scope="module")
def scan(model, recording):
    (result,) = scan_files(model, [recording.path], None)
    return result


def export_detections(scan, format_name, directory):
    path = directory / EXPORT_FILE_NAMES[format_name]
    path.write_text(format_detections([scan], format_name))
    return path


def list_labeled_intervals(items):
    return [(item.start, item.end, item.label) for item in items]


def test_scan_files_detects_every_label(scan, recording):
    assert [event.label for event in scan.events] == [label for _, _, label in recording.annotations]


def test_scan_files_locates_events_within_50_ms(scan, recording):
    intervals = [(event.start, event.end) for event in scan.events]
    expected = [(start_s, end_s) for start_s, end_s, _ in recording.annotations]

    np.testing.assert_allclose(intervals, expected, atol=0.05)


def test_short_blocks_give_annotated_events(model, recording):
    blocks = split_blocks(decode_audio(recording.path), 882)

    events = [
        *classify_segments(model, segments) for segments in iterate_segments(blocks, model.typical_duration_s)
    ]

    assert match_events(events, recording.annotations) == [True] * len(recording.annotations)


def test_live_listener_gives_annotated_events(model, recording):
    waveform = decode_audio(recording.path)
    listener = LiveListener(model, waveform.rate_hz)

    for block in split_blocks(waveform, 441):
        listener.write(block.samples)
    listener.close()
    listener.thread.join()

    assert match_events(listener.events, recording.annotations) == [True] * len(recording.annotations)


def test_scan_files_reports_long_sound_as_one_event(corpus, tmp_path):
    labeled_waveforms = [
        (make_modulated_tone(center_hz * (1 + (seed - 10) / 300), seed, duration_s=3), label, None)
        for label, center_hz in (("siren", 900), ("hum", 200))
        for seed in range(20)
    ]
    long_sound_model = train_quick_model(corpus, labeled_waveforms)
    tones = [make_modulated_tone(900, 50, duration_s=70), make_modulated_tone(200, 51, duration_s=8)]
    waveform, expected_intervals = make_recording(tones, pauses=(8, 8), noise_db=45)
    path = tmp_path / "street.wav"
    path.write_bytes(encode_wav(waveform))

    (result,) = scan_files(long_sound_model, [path], None)

    assert [event.label for event in result.detections] == ["siren", "hum"]
    intervals = [(event.start, event.end) for event in result.detections]
    np.testing.assert_allclose(intervals, expected_intervals, atol=3.1)


def test_scan_files_reuses_cached_result(model, recording, tmp_path, monkeypatch):
    expected = list(scan_files(model, [recording.path], tmp_path / "cache"))
    monkeypatch.setattr("earmark.services.scanning.stream_audio", None)

    assert list(scan_files(model, [recording.path], tmp_path / "cache")) == expected


def test_scan_files_continues_after_missing_file(model, recording, scan, tmp_path):
    failed_result, result = scan_files(model, [tmp_path / "missing.wav", recording.path], tmp_path / "cache")

    assert "can't be read" in failed_result.error
    assert result == scan


@pytest.mark.parametrize("format_name", EXPORT_FILE_NAMES)
def test_exported_detections_import_as_clips(corpus, scan, format_name, tmp_path):
    import_paths(corpus, [scan.path, export_detections(scan, format_name, tmp_path)])

    assert scan.detections
    assert list_labeled_intervals(corpus.list_clips()) == list_labeled_intervals(scan.detections)


@pytest.mark.parametrize("format_name", ["raven", "csv"])
def test_exported_detections_with_confidence_are_not_references(scan, format_name, tmp_path):
    source = list_path_sources([export_detections(scan, format_name, tmp_path)])[-1]

    assert read_reference_annotations([scan], source) == {}


def test_exported_audacity_labels_read_as_references(scan, tmp_path):
    source = list_path_sources([export_detections(scan, "audacity", tmp_path)])[-1]

    annotations = read_reference_annotations([scan], source)

    assert annotations == {scan.path: list_labeled_intervals(scan.detections)}


def test_was_trained_on_is_false_for_unseen_recording(trained_corpus, recording):
    assert not was_trained_on(trained_corpus, load_run(trained_corpus, 1), recording.path)


def test_was_trained_on_is_true_after_training_on_correction(trained_corpus, recording):
    scan_id = store_scan(trained_corpus, [[make_event(1.1, 1.3, "low")]], [recording.path])
    save_reviews(trained_corpus, scan_id, {0: "low"})
    add_reviewed_detections(trained_corpus, scan_id)
    create_split(trained_corpus, SplitConfig(fold_count=3))

    run = train_recipe(trained_corpus, create_recipe("mfcc"))

    assert was_trained_on(trained_corpus, run, recording.path)


def test_find_similar_segments_ranks_same_label_first(recording):
    query = encode_wav(make_tone(TONE_FREQUENCIES_HZ["middle"], 7))

    (result,) = find_similar_segments(query, [recording.path], "middle")

    assert match_events(result.events[:4], recording.annotations) == [True] * 4
