"""Raven tables that span a sequence of recordings."""

import numpy as np
import pytest
from helpers.layouts import format_table, list_planned_clips, make_tone_wav, plan_files

DURATIONS_S = {"a.wav": 2.0, "b.wav": 3.0, "c.wav": 1.5, "d.wav": 2.5}
OFFSETS_S = {"a.wav": 0.0, "b.wav": 2.0, "c.wav": 5.0, "d.wav": 6.5}
RECORDINGS = {f"night/{name}": make_tone_wav(500, duration_s) for name, duration_s in DURATIONS_S.items()}
COLUMN_SETS = [
    (),
    ("Begin File",),
    ("File Offset (s)",),
    ("Begin File", "File Offset (s)"),
    ("Begin File", "End File", "File Offset (s)"),
    ("Begin Path",),
]


def find_file(time_s):
    return max(name for name, offset_s in OFFSETS_S.items() if offset_s <= time_s)


def format_selections(selections, columns):
    rows = [("Selection", "Begin Time (s)", "End Time (s)", "Annotation", *columns)]
    for number, (label, start_s, end_s) in enumerate(selections, 1):
        name = find_file(start_s)
        cells = {
            "Begin File": name,
            "Begin Path": f"C:\\field\\{name}",
            "End File": find_file(end_s),
            "File Offset (s)": start_s - OFFSETS_S[name],
        }
        rows.append((number, start_s, end_s, label, *(cells[column] for column in columns)))
    return format_table(*rows)


def intersect_with_files(selections):
    clips = [
        (f"night/{name}", label, max(start_s - offset_s, 0.0), min(end_s - offset_s, DURATIONS_S[name]))
        for label, start_s, end_s in selections
        for name, offset_s in OFFSETS_S.items()
    ]
    return sorted((clip for clip in clips if clip[2] < clip[3]), key=str)


def list_timed_clips(plan):
    return [clip for clip in list_planned_clips(plan) if clip[2] is not None]


@pytest.mark.parametrize("columns", COLUMN_SETS, ids=str)
@pytest.mark.parametrize("table_name", ["a.Table.1.selections.txt", "survey.selections.txt"])
@pytest.mark.parametrize(
    "selections",
    [
        [("owl", 0.5, 1.0), ("fox", 1.75, 5.75), ("owl", 7.0, 8.0)],
        [("owl", 0.5, 1.0), ("fox", 5.5, 6.0)],
        [("owl", 2.5, 3.0), ("fox", 7.5, 8.5)],
    ],
    ids=["crossing", "gap", "late start"],
)
def test_sequence_places_selections_in_their_files(tmp_path, selections, table_name, columns):
    plan = plan_files(tmp_path, RECORDINGS | {f"night/{table_name}": format_selections(selections, columns)})

    assert list_timed_clips(plan) == intersect_with_files(selections)
    assert plan.skipped == []


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "columns", [(), ("Begin File",), ("Begin File", "End File", "File Offset (s)")], ids=str
)
def test_sequence_keeps_every_second_of_random_selections(tmp_path, seed, columns):
    times_s = np.sort(np.random.default_rng(seed).choice(np.arange(0.125, 9, 0.25), 8, replace=False))
    selections = [(f"call{index}", *times_s[index : index + 2].tolist()) for index in range(0, 8, 2)]

    plan = plan_files(
        tmp_path, RECORDINGS | {"night/a.selections.txt": format_selections(selections, columns)}
    )

    assert list_timed_clips(plan) == intersect_with_files(selections)


@pytest.mark.parametrize("columns", COLUMN_SETS, ids=str)
def test_sequence_gives_no_directory_label_to_other_files(tmp_path, columns):
    table = format_selections([("owl", 0.5, 1.0), ("owl", 5.5, 6.0)], columns)

    plan = plan_files(tmp_path, RECORDINGS | {"night/a.selections.txt": table})

    assert {clip[1] for clip in list_planned_clips(plan)} <= {"owl", None}


def test_sequence_with_missing_recording_is_not_imported(tmp_path):
    table = format_selections([("owl", 0.5, 1.0), ("fox", 2.5, 3.0)], ["Begin File"])

    plan = plan_files(tmp_path, {"b.wav": RECORDINGS["night/b.wav"], "survey.selections.txt": table})

    assert plan.files == []


def test_overrun_stays_out_of_separately_annotated_recording(tmp_path):
    files = {
        "night/a.selections.txt": format_selections([("owl", 1.5, 2.5)], ()),
        "night/b.selections.txt": format_selections([("fox", 0.5, 1.0)], ()),
    }

    clips = list_timed_clips(plan_files(tmp_path, RECORDINGS | files))

    assert [clip[:2] for clip in clips] == [("night/a.wav", "owl"), ("night/b.wav", "fox")]
