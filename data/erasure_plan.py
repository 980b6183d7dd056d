"""The scope of an erasure: everything in a corpus that holds the audio or the name of a group."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePath

from earmark.core.clip import Clip, compute_group_key, group_by_recording
from earmark.core.files import compute_sha256
from earmark.core.text import format_count, format_quoted_list
from earmark.data.annotated_recordings import EventFreeRecording, read_event_free_recordings
from earmark.data.clips import read_all_clips
from earmark.data.contributors import read_contributed_hashes
from earmark.data.corpus import CorpusStore
from earmark.data.leftovers import find_leftovers, has_unfinished_erasure
from earmark.data.opinions import read_annotator_names
from earmark.data.pending_recordings import PendingRecording, list_pending_recordings
from earmark.data.permissions import OWNER
from earmark.data.redaction import ERASED_NAME, GroupMatcher
from earmark.data.runs import list_detector_run_ids_using, load_runs
from earmark.data.scan_erasure import ScanFile, plan_scan_erasure
from earmark.data.sql import fetch_column

_MAX_LISTED_NAME_COUNT = 8


def _format_recording_names(recordings: Sequence[PendingRecording]) -> str:
    return format_quoted_list([recording.name for recording in recordings], _MAX_LISTED_NAME_COUNT)


def _format_scanned_names(files: Sequence[ScanFile]) -> str:
    return format_quoted_list(sorted({file.name for _, file in files}), _MAX_LISTED_NAME_COUNT)


@dataclass(frozen=True, kw_only=True)
class ErasurePlan:
    """The scope of one erasure.

    Attributes:
        spellings: The stored spellings of the group.
        annotator_spellings: The stored spellings of the group's name as an annotator or in an invitation.
        erased_clips: Every clip to remove, deleted ones included.
        collateral_clips: Those of `erased_clips` that have another group or none.
        retained_clips: The other clips of the same recordings, sorted by recording and start.
        event_free_recordings: The recordings without events to remove.
        recording_hashes: Hashes of the recordings to remove, from which `retained_clips` are cut out first.
        run_ids: IDs of the runs that used any of `erased_clips`, and of the detectors that used those recordings.
        folds: (split ID, fold name) of the folds that are named after the group.
        pending_recordings: Pending recordings to remove.
        ungrouped_pending_recordings: Pending recordings that are retained, because their group is unknown.
        scanned_files: The files of scans to remove, with their detections and any uploaded copy.
        ungrouped_uploads: The uploads of scans that are retained, because their group is unknown.
        leftover_count: Number of files and directories that interrupted commands left.
        is_resumed: Whether an earlier erasure was interrupted.
    """

    spellings: list[str]
    annotator_spellings: list[str]
    erased_clips: list[Clip]
    collateral_clips: list[Clip]
    retained_clips: list[Clip]
    event_free_recordings: list[EventFreeRecording]
    recording_hashes: list[str]
    run_ids: list[int]
    folds: list[tuple[int, str]]
    pending_recordings: list[PendingRecording]
    ungrouped_pending_recordings: list[PendingRecording]
    scanned_files: list[ScanFile]
    ungrouped_uploads: list[ScanFile]
    leftover_count: int
    is_resumed: bool

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to remove."""
        has_name = self.spellings or self.annotator_spellings or self.folds
        has_audio = self.pending_recordings or self.scanned_files
        return not (has_name or has_audio or self.leftover_count or self.is_resumed)

    @property
    def has_ungrouped_audio(self) -> bool:
        """Whether `include_ungrouped` would remove more."""
        return bool(self.ungrouped_pending_recordings or self.ungrouped_uploads)

    def describe(self) -> str:
        """Return a noun phrase for what is removed."""
        phrases = [
            f"{format_count(len(self.erased_clips), 'clip')} with their audio and history",
            f"{format_count(len(self.run_ids), 'run')} with their models",
        ]
        if self.event_free_recordings:
            phrases.append(f"{format_count(len(self.event_free_recordings), 'recording')} without events")
        if self.pending_recordings:
            phrases.append(format_count(len(self.pending_recordings), "pending recording"))
        if self.scanned_files:
            phrases.append(f"the scan results of {format_count(len(self.scanned_files), 'file')}")
        if self.leftover_count or self.is_resumed:
            phrases.append("everything that interrupted commands left behind")
        return f"{', '.join(phrases[:-1])}, and {phrases[-1]}"

    def list_notes(self) -> list[str]:
        """Return a sentence for each consequence that the group's name alone does not imply."""
        notes = []
        if len(self.spellings) > 1:
            names = format_quoted_list(self.spellings, len(self.spellings))
            notes.append(f"{names} differ only in case or spacing, and count as one person.")
        if self.collateral_clips:
            groups = sorted({clip.group or "no group" for clip in self.collateral_clips})
            names = format_quoted_list(groups, _MAX_LISTED_NAME_COUNT)
            notes.append(
                f"That includes {format_count(len(self.collateral_clips), 'clip')} of other people ({names}): "
                "clips that overlap this person's or are copies of them go too."
            )
        if self.annotator_spellings:
            notes.append("Labels that this person gave to other people's audio stay, without the name.")
        if self.pending_recordings:
            notes.append(f"Pending recordings that go: {_format_recording_names(self.pending_recordings)}.")
        if self.ungrouped_pending_recordings:
            names = _format_recording_names(self.ungrouped_pending_recordings)
            notes.append(f"Pending recordings that name no speaker stay, and may hold this person: {names}.")
        if self.scanned_files:
            names = _format_scanned_names(self.scanned_files)
            notes.append(
                f"Scan results that go: {names}. A scanned file outside the corpus is yours to delete."
            )
        if self.ungrouped_uploads:
            names = _format_scanned_names(self.ungrouped_uploads)
            notes.append(f"Recordings uploaded for a scan stay, and may hold this person: {names}.")
        return notes


def _read_group_spellings(corpus: CorpusStore) -> set[str]:
    """Return every group name in the database and in the pending recordings, as stored."""
    sql = (
        """SELECT "group" FROM clips UNION SELECT before->>'group' FROM label_history """
        """UNION SELECT after->>'group' FROM label_history UNION SELECT "group" FROM event_free_recordings """
        """UNION SELECT "group" FROM contributors"""
    )
    names = {name for (name,) in corpus.fetch_rows(sql)}
    names.update(recording.group for recording in list_pending_recordings(corpus))
    return {name for name in names if name}


def _read_annotator_spellings(corpus: CorpusStore) -> set[str]:
    with corpus.open_database() as db:
        names = {*read_annotator_names(db), *fetch_column(db, "SELECT name FROM invitations")}
    return {name for name in names if name and not name.startswith(ERASED_NAME)} - {OWNER.name}


def list_erasable_groups(corpus: CorpusStore) -> list[str]:
    """Return one spelling of each group or annotator that occurs anywhere in the corpus, sorted."""
    # Later entries take precedence, so a group that has clips is spelled as in `list_groups`.
    names = [
        *sorted(_read_group_spellings(corpus) | _read_annotator_spellings(corpus)),
        *corpus.list_groups(),
    ]
    return sorted({compute_group_key(name): name for name in names}.values())


def _select_overlapping_clips(clips: Sequence[Clip], seed_ids: set[int]) -> list[Clip]:
    """Return the clips `seed_ids`, and the clips that overlap one of them."""
    selected_clips = []
    for recording_clips in group_by_recording(clips).values():
        seed_clips = [clip for clip in recording_clips if clip.id in seed_ids]
        seed_starts = [clip.start for clip in seed_clips]
        cumulative_max_ends = list(accumulate((clip.end for clip in seed_clips), max))
        for clip in recording_clips:
            earlier_seed_count = bisect_left(seed_starts, clip.end)
            has_overlap = earlier_seed_count > 0 and cumulative_max_ends[earlier_seed_count - 1] > clip.start
            if has_overlap or clip.id in seed_ids:
                selected_clips.append(clip)
    return selected_clips


def _select_near_duplicates(clips: Sequence[Clip], seed_clips: Sequence[Clip]) -> list[Clip]:
    """Return `seed_clips` and their near-duplicates."""
    duplicate_group_ids = {clip.duplicate_group_id for clip in seed_clips}
    return [clip for clip in clips if clip.duplicate_group_id in duplicate_group_ids]


def _select_erased_ids(
    clips: Sequence[Clip], spellings: Collection[str], group_hashes: Collection[str]
) -> set[int]:
    """Return the IDs of the group's clips, extended by near-duplicates and by overlapping clips, twice.

    Args:
        group_hashes: Hashes of the recordings that belong to the group as a whole.
    """
    seed_clips = [clip for clip in clips if clip.group in spellings or clip.recording_sha256 in group_hashes]
    group_clips = _select_near_duplicates(clips, seed_clips)
    overlapping_clips = _select_overlapping_clips(clips, {clip.id for clip in group_clips})
    near_duplicates = _select_near_duplicates(clips, overlapping_clips)
    # In these recordings the group's intervals are known. In any other, they may lie anywhere in a duplicate.
    recording_hashes = {clip.recording_sha256 for clip in overlapping_clips}
    external_ids = {clip.id for clip in near_duplicates if clip.recording_sha256 not in recording_hashes}
    return {clip.id for clip in (*near_duplicates, *_select_overlapping_clips(clips, external_ids))}


def _find_matching_folds(corpus: CorpusStore, matcher: GroupMatcher) -> list[tuple[int, str]]:
    """Return the folds named after the group. Leave-one-group-out does that, and imported folds may."""
    sql = (
        "SELECT DISTINCT split, part, plan IS NULL FROM assignments JOIN splits ON split = id "
        "WHERE (plan->>'leave_group_out') = 'true' OR (plan IS NULL AND uses_folds)"
    )
    return [
        (split_id, fold_name)
        for split_id, fold_name, is_imported in corpus.fetch_rows(sql)
        if matcher.matches(fold_name) and not (is_imported and fold_name.isdigit())
    ]


def _find_dependent_run_ids(corpus: CorpusStore, clip_ids: set[int], recording_hashes: set[str]) -> list[int]:
    run_ids = {run.id for run in load_runs(corpus) if not clip_ids.isdisjoint(run.clip_arrays["id"].tolist())}
    return sorted(run_ids.union(list_detector_run_ids_using(corpus, clip_ids, recording_hashes)))


def _belongs_to_group(recording: PendingRecording, matcher: GroupMatcher, erased_hashes: set[str]) -> bool:
    if matcher.matches(recording.group):
        return True
    if not recording.group and matcher.occurs_in(PurePath(recording.name).stem):
        return True
    try:
        return bool(erased_hashes) and compute_sha256(recording.path) in erased_hashes
    except FileNotFoundError:  # Imported or discarded concurrently.
        return False


def plan_erasure(corpus: CorpusStore, group: str, *, include_ungrouped: bool = False) -> ErasurePlan:
    """Return everything in `corpus` that holds the audio or the name of `group`.

    Args:
        include_ungrouped: Whether to include the pending recordings and scanned uploads that have no group.
    """
    matcher = GroupMatcher(group)
    with corpus.open_database() as db:
        leftover_count = len(find_leftovers(corpus))  # Before `list_pending_recordings` removes some.
        spellings = sorted(filter(matcher.matches, _read_group_spellings(corpus)))
        clips = read_all_clips(db)
        event_free_recordings = read_event_free_recordings(db)
        group_hashes = {row.recording_sha256 for row in event_free_recordings if row.group in spellings}
        group_hashes |= read_contributed_hashes(db, matcher)
        erased_ids = _select_erased_ids(clips, spellings, group_hashes)
        erased_clips = [clip for clip in clips if clip.id in erased_ids]
        erased_hashes = group_hashes | {clip.recording_sha256 for clip in erased_clips}
        retained_clips = [
            clip for clip in clips if clip.recording_sha256 in erased_hashes and clip.id not in erased_ids
        ]
        matching_recordings = []
        ungrouped_recordings = []
        for recording in list_pending_recordings(corpus):
            if _belongs_to_group(recording, matcher, erased_hashes):
                matching_recordings.append(recording)
            elif not recording.group:
                ungrouped_recordings.append(recording)
        source_hashes = {clip.source_recording_sha256 for clip in erased_clips}
        retained_labels = {*clip.labels for clip in clips if clip.id not in erased_ids}
        scanned_files, ungrouped_uploads = plan_scan_erasure(
            db, matcher, erased_hashes | source_hashes, retained_labels
        )
        if include_ungrouped:
            scanned_files += ungrouped_uploads
            ungrouped_uploads = []
            matching_recordings += ungrouped_recordings
            ungrouped_recordings = []
        return ErasurePlan(
            spellings=spellings,
            annotator_spellings=sorted(filter(matcher.matches, _read_annotator_spellings(corpus))),
            erased_clips=erased_clips,
            collateral_clips=[clip for clip in erased_clips if clip.group not in spellings],
            retained_clips=retained_clips,
            event_free_recordings=[
                row for row in event_free_recordings if row.recording_sha256 in erased_hashes
            ],
            recording_hashes=sorted(erased_hashes),
            run_ids=_find_dependent_run_ids(corpus, erased_ids, erased_hashes),
            folds=_find_matching_folds(corpus, matcher),
            pending_recordings=matching_recordings,
            ungrouped_pending_recordings=ungrouped_recordings,
            scanned_files=scanned_files,
            ungrouped_uploads=ungrouped_uploads,
            leftover_count=leftover_count,
            is_resumed=has_unfinished_erasure(corpus),
        )
