"""Overlap between training and test clips, and the diagnostics that qualify a score because of it."""

from collections.abc import Mapping, Sequence

import numpy as np

from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.clusters import compute_cluster_ids
from earmark.core.evaluation.splitting import Fold
from earmark.core.text import format_count, format_quoted_list

LEAK_CODE = "shared_between_sides"
INNER_OVERLAP_MESSAGE = (
    "Its confidence could only be checked on speakers or takes that it also learnt from, so on new ones it "
    "will be too sure. Add clips from more of them."
)
_NOUN_BY_LEVEL = frozendict(group="group", recording="source recording", copy="copied sound")


def _count_shared_keys(keys: Sequence[object], folds: Sequence[Fold]) -> int:
    shared_keys = set()
    for fold in folds:
        training_keys = {keys[index] for index in np.r_[fold.train, fold.validation]}
        shared_keys |= training_keys & {keys[index] for index in fold.test}
    return len(shared_keys - {None})


def count_overlaps(clips: Sequence[Clip], folds: Sequence[Fold]) -> dict[str, int]:
    """Return the number of groups, recordings and duplicated or overlapping sounds that are on both sides of a fold."""
    # Runs store these keys, and `Run.test_key` depends on their order.
    return {
        "group": _count_shared_keys([clip.group for clip in clips], folds),
        "recording": _count_shared_keys([clip.source_recording_sha256 for clip in clips], folds),
        "copy": _count_shared_keys(compute_cluster_ids(clips, "copy").tolist(), folds),
    }


def count_ungrouped(clips: Sequence[Clip], folds: Sequence[Fold]) -> int:
    """Return the number of distinct test clips that have no group."""
    return len({index for fold in folds for index in fold.test.tolist() if not clips[index].group})


def get_separated_level(overlap_counts: Mapping[str, int]) -> str:
    """Return the strictest of "group", "recording" and "copy" at which to treat clips as one cluster."""
    if overlap_counts["recording"]:
        return "copy"
    return "recording" if overlap_counts["group"] else "group"


def diagnose_leaks(overlap_counts: Mapping[str, int]) -> list[Diagnostic]:
    """Return a warning for the result of `count_overlaps`, or nothing if all counts are zero."""
    overlaps = [
        format_count(count, _NOUN_BY_LEVEL[level]) for level, count in overlap_counts.items() if count
    ]
    if not overlaps:
        return []
    if overlap_counts["copy"]:
        consequence = "the model has heard some test sounds before, and the score is too high"
    elif overlap_counts["recording"]:
        consequence = "the score holds for more of the same takes; expect less on a new day or microphone"
    else:
        consequence = "the score holds for these same speakers or sources; expect less on new ones"
    message = f"Training and test clips share {' and '.join(overlaps)}, so {consequence}."
    return [Diagnostic(LEAK_CODE, Severity.WARNING, message)]


def diagnose_gaps(ungrouped_count: int, untested_labels: Sequence[str]) -> list[Diagnostic]:
    """Return notes on the labels without a test clip, and on the test clips without a group."""
    diagnostics = []
    if untested_labels:
        message = (
            f"The score leaves out {format_quoted_list(untested_labels, 8)}: add clips from another source, "
            "to have some to test on."
        )
        diagnostics.append(Diagnostic("untested_labels", Severity.NOTE, message))
    if ungrouped_count:
        verb = "have" if ungrouped_count > 1 else "has"
        message = (
            f"{format_count(ungrouped_count, 'test clip')} {verb} no group, so one speaker or source may be "
            "on both sides. The score may be lower on new ones."
        )
        diagnostics.append(Diagnostic("ungrouped_clips", Severity.NOTE, message))
    return diagnostics
