"""Reading of Edge Impulse's info.labels."""

import json

import pytest
from helpers.annotation_inputs import get_fields, read_file

from earmark.data.formats.clip_spec import convert_to_seconds


def read_entries(*entries):
    return read_file("info.labels", json.dumps({"version": 1, "files": entries}))


def test_read_edge_impulse_reads_whole_files():
    result = read_entries(
        {"path": "a.wav", "category": "testing", "label": {"type": "label", "label": "yes"}},
        {
            "path": "b.wav",
            "category": "split",
            "label": {"type": "unlabeled"},
            "metadata": {"speaker": "ann"},
        },
    )

    assert get_fields(result, "file", "label", "subset", "group") == [
        ("a.wav", "yes", "test", None),
        ("b.wav", None, None, "ann"),
    ]


@pytest.mark.parametrize("indices_per_second", [1000, 8000])
def test_read_edge_impulse_converts_milliseconds_or_samples(indices_per_second):
    segments = [
        {"label": "yes", "startIndex": 0, "endIndex": indices_per_second // 2 - 1},
        {"label": "no", "startIndex": indices_per_second // 2, "endIndex": 2 * indices_per_second - 1},
    ]
    result = read_entries({"path": "a.wav", "label": {"type": "multi-label", "labels": segments}})

    specs = convert_to_seconds(result.specs, rate_hz=8000, duration_s=2)

    assert [(spec.start, spec.end, spec.label) for spec in specs] == [(0, 0.5, "yes"), (0.5, 2, "no")]
