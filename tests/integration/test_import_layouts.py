"""The shared directory layouts, checked through the audio of the exported clips."""

import json

import pytest
from helpers.layouts import find_peak_frequencies

from earmark.core.audio.decoding import decode_audio
from earmark.reporting.records import build_clip_records
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths

LAYOUT_NAMES = [
    "raven_cumulative_times",
    "raven_duplicate_file_names",
    "raven_channel_column",
    "kaleidoscope_offset_duration",
    "common_voice_unmatched_quote",
    "audiofolder_jsonl",
    "edge_impulse_export",
    "timestamp_gap",
    "unfinalized_wav_header",
    "multiple_audio_streams",
]
TIME_TOLERANCE_S = 0.06


def get_sort_key(clip):
    return clip["name"], round(clip["start"], 1)


@pytest.mark.parametrize("layout_name", LAYOUT_NAMES)
def test_import_gives_expected_clips(shared, corpus, tmp_path, layout_name):
    layout = json.loads((shared / "inputs/layouts/expected.json").read_text())[layout_name]
    columns = dict(option.split("=") for option in layout["options"][1::2])

    import_paths(corpus, [shared / "inputs/layouts" / layout_name], columns=columns)

    export_directory(corpus, tmp_path / "export")
    records = sorted(build_clip_records(corpus), key=get_sort_key)
    for record, expected in zip(records, sorted(layout["clips"], key=get_sort_key), strict=True):
        (path,) = (tmp_path / "export").rglob(f"{record['id']:06d}*")
        record["peak_frequencies_hz"] = find_peak_frequencies(decode_audio(path))
        times_s = {key: pytest.approx(expected[key], abs=TIME_TOLERANCE_S) for key in ("start", "end")}
        assert {key: record[key] for key in expected} == expected | times_s
