"""Which labels have enough clips to be trained on."""

from collections import Counter
from collections.abc import Sequence

from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.clusters import encode_labels
from earmark.core.text import format_quoted_list


def list_untrainable_labels(clips: Sequence[Clip]) -> list[str]:
    """Return the sorted labels with a single clip, which can't be both fitted and evaluated."""
    clip_counts = Counter(clip.label for clip in clips)
    return sorted(label for label, count in clip_counts.items() if label and count == 1)


def select_trainable_clips(clips: Sequence[Clip]) -> list[Clip]:
    """Return the labeled clips, without those of untrainable labels."""
    excluded_labels = {None, *list_untrainable_labels(clips)}
    return [clip for clip in clips if clip.label not in excluded_labels]


def diagnose_untrainable_labels(labels: Sequence[str]) -> list[Diagnostic]:
    """Return a note that `labels` are excluded from training, or nothing if there are none."""
    if not labels:
        return []
    message = (
        f"Left out of training, for having only one clip: {format_quoted_list(labels, 20)}. "
        "Add more to include them."
    )
    return [Diagnostic("excluded_labels", Severity.NOTE, message)]


def validate_trainable(clips: Sequence[Clip]) -> None:
    """Raise `EarmarkError` unless the labeled `clips` have at least two trainable labels."""
    if not clips:
        raise EarmarkError("No clip has a label yet. Add clips and give them at least two different labels.")
    labels = encode_labels(clips)[0]
    if len(labels) == 1:
        raise EarmarkError(
            f"Every labelled clip is “{labels[0]}”. Add clips of a second label, such as background noise."
        )
    untrainable_labels = list_untrainable_labels(clips)
    if len(labels) - len(untrainable_labels) < 2:
        raise EarmarkError(
            "Training requires two labels with at least two clips each, and there is only one clip of "
            f"{format_quoted_list(untrainable_labels, 5)}. Add more clips, or merge labels."
        )
