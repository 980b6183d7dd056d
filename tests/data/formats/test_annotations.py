"""Selection of the reader for an annotation file."""

import pytest
from helpers.annotation_inputs import build_elan, build_textgrid, get_fields, get_intervals, read_file

from earmark.core.errors import ParseError


@pytest.mark.parametrize(
    "name", ["a.TextGrid", "a.json", "a.csv", "a.xlsx", "a.eaf", "a.jsonl", "info.labels"]
)
def test_read_annotation_file_names_malformed_file(name):
    with pytest.raises(ParseError) as error_info:
        read_file(name, "{malformed")

    assert error_info.value.path.name == name


@pytest.mark.parametrize(("name", "content"), [("a.json", "{}"), ("a.txt", "Recorded at dawn.")])
def test_read_annotation_file_returns_none_for_other_formats(name, content):
    assert read_file(name, content) is None


@pytest.mark.parametrize("name", ["a.txt", "a.selections.csv"])
def test_read_annotation_file_recognizes_raven_table(name):
    result = read_file(name, "Selection,Begin Time (s),End Time (s),Species\n1,1,2,owl\n")

    assert get_intervals(result) == [(1, 2, "owl")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", ""),
        ("a.ann", "\r\n"),
        ("a.txt", "Selection\tView\tBegin Time (s)\tEnd Time (s)\n"),
        ("a.csv", "onset_s,offset_s,label\n"),
        ("a.BirdNET.results.csv", "Start (s),End (s),Scientific name,Common name,Confidence,File\n"),
        ("a.TextGrid", build_textgrid({"words": [(0, 10, "")]})),
        ("a.eaf", build_elan()),
    ],
)
def test_read_annotation_file_returns_no_specs_for_file_without_rows(name, content):
    assert read_file(name, content).specs == []


def test_read_annotation_file_lists_columns_of_unknown_table():
    with pytest.raises(ParseError, match="“Tape”, “Bird”"):
        read_file("a.csv", "Tape,Bird\n1,wren\n")


def test_read_annotation_file_keys_speakers_table_by_group():
    result = read_file("speakers.csv", "speaker,age\nann,31\nbob,45\n")

    assert result.key_role == "group"
    assert get_fields(result, "group", "metadata") == [("ann", {"age": "31"}), ("bob", {"age": "45"})]


def test_read_annotation_file_rejects_repeated_speakers_without_files():
    with pytest.raises(ParseError, match="no file_name column"):
        read_file("takes.csv", "speaker,word\nann,yes\nann,no\n")


def test_read_annotation_file_finds_file_column_by_its_values():
    result = read_file("takes.csv", "Tape,speaker,word\na.wav,ann,yes\n")

    assert get_fields(result, "file", "group", "label") == [("a.wav", "ann", "yes")]
