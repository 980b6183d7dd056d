"""The documented JSON objects for clips, methods, rankings and predictions. Their keys never change."""

from collections.abc import Sequence
from typing import Any

from earmark.core.errors import DecodeError
from earmark.data.corpus import CorpusStore
lazy from earmark.core.defaults import DEFAULT_METHOD
lazy from earmark.core.evaluation.detection_result import DetectionResult
lazy from earmark.core.inference.methods import create_recipe, list_methods
lazy from earmark.core.inference.model import Answer
lazy from earmark.core.text import format_count
lazy from earmark.core.training.ranking import ComparisonGroup, compare_runs
lazy from earmark.core.training.run import replace_nan
lazy from earmark.data.runs import (
    is_detector_run_stale,
    is_run_stale,
    load_comparison_groups,
    load_detector_groups,
)
lazy from earmark.data.splits import get_current_split
lazy from earmark.reporting.summaries import format_comparison

type Record = dict[str, Any]


def build_clip_records(corpus: CorpusStore) -> list[Record]:
    """Return a record for each clip. Times are in seconds."""
    split = get_current_split(corpus)
    return [
        {
            "id": clip.id,
            "name": clip.name,
            "label": clip.label,
            "labels": list(clip.labels),
            "group": clip.group,
            "split": split.get_subset(clip) if split else None,
            "start": clip.start,
            "end": clip.end,
            "duration": clip.duration,
            "path": clip.path,
            "confirmed": clip.confirmed,
            "synthetic": clip.synthetic,
            "copy_of": clip.duplicate_group_id if clip.duplicate_group_id != clip.id else None,
            "metadata": clip.metadata,
        }
        for clip in corpus.list_clips()
    ]


def build_method_records() -> list[Record]:
    """Return a record for each method, with its components and settings."""
    records = []
    for name, method in list_methods().items():
        recipe = create_recipe(name)
        settings = [
            {
                "name": key,
                "default": getattr(component, setting.name),
                "allowed": setting.format_allowed_values(),
                "unit": setting.param.unit,
                "help": setting.param.help,
            }
            for key, (component, setting) in recipe.list_settings().items()
        ]
        record = {
            "name": name,
            "summary": method.summary,
            "source": method.source,
            "default": name == DEFAULT_METHOD,
            "parts": {key: value for key, value in recipe.get_values().items() if "." not in key},
            "hears": recipe.describe_input(),
            "settings": settings,
        }
        records.append(record)
    return records


def build_ranking_records(corpus: CorpusStore, groups: Sequence[ComparisonGroup]) -> list[Record]:
    """Return each run's summary with its rank. "rank" counts from 1 within each "comparison"."""
    records = []
    for group_number, group in enumerate(groups, start=1):
        for rank, run in enumerate(group.runs, start=1):
            is_best = rank == 1
            is_stale = is_run_stale(corpus, run)
            record = {
                **run.summary(),
                "comparison": group_number,
                "rank": rank,
                "recommended": is_best and (group_number == 1 or not is_stale),
                "tried": group.candidate_count,
                "comparable": group.is_comparable(run),
                "ranking_score": replace_nan(group.ranking_scores[run.id].value),
                "nested_score": group.nested_score.value if is_best and group.nested_score else None,
                "stale": is_stale,
                "against_recommended": None
                if is_best
                else format_comparison(compare_runs(group.best_run, run)),
            }
            records.append(record)
    return records


def build_comparison_records(corpus: CorpusStore, run_ids: Sequence[int] = ()) -> list[Record]:
    """Return the ranked records of the classifiers among `run_ids`, or of all, then those of lone detectors.

    Each "detection" object gains the "comparison", "rank" and "stale" of the detector among detectors.
    """
    records = build_ranking_records(corpus, load_comparison_groups(corpus, run_ids))
    records_by_id = {record["run"]: record for record in records}
    classifier_group_count = max((record["comparison"] for record in records), default=0)
    for group_number, runs in enumerate(load_detector_groups(corpus, run_ids), start=1):
        for rank, run in enumerate(runs, start=1):
            is_stale = is_detector_run_stale(corpus, run)
            ranking = {"comparison": group_number, "rank": rank, "stale": is_stale}
            if run.id not in records_by_id:
                records_by_id[run.id] = {
                    **run.summary(),
                    **ranking,
                    "comparison": classifier_group_count + group_number,
                    "recommended": rank == 1 and (group_number == 1 or not is_stale),
                    "tried": len(runs),
                    "comparable": True,
                    "ranking_score": run.held_out_f1,
                    "nested_score": None,
                    "against_recommended": None,
                }
            records_by_id[run.id]["detection"] |= ranking
    return list(records_by_id.values())


def format_detection_summary(result: DetectionResult) -> str:
    """Return the scores as sentences, with their 95% intervals and what they were measured on."""
    scores = result.compute_scores()
    if not result.duration_s:
        return "There was no test audio."
    noun = "simulated scene" if result.is_simulated else "test recording"
    duration_text = f"{result.duration_s / 60:,.1f} minutes"
    audio_text = f"{format_count(len(result.recordings), noun)} ({duration_text})"
    rate_text = (
        f"False alarms per hour: {scores.false_alarms_per_hour}, at a threshold of {result.threshold:.2f}."
    )
    if not scores.reference_count:
        return f"There was no event to find in {audio_text}. {rate_text}"
    return (
        f"Event F1 {scores.event_f1} on {format_count(scores.reference_count, 'event')} in {audio_text}. "
        f"Precision {scores.precision}, recall {scores.recall}. {rate_text}"
    )


def build_prediction_record(
    file: str, answer: Answer | DecodeError, includes_probabilities: bool = False
) -> Record:
    """Return the record of one file. For a `DecodeError`, "answer" holds the reason.

    Args:
        includes_probabilities: Whether to include "familiar" and "probabilities".
    """
    if isinstance(answer, DecodeError):
        return {"file": file, "label": None, "confidence": None, "accepted": False, "answer": answer.reason}
    record: Record = {
        "file": file,
        "label": answer.label,
        "confidence": answer.confidence,
        "accepted": answer.accepted,
        "answer": answer.verdict,
    }
    if includes_probabilities:
        record["familiar"] = answer.familiar
        record["probabilities"] = answer.probabilities
    return record
