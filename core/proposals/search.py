"""The proposals of one chunk that a person has not ruled on."""

from collections.abc import Sequence

import numpy as np

from earmark.core.annotation import AnnotationStatus, Box
from earmark.core.intervals import Interval, subtract_intervals
from earmark.core.proposals.frames import CHUNK_FRAMES, Proposal, Proposer, ReviewedSource, load_chunk

_MIN_DURATION_S = 0.0025  # Above the shortest clip, so that every proposal can be accepted.
_MAX_OVERLAP_FRACTION = 0.3


def _is_repeated(box: Box, other: Box, overlap_s: float) -> bool:
    """Return whether the proposed `box` marks the sound of `other`. A rejection holds for its own label only."""
    if other.label == box.label:
        return overlap_s > _MAX_OVERLAP_FRACTION * (box.end - box.start)
    union_s = max(box.end, other.end) - min(box.start, other.start)
    return (
        bool(other.label)
        and other.status == AnnotationStatus.ACCEPTED
        and overlap_s > _MAX_OVERLAP_FRACTION * union_s
    )


def select_new_proposals(
    proposals: Sequence[Proposal], boxes: Sequence[Box], complete_intervals: Sequence[Interval]
) -> list[Proposal]:
    """Return those of `proposals` that repeat none of `boxes` and lie in no complete interval."""
    spans = np.array([box[:2] for box in boxes]).reshape(-1, 2)

    def is_new(box: Box) -> bool:
        if any(start <= (box.start + box.end) / 2 < end for start, end in complete_intervals):
            return False
        overlaps_s = np.minimum(spans[:, 1], box.end) - np.maximum(spans[:, 0], box.start)
        indices = np.flatnonzero(overlaps_s > 0).tolist()
        return not any(_is_repeated(box, boxes[index], overlaps_s[index]) for index in indices)

    return [proposal for proposal in proposals if is_new(proposal.box)]


def search_chunk(proposer: Proposer, source: ReviewedSource, index: int) -> list[Proposal]:
    """Return the new proposals in chunk `index` of `source`. A complete chunk is not read."""
    chunk_s = CHUNK_FRAMES * proposer.settings.hop_s
    last_start_s = source.duration_s - _MIN_DURATION_S
    if not subtract_intervals(
        [(index * chunk_s, min((index + 1) * chunk_s, last_start_s))], source.complete_intervals
    ):
        return []
    proposals = [
        Proposal(box._replace(end=min(max(box.end, box.start + _MIN_DURATION_S), source.duration_s)), score)
        for box, score in proposer.detect_events(load_chunk(source, proposer.settings, index))
        if box.start <= last_start_s
    ]
    return select_new_proposals(proposals, source.boxes, source.complete_intervals)
