"""Reading and writing of Raven selection tables."""

from dataclasses import replace

import pytest
from helpers.annotation_inputs import get_fields, get_intervals, read_file

from earmark.core.annotation import Event
from earmark.data.formats.raven import RecordingEvents, format_raven

EVENT = Event(start=0.5, end=2.0, label="owl", confidence=0.9, accepted=True, familiar=True)
SEQUENCE = [
    RecordingEvents(name="a.wav", path="/north/a.wav", duration_s=10, rate_hz=8000, events=[]),
    RecordingEvents(name="a.wav", path="/south/a.wav", duration_s=5, rate_hz=16_000, events=[EVENT]),
]


def read_selections(extra_headings, *rows):
    text = "\n".join([f"Selection|Channel|Begin Time (s)|End Time (s)|{extra_headings}", *rows])
    return read_file("selections.txt", text.replace("|", "\t"))


def test_format_raven_counts_time_from_start_of_sequence():
    _, row = format_raven(SEQUENCE).splitlines()

    assert row == "1\tSpectrogram 1\t1\t10.5\t12.0\t0\t8000.0\ta.wav\t0.5\towl\t0.9\t/south/a.wav"


@pytest.mark.parametrize("label", ["owl", '"owl"', '"owl', '5" nail', "=1+1"])
def test_format_raven_round_trips(label):
    sequence = [SEQUENCE[0], replace(SEQUENCE[1], events=[replace(EVENT, label=label)])]

    result = read_file("selections.txt", format_raven(sequence))

    assert get_fields(result, "file", "start", "end", "label", "confidence", "channel") == [
        ("/south/a.wav", 0.5, 2.0, label, 0.9, None)
    ]


def test_read_raven_merges_views_of_one_selection():
    result = read_selections("View", "1|1|1|2|Waveform 1", "1|1|1|2|Spectrogram 1")

    assert get_intervals(result) == [(1, 2, None)]


def test_read_raven_returns_every_label_of_one_interval():
    result = read_selections("Annotation", "1|1|1|2|owl", "2|1|1|2|wren")

    assert get_intervals(result) == [(1, 2, "owl"), (1, 2, "wren")]


def test_read_raven_gives_channel_only_to_selection_on_one_channel():
    result = read_selections("Annotation", "1|1|1|2|a", "2|2|1|2|b", "3|1|3|4|c", "3|2|3|4|c")

    assert get_fields(result, "label", "channel") == [("a", 0), ("b", 1), ("c", None)]


def test_read_raven_reads_frequency_band():
    result = read_selections("Low Freq (Hz)|High Freq (Hz)", "1|1|1|2|300,5|900")

    assert get_fields(result, "low_hz", "high_hz") == [(300.5, 900)]


def test_read_raven_marks_times_without_file_offset_as_cumulative():
    result = read_selections("Begin File", "1|1|0.5|1.5|a.wav", "2|1|2.5|3.5|b.wav")

    assert get_fields(result, "file", "start", "is_cumulative") == [
        ("a.wav", 0.5, True),
        ("b.wav", 2.5, True),
    ]


def test_read_raven_keeps_length_of_selection_that_crosses_files():
    result = read_selections(
        "Begin File|End File|File Offset (s)", "1|1|19.9|24|b.wav|c.wav|9.9", "2|1|25|26|c.wav|c.wav|5"
    )

    assert get_fields(result, "start", "end", "end_file", "sequence_offset_s", "is_cumulative") == [
        (9.9, 14, "c.wav", 10, False),
        (5, 6, "", 20, False),
    ]


def test_read_raven_falls_back_to_name_only_if_unique():
    result = read_selections(
        "Begin Path", r"1|1|1|2|D:\n\a.wav", r"2|1|3|4|D:\s\a.wav", r"3|1|5|6|D:\s\b.wav"
    )

    assert get_fields(result, "alternative_files") == [((),), ((),), (("b.wav",),)]


def test_read_raven_reports_birdnet_nocall_as_empty_file():
    result = read_selections(
        "Common Name|Confidence|Begin Path|File Offset (s)", "1|1|0|3|nocall|1.0|/x/a.wav|0"
    )

    assert result.specs == []
    assert [(spec.file, spec.confirmed) for spec in result.empty_specs] == [("/x/a.wav", False)]
