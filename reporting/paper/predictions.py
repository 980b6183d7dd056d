"""Tables of single predictions and of scores, as numbers for a statistics program."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.metrics import compute_confusion_matrix
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.ranking import ComparisonGroup
from earmark.core.training.run import Run, replace_nan
from earmark.data.corpus import CorpusStore
from earmark.reporting.detection.outcomes import is_correct
from earmark.reporting.personal_data import PersonalDataOptions, compute_group_aliases

type Records = list[dict[str, Any]]

_DIGIT_COUNT = 6


def _identify_clips(corpus: CorpusStore, run: Run, options: PersonalDataOptions) -> dict[int, dict[str, Any]]:
    """Return the identifying columns of each test clip, by ID, in the order of the table."""
    test = run.test.select_first_rows()
    clips_by_id = corpus.get_clips_by_id()
    clip_ids = test.clip_ids.tolist()
    columns_by_id: dict[int, dict[str, Any]] = {}
    if options.file_names:
        for clip_id in clip_ids:
            clip = clips_by_id.get(clip_id)
            location = (clip.path, clip.start, clip.end) if clip else (None,) * 3
            columns_by_id[clip_id] = {"clip": clip_id} | dict(
                zip(("file", "start_s", "end_s"), location, strict=True)
            )
    else:
        # IDs follow the order of import, which would reveal who was recorded when. The seed is not exported.
        random_keys = np.random.default_rng(int(run.label_hash, 16)).random(len(test))
        order = np.lexsort((random_keys, test.targets))
        for number, row in enumerate(order, start=1):
            columns_by_id[clip_ids[row]] = {"anonymous_clip": number}
    # A group beside a prediction gives that person's score, which file names reveal anyway.
    if run.has_groups and (options.per_person or (options.group_names and options.file_names)):
        aliases = {} if options.group_names else compute_group_aliases(run, clips_by_id)
        for clip_id, columns in columns_by_id.items():
            group = clips_by_id[clip_id].group if clip_id in clips_by_id else None
            columns["group"] = group if options.group_names else aliases.get(group or "")
    return columns_by_id


def iterate_prediction_tables(
    corpus: CorpusStore, group: ComparisonGroup, options: PersonalDataOptions
) -> Iterator[tuple[Run, Records]]:
    """Yield each run with a row for each test prediction. A clip has one number in all runs of `group`."""
    columns_by_id = _identify_clips(corpus, group.best_run, options)
    position_by_id = {clip_id: position for position, clip_id in enumerate(columns_by_id)}
    for run in group.runs:
        test = run.test
        clip_ids = test.clip_ids.tolist()
        is_accepted = run.compute_acceptance_mask()
        probability_headings = [f"p({label})" for label in run.labels]
        # The number of a fold can stand for a person.
        includes_fold = run.uses_folds and options.file_names
        repeat_numbers: Counter[int] = Counter()
        records = []
        for row in np.argsort([position_by_id[clip_id] for clip_id in clip_ids], kind="stable"):
            repeat_numbers[clip_ids[row]] += 1
            probabilities = test.probabilities[row].astype(float).round(_DIGIT_COUNT).tolist()
            record = {
                **columns_by_id[clip_ids[row]],
                "repeat": repeat_numbers[clip_ids[row]],
                **({"fold": int(test.fold_ids[row]) + 1} if includes_fold else {}),
                "label": run.labels[test.targets[row]],
                "predicted": run.labels[test.predicted_classes[row]],
                "correct": int(test.is_correct[row]),
                "confidence": max(probabilities),
                "familiar": int(test.familiar[row]),
                "accepted": int(is_accepted[row]),
                **dict(zip(probability_headings, probabilities, strict=True)),
            }
            records.append(record)
        yield run, records


def build_event_records(run: DetectorRun, options: PersonalDataOptions) -> Records:
    """Return a row for each test annotation, and for each unmatched detection, at the saved threshold."""
    recordings = run.test.recordings
    order = list(range(len(recordings)))
    if not options.file_names:  # The stored order would reveal who was recorded when.
        order.sort(key=lambda index: recordings[index].sha256 or "")
    number_by_index = {index: number for number, index in enumerate(order, start=1)}
    keyed_records = []
    for pair in (*pairs for pairs in run.test.compute_confusion().values()):
        index, reference, detection = pair
        outcome = "found" if is_correct(pair) else "wrong label"
        if not (reference and detection):
            outcome = "missed" if reference else "false alarm"
        record = {
            "recording": recordings[index].name if options.file_names else number_by_index[index],
            "outcome": outcome,
            "label": reference and reference.label,
            "start_s": reference and round(reference.start, _DIGIT_COUNT),
            "end_s": reference and round(reference.end, _DIGIT_COUNT),
            "detected": detection and detection.label,
            "detected_start_s": detection and round(detection.start, _DIGIT_COUNT),
            "detected_end_s": detection and round(detection.end, _DIGIT_COUNT),
            "confidence": detection and round(detection.confidence, _DIGIT_COUNT),
        }
        start_s = min(event.start for event in (reference, detection) if event)
        keyed_records.append(((number_by_index[index], start_s), record))
    return [record for _, record in sorted(keyed_records, key=lambda item: item[0])]


def build_confusion_records(run: Run) -> Records:
    """Return the whole confusion matrix, without a threshold, with a row for each true label."""
    headings = [f"heard as {label}" for label in run.labels]
    return [
        {"label": label, **dict(zip(headings, counts, strict=True))}
        for label, counts in zip(run.labels, compute_confusion_matrix(run.test).tolist(), strict=True)
    ]


def build_score_records(groups: Sequence[ComparisonGroup], detector_runs: Sequence[DetectorRun]) -> Records:
    """Return a row for each test score of each run, with its 95% interval. Rates are fractions."""
    scores: list[tuple[Run | DetectorRun, str, Any]] = []
    for group in groups:
        for run in group.runs:
            estimates: dict[str, Estimate] = {
                "accuracy": run.accuracy,
                "balanced_accuracy": run.balanced_accuracy,
                "macro_f1": run.macro_f1,
            }
            if run is group.best_run and group.nested_score:
                estimates[f"nested_{run.score_name.replace(' ', '_')}"] = group.nested_score
            scores += [(run, name, estimate) for name, estimate in estimates.items()]
    for detector_run in detector_runs:
        prefix = "simulated_" if detector_run.test.is_simulated else ""
        for name in ("event_f1", "precision", "recall", "false_alarms_per_hour"):
            scores.append((detector_run, prefix + name, getattr(detector_run.scores, name)))
    return [
        {
            "run": run.id,
            "title": run.title,
            "split": run.split_name,
            "metric": name,
            **{
                bound: replace_nan(round(getattr(score, bound), _DIGIT_COUNT))
                for bound in ("value", "low", "high")
            },
            "warning": run.caveat,
        }
        for run, name, score in scores
    ]
