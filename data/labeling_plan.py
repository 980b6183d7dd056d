"""How a team divides the labeling: the doubled share, the shared labels, and the clips that each person owes."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from earmark.core.errors import EarmarkError
from earmark.core.opinions import sort_labels
from earmark.core.text import normalize_label
from earmark.data.box_edits import EDITOR_CLIENT
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.implicit_opinions import AUTHOR, format_implicit_query
from earmark.data.labels import get_current_label_name, read_used_names
from earmark.data.opinions import read_opinion_labels
from earmark.data.sql import Database, fetch_column

# Its multiples modulo 1 are spread evenly over any run of IDs, so even a small corpus gets nearly the exact share.
_GOLDEN_RATIO = 0.6180339887498949
_HASH_PREFIX_LENGTH = 8
# A box is doubled with its recording. As a clip, it would tell the second annotator what the first had found.
_DRAWN_CLIP_IDS = (
    "SELECT clip FROM opinions JOIN clips ON clip = clips.id "
    "WHERE opinions.start IS NOT NULL AND recording IN (SELECT recording FROM annotator_intervals) UNION "
    f"SELECT clip FROM label_history JOIN edits ON edit = id WHERE client = '{EDITOR_CLIENT}' AND clip IS NOT NULL"
)


class LabelingSettings(NamedTuple):
    """The owner's choices.

    Attributes:
        double_share: The fraction of the clips, and of the recordings, that two people label independently.
        labels: The labels that every annotator is offered.
    """

    double_share: float = 0.0
    labels: tuple[str, ...] = ()

    def is_clip_doubled(self, clip_id: int) -> bool:
        """Return whether a clip is in the share. A larger share includes every clip of a smaller one."""
        return clip_id * _GOLDEN_RATIO % 1 < self.double_share

    def is_recording_doubled(self, recording_sha256: str) -> bool:
        """Return whether a recording is in the share."""
        return int(recording_sha256[:_HASH_PREFIX_LENGTH], 16) / 16**_HASH_PREFIX_LENGTH < self.double_share


def read_labeling_settings(db: Database) -> LabelingSettings:
    """Return the settings, with the labels under the names that they had when they were stored."""
    rows = db.execute("SELECT double_share, labels_json FROM labeling_settings").fetchall()
    return LabelingSettings(rows[0][0], tuple(json.loads(rows[0][1]))) if rows else LabelingSettings()


@cache_per_revision
def get_labeling_settings(corpus: CorpusStore) -> LabelingSettings:
    """Return the settings, with the current name of each label."""
    with corpus.open_database() as db:
        settings = read_labeling_settings(db)
        return settings._replace(
            labels=sort_labels(get_current_label_name(corpus, name) for name in settings.labels)
        )


def set_labeling_settings(
    corpus: CorpusStore, double_share: float, labels: Iterable[str] | None = None
) -> None:
    """Store the settings. By default, `labels` are those offered so far and those that any clip has now."""
    if not 0 <= double_share <= 1:
        raise EarmarkError(f"double_share must be a fraction from 0 to 1, such as 0.2; got {double_share}.")
    with corpus.acquire_lock():
        offered_labels = get_labeling_settings(corpus).labels
        with corpus.open_transaction() as db:
            names = (
                [*offered_labels, *read_used_names(db)] if labels is None else map(normalize_label, labels)
            )
            db.execute("DELETE FROM labeling_settings")
            db.execute(
                "INSERT INTO labeling_settings VALUES (?, ?)", [double_share, json.dumps(sort_labels(names))]
            )


@cache_per_revision
def has_several_annotators(corpus: CorpusStore) -> bool:
    """Return whether two people have labeled or annotated independently, or a share is to be labeled twice."""
    sql = (
        "SELECT count(*) > 1 OR EXISTS (FROM labeling_settings WHERE double_share > 0) FROM ("
        "SELECT annotator FROM opinions WHERE kind = 'independent' UNION SELECT annotator FROM annotator_intervals)"
    )
    return bool(corpus.fetch_rows(sql)[0][0])


@cache_per_revision
def list_team_labels(corpus: CorpusStore) -> set[str]:
    """Return the labels that are offered or occur in an opinion. No clip needs to have them."""
    with corpus.open_database() as db:
        return {*get_labeling_settings(corpus).labels, *read_opinion_labels(db)}


@cache_per_revision
def list_blind_labels(corpus: CorpusStore, annotator: str) -> set[str]:
    """Return the labels that reveal nothing about another person's opinion: the offered, the own, the imported."""
    sql = (
        "SELECT label FROM opinions WHERE label IS NOT NULL AND (annotator = $name OR kind = 'unattributed') UNION "
        f"SELECT label FROM annotations WHERE status = 'accepted' AND ({AUTHOR} = $name OR "
        "(source = 'import' AND annotator IS NULL))"
    )
    with corpus.open_database() as db:
        rows = db.execute(sql, {"name": annotator}).fetchall()
        return {*get_labeling_settings(corpus).labels, *(label for (label,) in rows)}


@cache_per_revision
def list_own_clip_ids(corpus: CorpusStore, annotator: str) -> list[int]:
    """Return the sorted IDs of the clips that `annotator` has labeled, deleted ones included."""
    sql = (
        f"SELECT clip FROM opinions WHERE annotator = $name AND kind != 'absence' UNION "
        f"SELECT clip FROM ({format_implicit_query()}) WHERE annotator = $name ORDER BY clip"
    )
    with corpus.open_database() as db:
        return [clip_id for (clip_id,) in db.execute(sql, {"name": annotator}).fetchall()]


@cache_per_revision
def list_pending_clip_ids(corpus: CorpusStore, annotator: str, is_owner: bool) -> list[int]:
    """Return the sorted IDs of the clips that need a label from `annotator`. A tie needs a ruling instead.

    A doubled clip needs two independent opinions even after a ruling: to omit the clips that an owner has corrected
    would overstate the agreement.
    """
    with corpus.open_database() as db:
        share = read_labeling_settings(db).double_share
        given = "SELECT clip, annotator, kind FROM opinions WHERE label IS NOT NULL OR kind = 'ruling'"
        if share:
            given += f" UNION ALL SELECT clip, annotator, kind FROM ({format_implicit_query()})"
        is_unlabeled = "label IS NULL AND labels_json IS NULL"
        needs_first_label = (
            f"{is_unlabeled} AND has_ruling IS DISTINCT FROM false"
            if is_owner
            else f"(({is_unlabeled}) OR NOT confirmed) AND clip IS NULL"
        )
        sql = f"""
            SELECT id FROM clips LEFT JOIN (
                SELECT clip, bool_or(kind = 'ruling') AS has_ruling, bool_or(annotator = ?)
                    OR count(DISTINCT annotator) FILTER (kind = 'independent') > 1 AS is_done
                FROM ({given}) WHERE annotator IS NOT NULL GROUP BY clip) ON clip = id
            WHERE NOT deleted AND (({needs_first_label})
                OR (id * ?::DOUBLE % 1 < ? AND is_done IS NOT true AND id NOT IN ({_DRAWN_CLIP_IDS})))
            ORDER BY id"""
        return fetch_column(db, sql, [annotator, _GOLDEN_RATIO, share])
