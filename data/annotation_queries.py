"""The current annotations and opinions of a corpus, as an export writes them."""

from collections import defaultdict
from collections.abc import Mapping

from earmark.core.clip import Clip
from earmark.core.opinions import Opinion, drop_replaced_opinions
from earmark.data.annotations import IS_TIMED_CLIP
from earmark.data.formats.annotation_records import AnnotationRecord
from earmark.data.implicit_opinions import AUTHOR
from earmark.data.opinions import read_all_opinions
from earmark.data.sql import Database, fetch_column


def read_exported_opinions(db: Database, clips_by_id: Mapping[int, Clip]) -> dict[int, tuple[Opinion, ...]]:
    """Return the opinions that determine the label and the agreement of each clip that a person has labeled.

    The result is empty for a corpus whose labels have at most one author.
    """
    sql = f"SELECT EXISTS (FROM opinions) OR count(DISTINCT {AUTHOR}) > 1 FROM annotations WHERE status = 'accepted'"
    if not fetch_column(db, sql)[0]:
        return {}
    return {
        clip_id: tuple(row for row in drop_replaced_opinions(opinions) if row.annotator or row.labels)
        for clip_id, opinions in read_all_opinions(db, clips_by_id).items()
        if any(opinion.annotator for opinion in opinions)
    }


def read_annotation_records(
    db: Database, clips_by_id: Mapping[int, Clip]
) -> dict[str, list[AnnotationRecord]]:
    """Return the distinct labels of the clips by the SHA-256 of their recording, sorted by start.

    A clip that has opinions but no label gives a record whose label is empty.

    Args:
        clips_by_id: The clips that are not deleted, which supply the groups.
    """
    # A person who confirms a model's label adds a second row for it, as does each annotator who agrees.
    sql = """
        SELECT recording, clip, start, "end", label, low_hz, high_hz, channel,
            string_agg(DISTINCT annotator, ', ' ORDER BY annotator), status = 'accepted',
            max(confidence), bool_or(has_times)
        FROM annotations WHERE status IN ('accepted', 'proposed') AND clip IS NOT NULL
        GROUP BY ALL ORDER BY ALL"""
    opinions = read_exported_opinions(db, clips_by_id)
    records_by_hash = defaultdict(list)
    for sha256, clip_id, *values, is_confirmed, confidence, has_times in db.execute(sql).fetchall():
        if clip := clips_by_id.get(clip_id):
            values += [clip.group, is_confirmed, confidence, has_times, opinions.get(clip_id, ())]
            records_by_hash[sha256].append(AnnotationRecord._make(values))
    sql = (
        f"SELECT id, {IS_TIMED_CLIP} FROM clips JOIN recordings ON recording = sha256 "
        "WHERE label IS NULL AND labels_json IS NULL AND id IN (SELECT clip FROM opinions)"
    )
    for clip_id, has_times in db.execute(sql).fetchall():
        if clip_id in opinions:
            clip = clips_by_id[clip_id]
            record = AnnotationRecord(clip.start, clip.end, "", channel=clip.channel, group=clip.group)
            records_by_hash[clip.recording_sha256].append(
                record._replace(has_times=has_times, opinions=opinions[clip_id])
            )
    return {
        sha256: sorted(records, key=lambda record: record[:3]) for sha256, records in records_by_hash.items()
    }
