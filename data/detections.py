"""The detections of stored scans, with their reviews and random samples.

A review is the label that a person gives a detection. It is no annotation until it is added to the corpus.
"""

import json
from collections.abc import Mapping

import numpy as np

from earmark.core.detection.review import UNREVIEWED, DetectionFilter, DetectionTable, ReviewSample
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.edits import apply_edit_in_transaction
from earmark.data.labels import get_current_label_name, get_rename_log
from earmark.data.permissions import get_current_user
from earmark.data.sql import IN_ID_LIST, Database, allocate_ids, bind_list, fetch_column, insert_rows

SAMPLE_SIZE = 20
NO_CLIP_ID = 0  # Marks a review as added to the corpus, where it needed no new clip.


def _resolve_label(corpus: CorpusStore, name: str) -> str:
    """Return the current name of a label that may have been renamed since it was stored."""
    if not get_rename_log(corpus).renames:  # Saves loading the clips.
        return name
    return get_current_label_name(corpus, name) or name


def _read_samples(db: Database, scan_id: int, ids: np.ndarray) -> tuple[ReviewSample, ...]:
    sql = "SELECT population, drawn_json FROM detection_samples WHERE scan = ? ORDER BY id"
    samples = []
    for population_bits, drawn_json in db.execute(sql, [scan_id]).fetchall():
        is_member = np.unpackbits(np.frombuffer(population_bits, np.uint8)).view(bool)
        drawn_ids = np.array(json.loads(drawn_json))
        drawn_indices = np.searchsorted(ids, drawn_ids[np.isin(drawn_ids, ids)])
        if len(drawn_indices):  # An erasure can remove them all.
            samples.append(ReviewSample(is_member[ids], drawn_indices))
    return tuple(samples)


@cache_per_revision
def load_detections(corpus: CorpusStore, scan_id: int) -> DetectionTable:
    """Return the detections of a scan, with the current name of each label."""
    names_sql = (
        "SELECT label FROM detections WHERE scan = $scan "
        "UNION SELECT label FROM detection_reviews WHERE scan = $scan"
    )
    # Fetching label indices is several times faster than fetching a string for each row.
    rows_sql = """
        WITH names AS (SELECT unnest(list) AS name, generate_subscripts(list, 1) - 1 AS index
            FROM (SELECT from_json($names, '["TEXT"]') AS list))
        SELECT id, file, start, "end", confidence, predicted.index AS predicted,
            coalesce(reviewed.index, -1) AS reviewed, clip_id IS NOT NULL AS is_added
        FROM detections JOIN names predicted ON predicted.name = detections.label
        LEFT JOIN (FROM detection_reviews WHERE scan = $scan) review ON detection = id
        LEFT JOIN names reviewed ON reviewed.name = review.label
        WHERE detections.scan = $scan ORDER BY id"""
    with corpus.open_database() as db:
        stored_names = [name for (name,) in db.execute(names_sql, {"scan": scan_id}).fetchall()]
        result = db.execute(rows_sql, {"scan": scan_id, "names": bind_list(stored_names)}).fetchnumpy()
        columns = {name: np.asarray(values) for name, values in result.items()}
        samples = _read_samples(db, scan_id, columns["id"])
        current_names = [_resolve_label(corpus, name) for name in stored_names]
    labels = sorted(set(current_names))
    current_indices = np.array([*map(labels.index, current_names), UNREVIEWED])  # Index -1 maps to the last.
    return DetectionTable(
        labels=tuple(labels),
        ids=columns["id"],
        file_ids=columns["file"],
        starts=columns["start"],
        ends=columns["end"],
        confidences=columns["confidence"],
        label_indices=current_indices[columns["predicted"]],
        reviewed_indices=current_indices[columns["reviewed"]],
        is_added=columns["is_added"],
        samples=samples,
    )


def save_reviews(
    corpus: CorpusStore, scan_id: int, labels: Mapping[int, str | None], client: str | None = None
) -> None:
    """Store a person's labels by detection ID. A background label marks a false alarm, and None clears a review.

    A clip that was added from a review is deleted when that review changes. Unknown IDs are ignored.
    """
    new_labels = {detection_id: normalize_label(label) for detection_id, label in labels.items()}
    with corpus.open_transaction() as db:
        sql = (
            "SELECT id, review.label FROM detections LEFT JOIN detection_reviews review "
            f"ON review.scan = detections.scan AND detection = id WHERE detections.scan = ? AND id {IN_ID_LIST}"
        )
        stored_labels = db.execute(sql, [scan_id, bind_list(new_labels)]).fetchall()
        changed_ids = [
            detection_id for detection_id, label in stored_labels if label != new_labels[detection_id]
        ]
        sql = f"DELETE FROM detection_reviews WHERE scan = ? AND detection {IN_ID_LIST} RETURNING clip_id"
        if clip_ids := set(filter(None, fetch_column(db, sql, [scan_id, bind_list(changed_ids)]))):
            apply_edit_in_transaction(
                db, {clip_id: {"deleted": True} for clip_id in clip_ids}, "review", client
            )
            sql = f"UPDATE detection_reviews SET clip_id = NULL WHERE clip_id {IN_ID_LIST}"
            db.execute(sql, [bind_list(clip_ids)])
        rows = [
            {
                "scan": scan_id,
                "detection": detection_id,
                "label": new_labels[detection_id],
                "annotator": get_current_user().name,
            }
            for detection_id in changed_ids
            if new_labels[detection_id]
        ]
        insert_rows(db, "detection_reviews", rows)


def mark_reviews_added(corpus: CorpusStore, scan_id: int, clip_ids: Mapping[int, int]) -> None:
    """Store the ID of the clip that was made from each review, or `NO_CLIP_ID`, by detection ID."""
    sql = (
        "UPDATE detection_reviews SET clip_id = new.pair[2] FROM "
        """(SELECT unnest(from_json(?, '[["INTEGER"]]')) AS pair) new WHERE scan = ? AND detection = new.pair[1]"""
    )
    with corpus.open_transaction() as db:
        db.execute(sql, [json.dumps(list(clip_ids.items())), scan_id])


def draw_review_sample(
    corpus: CorpusStore, scan_id: int, subset: DetectionFilter, rng: np.random.Generator | None = None
) -> None:
    """Store a random sample of up to `SAMPLE_SIZE` unreviewed detections of `subset`.

    Nothing is drawn while the previous sample is incomplete, so that a difficult one can't be exchanged.
    """
    with corpus.acquire_lock():
        table = load_detections(corpus, scan_id)
        mask = table.compute_mask(subset)
        previous_sample = table.find_latest_sample(mask)
        if previous_sample and not table.is_sample_complete(previous_sample):
            return
        sample = table.draw_sample(mask, SAMPLE_SIZE, rng or np.random.default_rng())
        if not len(sample.drawn_indices):
            return
        is_member = np.zeros(table.ids[-1] + 1, bool)
        is_member[table.ids] = sample.population
        drawn_json = json.dumps(table.ids[sample.drawn_indices].tolist())
        with corpus.open_transaction() as db:
            sample_id = allocate_ids(db, "detection sample")[0]
            sql = "INSERT INTO detection_samples (scan, id, population, drawn_json) VALUES (?, ?, ?, ?)"
            db.execute(sql, [scan_id, sample_id, np.packbits(is_member).tobytes(), drawn_json])
