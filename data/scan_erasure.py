"""The part of an erasure that concerns stored scans."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from earmark.data.recordings import read_recording_hashes
from earmark.data.redaction import GroupMatcher
from earmark.data.scan_edits import delete_scan_rows
from earmark.data.scans import ScannedFile, read_scanned_files
from earmark.data.sql import IN_ID_LIST, IN_TEXT_LIST, Database, bind_list, fetch_column

type ScanFile = tuple[int, ScannedFile]  # With the ID of its scan.

_LABELED_DETECTIONS = (
    "(SELECT scan, file, label FROM detections UNION ALL SELECT scan, file, review.label "
    "FROM detection_reviews review JOIN (SELECT scan, file, id AS detection FROM detections) USING (scan, detection))"
)


class ScanErasure(NamedTuple):
    """The scanned files that hold a group's audio or name, and the uploads whose speaker is unknown."""

    matching_files: list[ScanFile]
    ungrouped_uploads: list[ScanFile]


def plan_scan_erasure(
    db: Database, matcher: GroupMatcher, erased_hashes: Collection[str], retained_labels: Collection[str]
) -> ScanErasure:
    """Return the scanned files that are among `erased_hashes`, or have the group's name in a path or a label.

    Args:
        retained_labels: The labels of the clips that remain. Such a label does not name only this person.
    """
    labels = fetch_column(db, f"SELECT DISTINCT label FROM {_LABELED_DETECTIONS}")
    matching_labels = [label for label in labels if matcher.occurs_in(label) and label not in retained_labels]
    sql = f"SELECT DISTINCT scan, file FROM {_LABELED_DETECTIONS} WHERE label {IN_TEXT_LIST}"
    labeled_keys = set(db.execute(sql, [bind_list(matching_labels)]).fetchall())
    files = read_scanned_files(db, "true")
    matching_keys = labeled_keys | {
        (scan_id, file.id) for scan_id, file in files if matcher.occurs_in(f"{file.path or ''} {file.name}")
    }
    # The same audio can be in another scan under another name.
    hashes = {
        *erased_hashes,
        *(file.sha256 for scan_id, file in files if (scan_id, file.id) in matching_keys),
    }
    recording_hashes = set(read_recording_hashes(db))
    erasure = ScanErasure([], [])
    for scan_id, file in files:
        if (scan_id, file.id) in matching_keys or (file.sha256 and file.sha256 in hashes):
            erasure.matching_files.append((scan_id, file))
        elif file.path is None and file.sha256 and file.sha256 not in recording_hashes:
            erasure.ungrouped_uploads.append((scan_id, file))
    return erasure


def erase_scanned_files(db: Database, files: Sequence[ScanFile]) -> None:
    """Delete `files` with their detections and reviews, and every scan that is left without files."""
    for scan_id in {scan_id for scan_id, _ in files}:
        parameters = [scan_id, bind_list(file.id for other_id, file in files if other_id == scan_id)]
        db.execute(f"DELETE FROM scanned_files WHERE scan = ? AND id {IN_ID_LIST}", parameters)
        db.execute(f"DELETE FROM detections WHERE scan = ? AND file {IN_ID_LIST}", parameters)
        db.execute(
            "DELETE FROM detection_reviews WHERE scan = $1 AND detection NOT IN "
            "(SELECT id FROM detections WHERE scan = $1)",
            [scan_id],
        )
    for scan_id in fetch_column(db, "SELECT id FROM scans EXCEPT SELECT scan FROM scanned_files"):
        delete_scan_rows(db, scan_id)
