"""Detection of text encodings."""

import pytest
from helpers.annotation_inputs import read_file

from earmark.core.errors import EarmarkError, ParseError


def encode_table(labels, encoding):
    rows = "".join(f"{index}.wav,{label}\r\n" for index, label in enumerate(labels))
    return f"file_name,label\r\n{rows}".encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["cão"]),
        ("cp1252", ["sim", "não"]),
        ("cp1252", ["mésange", "chèvre"]),
        ("cp1251", ["собака", "кошка"]),
        ("cp1250", ["żółw", "gęś"]),
        ("cp1253", ["σκύλος", "γάτα"]),
        ("gbk", ["狗", "猫"]),
        ("shift_jis", ["犬", "猫"]),
        ("utf-8", ["é"]),
        ("utf-8-sig", ["não"]),
        ("utf-16", ["собака"]),
        ("utf-16-be", ["não"]),
        ("utf-8", ["dog"] * 20_000 + ["não"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_decode_text_detects_encoding(encoding, labels):
    result = read_file("t.csv", encode_table(labels, encoding))

    assert [spec.label for spec in result.specs] == labels


def test_read_annotation_file_notes_legacy_encoding():
    result = read_file("t.csv", encode_table(["dog", "собака"], "cp1251"))

    assert "Windows-1251, which gives “собака”" in result.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_read_annotation_file_has_no_note_for_unicode(encoding):
    assert read_file("t.csv", encode_table(["собака"], encoding)).notes == ()


def test_decode_text_uses_selected_encoding():
    result = read_file("t.csv", encode_table(["собака"], "koi8-r"), encoding="koi8-r")

    assert result.specs[0].label == "собака"


def test_decode_text_rejects_bytes_outside_selected_encoding():
    with pytest.raises(ParseError, match="utf-8"):
        read_file("t.csv", encode_table(["não"], "cp1252"), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["klingon", "base64", "a\0"])
def test_decode_text_rejects_unknown_encoding(encoding):
    with pytest.raises(EarmarkError, match="The encoding must be"):
        read_file("t.csv", "file,label\n", encoding=encoding)
