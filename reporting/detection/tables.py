"""Result tables of detectors, as rows of formatted text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from earmark.core.evaluation.detection_result import EventScores
from earmark.core.training.detector_run import DetectorRun
from earmark.data.corpus import CorpusStore
from earmark.data.detection_items import list_detection_items
from earmark.data.runs import is_detector_run_stale
from earmark.reporting.detection.summaries import format_test_audio
from earmark.reporting.tables import TableRows, drop_empty_warning_column, format_component


def _format_scores(run: DetectorRun, scores: EventScores) -> dict[str, str]:
    # A table may be downloaded alone, so it states itself that its scores are simulated.
    return {
        "simulated sounds" if run.test.is_simulated else "test sounds": str(scores.reference_count),
        "overall (event F1)": str(scores.event_f1),
        "found (recall)": str(scores.recall),
        "right (precision)": str(scores.precision),
        "false alarms per hour": str(scores.false_alarms_per_hour),
    }


def build_detector_ranking_table(corpus: CorpusStore, runs: Sequence[DetectorRun]) -> TableRows:
    """Return the scores of each run, in the given order. The warning column is omitted if it is empty."""
    rows = []
    for run in runs:
        warnings = ["shared sources"] if run.caveat else []
        if is_detector_run_stale(corpus, run):
            warnings.append("clips changed since")
        row = {
            "run": run.title,
            "warning": "; ".join(warnings),
            **_format_scores(run, run.scores),
            "inside the training audio": "–" if run.held_out_f1 is None else f"{run.held_out_f1:.1%}",
        }
        rows.append(row)
    return drop_empty_warning_column(rows)


def build_event_label_table(run: DetectorRun) -> TableRows:
    """Return the scores of each label that has a reference or a detection."""
    return [
        {"label": label, **_format_scores(run, scores)}
        for label, scores in run.test.compute_label_scores().items()
    ]


def build_event_group_table(corpus: CorpusStore, run: DetectorRun, *, includes_names: bool) -> TableRows:
    """Return the scores of the test recordings of each group, worst first. Scenes belong to no group."""
    groups_by_hash = {
        item.sha256: item.groups for item in list_detection_items(corpus) if not item.is_isolated
    }
    recordings_by_group = defaultdict(list)
    for recording in run.test.recordings:
        if recording.sha256 and (groups := groups_by_hash.get(recording.sha256)):
            recordings_by_group[", ".join(groups)].append(recording)
    scores_by_group = {
        group: replace(run.test, recordings=tuple(recordings)).compute_scores()
        for group, recordings in recordings_by_group.items()
    }
    # Alphabetical order would reveal the names.
    items = sorted(scores_by_group.items(), key=lambda item: item[1].to_json()["event_f1"] or 0)
    return [
        {"group": group if includes_names else f"group {number}", **_format_scores(run, scores)}
        for number, (group, scores) in enumerate(items, start=1)
    ]


def build_detector_provenance_table(run: DetectorRun) -> TableRows:
    """Return the data, settings and software versions that produced `run`."""
    values = {
        "trained": run.created,
        "split": run.split_name,
        "test audio": format_test_audio(run),
        "threshold": f"{run.test.threshold:.2f}",
        "seed": str(run.seed),
        "detector": format_component(run.detector_json),
        "seconds": f"{run.timings['learning']:.1f}",
        "versions": ", ".join(f"{name} {version}" for name, version in run.versions.items()),
    }
    return [{"what": name, "value": value} for name, value in values.items()]
