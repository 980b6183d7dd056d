"""Reading of Label Studio's exports."""

import json

from helpers.annotation_inputs import get_fields, get_intervals, read_file

from earmark.data.formats.label_studio import normalize_upload_name

URL = "/data/upload/3/1a2b3c4d-Dawn_chorus_1.wav"
REGION = {"from_name": "label", "value": {"start": 0.5, "end": 1, "labels": ["owl", "wren"]}}


def build_choice(tag, choice, **interval):
    return {"from_name": tag, "value": {"choices": [choice], **interval}}


def read_tasks(*task_results, **columns):
    tasks = [
        {"data": {"audio": URL}, "annotations": [{"completed_by": 4, "result": results}]}
        for results in task_results
    ]
    return read_file("export.json", json.dumps(tasks), **columns)


def test_normalize_upload_name_matches_original_name():
    assert normalize_upload_name("1a2b3c4d-Dawn_chorus_1.wav") == normalize_upload_name("Dawn chorus (1).wav")


def test_read_label_studio_gives_stored_name_before_original_name():
    result = read_tasks([build_choice("bird", "owl")])

    assert get_fields(result, "file", "alternative_files", "annotator") == [
        ("1a2b3c4d-Dawn_chorus_1.wav", ("Dawn_chorus_1.wav",), "4")
    ]


def test_read_label_studio_ignores_relations():
    result = read_tasks([REGION, {"type": "relation", "from_id": "a", "to_id": "b", "labels": ["answers"]}])

    assert get_intervals(result) == [(0.5, 1, "owl"), (0.5, 1, "wren")]


def test_read_label_studio_keeps_choices_of_region_as_metadata():
    result = read_tasks(
        [REGION, build_choice("distance", "far", start=0.5, end=1), build_choice("rain", "no")]
    )

    assert result.specs[0].metadata == {"distance": "far", "rain": "no"}


def test_read_label_studio_tells_label_from_other_choices():
    result = read_tasks(
        [build_choice("quality", "good"), build_choice("bird", "owl"), build_choice("speaker", "x")]
    )

    assert get_fields(result, "label", "group", "metadata") == [("owl", "x", {"quality": "good"})]


def test_read_label_studio_reports_ambiguous_choices():
    result = read_tasks([build_choice("bird", "owl"), build_choice("habitat", "wood")])

    assert get_fields(result, "label") == [(None,)]
    assert not result.has_label_column
    assert result.headings == ("bird", "habitat")


def test_read_label_studio_uses_selected_tag():
    result = read_tasks([build_choice("bird", "owl"), build_choice("habitat", "wood")], label="habitat")

    assert get_fields(result, "label") == [("wood",)]


def test_read_label_studio_reports_task_without_regions_as_empty_file():
    assert len(read_tasks([REGION], []).empty_specs) == 1


def test_read_label_studio_uses_choice_of_task_without_regions():
    result = read_tasks([REGION], [build_choice("animal", "fox")])

    assert get_intervals(result)[-1] == (None, None, "fox")


def test_read_label_studio_reads_minimal_export():
    task = {"audio": "s3://bucket/a.wav", "annotation_id": 1, "label": [REGION["value"]]}

    result = read_file("export.json", json.dumps([task]))

    assert get_intervals(result) == [(0.5, 1, "owl"), (0.5, 1, "wren")]
