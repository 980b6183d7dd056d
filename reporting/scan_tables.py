"""Counts of a scan's detections by label, recording, hour of the day and day, as JSON records."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from earmark.core.detection.recording_times import HOUR_S, format_day, parse_start_time, sum_durations_by_hour
from earmark.core.detection.review import DetectionFilter, DetectionTable, ReviewProgress
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.text import format_count
from earmark.data.scans import Scan, ScannedFile

type Record = dict[str, Any]

_HOURS_PER_DAY = 24


class DetectionSummary(NamedTuple):
    """The tables of a summary. A detection counts under its corrected label, and a false alarm does not count.

    Attributes:
        by_hour: Like `by_day`, it covers only the files whose names hold a date and a time.
        undated_count: The number of the other files.
    """

    by_label: list[Record]
    by_recording: list[Record]
    by_hour: list[Record]
    by_day: list[Record]
    undated_count: int


def format_percent_interval(estimate: Estimate) -> str:
    """Return the bounds of `estimate` in whole percent, rounded outward."""
    return f"{math.floor(round(100 * estimate.low, 6))}–{math.ceil(round(100 * estimate.high, 6))}%"


def format_scan_files(scan: Scan) -> str:
    """Return the name of the first file of `scan`, and the number of the others."""
    return scan.first_file_name + (f" and {scan.file_count - 1:,} more" if scan.file_count > 1 else "")


def format_scan_title(scan: Scan) -> str:
    """Return the files and the detection count of `scan`."""
    outcome = format_count(scan.detection_count, "detection") if scan.is_finished else "not finished"
    return f"{format_scan_files(scan)}: {outcome}"


def build_scan_record(scan: Scan) -> Record:
    """Return the object that `earmark scans --json` prints for `scan`."""
    return {
        "id": scan.id,
        "created": datetime.fromtimestamp(scan.created_s, UTC).astimezone().isoformat(timespec="seconds"),
        "model": scan.settings.title,
        "run": scan.settings.run_id,
        "aim": scan.settings.aim,
        "finished": scan.is_finished,
        "first_file": scan.first_file_name,
        "files": scan.file_count,
        "seconds": scan.duration_s,
        "detections": scan.detection_count,
        "reviewed": scan.reviewed_count,
    }


def build_precision_fields(progress: ReviewProgress) -> Record:
    """Return the precision of the unreviewed detections with its interval; both are None without a sample."""
    estimate = progress.remaining_precision
    is_defined = not math.isnan(estimate.value)
    return {
        "sampled": progress.sampled_count,
        "remaining_precision": estimate.value if is_defined else None,
        "remaining_precision_interval": [estimate.low, estimate.high] if is_defined else None,
    }


def format_review_progress(progress: ReviewProgress) -> str:
    """Return what is known about the precision of some detections, and how to learn more."""
    if not progress.detection_count:
        return "There are no detections."
    if not progress.remaining_count:
        return f"Every detection is reviewed: {progress.correct_count:,} of {progress.detection_count:,} were right."
    remaining_text = format_count(progress.remaining_count, "unreviewed detection")
    if not progress.sampled_count:
        return f"Review a random sample to learn how many of the {remaining_text} are right."
    estimate = progress.remaining_precision
    return (
        f"Of the {remaining_text}, about {estimate.value:.0%} are right (95% interval "
        f"{format_percent_interval(estimate)}), judging by a random sample of {progress.sampled_count:,}."
    )


def _count_by_label(table: DetectionTable, subset: DetectionFilter, mask: np.ndarray) -> list[Record]:
    def count_labels(condition: np.ndarray) -> list[int]:
        counts: list[int] = np.bincount(
            table.corrected_indices[mask & condition], minlength=len(table.labels)
        ).tolist()
        return counts

    columns = map(count_labels, (table.is_confirmed, ~table.is_reviewed, table.is_false_alarm))
    records = [
        {
            "label": label,
            "detections": confirmed_count + unreviewed_count,
            "confirmed": confirmed_count,
            "unreviewed": unreviewed_count,
            "false_alarms": false_alarm_count,
            **build_precision_fields(
                table.compute_progress(table.compute_mask(subset._replace(label=label)))
            ),
        }
        for label, confirmed_count, unreviewed_count, false_alarm_count in zip(
            table.labels, *columns, strict=True
        )
        if confirmed_count or unreviewed_count or false_alarm_count
    ]
    return sorted(records, key=lambda record: -record["detections"])


def _count_by_key(
    table: DetectionTable, mask: np.ndarray, keys: np.ndarray, durations_s: dict[int, float]
) -> dict[int, Record]:
    """Return a record for each key of `durations_s`, given the key (n_detections,) of each detection."""
    label_count = len(table.labels)
    pairs, pair_counts = np.unique(
        keys[mask] * label_count + table.corrected_indices[mask], return_counts=True
    )
    counts_by_key: dict[int, dict[str, int]] = {key: {} for key in durations_s}
    for pair, count in zip(pairs.tolist(), pair_counts.tolist(), strict=True):
        counts_by_key.setdefault(pair // label_count, {})[table.labels[pair % label_count]] = count
    records = {}
    for key, counts in sorted(counts_by_key.items()):
        duration_s = durations_s.get(key, 0.0)
        records[key] = {
            "detections": sum(counts.values()),
            "seconds": duration_s,
            "per_hour": HOUR_S * sum(counts.values()) / duration_s if duration_s else None,
            "labels": counts,
        }
    return records


def summarize_detections(
    table: DetectionTable, files: Sequence[ScannedFile], subset: DetectionFilter
) -> DetectionSummary:
    """Count the detections of `subset`. A recording, hour or day that has audio but no detection has a record."""
    mask = table.compute_mask(subset, uses_corrected_labels=True)
    event_mask = mask & ~table.is_false_alarm
    files_by_id = {file.id: file for file in files if not file.error and subset.file_id in (None, file.id)}
    file_durations_s = {file.id: file.duration_s for file in files_by_id.values()}
    by_recording = _count_by_key(table, event_mask, table.file_ids.astype(np.int64), file_durations_s)

    start_times_s = np.full(max((file.id for file in files), default=0) + 1, np.nan)
    intervals = []
    for file in files_by_id.values():
        if (start_time_s := parse_start_time(file.name)) is not None:
            start_times_s[file.id] = start_time_s
            intervals.append((start_time_s, start_time_s + file.duration_s))
    hour_durations_s: dict[int, float] = defaultdict(float)
    day_durations_s: dict[int, float] = defaultdict(float)
    for hour_index, duration_s in sum_durations_by_hour(intervals).items():
        hour_durations_s[hour_index % _HOURS_PER_DAY] += duration_s
        day_durations_s[hour_index // _HOURS_PER_DAY] += duration_s
    times_s = start_times_s[table.file_ids] + table.starts
    dated_mask = event_mask & ~np.isnan(times_s)
    hour_indices = (np.nan_to_num(times_s) // HOUR_S).astype(np.int64)
    by_hour = _count_by_key(table, dated_mask, hour_indices % _HOURS_PER_DAY, hour_durations_s)
    by_day = _count_by_key(table, dated_mask, hour_indices // _HOURS_PER_DAY, day_durations_s)
    return DetectionSummary(
        by_label=_count_by_label(table, subset, mask),
        by_recording=[{"recording": files_by_id[key].name, **record} for key, record in by_recording.items()],
        by_hour=[{"hour": hour, **record} for hour, record in by_hour.items()],
        by_day=[{"day": format_day(day_index), **record} for day_index, record in by_day.items()],
        undated_count=len(files_by_id) - len(intervals),
    )


def build_label_rows(records: Sequence[Record]) -> list[Record]:
    """Return the rows of a table of `DetectionSummary.by_label`."""
    rows = []
    for record in records:
        precision_text = "–"
        if (precision := record["remaining_precision"]) is not None:
            estimate = Estimate(precision, *record["remaining_precision_interval"])
            precision_text = (
                f"{precision:.0%} ({format_percent_interval(estimate)}), from {record['sampled']:,}"
            )
        rows.append(
            {
                "Label": record["label"],
                "Detections": record["detections"],
                "Not reviewed": record["unreviewed"],
                "False alarms": record["false_alarms"],
                "Right among the rest": precision_text,
            }
        )
    return rows


def build_count_rows(records: Sequence[Record], key: str) -> list[Record]:
    """Return the rows of a table by "recording", "hour" or "day", with a column for each label."""
    labels = sorted({*record["labels"] for record in records})
    return [
        {
            key.capitalize(): record[key],
            "Detections": record["detections"],
            "Audio (min)": round(record["seconds"] / 60, 2),
            "Per hour": record["per_hour"] and round(record["per_hour"], 2),
            # The quotation marks keep a label apart from the other headings.
            **{f"“{label}”": record["labels"].get(label, 0) for label in labels},
        }
        for record in records
    ]
