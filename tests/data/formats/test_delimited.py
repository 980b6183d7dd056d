"""Quotation marks in tab-separated text."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.data.formats.delimited import iterate_tab_separated_rows

HEADER = ["path", "sentence", "label"]


def split_rows(text):
    return [cells for _, cells in iterate_tab_separated_rows(text)]


@pytest.mark.parametrize(
    "rows",
    [
        [["a", '"two', "x"], ["b", "three", "y"], ["c", '"five', "z"]],
        [["a", '"two', "x"], ["b", "three", "y"], ["c", 'five"', "z"]],
        [["a", "two", '"x'], ["b", "three", 'y"']],
        [["a", '"two', 'x"']],
        [["a", '"Go," she said', "x"]],
        [["a", '"', "x"], ["b", '"', "y"]],
    ],
)
def test_iterate_tab_separated_rows_keeps_unmatched_quotes_as_text(rows):
    text = "".join("\t".join(cells) + "\n" for cells in [HEADER, *rows])

    assert split_rows(text) == [HEADER, *rows]


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    sentences=st.lists(st.text('a"\n,', max_size=6) | st.text('a"\t', max_size=6), max_size=4),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_iterate_tab_separated_rows_inverts_csv_writer(sentences, quoting):
    rows = [HEADER, *(["a.wav", sentence, "x"] for sentence in sentences)]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t", lineterminator="\n", quoting=quoting).writerows(rows)

    assert split_rows(buffer.getvalue()) == rows
