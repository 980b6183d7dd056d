from datetime import UTC, datetime

import pytest
from helpers.detection import make_event
from helpers.factories import make_wav_bytes
from helpers.stored_scans import store_scan

from earmark.core.detection.recording_times import parse_start_time
from earmark.core.detection.review import DetectionFilter
from earmark.data.detections import load_detections, save_reviews
from earmark.data.scans import list_scanned_files
from earmark.reporting.scan_tables import summarize_detections


@pytest.mark.parametrize(
    "name",
    [
        "20240501_053010.WAV",
        "north/24F3190361DA1A2B_20240501_053010T.WAV",
        "S4A01234_20240501$053010_000.wav",
        "2024-05-01T05-30-10.flac",
        "6631D362.WAV",
    ],
)
def test_parse_start_time_reads_recorder_names(name):
    assert parse_start_time(name) == datetime(2024, 5, 1, 5, 30, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "name", ["take 1.wav", "20241301_053000.WAV", "20240501_053000/a.wav", "60123456.wav"]
)
def test_parse_start_time_rejects_other_names(name):
    assert parse_start_time(name) is None


def test_summarize_detections_counts_corrected_events_by_clock_time(corpus):
    names = ("20240501_233000.WAV", "20240503_000000.WAV", "undated.wav")
    events = [make_event(start_s, start_s + 1, "owl") for start_s in (10, 1799, 1801, 2000)]
    uploads = dict.fromkeys(names, make_wav_bytes())
    store_scan(corpus, [events, [], events[:1]], uploads=uploads, duration_s=3600)
    save_reviews(corpus, 1, {0: "fox", 3: "background"})

    summary = summarize_detections(
        load_detections(corpus, 1), list_scanned_files(corpus, 1), DetectionFilter()
    )

    assert [(row["label"], row["detections"], row["false_alarms"]) for row in summary.by_label] == [
        ("owl", 3, 1),
        ("fox", 1, 0),
    ]
    assert [row["detections"] for row in summary.by_recording] == [3, 0, 1]
    assert [(row["hour"], row["labels"], row["seconds"]) for row in summary.by_hour] == [
        (0, {"owl": 1}, 5400),
        (23, {"fox": 1, "owl": 1}, 1800),
    ]
    assert [(row["day"], row["per_hour"]) for row in summary.by_day] == [
        ("2024-05-01", 4),
        ("2024-05-02", 2),
        ("2024-05-03", 0),
    ]
    assert summary.undated_count == 1
