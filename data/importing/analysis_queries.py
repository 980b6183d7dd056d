"""The SQL of reanalysis and near-duplicate detection. The column `family` holds a clip's duplicate group."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from earmark.core.clip import Decoding
from earmark.data.sql import IN_ID_LIST, Database, bind_list, fetch_column


class ClipInterval(NamedTuple):
    """The location of a clip's audio, with times in seconds."""

    recording_sha256: str
    decoder_version: int
    clip_id: int
    start: float
    end: float
    channel: int | None


class FingerprintedClip(NamedTuple):
    """The attributes of a clip that near-duplicate detection uses, with times in seconds."""

    id: int
    duplicate_group_id: int
    recording_sha256: str
    start: float
    end: float
    rate_hz: int
    active_s: float
    digest: str
    fingerprint: bytes
    is_checked: bool
    decoder_version: int
    channel: int | None

    @property
    def decoding(self) -> Decoding:
        """How the recording is decoded for this clip."""
        return Decoding(self.decoder_version, self.channel)


def read_outdated_intervals(db: Database, analysis_version: int) -> list[ClipInterval]:
    """Return the clips that were analyzed before `analysis_version`, sorted by recording and decoder version."""
    sql = (
        'SELECT recording, decoder_version, id, start, "end", channel FROM clips '
        "WHERE analysis_version < ? ORDER BY recording, decoder_version"
    )
    return list(map(ClipInterval._make, db.execute(sql, [analysis_version]).fetchall()))


def has_unchecked_clips(db: Database, analysis_version: int) -> bool:
    """Return whether a clip with `analysis_version` has not been checked for near-duplicates."""
    sql = "SELECT 1 FROM clips WHERE NOT copies_checked AND analysis_version = ? LIMIT 1"
    return bool(fetch_column(db, sql, [analysis_version]))


def read_fingerprinted_clips(db: Database) -> list[FingerprintedClip]:
    """Return all clips, deleted ones included. Those without a fingerprint come last and count as checked."""
    sql = (
        'SELECT id, family, recording, start, "end", rate_hz, active_s, digest, '
        "from_base64(coalesce(fingerprint, '')), copies_checked OR fingerprint IS NULL, "
        "decoder_version, channel FROM clips ORDER BY fingerprint IS NULL, id"
    )
    return list(map(FingerprintedClip._make, db.execute(sql).fetchall()))


def replace_duplicate_group_ids(db: Database, new_id_by_old_id: Mapping[int, int]) -> None:
    """Move all clips of each duplicate group in `new_id_by_old_id` to its new group."""
    db.execute(
        "UPDATE clips SET family = merged.new_id FROM (SELECT unnest(from_json(?, '[\"INTEGER\"]')) AS old_id, "
        "unnest(from_json(?, '[\"INTEGER\"]')) AS new_id) merged WHERE family = merged.old_id",
        [bind_list(new_id_by_old_id), bind_list(new_id_by_old_id.values())],
    )


def mark_clips_checked(db: Database, clip_ids: Iterable[int]) -> None:
    """Record that `clip_ids` have been checked for near-duplicates."""
    db.execute(f"UPDATE clips SET copies_checked = true WHERE id {IN_ID_LIST}", [bind_list(clip_ids)])
