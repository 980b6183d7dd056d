"""The origin and confirmation of imported and attached labels and groups."""

import numpy as np
import pytest
from helpers.factories import get_clip_fields, make_wav_bytes, write_files

from earmark.core.inference.methods import create_recipe
from earmark.data.cache.features import compute_feature_matrix
from earmark.data.corpus import CorpusStore
from earmark.data.edits import accept_suggestions, confirm_labels, get_last_edit, set_labels, undo_edit
from earmark.data.formats.sources import Source, wrap_bytes
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths
from earmark.services.metadata import merge_metadata, preview_metadata_merge
from earmark.services.scanning import ScanResult, read_reference_annotations

RAVEN_HEADER = "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tConfidence\n"


@pytest.mark.parametrize(
    ("name", "text", "expected_confirmed"),
    [
        ("scan.csv", "file,start,end,label,confidence\na.wav,1,2,owl,0.93\n", False),
        ("scan.csv", "file;start;end;label;Probability\na.wav;1;2;owl;0,93\n", False),
        ("scan.csv", "file,start,end,label,score\na.wav,1,2,owl,93%\n", False),
        ("predictions.csv", "file,label,confidence,accepted\na.wav,owl,1.0,True\n", False),
        ("a.selections.txt", RAVEN_HEADER + "1\t1\t2\towl\t0.8123\n", False),
        ("a.BirdNET.results.txt", "1.0\t2.0\towl\t0.8123\n", False),
        ("a.selections.txt", RAVEN_HEADER + "1\t1\t2\towl\t\n", True),
        ("survey.csv", "file,start,end,label,confidence\na.wav,1,2,owl,high\n", True),
        ("survey.csv", "file,label,score\na.wav,owl,1\n", True),
        ("scan.csv", "file,label,confidence,label_confirmed\na.wav,owl,0.9,true\n", True),
        ("scan.csv", "file,start,end,label,confidence\na.wav,1,2,fox,0.9\na.wav,1,2,owl,\n", True),
    ],
)
def test_import_leaves_model_labels_unconfirmed(corpus, tmp_path, name, text, expected_confirmed):
    import_paths(corpus, [write_files(tmp_path / "in", {"a.wav": None, name: text})])

    assert get_clip_fields(corpus, "label", "confirmed") == [("owl", expected_confirmed)]


def test_export_keeps_confirmation_of_a_model_label(corpus, tmp_path):
    table = "file,start,end,label,confidence\na.wav,0,1,owl,0.9\na.wav,1,2,fox,0.9\n"
    import_paths(corpus, [write_files(tmp_path / "in", {"a.wav": None, "scan.csv": table})])
    confirm_labels(corpus, [1])
    export_directory(corpus, tmp_path / "out")
    reimported = CorpusStore(tmp_path / "reimported")

    import_paths(reimported, [tmp_path / "out"])

    assert get_clip_fields(reimported, "label", "confirmed") == [("fox", False), ("owl", True)]


def test_attach_ranks_person_labels_above_model_labels(corpus, tmp_path):
    import_paths(corpus, [write_files(tmp_path / "in", {"a.wav": None, "b.wav": None, "c.wav": None})])
    set_labels(corpus, {2: "fox"})
    accept_suggestions(corpus, {3: "fox"})
    table = wrap_bytes("table.csv", b"file,label,confidence\na.wav,owl,0.9\nb.wav,owl,0.9\nc.wav,owl,\n")

    merge_metadata(corpus, table, {}, by_person=False)

    assert get_clip_fields(corpus, "id", "label", "confirmed") == [
        (1, "owl", False),
        (2, "fox", True),
        (3, "owl", True),
    ]


def test_attach_matches_groups_in_any_case_or_spacing(tone_corpus):
    table = wrap_bytes("people.csv", b"person,age\nSpeaker 0,61\n")

    preview = preview_metadata_merge(tone_corpus, table, {}, by_person=True)

    assert (preview.matched_count, preview.conflicts) == (9, [])


@pytest.mark.parametrize(
    ("name", "expected_group"),
    [
        ("04_nohash_0.wav", "04"),
        ("0a7c2a8d_nohash_12.wav", "0a7c2a8d"),
        ("mary_ann_nohash_1.wav", "mary_ann"),
        ("yes_0a7c2a8d_nohash_0.wav", "0a7c2a8d"),
    ],
)
def test_import_reads_speaker_from_nohash_name(corpus, tmp_path, name, expected_group):
    import_paths(corpus, [write_files(tmp_path / "in", {f"yes/{name}": None})])

    assert get_clip_fields(corpus, "label", "group") == [("yes", expected_group)]


def test_import_unifies_group_spellings(corpus, tmp_path):
    table = "file,speaker\na.wav,theo\nb.wav,Theo \nc.wav,T heo\nd.wav,thea\n"
    files = dict.fromkeys(["a.wav", "b.wav", "c.wav", "d.wav"]) | {"metadata.csv": table}

    import_paths(corpus, [write_files(tmp_path / "in", files)])

    assert [clip.group for clip in corpus.list_clips()] == ["theo", "theo", "theo", "thea"]


def test_reference_annotations_exclude_model_detections(tmp_path):
    table = wrap_bytes("a.csv", b"file,start,end,label,confidence\na.wav,0,1,owl,0.9\na.wav,1,2,fox,\n")

    write_files(tmp_path, {"a.wav": None})

    references = read_reference_annotations([ScanResult(tmp_path / "a.wav", 3)], Source("", [table]))

    assert references == {tmp_path / "a.wav": [(1, 2, "fox")]}


def test_exported_features_ignore_the_band_of_test_clips(corpus, tmp_path):
    train_files = {
        f"train/{hz}/{seed}.wav": make_wav_bytes(hz, seed) for hz in (300, 900) for seed in range(2)
    }
    test_files = {
        f"test/{hz}/{seed}.wav": make_wav_bytes(hz, seed, rate=44_100)
        for hz in (9000, 15_000)
        for seed in range(5)
    }
    import_paths(corpus, [write_files(tmp_path / "first", train_files)])
    expected = compute_feature_matrix(corpus, create_recipe("mfcc"), corpus.list_clips())
    import_paths(corpus, [write_files(tmp_path / "second", test_files)])

    matrix = compute_feature_matrix(corpus, create_recipe("mfcc"), corpus.list_clips())

    np.testing.assert_array_equal(matrix[:4], expected)


GROUP_TABLE = wrap_bytes("people.csv", b"Patient;Age;Label\nspeaker0;61;low\nnobody;3;low\n")


def test_attach_preview_reports_each_outcome(tone_corpus):
    preview = preview_metadata_merge(tone_corpus, GROUP_TABLE, {}, by_person=True)

    assert preview.matched_count == 9
    assert len(preview.conflicts) == 6
    assert [item["row"] for item in preview.unmatched] == ["nobody"]


def test_attach_adds_metadata_without_overwriting_labels(tone_corpus):
    expected_labels = get_clip_fields(tone_corpus, "id", "label")

    merge_metadata(tone_corpus, GROUP_TABLE, {}, by_person=True)

    assert get_clip_fields(tone_corpus, "id", "label") == expected_labels
    assert sum(clip.metadata == {"Age": "61"} for clip in tone_corpus.list_clips()) == 9


def test_attach_overwrite_can_be_undone(tone_corpus):
    expected_labels = get_clip_fields(tone_corpus, "id", "label")
    table = wrap_bytes("files.csv", f"file,label\n{tone_corpus.list_clips()[0].name},new".encode())
    merge_metadata(tone_corpus, table, {}, by_person=False, overwrite=True)
    assert tone_corpus.list_clips()[0].label == "new"

    undo_edit(tone_corpus, get_last_edit(tone_corpus).id)

    assert get_clip_fields(tone_corpus, "id", "label") == expected_labels
