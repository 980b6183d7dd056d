"""Reading of Praat TextGrids."""

import pytest
from helpers.annotation_inputs import build_textgrid, get_fields, get_intervals, read_file

from earmark.core.errors import ParseError

SHORT_HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n3\n<exists>\n1\n'
SPEAKER_TIERS = {"Ann": [(0.5, 1, "yes")], "Bob": [(0.8, 2, "no")]}


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_read_textgrid_reads_exponents(line_ending):
    text = build_textgrid({"words": [("5e-05", "1.5E+0", 'say ""item [2]"" = 3!'), (1.5, 10, "")]})

    result = read_file("a.TextGrid", text.replace("\n", line_ending))

    assert get_intervals(result) == [(0.00005, 1.5, 'say "item [2]" = 3!')]


def test_read_textgrid_reads_short_format():
    result = read_file("a.TextGrid", SHORT_HEADER + '"IntervalTier"\n"words"\n0\n3\n1\n1\n2 ! 2 s\n"yes"\n')

    assert get_intervals(result) == [(1, 2, "yes")]


def test_read_textgrid_makes_each_speaker_tier_a_group():
    result = read_file("a.TextGrid", build_textgrid(SPEAKER_TIERS))

    assert get_fields(result, "group", "label") == [("Ann", "yes"), ("Bob", "no")]


def test_read_textgrid_keeps_group_if_other_speaker_is_silent():
    result = read_file("a.TextGrid", build_textgrid(SPEAKER_TIERS | {"Bob": []}))

    assert get_fields(result, "group") == [("Ann",)]


def test_read_textgrid_selects_one_layer_of_each_speaker():
    tiers = {f"{name} - {layer}": [(1, 2, layer)] for name in ("Ann", "Bob") for layer in ("words", "phones")}

    result = read_file("a.TextGrid", build_textgrid(tiers), label="words")

    assert get_fields(result, "group", "label") == [("Ann", "words"), ("Bob", "words")]


@pytest.mark.parametrize(
    "tiers",
    [
        {"words": [(0.5, 1, "yes")], "phones": [(0.6, 0.7, "e")]},
        {"Wort": [(0.5, 1, "ja")], "Laut": [(0.5, 0.7, "j"), (0.7, 1, "a")]},
    ],
)
def test_read_textgrid_rejects_layers_without_selection(tiers):
    with pytest.raises(ParseError, match="several tiers"):
        read_file("a.TextGrid", build_textgrid(tiers))


def test_read_textgrid_makes_tiers_groups_on_request():
    tiers = {"Ann": [(1, 2, "yes")], "Bob": [(1, 2, "no")]}

    result = read_file("a.TextGrid", build_textgrid(tiers), group="tier")

    assert get_fields(result, "group") == [("Ann",), ("Bob",)]


def test_read_textgrid_rejects_grid_of_points():
    with pytest.raises(ParseError, match="only points"):
        read_file("a.TextGrid", SHORT_HEADER + '"TextTier"\n"bell"\n0\n3\n1\n1.5\n"ding"\n')


def test_read_textgrid_rejects_truncated_file():
    with pytest.raises(ParseError, match="damaged"):
        read_file("a.TextGrid", build_textgrid(SPEAKER_TIERS)[:-14])
