"""The JSON object, the table and the caption of a test in noise."""

from itertools import zip_longest
from typing import Any

from earmark.core.evaluation.detection_result import EventScores
from earmark.core.evaluation.noise import ClipScores, NoiseTest
from earmark.core.text import format_count
from earmark.core.training.run import replace_nan


def list_condition_names(test: NoiseTest) -> list[str]:
    """Return "clean", then each SNR with its unit."""
    return ["clean", *(f"{snr_db:g} dB" for snr_db in test.config.snrs_db)]


def _build_condition_record(clips: ClipScores | None, events: EventScores | None) -> dict[str, Any]:
    record = {
        "accuracy": clips and clips.accuracy.value,
        "interval": clips and [clips.accuracy.low, clips.accuracy.high],
        "balanced_accuracy": clips and clips.balanced_accuracy.value,
        "coverage": clips and clips.coverage.value,
        "coverage_interval": clips and [clips.coverage.low, clips.coverage.high],
        "accepted_error": clips and clips.accepted_error.value,
        "unfamiliar": clips and clips.unfamiliar_fraction,
        "n_test": clips and clips.clip_count,
        "detection": events and events.to_json(),
    }
    return {key: replace_nan(value) for key, value in record.items()}


def build_noise_record(test: NoiseTest) -> dict[str, Any]:
    """Return the `noise` object that `earmark evaluate --json` prints."""
    clean, *levels = (
        _build_condition_record(*pair) for pair in zip_longest(test.clip_scores, test.event_scores)
    )
    return {
        "source": test.config.source_name,
        "seconds": test.noise_duration_s,
        "seed": test.seed,
        "clean": clean,
        "levels": [
            {"snr_db": snr_db} | level for snr_db, level in zip(test.config.snrs_db, levels, strict=True)
        ],
    }


def build_noise_table(test: NoiseTest) -> list[dict[str, str]]:
    """Return a row of text for the clean audio and for each SNR."""
    rows = [{"SNR": name} for name in list_condition_names(test)]
    for row, clips in zip(rows, test.clip_scores, strict=False):
        row["accuracy"] = str(clips.accuracy)
        if clips.is_imbalanced:
            row["balanced accuracy"] = str(clips.balanced_accuracy)
        row["coverage"] = str(clips.coverage)
        row["wrong among accepted"] = str(clips.accepted_error)
    for row, events in zip(rows, test.event_scores, strict=False):
        row["event F1"] = str(events.event_f1)
        row["event recall"] = str(events.recall)
        row["false alarms per hour"] = str(events.false_alarms_per_hour)
    return rows


def format_noise_source(test: NoiseTest) -> str:
    """Return a sentence on what was tested, and in which noise."""
    counts = [format_count(scores.clip_count, "clip") for scores in test.clip_scores[:1]]
    counts += [format_count(scores.reference_count, "event") for scores in test.event_scores[:1]]
    source = test.config.path.name if test.config.path else "background clips"
    return (
        f"{test.title}: {' and '.join(counts)}, mixed with {test.noise_duration_s:,.1f} s of {source}. "
        "Brackets hold 95% intervals."
    )
