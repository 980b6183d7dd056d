"""Stored runs and their models."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.core.files import write_atomically
from earmark.core.inference.model import MODEL_SUFFIX, AnyModel, DetectorOnlyModel, Model, deserialize_model
from earmark.core.text import normalize_label
from earmark.core.training.detection_data import compute_annotation_hash
from earmark.core.training.detector_run import DetectorRun, deserialize_detector_run, serialize_detector_run
from earmark.core.training.ranking import ComparisonGroup, rank_runs
from earmark.core.training.run import Run, compute_label_hash
from earmark.core.training.run_serialization import deserialize_run, serialize_run
from earmark.data.annotated_recordings import read_event_free_recordings
from earmark.data.clips import read_clip_ids
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.detection_items import list_detection_items
from earmark.data.labels import get_positive_label
from earmark.data.sql import IN_ID_LIST, allocate_ids, bind_list, read_counter

MAX_NAME_LENGTH = 60
MAX_NOTES_LENGTH = 2000
_RUN_COUNTER = "run"


def get_model_path(corpus: CorpusStore, run_id: int) -> Path:
    """Return the path of the model file of run `run_id`."""
    return corpus.model_directory / f"{run_id}{MODEL_SUFFIX}"


def read_next_run_id(corpus: CorpusStore) -> int:
    """Return the ID that the next saved run will have."""
    with corpus.open_database() as db:
        return read_counter(db, _RUN_COUNTER) + 1


def _apply_thresholds(model: Model, run: Run) -> Model:
    """Return `model` with the thresholds of `run`, which is their only source."""
    thresholds = run.select_thresholds()
    by_label = tuple(thresholds.by_label[run.labels.index(label)] for label in model.labels)
    return replace(model, thresholds=replace(thresholds, by_label=by_label))


def _insert_run(
    corpus: CorpusStore, run: Run | None, detector_run: DetectorRun | None, model: AnyModel
) -> int:
    """Store the runs of one training under one new ID, and return it."""
    used_ids = [
        *(run.clip_arrays["id"].tolist() if run else ()),
        *(detector_run.clip_ids if detector_run else ()),
    ]
    records = [run and serialize_run(run), detector_run and serialize_detector_run(detector_run)]
    with corpus.open_transaction() as db:
        stored_ids = read_clip_ids(db) | {recording.id for recording in read_event_free_recordings(db)}
        if not stored_ids.issuperset(used_ids):
            raise EarmarkError("Someone was erased from the corpus during this training. Train again.")
        run_id = allocate_ids(db, _RUN_COUNTER)[0]
        with write_atomically(get_model_path(corpus, run_id)) as file:
            file.write(model.to_bytes())
        sql = "INSERT INTO runs (id, token, record, detector_record) VALUES (?, ?, ?, ?)"
        db.execute(sql, [run_id, uuid.uuid4().hex, *records])
    return run_id


def save_run(corpus: CorpusStore, run: Run, model: Model) -> Run:
    """Store `run`, its `detector_run` and its model, and return the run with its new ID.

    Raises:
        EarmarkError: If a clip of `run` has been erased, since the model would retain it.
    """
    run_id = _insert_run(corpus, run, run.detector_run, _apply_thresholds(model, run))
    return replace(
        run,
        id=run_id,
        positive_label=get_positive_label(corpus),
        detector_run=run.detector_run and replace(run.detector_run, id=run_id),
    )


def save_detector_run(corpus: CorpusStore, run: DetectorRun, model: DetectorOnlyModel) -> DetectorRun:
    """Store a training without a classifier, as `save_run` does."""
    return replace(run, id=_insert_run(corpus, None, run, model))


class _RunRow(NamedTuple):
    token: str  # Unlike an ID, a token is not reused after a restore.
    has_classifier: bool
    has_detector: bool
    name: str
    notes: str
    is_deleted: bool


@cache_per_revision
def _get_run_rows(corpus: CorpusStore) -> dict[int, _RunRow]:
    sql = (
        "SELECT id, token, record IS NOT NULL, detector_record IS NOT NULL, coalesce(name, ''), "
        "coalesce(notes, ''), deleted FROM runs ORDER BY id"
    )
    rows_by_id = {run_id: _RunRow._make(values) for run_id, *values in corpus.fetch_rows(sql)}
    # Another process may have erased runs that this one has cached.
    for token in set(corpus.run_cache).difference(row.token for row in rows_by_id.values()):
        corpus.run_cache.pop(token, None)
    return rows_by_id


def _get_run_row(corpus: CorpusStore, run_id: int) -> _RunRow:
    row = _get_run_rows(corpus).get(run_id)
    if row is None or row.is_deleted:
        raise EarmarkError(f"There is no run {run_id}. `earmark compare` lists the runs.")
    return row


def list_run_ids(corpus: CorpusStore) -> list[int]:
    """Return the IDs of all runs, with a classifier, a detector or both, oldest first."""
    return [run_id for run_id, row in _get_run_rows(corpus).items() if not row.is_deleted]


def has_classifier(corpus: CorpusStore, run_id: int) -> bool:
    """Return whether run `run_id` has a classifier, which `load_run` requires."""
    return _get_run_row(corpus, run_id).has_classifier


def load_run(corpus: CorpusStore, run_id: int) -> Run:
    """Return the classifier's run `run_id`, with its `detector_run` and the corpus's current positive label."""
    row = _get_run_row(corpus, run_id)
    if not row.has_classifier:
        raise EarmarkError(f"Run {run_id} has a detector but no classifier.")
    return _load_runs(corpus, [run_id])[0]


def _load_runs(corpus: CorpusStore, run_ids: Sequence[int]) -> list[Run]:
    """Return the classifiers' runs `run_ids`, deleted or not. Those not in the cache are read in one query."""
    rows_by_id = _get_run_rows(corpus)
    runs_by_id = {run_id: corpus.run_cache.get(rows_by_id[run_id].token) for run_id in run_ids}
    if missing_ids := [run_id for run_id, run in runs_by_id.items() if run is None]:
        sql = f"SELECT id, record FROM runs WHERE id {IN_ID_LIST}"
        for run_id, record in corpus.fetch_rows(sql, [bind_list(missing_ids)]):
            runs_by_id[run_id] = deserialize_run(run_id, record)
    positive_label = get_positive_label(corpus)
    runs = []
    for run_id, run in runs_by_id.items():
        if run is None:
            raise EarmarkError(f"Run {run_id} has just been erased.")
        row = rows_by_id[run_id]
        values: dict[str, Any] = {"positive_label": positive_label, "name": row.name, "notes": row.notes}
        # A copy discards the metrics that the run has cached.
        if run_id in missing_ids or any(getattr(run, key) != value for key, value in values.items()):
            detector_run = None if row.is_deleted else load_detector_run(corpus, run_id)
            run = replace(run, detector_run=detector_run, **values)
            corpus.run_cache[row.token] = run
        runs.append(run)
    return runs


def load_runs(corpus: CorpusStore, run_ids: Sequence[int] = ()) -> list[Run]:
    """Return those of the runs `run_ids`, or of all runs, that have a classifier, without repetitions."""
    distinct_ids = dict.fromkeys(run_ids or list_run_ids(corpus))
    return _load_runs(corpus, [run_id for run_id in distinct_ids if has_classifier(corpus, run_id)])


def describe_run(corpus: CorpusStore, run_id: int, *, name: str, notes: str) -> None:
    """Store the user's `name` and `notes` for a run. An empty name restores the title from its recipe."""
    name = normalize_label(name) or ""
    notes = notes.strip()
    for parameter, value, max_length in (("name", name, MAX_NAME_LENGTH), ("notes", notes, MAX_NOTES_LENGTH)):
        if len(value) > max_length:
            raise EarmarkError(
                f"{parameter} must have at most {max_length:,} characters; got {len(value):,}."
            )
    with corpus.acquire_lock():
        _get_run_row(corpus, run_id)
        with corpus.open_transaction() as db:
            sql = "UPDATE runs SET name = ?, notes = ? WHERE id = ?"
            db.execute(sql, [name or None, notes or None, run_id])


def delete_run(corpus: CorpusStore, run_id: int) -> None:
    """Delete a run and its model.

    A classifier's predictions stay in a hidden row, which an erasure removes. It still counts as a candidate,
    or deleting the losers would conceal the selection bias in the winner's score.
    """
    with corpus.acquire_lock():
        runs = load_runs(corpus, [run_id])
        with corpus.open_transaction() as db:
            db.execute("DELETE FROM runs WHERE id = ?", [run_id])
            for run in runs:
                sql = "INSERT INTO runs (id, token, record, deleted) VALUES (?, ?, ?, true)"
                db.execute(sql, [run_id, uuid.uuid4().hex, serialize_run(replace(run, artifacts={}))])
        get_model_path(corpus, run_id).unlink(missing_ok=True)


@cache_per_revision
def load_detector_run(corpus: CorpusStore, run_id: int) -> DetectorRun | None:
    """Return the detector's run `run_id`, or None if that run has only a classifier."""
    row = _get_run_row(corpus, run_id)
    if not row.has_detector:
        return None
    record = corpus.fetch_rows("SELECT detector_record FROM runs WHERE id = ?", [run_id])[0][0]
    return replace(deserialize_detector_run(run_id, record), name=row.name, notes=row.notes)


def load_detector_runs(corpus: CorpusStore, run_ids: Sequence[int] = ()) -> list[DetectorRun]:
    """Return those of the runs `run_ids`, or of all runs, that have a detector, without repetitions."""
    distinct_ids = dict.fromkeys(run_ids or list_run_ids(corpus))
    return [run for run_id in distinct_ids if (run := load_detector_run(corpus, run_id))]


def list_detector_run_ids_using(
    corpus: CorpusStore, clip_ids: Iterable[int], recording_hashes: Iterable[str]
) -> list[int]:
    """Return the IDs of the runs whose detector was trained or tested on any of these clips or recordings."""
    id_set = set(clip_ids)
    hash_set = set(recording_hashes)
    return [
        run.id
        for run in load_detector_runs(corpus)
        if not (id_set.isdisjoint(run.clip_ids) and hash_set.isdisjoint(run.recording_hashes))
    ]


def load_detector_groups(corpus: CorpusStore, run_ids: Sequence[int] = ()) -> list[list[DetectorRun]]:
    """Return detector runs in groups that share their test audio, the group with the newest run first.

    Within a group, stale runs come last, and the others are ranked on held-out training audio.
    """
    runs_by_key: dict[str, list[DetectorRun]] = {}
    for run in sorted(load_detector_runs(corpus, run_ids), key=lambda run: -run.id):
        runs_by_key.setdefault(run.test_key, []).append(run)
    return [
        sorted(runs, key=lambda run: (is_detector_run_stale(corpus, run), -(run.held_out_f1 or 0)))
        for runs in runs_by_key.values()
    ]


def load_comparison_groups(corpus: CorpusStore, run_ids: Sequence[int] = ()) -> list[ComparisonGroup]:
    """Rank the runs `run_ids`, or all runs, in groups that share a test set."""
    return _rank_runs(corpus, tuple(run_ids))


@cache_per_revision
def _rank_runs(corpus: CorpusStore, run_ids: tuple[int, ...]) -> list[ComparisonGroup]:
    selected_runs = load_runs(corpus, run_ids)
    stale_run_ids = {run.id for run in selected_runs if is_run_stale(corpus, run)}
    candidate_ids = [run_id for run_id, row in _get_run_rows(corpus).items() if row.has_classifier]
    return rank_runs(selected_runs, _load_runs(corpus, candidate_ids), stale_run_ids)


def load_run_model(
    corpus: CorpusStore, run: Run, target_error: float | None = None, per_label: bool | None = None
) -> Model:
    """Return the model of `run`, with thresholds selected from the run's held-out predictions.

    Args:
        target_error: Maximum error rate among accepted predictions. None keeps the run's value.
        per_label: Whether each label has a separate threshold. None keeps the run's value.
    """
    model = _read_model_file(corpus, run.id).require_classifier()
    return _apply_thresholds(model, run.with_target_error(target_error, per_label))


def _read_model_file(corpus: CorpusStore, run_id: int) -> AnyModel:
    path = get_model_path(corpus, run_id)
    if not path.exists():
        raise EarmarkError(f"The model of run {run_id} is missing from the corpus. Train again.")
    return deserialize_model(path.read_bytes())


def load_saved_model(
    corpus: CorpusStore, run_id: int, target_error: float | None = None, per_label: bool | None = None
) -> AnyModel:
    """Return the model of any run. The other arguments are those of `load_run_model`, and need a classifier."""
    if has_classifier(corpus, run_id) or target_error is not None or per_label:
        return load_run_model(corpus, load_run(corpus, run_id), target_error, per_label)
    return _read_model_file(corpus, run_id)


@cache_per_revision
def _compute_current_label_hash(corpus: CorpusStore, packed_clip_ids: bytes) -> str:
    """`packed_clip_ids` holds int64 values: as a cache key, bytes are smaller and faster than a tuple."""
    clip_ids = np.frombuffer(packed_clip_ids, np.int64).tolist()
    return compute_label_hash(map(corpus.get_clips_by_id().get, clip_ids))


def is_run_stale(corpus: CorpusStore, run: Run) -> bool:
    """Return whether any clip of `run` has been relabeled, regrouped or deleted since it was trained."""
    packed_clip_ids = run.clip_arrays["id"].astype(np.int64).tobytes()
    return _compute_current_label_hash(corpus, packed_clip_ids) != run.label_hash


@cache_per_revision
def is_detector_run_stale(corpus: CorpusStore, run: DetectorRun) -> bool:
    """Return whether a label, group, event or complete interval of the audio of `run` has changed since."""
    return compute_annotation_hash(list_detection_items(corpus), set(run.clip_ids)) != run.annotation_hash
