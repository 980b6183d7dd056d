"""Parsing of label tables."""

import io

import openpyxl
import pytest
from helpers.annotation_inputs import build_workbook, get_fields, get_intervals, read_file

from earmark.core.errors import ParseError
from earmark.data.formats.csv_writer import format_csv

KALEIDOSCOPE_HEADER = "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,AUTO ID*,MANUAL ID\n"


@pytest.mark.parametrize(
    ("table", "expected_message", "expected_line_number"),
    [
        ("file_name,label\na.wav,x,y", "has more cells", 2),
        ("file_name,label,Label\na.wav,x,y", "two columns", None),
        ("file_name,label,split\na.wav,x,tran", "has the split “tran”", 2),
        ("Title\n\nfile_name,label,start,end\na.wav,x,soon,2", "“soon” where a time", 4),
        ('file_name,label\nz.wav,w\na.wav,"x\nb.wav,y\nc.wav,z\n', "never closed", 3),
        ('file_name,label\na.wav,"x\nb.wav,y\nc.wav,"z\n', "never closed", 2),
        ("file_name,label,start,end\na.wav,x,,2", "only one of a start and an end", 2),
        ("file_name,start,duration\na.wav,1,", "only one of a start and a duration", 2),
        ("file_name,start,duration\na.wav,0,1\nb.wav,,1", "only one of a start and a duration", 3),
        ('file_name,start,end\na.wav,"1,200",1201.5', "“1,200” is ambiguous", None),
        ("file_name,start,end\na.wav,#N/A,#N/A", "“#N/A” where a time", 2),
        ("file_name,start,end\na.wav,1,2\n,3,4", "nothing under “file_name”", 3),
        ("file_name,start\na.wav,1\na.wav,3", "no end or duration", None),
        ("file_name,offset\na.wav,1", "no column for the other end", None),
        ("file_name,start,offset,duration\na.wav,100,1,2", "could be the start or the end", None),
        ("file_name,start_frame,end_frame\na.wav,1,2", "unit of “start_frame”", None),
        ("file_name;start_ms;end_ms\na.wav;1,500;2,000", "“1,500” under “start_ms”", 2),
    ],
)
def test_read_table_locates_error(table, expected_message, expected_line_number):
    with pytest.raises(ParseError, match=expected_message) as error_info:
        read_file("labels/table.csv", table)

    assert str(error_info.value.path) == "labels/table.csv"
    assert error_info.value.line_number == expected_line_number


@pytest.mark.parametrize(
    "table",
    [
        "file,start,duration,label\na.wav,0.5,1.5,owl",
        "file,onset,offset,duration,label\na.wav,0.5,2,1.5,owl",
        "file,offset,duration,label\na.wav,0.5,1.5,owl",
        "file,offset,end,label\na.wav,0.5,2,owl",
        "file,start_ms,Duration (ms),label\na.wav,500,1500,owl",
        "file,start,end,label\na.wav,500 ms,0:02,owl",
        "file,Start time,onset,offset,label\na.wav,2024-05-01 05:00,0.5,2,owl",
        "filename\tonset\toffset\tevent_label\na.wav\t0.5\t2\towl",
        "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\na.wav\t0.5\t2\towl",
        "Audiofilename,Starttime,Endtime,owl,wren\na.wav,0.5,2,POS,NEG\na.wav,3,4,NEG,NEG",
        "label,onset_s,offset_s,onset_sample,offset_sample,notated_path,annotation\nowl,0.5,2,8,32,a.wav,0",
        "label,onset_s,offset_s,onset_Hz,offset_Hz,audio_path\nowl,0.5,2,8,32,a.wav",
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n0.5,2,Strix,owl,0.9,a.wav",
        "filepath,start,end,scientific_name,common_name,confidence\na.wav,0.5,2,Strix,owl,0.9",
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,TOP1MATCH,TOP1DIST\nD:,,a.wav,0.5,1.5,owl,0.9",
        "a.wav\tpark\t0.5\t2\towl\tmixture\ta001\nb.wav\tpark",
        "a.wav\t0.5\t2\towl",
    ],
)
def test_read_table_reads_interval(table):
    result = read_file("table.csv", table)

    assert get_fields(result, "file", "start", "end", "label") == [("a.wav", 0.5, 2, "owl")]


def test_read_table_takes_unit_from_selected_heading():
    result = read_file("t.csv", "file,From (ms),To (ms)\na.wav,500,2000", start="From (ms)", end="To (ms)")

    assert get_intervals(result) == [(0.5, 2, None)]


def test_read_table_reads_samples_if_seconds_are_blank():
    result = read_file("a.csv", "label,onset_s,offset_s,onset_sample,offset_sample\nowl,,,4000,16000")

    assert get_fields(result, "file", "start", "end", "time_unit") == [("", 4000, 16000, "samples")]


def test_read_table_extends_single_start_to_end_of_recording():
    result = read_file("t.csv", "file,start,label\na.wav,0.5,owl")

    assert get_intervals(result) == [(0.5, None, "owl")]
    assert "no end or duration" in result.notes[0]


@pytest.mark.parametrize(
    "table",
    [
        "file,duration,label\na.wav,3.5,owl",
        "file,start,duration,label\na.wav,,3.5,owl",
        "file,start time,label\na.wav,05:30:00,owl",
        "slice_file_name,start,end,class\na.wav,58,62,owl",
        "file_name,label,group,original_name,onset,offset,channel\na.wav,owl,,b.wav,58,62,2",
    ],
)
def test_read_table_keeps_whole_recording(table):
    assert get_fields(read_file("t.csv", table), "start", "end", "channel") == [(None, None, None)]


def test_read_table_prefers_kaleidoscope_manual_id():
    rows = "D:,n,a.wav,0,0,1,owl,wren\nD:,n,a.wav,1,1,1,owl,\nD:,s,a.wav,0,2,1,NoID,\n"

    result = read_file("id.csv", KALEIDOSCOPE_HEADER + rows)

    assert get_fields(result, "file", "channel", "label", "confirmed") == [
        ("n/a.wav", 0, "wren", True),
        ("n/a.wav", 1, "owl", False),
        ("s/a.wav", 0, None, False),
    ]


def test_read_table_leaves_selected_automatic_id_unconfirmed():
    result = read_file("id.csv", KALEIDOSCOPE_HEADER + "D:,,a.wav,0,0,1,owl,wren\n", label="AUTO ID*")

    assert get_fields(result, "label", "confirmed") == [("owl", False)]


@pytest.mark.parametrize(
    "table",
    [
        "file,start,end,label\na.wav,1,2,owl\na.wav,1,2,wren",
        "Audiofilename,Starttime,Endtime,owl,crow,wren\na.wav,1,2,POS,UNK,POS",
        "filename\tevent_labels\na.wav\towl,wren",
    ],
)
def test_read_table_returns_every_label_of_one_interval(table):
    assert get_fields(read_file("t.csv", table), "label") == [("owl",), ("wren",)]


@pytest.mark.parametrize("header", ["filename,onset,offset,event_label", "file_name,start,end,label"])
def test_read_table_reports_row_without_event_as_empty_file(header):
    result = read_file("t.csv", f"{header}\na.wav,,,\nb.wav,1,2,Dog\n")

    assert [spec.file for spec in result.empty_specs] == ["a.wav"]


@pytest.mark.parametrize(
    ("cell", "expected_fields"), [("0.9", (False, 0.9)), ("90%", (False, 0.9)), ("high", (True, None))]
)
def test_read_table_leaves_label_with_probability_unconfirmed(cell, expected_fields):
    result = read_file("t.csv", f"file,label,confidence\na.wav,owl,{cell}")

    assert get_fields(result, "confirmed", "confidence") == [expected_fields]


def test_read_table_reads_common_voice():
    result = read_file("dev.tsv", "client_id\tpath\tsentence\tup_votes\nc1\ta.mp3\tseven\t2\n")

    assert get_fields(result, "file", "group", "label", "subset") == [("a.mp3", "c1", "seven", "validation")]


def test_read_table_reports_missing_label_column():
    result = read_file("t.csv", "file,Bird\na.wav,wren\n")

    assert not result.has_label_column
    assert result.headings == ("file", "Bird")


def test_read_table_restores_escaped_heading():
    result = read_file("t.csv", format_csv(["file_name", "+/- dB"], [["a.wav", "+3"]]))

    assert get_fields(result, "metadata") == [({"+/- dB": "+3"},)]


def test_read_table_reads_selected_workbook_columns():
    workbook = openpyxl.Workbook()
    for cells in (["Survey"], ["Tape", "Bird", "Site", "Height"], ["a.wav", "wren", 7, 1.5]):
        workbook.active.append(cells)
    workbook.active["C3"].number_format = "000"
    buffer = io.BytesIO()
    workbook.save(buffer)

    result = read_file("birds.xlsx", buffer.getvalue(), file="tape", label="Bird", group="Site")

    assert get_fields(result, "file", "label", "group", "metadata") == [
        ("a.wav", "wren", "007", {"Height": "1.5"})
    ]


def test_read_table_fills_merged_cells():
    rows = [["file", "label", "speaker"], ["a.wav", "yes", "ann"], ["b.wav", "no"], ["c.wav"], ["d.wav"]]

    result = read_file("t.xlsx", build_workbook(rows, ["C2:C3", "B3:B4"]))

    assert get_fields(result, "label", "group") == [("yes", "ann"), ("no", "ann"), ("no", None), (None, None)]


def test_read_table_leaves_error_cells_blank():
    rows = [["file", "label", "speaker"], ["a.wav", "#N/A", "#REF!"], ["b.wav", "NA", "#1"]]

    result = read_file("t.xlsx", build_workbook(rows))

    assert get_fields(result, "label", "group") == [(None, None), ("NA", "#1")]
    assert "2 cells, such as #N/A on line 2" in result.notes[0]


def test_read_table_reads_json_lines():
    text = (
        '{"file_name": "a.wav", "label": ["owl", "wren"], "speaker": 7}\n\n'
        '{"file_name": "b.wav", "label": 0, "offset": 0.5, "duration": 1, "tags": {"wind": true}}\n'
    )

    result = read_file("metadata.jsonl", text)

    assert get_fields(result, "file", "label", "group", "end", "metadata") == [
        ("a.wav", "owl", "7", None, {}),
        ("a.wav", "wren", "7", None, {}),
        ("b.wav", "0", None, 1.5, {"tags": '{"wind": true}'}),
    ]
