"""The clips that directories, patterns, tables and annotation files describe."""

import json

import pytest
from helpers.factories import get_clip_fields, write_files

from earmark.core.errors import EarmarkError, ParseError
from earmark.data.formats.sources import list_upload_sources, wrap_bytes
from earmark.data.importing.planner import plan_import, read_recording_annotations
from earmark.services.importing import import_paths

LABEL_STUDIO_TASKS = [
    {
        "data": {"audio": "/data/upload/3/1a2b3c4d-a.wav"},
        "annotations": [{"result": [{"value": {"start": 1, "end": 2, "labels": ["owl"]}}]}],
    },
    {
        "data": {"audio": "/data/local-files/?d=night/b.wav", "speaker": "x"},
        "annotations": [
            {"was_cancelled": True, "result": [{"value": {"choices": ["no"]}}]},
            {"result": [{"value": {"choices": ["fox"]}}]},
        ],
    },
]
LAYOUTS = {
    "speech commands": (
        {
            "yes/0a7c2a8d_nohash_0.wav": None,
            "no/1b88bf70_nohash_0.wav": None,
            "testing_list.txt": "no/1b88bf70_nohash_0.wav\n",
            "README.md": "Hi",
        },
        [("no", "1b88bf70", "test", 0.0), ("yes", "0a7c2a8d", "train", 0.0)],
    ),
    "esc-50": (
        {
            "audio/1-100-A-0.wav": None,
            "meta/esc50.csv": "filename,fold,target,category,esc10,src_file,take\n1-100-A-0.wav,1,0,dog,True,100,A",
        },
        [("dog", "100", "1", 0.0)],
    ),
    "urbansound8k": (
        {
            "audio/fold5/77-3-0-0.wav": None,
            "metadata/UrbanSound8K.csv": "slice_file_name,fsID,start,end,salience,fold,classID,class\n"
            "77-3-0-0.wav,77,1.5,2.5,1,5,3,dog_bark",
        },
        [("dog_bark", "77", "5", 0.0)],
    ),
    "raven over two files": (
        {
            "a.wav": None,
            "b.wav": None,
            "night.selections.txt": "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset "
            "(s)\tSpecies\n1\t1\t2\ta.wav\t1\towl\n2\t3.5\t4\tb.wav\t0.5\tfox\n",
        },
        [("fox", None, None, 0.5), ("owl", None, None, 1.0)],
    ),
    "label studio": (
        {"a.wav": None, "b.wav": None, "export.json": json.dumps(LABEL_STUDIO_TASKS)},
        [("fox", "x", None, 0.0), ("owl", None, None, 1.0)],
    ),
    "speaker directories": (
        {"ann/yes/1.wav": None, "bo/no/1.wav": None},
        [("no", "bo", None, 0.0), ("yes", "ann", None, 0.0)],
    ),
    "no directories": ({"1.wav": None}, [(None, None, None, 0.0)]),
}


def plan_uploads(files, **options):
    uploads = [(name, text.encode()) for name, text in files.items()]
    return plan_import(list_upload_sources(uploads), **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_import_reads_data_set_layout(corpus, tmp_path, layout):
    files, expected = LAYOUTS[layout]

    result = import_paths(corpus, [write_files(tmp_path / "input", files)])

    assert result.skipped == []
    assert get_clip_fields(corpus, "label", "group", "split", "start") == expected


@pytest.mark.parametrize(
    "table",
    [
        "file_name,label,speaker,split\na.wav,cão,007,train\nb.wav,NA,7,test\n",
        (
            "sep=;\r\nWeek 1, kitchen\r\n\r\nFile Name ; LABEL;Speaker;Split;;\r\n./A.WAV;cão "
            ";007;Training;;\r\n;;;\r\nb;NA;7;TEST\r\n"
        ).encode("cp1252"),
        "label\tfile_name\tgroup\tsplit\ncão\tC:\\Users\\me\\a.wav\t007\ttrain\nNA\tb.wav\t7\ttest".encode(
            "utf-16"
        ),
        '\ufeff"file_name", "label", "speaker", "split"\r"a.wav", "ca\u0303o", "007", "train"\r"b.wav", '
        '"NA", "7", "test"',
    ],
    ids=["clean", "excel", "unicode text", "quoted"],
)
def test_import_reads_table_dialect(corpus, tmp_path, table):
    files = {"a.wav": None, "b.wav": None, "metadata.csv": table}

    result = import_paths(corpus, [write_files(tmp_path / "input", files)])

    assert result.skipped == []
    assert get_clip_fields(corpus, "name", "label", "group", "split") == [
        ("a.wav", "cão", "007", "train"),
        ("b.wav", "NA", "7", "test"),
    ]


@pytest.mark.parametrize(
    ("table", "expected_message"),
    [("name,label\na.wav,x", "no file_name column"), ("file_name,label\na.wav,x,y", "line 2 has more cells")],
)
def test_import_aborts_on_malformed_metadata_table(corpus, tmp_path, table, expected_message):
    directory = write_files(tmp_path / "input", {"a.wav": None, "metadata.csv": table})

    with pytest.raises(EarmarkError, match=f"metadata.csv can't be used: .*{expected_message}"):
        import_paths(corpus, [directory])

    assert corpus.list_clips() == []


def test_plan_import_excludes_recording_with_malformed_annotations():
    plan = plan_uploads({"a.wav": "", "a.txt": "0;5\t1;0\tsim\n1.5\t2\tnão\n"})

    assert plan.files == []
    assert [item.file for item in plan.skipped] == ["a.txt", "a.wav"]
    assert "line 1" in plan.skipped[0].reason


def test_plan_import_applies_selected_columns():
    files = {"a.wav": "", "birds.csv": "Recording,Bird\na.wav,wren"}

    plan = plan_uploads(files, columns={"file": "recording", "label": "Bird"})

    assert [spec.label for spec in plan.files[0].specs] == ["wren"]


def test_plan_import_keeps_each_label_of_an_interval():
    plan = plan_uploads({"a.wav": "", "a.txt": "1\t2\towl\n1\t2\tfox\n"})

    assert [spec.label for spec in plan.files[0].specs] == ["owl", "fox"]


def test_plan_import_parses_names_with_pattern():
    plan = plan_uploads({"dog_bark_ann_1.wav": ""}, pattern="{label}_{speaker}_{take}.wav")

    (spec,) = plan.files[0].specs
    assert (spec.label, spec.group, spec.metadata) == ("dog_bark", "ann", {"take": "1"})


def test_plan_import_notes_name_outside_pattern():
    plan = plan_uploads({"odd.wav": ""}, pattern="{label}_{speaker}_{take}.wav")

    (spec,) = plan.files[0].specs
    assert (spec.label, spec.group, spec.metadata) == (None, None, {})
    assert "odd.wav" in plan.notes[0]


def test_read_recording_annotations_follows_order_of_names():
    files = [wrap_bytes("a.txt", b"1\t2\towl\n"), wrap_bytes("table.csv", b"file,label\nb.wav,fox\n")]

    specs_per_recording = read_recording_annotations(["b.wav", "a.wav"], files)

    assert [[(spec.start, spec.end, spec.label) for spec in specs] for specs in specs_per_recording] == [
        [],
        [(1, 2, "owl")],
    ]


def test_read_recording_annotations_rejects_unpaired_file():
    with pytest.raises(ParseError) as error_info:
        read_recording_annotations(["a.wav"], [wrap_bytes("other.txt", b"1\t2\towl\n")])

    assert error_info.value.path == "other.txt"
