"""Stored scans: their audio, reviews, deletion, backup and erasure, and the commands."""

import io
import os

import numpy as np
import pytest
from helpers.annotated_corpus import YARD_EVENTS, get_recording, import_annotated_recordings
from helpers.cli import read_cli_json, read_cli_text, run_cli
from helpers.detection import get_tone_model, make_event, synthesize_tones
from helpers.factories import write_files
from helpers.scan_models import copy_detector_corpus
from helpers.stored_scans import list_reviewed_labels, make_noise_bytes, store_scan

from earmark.core.audio.encoding import encode_wav
from earmark.core.detection.review import DetectionFilter
from earmark.data.backup import is_corpus_empty, restore_corpus, write_backup
from earmark.data.detections import draw_review_sample, load_detections, save_reviews
from earmark.data.edits import rename_labels
from earmark.data.integrity import check_integrity
from earmark.data.scan_edits import delete_scan
from earmark.data.scanned_audio import find_scanned_audio, locate_audio
from earmark.data.scans import list_scanned_files, list_scans
from earmark.services.erasure import erase_group
from earmark.services.reviewing import add_reviewed_detections

EVENTS = [
    make_event(0.5, 1.0, "dog", 0.9),
    make_event(0.75, 1.25, "cat", 0.6),
    make_event(2.0, 2.5, "dog", 0.3),
]
UPLOADS = {"upload.wav": make_noise_bytes(700)}


@pytest.fixture
def local_path(tmp_path):
    return write_files(tmp_path / "field", {"night.wav": make_noise_bytes(900)}) / "night.wav"


def test_scan_copies_no_local_audio_and_adds_no_label(corpus, local_path):
    store_scan(corpus, [EVENTS], [local_path])

    save_reviews(corpus, 1, {0: "dog"})

    assert not list(corpus.audio_directory.iterdir())
    assert not corpus.fetch_rows("FROM annotations")


def test_locate_audio_accepts_touched_file_and_refuses_changed_one(corpus, local_path):
    (file,) = list_scanned_files(corpus, store_scan(corpus, [EVENTS], [local_path]))

    os.utime(local_path, (1, 1))
    assert find_scanned_audio(corpus, file.sha256) == local_path
    local_path.write_bytes(make_noise_bytes(901))
    assert locate_audio(corpus, file) is None


def test_create_scan_names_files_without_their_common_directory(corpus, tmp_path):
    root = write_files(tmp_path / "field", {"north/a.wav": None, "south/a.wav": None, "a.wav": None})
    paths = [root / "north/a.wav", root / "south/a.wav", root / "a.wav"]

    store_scan(corpus, [[]] * 4, paths, {"a.wav": make_noise_bytes(0)})

    assert [file.name for file in list_scanned_files(corpus, 1)] == [
        "north/a.wav",
        "south/a.wav",
        "a.wav",
        "a (4).wav",
    ]


def test_delete_scan_removes_upload_after_its_last_scan(corpus):
    for _ in range(2):
        store_scan(corpus, [EVENTS], uploads=UPLOADS)

    delete_scan(corpus, 1)
    assert check_integrity(corpus) == []
    delete_scan(corpus, 2)

    assert not list(corpus.audio_directory.iterdir())
    assert not corpus.fetch_rows("FROM detections")


def test_finish_scan_keeps_reviews_of_identical_detections(corpus):
    store_scan(corpus, [EVENTS], uploads=UPLOADS)
    save_reviews(corpus, 1, {0: "fox", 2: "background"})

    scan_id = store_scan(corpus, [EVENTS[1:]], uploads=UPLOADS)

    assert list_reviewed_labels(corpus, scan_id) == [None, "background"]


def test_draw_review_sample_keeps_incomplete_sample(corpus):
    store_scan(corpus, [[make_event(index / 20, 3, "dog") for index in range(50)]], uploads=UPLOADS)
    for _ in range(2):
        draw_review_sample(corpus, 1, DetectionFilter())
    (sample,) = load_detections(corpus, 1).samples

    save_reviews(corpus, 1, dict.fromkeys(sample.drawn_indices.tolist(), "dog"))
    draw_review_sample(corpus, 1, DetectionFilter())

    assert [int(sample.population.sum()) for sample in load_detections(corpus, 1).samples] == [50, 30]


def test_add_reviewed_detections_copies_only_reviewed_excerpts(corpus, local_path):
    store_scan(corpus, [EVENTS], [local_path])
    save_reviews(corpus, 1, {0: "fox", 1: "background", 2: "background"})

    for _ in range(2):
        add_reviewed_detections(corpus, 1, "north", includes_false_alarms=True)

    clips = corpus.list_clips()
    # The false alarm that overlaps the fox is no background.
    assert [(clip.label, clip.group, clip.duration) for clip in clips] == [
        ("fox", "north", 0.7),
        ("background", "north", 0.7),
    ]
    assert {clip.source_recording_sha256 for clip in clips} == {list_scanned_files(corpus, 1)[0].sha256}


def test_save_reviews_replaces_clip_of_changed_review(corpus, local_path):
    store_scan(corpus, [EVENTS], [local_path])
    for label in ("fox", "owl"):
        save_reviews(corpus, 1, {0: label})
        add_reviewed_detections(corpus, 1)
    assert [clip.labels for clip in corpus.list_clips()] == [("owl",)]

    save_reviews(corpus, 1, {0: None})

    assert corpus.list_clips() == []


def test_add_reviewed_detections_annotates_stored_recording_once(corpus, tmp_path):
    import_annotated_recordings(corpus, tmp_path / "input")
    store_scan(
        corpus, [[make_event(0.3, 0.7, "dog"), make_event(2.25, 2.5, "dog")]], [tmp_path / "input/yard.wav"]
    )
    save_reviews(corpus, 1, {0: "dog", 1: "dog"})

    add_reviewed_detections(corpus, 1)

    assert get_recording(corpus, "yard.wav").events == (*YARD_EVENTS, (2.25, 2.5, "dog"))


def test_load_detections_follows_renamed_label(corpus, tmp_path):
    import_annotated_recordings(corpus, tmp_path / "input")
    store_scan(corpus, [EVENTS], uploads=UPLOADS)
    save_reviews(corpus, 1, {0: "dog"})
    rename_labels(corpus, ["dog"], "hound")

    save_reviews(corpus, 1, {2: "hound"})

    assert load_detections(corpus, 1).is_correct.tolist() == [True, False, True]


def test_backup_restores_uploads_and_reviews(corpus, tmp_path):
    store_scan(corpus, [EVENTS], uploads=UPLOADS)
    save_reviews(corpus, 1, {1: "background"})
    write_backup(corpus, backup := io.BytesIO())

    restored = restore_corpus(backup, tmp_path / "restored")

    assert list_reviewed_labels(restored, 1) == [None, "background", None]
    assert locate_audio(restored, list_scanned_files(restored, 1)[0]).read_bytes() == UPLOADS["upload.wav"]
    assert not is_corpus_empty(restored)


def test_check_integrity_reports_damaged_upload(corpus):
    store_scan(corpus, [EVENTS], uploads=UPLOADS)

    next(corpus.audio_directory.iterdir()).write_bytes(b"damaged")

    assert [problem["file"] for problem in check_integrity(corpus)] == ["upload.wav (scan 1)"]


@pytest.mark.parametrize(("include_ungrouped", "expected_names"), [(False, ["other.wav"]), (True, [])])
def test_erase_group_removes_scanned_audio_and_names(corpus, include_ungrouped, expected_names):
    names = ("source.wav", "Annika at home.wav", "identified.wav", "other.wav")
    uploads = {name: make_noise_bytes(index) for index, name in enumerate(names)}
    store_scan(corpus, [EVENTS, EVENTS, [make_event(1, 2, "annika")], EVENTS], uploads=uploads)
    save_reviews(corpus, 1, {0: "dog"})
    add_reviewed_detections(corpus, 1, "Annika")
    draw_review_sample(corpus, 1, DetectionFilter(), np.random.default_rng(0))

    erase_group(corpus, "Annika", include_ungrouped=include_ungrouped)

    assert [file.name for file in list_scanned_files(corpus, 1)] == expected_names
    assert [path.read_bytes() for path in corpus.audio_directory.iterdir()] == [
        uploads[name] for name in expected_names
    ]
    assert len(load_detections(corpus, 1).ids) == 3 * len(expected_names)
    assert b"annika" not in (corpus.directory / "corpus.duckdb").read_bytes().lower()


@pytest.fixture
def scan_arguments(tmp_path):
    get_tone_model().save(tmp_path / "tones.earmark")
    (tmp_path / "20240501_053000.WAV").write_bytes(encode_wav(synthesize_tones(5, seed=60)[0]))
    return ["scan", tmp_path / "tones.earmark", tmp_path / "20240501_053000.WAV"]


def test_scan_command_stores_its_output_once(corpus, scan_arguments):
    records = read_cli_json(corpus.directory, *scan_arguments)
    repeated_result = run_cli(corpus.directory, *scan_arguments, "--format", "csv")

    assert [scan.detection_count for scan in list_scans(corpus)] == [len(records)]
    assert load_detections(corpus, 1).confidences.tolist() == [record["confidence"] for record in records]
    assert repeated_result.stderr == ""


def test_scans_command_summarizes_and_deletes(corpus, scan_arguments):
    records = read_cli_json(corpus.directory, *scan_arguments)

    summary = read_cli_json(corpus.directory, "scans", 1)

    assert [(row["hour"], row["detections"]) for row in summary["by_hour"]] == [(5, len(records))]
    assert "2024-05-01" in read_cli_text(corpus.directory, "scans", 1)
    assert read_cli_json(corpus.directory, "scans", 1, "--delete") == {"deleted": 1}
    assert read_cli_json(corpus.directory, "scans") == []


def test_scan_command_accepts_run_number(tmp_path, scan_arguments):
    corpus = copy_detector_corpus(tmp_path / "trained")

    records = read_cli_json(corpus.directory, "scan", 1, scan_arguments[-1])

    assert [(scan.settings.run_id, scan.detection_count) for scan in list_scans(corpus)] == [
        (1, len(records))
    ]
