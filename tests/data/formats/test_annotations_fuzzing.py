"""Any bytes give a valid result or an `EarmarkError`."""

import io
import json
import math
import zipfile
from contextlib import suppress
from pathlib import PurePosixPath

import pytest
from helpers.annotation_inputs import build_elan, build_elan_tier, build_textgrid, build_workbook, read_file
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from earmark.core.errors import EarmarkError
from earmark.data.formats.path_patterns import PathPattern

FUZZ_SETTINGS = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
REGION = {"from_name": "label", "value": {"start": 0.5, "end": 1, "labels": ["owl"]}}
SEGMENTS = {"type": "multi-label", "labels": [{"label": "owl", "startIndex": 0, "endIndex": 9}]}
JSON_SEEDS = {
    "a.json": [
        {
            "data": {"audio": "/upload/a.wav", "speaker": "x"},
            "annotations": [{"completed_by": 1, "result": [REGION]}],
        },
        {"audio": "b.wav", "annotation_id": 1, "label": [REGION["value"]], "choice": "a"},
    ],
    "info.labels": {
        "files": [{"path": "a.wav", "category": "training", "label": SEGMENTS, "metadata": {"a": 1}}]
    },
    "a.jsonl": {"file_name": "a.wav", "label": ["owl"], "offset": 1, "duration": 2, "audio": {"path": "a"}},
}
TEXT_SEEDS = {name: json.dumps(content) for name, content in JSON_SEEDS.items()} | {
    "audacity.txt": "0.5\t1\towl\n\\\t300\t600\n1,5\t2\tnão\t0.9\n",
    "raven.txt": "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin File\tEnd File\tFile Offset (s)\tSpecies\n"
    "1\t1\t5\t6\ta.wav\tb.wav\t1\towl\n1\t2\t5\t6\ta.wav\tb.wav\t1\towl\n",
    "a.ann": "a.wav\tpark\t0.5\t2\towl\n",
    "a.csv": 'FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,AUTO ID,MANUAL ID,split\nn,a.wav,0,1,2,"a,b",,train\n',
    "a.tsv": 'file\tonset_ms\toffset_ms\tQ\tspeaker\na.wav\t1\t2\tPOS\t"x\ny"\n',
    "a.TextGrid": build_textgrid({"Ann": [(0, 1, "yes")], "Bob": [(2, 3, "no")]}),
    "a.eaf": build_elan(
        build_elan_tier("words", [("a1", "t1", "t2", "")]),
        build_elan_tier("gloss", [("a2", "a1", "yes")], 'PARENT_REF="words"'),
        media='<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.wav" TIME_ORIGIN="5"/>',
    ),
}
WORKBOOK = build_workbook([["file", "label", "start", "end"], ["a.wav", "owl", 1, 2], ["b.wav"]], ["B2:B3"])

TOKENS = [
    b'"',
    b"\t",
    b"\n",
    b",",
    b"\0",
    b"-",
    b":",
    b"1e999",
    b"1e308",
    b"nan",
    b"\xff\xfe",
    b"\\ud800",
    b"9" * 400,
]
EDITS = st.lists(
    st.tuples(st.integers(0, 2000), st.integers(0, 6), st.sampled_from(TOKENS) | st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)
JSON_VALUES = st.sampled_from(
    [None, True, -1, 10**400, math.nan, "", "\ud800", [], [[]], [None], {}, {"a": {}}]
)


def apply_edits(content, edits):
    for position, deleted_count, inserted_bytes in edits:
        index = position % (len(content) + 1)
        content = content[:index] + inserted_bytes + content[index + deleted_count :]
    return content


def replace_node(node, indices, value):
    if not indices or not node or not isinstance(node, list | dict):
        return value
    keys = list(node) if isinstance(node, dict) else range(len(node))
    key = keys[indices[0] % len(keys)]
    copy = node.copy()
    copy[key] = replace_node(node[key], indices[1:], value)
    return copy


def assert_valid_result(name, content):
    try:
        result = read_file(name, content)
    except EarmarkError:
        return
    for spec in result.specs if result else ():
        assert all(0 <= time < math.inf for time in (spec.start, spec.end) if time is not None)
        assert isinstance(spec.file, str)
        texts = [spec.file, spec.label, spec.group, spec.annotator, *spec.metadata, *spec.metadata.values()]
        assert not any("\ud800" <= character <= "\udfff" for text in texts for character in text or "")


@pytest.mark.parametrize("name", TEXT_SEEDS)
def test_read_annotation_file_accepts_seed(name):
    assert read_file(name, TEXT_SEEDS[name]).specs


@pytest.mark.parametrize("name", TEXT_SEEDS)
@FUZZ_SETTINGS
@given(edits=EDITS)
def test_read_annotation_file_handles_mutated_text(name, edits):
    assert_valid_result(name, apply_edits(TEXT_SEEDS[name].encode(), edits))


@FUZZ_SETTINGS
@given(name=st.sampled_from([*TEXT_SEEDS, "a.xlsx"]), content=st.binary(max_size=200))
def test_read_annotation_file_handles_random_bytes(name, content):
    assert_valid_result(name, content)


@pytest.mark.parametrize("name", JSON_SEEDS)
@FUZZ_SETTINGS
@given(indices=st.lists(st.integers(0, 5), max_size=8), value=JSON_VALUES)
def test_read_annotation_file_handles_unexpected_json_value(name, indices, value):
    assert_valid_result(name, json.dumps(replace_node(JSON_SEEDS[name], indices, value)))


@FUZZ_SETTINGS
@given(member_name=st.sampled_from(["xl/worksheets/sheet1.xml", "xl/workbook.xml"]), edits=EDITS)
def test_read_annotation_file_handles_mutated_workbook(member_name, edits):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(WORKBOOK)) as source, zipfile.ZipFile(buffer, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, apply_edits(source.read(name), edits if name == member_name else []))

    assert_valid_result("a.xlsx", buffer.getvalue())


@pytest.mark.parametrize("name", TEXT_SEEDS)
@pytest.mark.parametrize("token", [" ", "1", '"', "[", "<a>"])
def test_read_annotation_file_handles_long_repetition(name, token):
    """Quadratic matching would take minutes here, and recursion would overflow the stack."""
    first_line = TEXT_SEEDS[name].partition("\n")[0] if "\n" in TEXT_SEEDS[name] else ""

    assert_valid_result(name, f"{first_line}\n{token * 100_000}x\tx\n")


@FUZZ_SETTINGS
@given(
    tokens=st.lists(
        st.sampled_from(["{label}", "{take}", "{group}", "{}", "{", "*", "_", "/", "("]), max_size=6
    ),
    stem=st.text("a1_", min_size=1, max_size=20),
)
def test_path_pattern_returns_part_of_name_as_label(tokens, stem):
    spec = None
    with suppress(EarmarkError):
        spec = PathPattern("".join(tokens)).parse_path(PurePosixPath(f"{stem}.wav"))

    assert spec is None or (spec.label or "") in stem
