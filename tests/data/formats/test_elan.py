"""Reading of ELAN annotation files."""

import pytest
from helpers.annotation_inputs import build_elan, build_elan_tier, get_fields, get_intervals, read_file

from earmark.core.errors import ParseError

WORDS_TIER = build_elan_tier("words", [("a1", "t1", "t2", "sim")], 'PARTICIPANT="Ann" ANNOTATOR="Eve"')
GLOSS_TIER = build_elan_tier("gloss", [("a2", "a1", "yes")], 'PARENT_REF="words"')
MEDIA = (
    '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/film.mp4" MIME_TYPE="video/mp4"/>'
    '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/take%201.wav" RELATIVE_MEDIA_URL="./take%201.wav"'
    ' MIME_TYPE="audio/x-wav" TIME_ORIGIN="250"/>'
)


def test_read_elan_counts_time_from_origin_of_linked_audio():
    result = read_file("a.eaf", build_elan(WORDS_TIER, media=MEDIA))

    assert get_fields(result, "file", "start", "end", "annotator") == [("take 1.wav", 0.75, 1.25, "Eve")]


def test_read_elan_makes_each_participant_a_group():
    other_tier = build_elan_tier("words 2", [("a2", "t1", "t4", "não")], 'PARTICIPANT="Bob"')

    result = read_file("a.eaf", build_elan(WORDS_TIER, other_tier))

    assert get_fields(result, "group", "label") == [("Ann", "sim"), ("Bob", "não")]


def test_read_elan_resolves_chain_of_references():
    type_tier = build_elan_tier("type", [("a3", "a2", "answer")], 'PARENT_REF="gloss"')

    result = read_file("a.eaf", build_elan(WORDS_TIER, GLOSS_TIER, type_tier), label="type")

    assert get_fields(result, "start", "end", "label", "group") == [(0.5, 1, "answer", "Ann")]


def test_read_elan_uses_labels_that_depend_on_blank_tier():
    blank_tier = build_elan_tier("words", [("a1", "t1", "t2", "")])

    assert get_intervals(read_file("a.eaf", build_elan(blank_tier, GLOSS_TIER))) == [(0.5, 1, "yes")]


def test_read_elan_notes_unaligned_annotation():
    tier = build_elan_tier("words", [("a1", "t1", "t0", "sim"), ("a2", "t3", "t4", "não")])

    result = read_file("a.eaf", build_elan(tier))

    assert get_intervals(result) == [(1.5, 2, "não")]
    assert "1 annotation without" in result.notes[0]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (build_elan(WORDS_TIER, GLOSS_TIER), "several tiers"),
        (build_elan(build_elan_tier("gloss", [("a1", "a2", "x"), ("a2", "a1", "y")])), "refers to itself"),
        (build_elan(build_elan_tier("words", [("a1", "t1", "t9", "x")])), "time slot"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT>&b;</ANNOTATION_DOCUMENT>', "document type"),
    ],
    ids=["layers", "cycle", "missing slot", "entity"],
)
def test_read_elan_rejects_file(text, expected_message):
    with pytest.raises(ParseError, match=expected_message):
        read_file("a.eaf", text)
