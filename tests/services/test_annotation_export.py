"""Exports of annotations and detections, checked by importing them again."""

import csv
import io
import shutil

import numpy as np
import pytest
from helpers.cli import read_cli_json, run_cli
from helpers.detection import make_event
from helpers.factories import write_files
from helpers.stored_scans import make_noise_bytes, store_scan
from scipy.io import wavfile

from earmark.data.annotated_recordings import (
    AnnotatedInterval,
    insert_annotated_intervals,
    list_annotated_recordings,
)
from earmark.data.corpus import CorpusStore
from earmark.data.detections import save_reviews
from earmark.data.edits import set_labels
from earmark.services.annotation_export import AnnotationFormat, assign_export_paths
from earmark.services.importing import import_paths

FORMATS = list(map(str, AnnotationFormat))
ODD_LABELS = [
    '"quoted"',
    'a "b", c; d',
    "=1+1",
    "'=x",
    "-",
    "007",
    "0.5",
    "NA",
    "#N/A",
    "unconfirmed",
    "蛙 é",
    "\\",
    "!",
]
ANNOTATION_SQL = (
    'SELECT recording, annotations.start, annotations."end", annotations.label, low_hz, high_hz, annotations.channel, '
    'annotator, status, confidence, has_times, "group", confirmed FROM annotations JOIN (FROM clips WHERE NOT deleted) '
    "clips USING (recording) WHERE clip = clips.id AND status != 'superseded' ORDER BY ALL"
)


def list_complete_intervals(corpus):
    return {
        row.sha256: row.annotated_intervals
        for row in list_annotated_recordings(corpus)
        if row.annotated_intervals
    }


@pytest.fixture(scope="module")
def annotated_corpus(tmp_path_factory):
    """Overlaps, boxes, channels, odd labels and names, and recordings that are complete, partial or empty."""
    directory = tmp_path_factory.mktemp("annotated")
    rows = [
        ["stereo.wav", 0.1 * index + 1e-5, 0.1 * index + 1 / 3, "placeholder"]
        for index in range(len(ODD_LABELS))
    ]
    rows += [
        ["stereo.wav", 2, 2.5, "dog", 100.5, 2000, 2, "Rhiannon", "Annika"],
        ["stereo.wav", 2.2, 2.4, "dog", 0, 4000, 1, "", "Bartek"],
        ["a/readme.wav", 1, 2, "dog", 100, 200, "", "", "Annika"],
        ["a/readme.wav", 1, 2, "dog", 300, 400, "", "", "Annika"],
        ["a/readme.wav", 1, 2, "owl", "", "", "", "", "Annika"],
        ["a/readme.wav", 1.5, 3, "owl", "", "", "", "", "Annika", 0.75],
        ["b/readme.wav", 0, 1, "cat", "", "", "", "", "", "", "false"],
        ["b/readme.wav", 1, 1.5, "cat"],
        ["whole.wav", "", "", "cat"],
    ]
    table = io.StringIO()
    headings = "file start end label low_hz high_hz channel annotator group confidence label_confirmed"
    csv.writer(table).writerows([headings.split(), *rows])
    files = {row[0]: make_noise_bytes(index) for index, row in enumerate(rows)}
    files |= {"stereo.wav": make_noise_bytes(0, channel_count=2), "metadata.csv": table.getvalue()}
    corpus = CorpusStore(directory / "corpus")
    import_paths(corpus, [write_files(directory / "input", files)])
    set_labels(
        corpus,
        dict(
            zip(
                (clip.id for clip in corpus.list_clips() if clip.label == "placeholder"),
                ODD_LABELS,
                strict=True,
            )
        ),
    )
    hashes = {clip.path: clip.recording_sha256 for clip in corpus.list_clips()}
    intervals = [("stereo.wav", 0.0, 0.75), ("stereo.wav", 2.0, 2.75), ("a/readme.wav", 0.0, 3.0)]
    import_paths(
        corpus, [write_files(directory / "empty", {"quiet.wav": make_noise_bytes(99), "quiet.txt": ""})]
    )
    with corpus.open_transaction() as db:
        db.execute('UPDATE annotated_intervals SET start = 1, "end" = 2')
        insert_annotated_intervals(
            db, [AnnotatedInterval(hashes[name], start, end) for name, start, end in intervals]
        )
    return corpus


def import_export(directory, tmp_path):
    corpus = CorpusStore(tmp_path / "imported")
    assert not import_paths(corpus, [directory]).skipped
    return corpus


@pytest.mark.parametrize("format_name", FORMATS)
def test_export_annotations_round_trips(annotated_corpus, format_name, tmp_path):
    result = read_cli_json(annotated_corpus.directory, "export", tmp_path / "export", "--format", format_name)

    imported = import_export(tmp_path / "export", tmp_path)

    assert (result["recordings"], result["annotations"]) == (5, len(ODD_LABELS) + 9)
    assert imported.fetch_rows(ANNOTATION_SQL) == annotated_corpus.fetch_rows(ANNOTATION_SQL)
    assert list_complete_intervals(imported) == list_complete_intervals(annotated_corpus)


def test_export_annotations_keeps_edits_made_in_raven(annotated_corpus, tmp_path):
    read_cli_json(annotated_corpus.directory, "export", tmp_path / "export", "--format", "raven")
    path = tmp_path / "export" / "stereo.Table.1.selections.txt"
    path.write_text(path.read_text().replace("100.5\t2000.0", "150\t1800").replace("\t007\t", "\tagent\t"))

    imported = import_export(tmp_path / "export", tmp_path)

    assert imported.fetch_rows("SELECT low_hz, high_hz FROM annotations WHERE annotator = 'Rhiannon'") == [
        (150, 1800)
    ]
    assert {"agent", "007"} & set(imported.list_labels()) == {"agent"}


def test_import_refuses_damaged_manifest(annotated_corpus, tmp_path):
    read_cli_json(annotated_corpus.directory, "export", tmp_path / "export", "--format", "csv")
    (tmp_path / "export" / "earmark-export.json").write_text('{"format": 1, "recordings": [{}]}')

    assert "Nothing was added" in run_cli(tmp_path / "imported", "import", tmp_path / "export").stderr


@pytest.fixture
def scanned_corpus(corpus):
    """Of four detections, one is confirmed, one is relabeled, one is a false alarm and one is unreviewed."""
    events = [make_event(0.5 * index, 0.5 * index + 0.75, "dog", 1 - 0.25 * index) for index in range(4)]
    store_scan(corpus, [events], uploads={"yard.wav": make_noise_bytes(0)})
    save_reviews(corpus, 1, {1: "dog", 2: "fox", 3: "background"})
    return corpus


@pytest.mark.parametrize(
    ("format_name", "has_manifest"), [("textgrid", True), *((name, False) for name in FORMATS)]
)
def test_export_detections_confirms_only_reviewed(scanned_corpus, format_name, has_manifest, tmp_path):
    read_cli_json(
        scanned_corpus.directory, "export", tmp_path / "export", "--format", format_name, "--detections"
    )
    if not has_manifest:
        (tmp_path / "export" / "earmark-export.json").unlink()

    imported = import_export(tmp_path / "export", tmp_path)

    clips = [(clip.start, clip.label, clip.confirmed) for clip in imported.list_clips()]
    assert clips == [(0, "dog", False), (0.5, "dog", True), (1, "fox", True)]
    assert not list_complete_intervals(imported)


def test_export_detections_measures_band_for_raven(corpus, tmp_path):
    samples = 0.01 * np.random.default_rng(0).standard_normal(24_000).astype(np.float32)
    samples[8000:11_200] += 0.3 * np.sin(2 * np.pi * 1500 / 8000 * np.arange(3200))
    wavfile.write(tmp_path / "tone.wav", 8000, samples)
    store_scan(corpus, [[make_event(1, 1.4, "tone", 0.9)]], [tmp_path / "tone.wav"])

    read_cli_json(
        corpus.directory, "export", tmp_path / "export", "--format", "raven", "--scan", 1, "--no-audio"
    )

    (row,) = csv.DictReader((tmp_path / "export" / "tone.Table.1.selections.txt").open(), delimiter="\t")
    assert 1300 < float(row["Low Freq (Hz)"]) < 1500 < float(row["High Freq (Hz)"]) < 1700
    assert not (tmp_path / "export" / "tone.wav").exists()


def test_export_detections_names_moved_recording(corpus, tmp_path):
    path = write_files(tmp_path / "field", {"yard.wav": None}) / "yard.wav"
    store_scan(corpus, [[make_event(1, 2, "dog")]], [path])
    shutil.rmtree(path.parent)

    result = run_cli(corpus.directory, "export", tmp_path / "export", "--format", "csv", "--detections")

    assert "yard.wav was moved" in result.stderr
    assert not list((tmp_path / "export").iterdir())


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--detections"], "require --format"),
        (["--format", "csv"], "no annotations"),
        (["--format", "csv", "--detections"], "requires a stored scan"),
        (["--format", "csv", "--scan", 7], "no scan 7"),
    ],
)
def test_export_rejects_invalid_options(corpus, tmp_path, options, expected_text):
    assert expected_text in run_cli(corpus.directory, "export", tmp_path / "export", *options).stderr


def test_assign_export_paths_gives_unique_safe_stems():
    names = ["a.wav", "A.flac", "a-2.wav", "../b.wav", ".c", "d?.WAV", "/e.wav"]

    paths = list(map(str, assign_export_paths(names)))

    assert paths == ["a.wav", "A-2.flac", "a-2-2.wav", "_../b.wav", "_.c.wav", "d_.WAV", "_/e.wav"]
