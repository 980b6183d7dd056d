"""The recordings that can be annotated, and the progress of each."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from earmark.core.intervals import Interval, merge_intervals
from earmark.data.annotated_recordings import read_annotated_intervals
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.sql import Database

_MEMBERS = (
    "(SELECT recording, id, path, decoder_version, rate_hz FROM clips WHERE NOT deleted UNION ALL "
    "SELECT recording, id, path, decoder_version, NULL FROM event_free_recordings)"
)


class RecordingEntry(NamedTuple):
    """A stored recording that has a clip, or is stored without one.

    Attributes:
        name: Its path within the source that it was first imported from.
        decoder_version: The latest among its clips, which defines its audio and its times.
        rate_hz: None if it has no clip.
    """

    sha256: str
    name: str
    duration_s: float
    decoder_version: int
    rate_hz: int | None
    added: datetime


def read_recordings(db: Database, sha256: str | None = None) -> list[RecordingEntry]:
    """Return the recordings, sorted by name, or only the one with `sha256`."""
    sql = (
        "SELECT sha256, arg_min(path, id) AS first_path, any_value(seconds), max(decoder_version), "
        "max(rate_hz), any_value(added) "
        f"FROM recordings JOIN {_MEMBERS} ON recording = sha256 WHERE sha256 = coalesce(?, sha256) "
        "GROUP BY sha256 ORDER BY first_path, sha256"
    )
    return list(map(RecordingEntry._make, db.execute(sql, [sha256]).fetchall()))


@cache_per_revision
def find_recording(corpus: CorpusStore, sha256: str) -> RecordingEntry | None:
    """Return the recording with `sha256`, or None if the corpus does not use it."""
    with corpus.open_database() as db:
        return next(iter(read_recordings(db, sha256)), None)


class RecordingProgress(NamedTuple):
    """How far the annotation of a recording is.

    Attributes:
        box_count: The number of accepted boxes, as `proposal_count` is that of the open proposals.
        complete_intervals: Where every event is annotated; sorted and disjoint, in seconds.
    """

    recording: RecordingEntry
    box_count: int
    proposal_count: int
    complete_intervals: list[Interval]

    @property
    def complete_fraction(self) -> float:
        """The fraction of the duration that is complete. It is 1 if less than a millisecond is not."""
        complete_s = sum(end - start for start, end in self.complete_intervals)
        return (
            1.0 if complete_s > self.recording.duration_s - 0.001 else complete_s / self.recording.duration_s
        )


@cache_per_revision
def list_recording_progress(corpus: CorpusStore) -> list[RecordingProgress]:
    """Return the progress of every recording, sorted by name."""
    sql = (
        "SELECT recording, count_if(status = 'accepted'), count_if(status = 'proposed') FROM ("
        'SELECT DISTINCT recording, start, "end", label, low_hz, high_hz, channel, status FROM annotations '
        "WHERE has_times) GROUP BY recording"
    )
    intervals_by_hash = defaultdict(list)
    with corpus.open_database() as db:
        recordings = read_recordings(db)
        counts_by_hash = {sha256: counts for sha256, *counts in db.execute(sql).fetchall()}
        for interval in read_annotated_intervals(db):
            intervals_by_hash[interval.recording_sha256].append((interval.start, interval.end))
    return [
        RecordingProgress._make(
            [
                entry,
                *counts_by_hash.get(entry.sha256, (0, 0)),
                merge_intervals(intervals_by_hash[entry.sha256]),
            ]
        )
        for entry in recordings
    ]
