"""What the current user is given to label: clips, recordings and label names.

Everything that an annotator's page receives comes from here, and depends on no other person's label.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from pathlib import PurePosixPath
from urllib.parse import quote

from earmark.core.clip import Clip
from earmark.core.opinions import Coverage, find_own_label, is_unsettled, resolve_opinions
from earmark.data.annotator_boxes import list_coverages, list_own_boxes, list_recording_annotators
from earmark.data.corpus import CorpusStore
from earmark.data.labeling_plan import (
    get_labeling_settings,
    list_blind_labels,
    list_own_clip_ids,
    list_pending_clip_ids,
    list_team_labels,
)
from earmark.data.labels import assign_label_keys, list_used_names
from earmark.data.opinions import list_opinions, read_all_opinions
from earmark.data.permissions import OWNER, Action, get_current_user, is_permitted, require_permission
from earmark.data.recording_list import RecordingProgress, list_recording_progress
from earmark.services.leases import get_clip_leases, get_recording_leases

_MIN_LEASE_COUNT = 3
_MAX_LEASE_COUNT = 20
_LEASED_FRACTION = 0.25  # Of a short queue, so that the first person leaves clips for the others.


class QueueName(StrEnum):
    """A selection of clips for the keyboard labeler. The values are displayed."""

    UNLABELED = "without a label"
    SUGGESTED = "with a suggested label"
    ALL = "all"
    OWN = "labelled by me"
    DISPUTED = "disputed"


_ANNOTATOR_QUEUES = (QueueName.UNLABELED, QueueName.OWN)
_OWNER_QUEUES = (QueueName.UNLABELED, QueueName.SUGGESTED, QueueName.ALL)


@dataclass(frozen=True, kw_only=True)
class LabelingQueue:
    """The clips for one window.

    Attributes:
        clip_ids: Those that it may display, in order.
        clip_count: The number of clips that are left for it, including those that it is not handed yet.
        taken_ids: The clips that other people have open.
        waiting_count: The number of those that would otherwise be in the queue.
    """

    clip_ids: Sequence[int]
    clip_count: int
    taken_ids: Collection[int] = field(default_factory=set)
    waiting_count: int = 0


def is_blind_user() -> bool:
    """Return whether the current user may see only their own labels and boxes."""
    return not is_permitted(Action.MANAGE)


def format_storage_scope(corpus: CorpusStore) -> str:
    """Return the key under which a browser keeps unsent edits, so that the next user of it does not send them."""
    name = get_current_user().name
    return corpus.directory_hash if name == OWNER.name else f"{corpus.directory_hash}:{quote(name, safe='')}"


def list_queue_names() -> tuple[QueueName, ...]:
    """Return the queues of the Label page for the current user."""
    return _ANNOTATOR_QUEUES if is_blind_user() else _OWNER_QUEUES


def list_disputed_clip_ids(corpus: CorpusStore) -> list[int]:
    """Return the IDs of the clips that await a ruling: the ties, then those that a majority decides."""
    opinions = list_opinions(corpus)
    clip_ids = [clip_id for clip_id in opinions if is_unsettled(opinions[clip_id])]
    return sorted(clip_ids, key=lambda clip_id: (not resolve_opinions(opinions[clip_id]).is_tie, clip_id))


def _list_queue_ids(corpus: CorpusStore, queue_name: QueueName) -> list[int]:
    name = get_current_user().name
    if queue_name == QueueName.UNLABELED:
        return list_pending_clip_ids(corpus, name, not is_blind_user())
    if queue_name == QueueName.OWN:
        return [clip_id for clip_id in list_own_clip_ids(corpus, name) if clip_id in corpus.get_clips_by_id()]
    require_permission(Action.MANAGE)
    if queue_name == QueueName.DISPUTED:
        return list_disputed_clip_ids(corpus)
    return [clip.id for clip in corpus.list_clips() if queue_name == QueueName.ALL or not clip.confirmed]


def build_queue(
    corpus: CorpusStore,
    queue_name: QueueName,
    *,
    first_ids: Iterable[int] = (),
    visited_ids: Collection[int] = (),
    open_ids: Iterable[int] = (),
) -> LabelingQueue:
    """Return a queue for the current user. The first clips of `QueueName.UNLABELED` are leased.

    Args:
        first_ids: The clips to put first, if they are in the queue.
        visited_ids: The clips that the window has passed.
        open_ids: The clips that the window displays now and next, whose leases have priority.
    """
    members = dict.fromkeys(_list_queue_ids(corpus, queue_name))
    ordered_ids = dict.fromkeys(clip_id for clip_id in first_ids if clip_id in members) | members
    clip_ids = [clip_id for clip_id in ordered_ids if clip_id not in visited_ids]
    if queue_name != QueueName.UNLABELED:
        return LabelingQueue(clip_ids=clip_ids, clip_count=len(clip_ids))
    lease_count = min(max(round(_LEASED_FRACTION * len(clip_ids)), _MIN_LEASE_COUNT), _MAX_LEASE_COUNT)
    retained_ids = [clip_id for clip_id in dict.fromkeys(open_ids) if clip_id in members][:_MIN_LEASE_COUNT]
    candidates = chain(retained_ids, (clip_id for clip_id in clip_ids if clip_id not in retained_ids))
    leases = get_clip_leases(corpus.directory)
    leased_ids, taken_ids = leases.acquire_leases(get_current_user().name, candidates, lease_count)
    waiting_count = sum(clip_id in members and clip_id not in visited_ids for clip_id in taken_ids)
    # An owner who works alone is handed more than is leased, so that fast labeling never waits for the server.
    return LabelingQueue(
        clip_ids=leased_ids if taken_ids or is_blind_user() else clip_ids,
        clip_count=len(clip_ids) - waiting_count,
        taken_ids=taken_ids,
        waiting_count=waiting_count,
    )


def list_displayed_clips(corpus: CorpusStore, queue_name: QueueName, clip_ids: Sequence[int]) -> list[Clip]:
    """Return the clips with the name and the label that the current user may see in a queue."""
    clips = [corpus.get_clips_by_id()[clip_id] for clip_id in clip_ids]
    if not is_blind_user() and queue_name != QueueName.UNLABELED:
        return clips
    opinions = {}
    if queue_name == QueueName.OWN:
        with corpus.open_database() as db:
            opinions = read_all_opinions(db, clip_ids)
    settings = get_labeling_settings(corpus)
    return [
        clip._replace(
            # A file name often holds the label.
            name=f"Clip {clip.id}" if settings.is_clip_doubled(clip.id) else clip.name,
            label=find_own_label(opinions.get(clip.id, ()), get_current_user().name) if opinions else None,
        )
        for clip in clips
    ]


def list_label_keys(corpus: CorpusStore, clip_labels: Iterable[str]) -> tuple[list[str], dict[str, str]]:
    """Return the sorted labels that the current user is offered, and the keys that the user may know.

    Args:
        clip_labels: The labels of clips that the page offers to an owner.
    """
    team_labels = list_team_labels(corpus)
    keys_by_label = assign_label_keys(corpus, team_labels)
    if not is_blind_user():
        return sorted({*clip_labels, *team_labels}), keys_by_label
    labels = {*list_used_names(corpus), *team_labels}
    if get_labeling_settings(corpus).double_share:
        labels = list_blind_labels(corpus, get_current_user().name)
    return sorted(labels), {label: key for label, key in keys_by_label.items() if label in labels}


def list_own_recordings(corpus: CorpusStore, open_sha256: str | None) -> list[RecordingProgress]:
    """Return an annotator's own progress on the recordings that they have begun or open, or that need them.

    The open recording, or else the first unfinished one, is leased. A doubled one can be open for two people.
    """
    name = get_current_user().name
    settings = get_labeling_settings(corpus)
    annotators = list_recording_annotators(corpus)
    coverages = list_coverages(corpus)
    boxes = list_own_boxes(corpus, name)
    recordings = {}
    for progress in list_recording_progress(corpus):
        sha256 = progress.recording.sha256
        names = annotators.get(sha256, ())
        is_doubled = settings.is_recording_doubled(sha256)
        is_needed = len(names) < 2 if is_doubled else not names and progress.complete_fraction < 1
        if is_needed or name in names or sha256 == open_sha256:
            # A directory is often named after the label.
            entry = progress.recording._replace(name=PurePosixPath(progress.recording.name).name)
            intervals = list(coverages.get(sha256, {}).get(name, Coverage()).intervals)
            recordings[sha256] = RecordingProgress(entry, len(boxes.get(sha256, ())), 0, intervals)
    unfinished_hashes = (sha256 for sha256, progress in recordings.items() if progress.complete_fraction < 1)
    candidates = [open_sha256] if open_sha256 in recordings else unfinished_hashes
    _, taken_hashes = get_recording_leases(corpus.directory).acquire_leases(name, filter(None, candidates), 1)
    taken_hashes = {sha256 for sha256 in taken_hashes if not settings.is_recording_doubled(sha256)}
    return [
        progress
        for sha256, progress in recordings.items()
        if sha256 not in taken_hashes or sha256 == open_sha256 or name in annotators.get(sha256, ())
    ]
