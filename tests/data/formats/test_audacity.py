"""Reading and writing of Audacity label files."""

import pytest
from helpers.annotation_inputs import get_fields, get_intervals, read_file

from earmark.core.annotation import Event
from earmark.core.errors import ParseError
from earmark.data.formats.audacity import format_audacity


@pytest.mark.parametrize(
    ("text", "expected_intervals"),
    [
        ('Night 1\n\n"0.5"\t"1.0"\t"sim"\n\t\t\n1,5 2 não\0\n', [(0.5, 1.0, "sim"), (1.5, 2.0, "não")]),
        ("-0.012\t0.5\tyes\n1\t2\tno\n", [(0, 0.5, "yes"), (1, 2, "no")]),
        ("-2\t-1\tyes\n1\t2\tno\n", [(1, 2, "no")]),
        ("5e-1\t1.\tyes\n", [(0.5, 1, "yes")]),
        ('1\t2\t"yes\n3\t4\tno\n5\t6\tfive"\n', [(1, 2, '"yes'), (3, 4, "no"), (5, 6, 'five"')]),
        ("1\t2\tclip\n1\t2\tfile\n", [(1, 2, "clip"), (1, 2, "file")]),
        ("start\tduration\tlabel\n1\t2\tyes\n", [(1, 3, "yes")]),
    ],
)
def test_read_audacity_returns_intervals(text, expected_intervals):
    assert get_intervals(read_file("a.txt", text)) == expected_intervals


def test_read_audacity_reads_frequency_row():
    result = read_file("a.txt", "1\t2\tyes\n\\\t300,5\t-1.000000\n3\t4\tno\n")

    assert get_fields(result, "low_hz", "high_hz") == [(300.5, None), (None, None)]


def test_read_audacity_leaves_birdnet_label_unconfirmed():
    result = read_file("a.BirdNET.results.txt", "0\t3\tStrix aluco, Tawny Owl\t0.81\n")

    assert get_fields(result, "label", "confirmed", "confidence") == [("Strix aluco, Tawny Owl", False, 0.81)]


@pytest.mark.parametrize(
    "first_line", ["0;500000\t1;000000\tsim", "0, 500000\t1, 000000\tsim", "O.5\t1\tsim"]
)
def test_read_audacity_rejects_malformed_time(first_line):
    with pytest.raises(ParseError, match=r"a\.txt") as error_info:
        read_file("a.txt", f"{first_line}\n1.5\t2\tnão\n")

    assert error_info.value.line_number == 1


@pytest.mark.parametrize(("label", "expected_label"), [("=1+1", "=1+1"), ("barn\towl\n", "barn owl")])
def test_format_audacity_round_trips(label, expected_label):
    event = Event(start=0.25, end=1.5, label=label, confidence=0.9, accepted=True, familiar=True)

    assert get_intervals(read_file("a.txt", format_audacity([event]))) == [(0.25, 1.5, expected_label)]
