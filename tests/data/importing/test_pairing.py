"""The recording to which the rows of an annotation file go."""

import json
import sys

import pytest
from helpers.factories import write_files
from helpers.layouts import format_table, list_planned_clips, make_tone_wav, plan_files

from earmark.core.errors import EarmarkError
from earmark.data.formats.sources import list_path_sources, list_upload_sources
from earmark.data.importing.planner import plan_import

OWL = "0.5\t1\towl\n"
FOX = "0.5\t1\tfox\n"
MALFORMED = "0;5\t1;0\towl\n1.5\t2\tfox\n"


def list_labels(plan):
    return {str(file.source_file.path): file.specs[0].label for file in plan.files if file.specs}


def format_label_studio(url):
    result = {"from_name": "label", "value": {"start": 0.5, "end": 1, "labels": ["owl"]}}
    return json.dumps([{"data": {"audio": url}, "annotations": [{"result": [result]}]}])


@pytest.mark.parametrize(
    ("recording_path", "annotation_path"),
    [
        ("audio/{}/a.wav", "labels/{}/a.txt"),
        ("{}/audio/a.wav", "{}/labels/a.txt"),
        ("{}/a.wav", "out/v2/{}/a_labels.txt"),
        ("raw/{}/wav/day1/a.wav", "{}/day1/a.wav.txt"),
        ("{}/a.wav", "{}/my notes on it.txt"),
    ],
)
def test_pairing_separates_equal_names_by_directory(tmp_path, recording_path, annotation_path):
    files = {recording_path.format(site): "" for site in ("north", "south")}
    files |= {annotation_path.format("north"): OWL, annotation_path.format("south"): FOX}

    labels = list_labels(plan_files(tmp_path, files))

    assert labels == {recording_path.format("north"): "owl", recording_path.format("south"): "fox"}


def test_pairing_ignores_annotations_of_absent_site(tmp_path):
    files = {"audio/north/a.wav": "", "labels/north/a.txt": OWL, "labels/south/a.txt": FOX}

    assert list_planned_clips(plan_files(tmp_path, files)) == [("audio/north/a.wav", "owl", 0.5, 1)]


@pytest.mark.parametrize(
    "listed_path",
    [
        "/home/ann/field/{}/a b.wav",
        "D:\\survey\\{}\\a b.wav",
        "\\\\server\\share\\{}\\a b.wav",
        "s3://bucket/raw/{}/a b.wav",
        "https://example.org/{}/a%20b.wav?signature=1",
        "../{}/a b.wav",
        "{}/a b.mp3",
    ],
)
def test_pairing_resolves_path_from_another_machine(tmp_path, listed_path):
    rows = [("file", "label"), (listed_path.format("north"), "owl"), (listed_path.format("south"), "fox")]
    files = {"audio/north/a b.wav": "", "audio/south/a b.wav": "", "table.tsv": format_table(*rows)}

    labels = list_labels(plan_files(tmp_path, files))

    assert labels == {"audio/north/a b.wav": "owl", "audio/south/a b.wav": "fox"}


def test_pairing_accepts_renamed_directory(tmp_path):
    files = {"audio/a.wav": "", "table.csv": "file,label\ns3://bucket/raw/a.wav,owl"}

    assert list_labels(plan_files(tmp_path, files)) == {"audio/a.wav": "owl"}


@pytest.mark.parametrize("separate_table", [False, True])
def test_pairing_reports_listed_path_of_absent_site(tmp_path, separate_table):
    files = {"north/a.wav": "", "first.csv": "file,label\n/data/north/a.wav,owl\n"}
    name = "second.csv" if separate_table else "first.csv"
    files[name] = files.get(name, "file,label\n") + "/data/south/a.wav,fox\n"

    plan = plan_files(tmp_path, files)

    assert list_planned_clips(plan) == [("north/a.wav", "owl", None, None)]
    assert [item.file for item in plan.skipped] == ["/data/south/a.wav"]


@pytest.mark.parametrize(
    "recording_path", ["night/Dawn chorus (1).wav", "media/upload/3/1a2b3c4d-Dawn_chorus_1.wav"]
)
def test_pairing_finds_label_studio_upload(tmp_path, recording_path):
    export = format_label_studio("/data/upload/3/1a2b3c4d-Dawn_chorus_1.wav")

    plan = plan_files(tmp_path, {recording_path: "", "other.wav": "", "export.json": export})

    assert list_labels(plan)[recording_path] == "owl"


def test_pairing_uses_table_named_after_recording(tmp_path):
    files = {"a.wav": "", "b.wav": "", "a.csv": "start,end,label\n0.5,1,owl\n"}

    assert list_labels(plan_files(tmp_path, files)) == {"a.wav": "owl", "b.wav": None}


def test_pairing_joins_separate_directories(tmp_path):
    write_files(tmp_path, {"field/a.wav": "", "field/b.wav": "", "marks/a.txt": OWL})

    plan = plan_import(list_path_sources([tmp_path / "field", tmp_path / "marks"]))

    assert list_labels(plan) == {"a.wav": "owl", "b.wav": None}


def test_pairing_converts_sample_times(tmp_path):
    files = {"a.wav": make_tone_wav(500), "a.csv": "onset_sample,offset_sample,label\n4000,8000,owl\n"}

    assert list_planned_clips(plan_files(tmp_path, files)) == [("a.wav", "owl", 0.5, 1)]


@pytest.mark.parametrize(
    "annotation_files",
    [
        {"north/a.txt": MALFORMED, "south/a.txt": MALFORMED},
        {"a.txt": OWL},
        {"labels.txt": OWL},
        {"north/other.txt": MALFORMED, "south/other.TextGrid": "malformed"},
        {"table.csv": "file,label\na.wav,owl\n"},
        {"table.csv": "file,label\nnorth/a.wav,owl,surplus\nsouth/a.wav,fox\n"},
        {"table.csv": "file,start,end,label\na,soon,later,owl\n"},
        {"table.csv": "item,label\na,owl\n"},
        {"table.xlsx": "malformed"},
    ],
)
def test_pairing_never_guesses_label_for_unusable_annotations(tmp_path, annotation_files):
    plan = plan_files(tmp_path, {"north/a.wav": "", "south/a.wav": ""} | annotation_files)

    assert not any(list_labels(plan).values())
    assert plan.skipped


@pytest.mark.parametrize(
    "other_file",
    [{"notes.txt": "Recorded at dawn."}, {"dog/notes.txt": ""}, {"costs.csv": "item,price\ntape,3"}],
)
def test_pairing_keeps_directory_labels_beside_unrelated_file(tmp_path, other_file):
    plan = plan_files(tmp_path, {"dog/a.wav": "", "cat/b.wav": ""} | other_file)

    assert list_labels(plan) == {"dog/a.wav": "dog", "cat/b.wav": "cat"}


@pytest.mark.parametrize("name", ["metadata.jsonl", "info.labels"])
def test_pairing_aborts_on_malformed_metadata_table(tmp_path, name):
    with pytest.raises(EarmarkError, match="Nothing was added"):
        plan_files(tmp_path, {"dog/a.wav": "", name: "{malformed"})


def test_pairing_notes_columns_of_table_without_labels(tmp_path):
    (note,) = plan_files(tmp_path, {"a.wav": "", "metadata.csv": "file_name,mood\na.wav,calm\n"}).notes

    assert "no label column" in note
    assert "“file_name”, “mood”" in note


def test_pairing_notes_rows_without_label(tmp_path):
    files = {"a.wav": "", "b.wav": "", "metadata.csv": "file_name,label\na.wav,owl\nb.wav,\n"}

    (note,) = plan_files(tmp_path, files).notes

    assert "1 of 2 rows" in note


def test_pairing_prefers_table_label_to_blank_text_file(tmp_path):
    plan = plan_files(tmp_path, {"a.wav": "", "a.txt": "", "metadata.csv": "file_name,label\na.wav,owl\n"})

    assert [(file.specs[0].label, file.is_complete) for file in plan.files] == [("owl", False)]


def test_pairing_withholds_directory_label_beside_event_table(tmp_path):
    files = {"night/a.wav": "", "night/b.wav": "", "events.csv": "file,start,end,label\na.wav,0,1,owl\n"}

    assert list_labels(plan_files(tmp_path, files)) == {"night/a.wav": "owl", "night/b.wav": None}


def test_pairing_attaches_speakers_table_by_person(tmp_path):
    files = {
        "a.wav": "",
        "metadata.csv": "file_name,label,speaker\na.wav,yes,Ann\n",
        "speakers.csv": "speaker,age\nann,31\nbo,45\n",
    }

    (spec,) = plan_files(tmp_path, files).files[0].specs

    assert (spec.label, spec.group, spec.metadata) == ("yes", "Ann", {"age": "31"})


def test_pairing_takes_person_from_directory(tmp_path):
    files = {"p1/a.wav": "", "p2/a.wav": "", "patients.csv": "patient,label\np1,healthy\np2,ill\n"}

    specs = [file.specs[0] for file in plan_files(tmp_path, files).files]

    assert [(spec.group, spec.label) for spec in specs] == [("p1", "healthy"), ("p2", "ill")]


def count_planning_calls(files):
    sources = list_upload_sources((name, text.encode()) for name, text in files.items())
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        plan_import(sources)
    finally:
        sys.setprofile(None)
    return len(events)


@pytest.mark.parametrize("layout", ["parallel", "listed", "ambiguous"])
def test_pairing_work_is_linear_in_file_count(layout):
    def build_files(count):
        files = {f"audio/site{index}/a.wav": "" for index in range(count)}
        if layout == "listed":
            rows = [(f"/data/site{index}/a.wav", "owl") for index in range(count)]
            return files | {"table.tsv": format_table(("file", "label"), *rows)}
        prefix = "site" if layout == "parallel" else "other"
        return files | {f"labels/{prefix}{index}/a.txt": OWL for index in range(count)}

    count_planning_calls(build_files(2))  # Loads the lazy imports.

    assert count_planning_calls(build_files(200)) < 4.2 * count_planning_calls(build_files(50))
